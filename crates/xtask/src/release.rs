//! The last release, taken from git and built under `target/released/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use onceword_testkit::{BINARIES, Profile, build_binaries};
use tokio::process::Command;

pub const COMMIT: &str = "84f18449333c86432d411aeb5a5ad091973dd137";

#[derive(clap::Args)]
pub struct Release {
    /// Take the release's four binaries from this folder, and do not build them
    #[arg(long, value_name = "FOLDER", env = "ONCEWORD_RELEASED_BINARIES")]
    released_binaries: Option<PathBuf>,
}

/// The whole path of a folder that must hold the four binaries.
pub fn checked_binaries(folder: &Path) -> Result<PathBuf> {
    for name in BINARIES {
        ensure!(folder.join(name).is_file(), "{} has no {name}", folder.display());
    }
    Ok(folder.canonicalize()?)
}

impl Release {
    /// Their folder. They are built as this program was, with or without `--release`.
    pub async fn binaries(&self) -> Result<PathBuf> {
        if let Some(folder) = &self.released_binaries {
            return checked_binaries(folder);
        }
        let (source, profile) = (self.source().await?, Profile::default());
        let (manifest, target) = (source.join("Cargo.toml"), source.join("target"));
        eprintln!("==> Building the release in {}", source.display());
        let arguments = [
            "--locked".as_ref(),
            "--manifest-path".as_ref(),
            manifest.as_os_str(),
            "--target-dir".as_ref(),
            target.as_os_str(),
        ];
        build_binaries(profile, &arguments).await.context("cannot build the release")?;
        Ok(target.join(profile.name()))
    }

    /// A folder with the files of the released commit.
    pub async fn source(&self) -> Result<PathBuf> {
        let source = Profile::target_folder()?.join("released").join(COMMIT);
        if source.is_dir() {
            return Ok(source);
        }
        // It gets its name only once it is whole.
        let (unpacked, archive) = (source.with_extension("part"), source.with_extension("tar"));
        fs::create_dir_all(&unpacked)?;
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let mut git = Command::new("git");
        git.current_dir(checkout).args(["archive", COMMIT, "--output"]).arg(&archive);
        ensure!(
            git.status().await.context("cannot run git")?.success(),
            "git does not have the released commit {COMMIT}. In a shallow clone, run `git fetch --unshallow`. \
             Or set ONCEWORD_RELEASED_BINARIES to a folder with that release's binaries"
        );
        let mut tar = Command::new("tar");
        tar.arg("-xf").arg(&archive).arg("-C").arg(&unpacked);
        ensure!(tar.status().await.context("cannot run tar")?.success(), "cannot unpack the release");
        fs::remove_file(archive)?;
        fs::rename(unpacked, &source)?;
        Ok(source)
    }
}
