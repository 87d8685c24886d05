//! Replaces a ring's file so that a crash, or a service that is starting, sees the old ring or the new.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::Context;
use onceword_contracts::Secret;
use tempfile::NamedTempFile;

pub struct RingFile {
    /// With links followed, so that they stay links.
    path: PathBuf,
    /// Locked, so that two commands at once cannot lose a key. The file itself is about to be replaced.
    folder: File,
}

impl RingFile {
    pub fn lock(path: &Path) -> anyhow::Result<Self> {
        let lock = |path: PathBuf| {
            let folder = File::open(folder_of(&path))?;
            folder.lock().map(|()| Self { path, folder })
        };
        path.canonicalize().and_then(lock).with_context(|| format!("cannot open {}", path.display()))
    }

    /// Keeps the file's mode and owner.
    pub fn replace(self, ring: &Secret) -> anyhow::Result<()> {
        let replace = || -> io::Result<()> {
            let old = self.path.metadata()?;
            let mut new = NamedTempFile::new_in(folder_of(&self.path))?;
            new.write_all(ring.expose().as_bytes())?;
            fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
            new.as_file().set_permissions(old.permissions())?;
            new.as_file().sync_all()?;
            new.persist(&self.path)?;
            self.folder.sync_all()
        };
        replace().with_context(|| {
            format!("cannot replace {}; if a secret store provides it, use --print", self.path.display())
        })
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
