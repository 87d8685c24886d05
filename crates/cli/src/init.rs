//! `onceword init`. It overwrites nothing: a lost key makes stored data unreadable.

use std::fs::{DirBuilder, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, ensure};
use onceword_keys::{Key, Ring};

const SETTINGS: &str = include_str!("onceword.toml");

pub fn run(settings_file: &Path) -> anyhow::Result<()> {
    let folder = settings_file.parent().unwrap_or(Path::new(""));
    let key_folder = folder.join("keys");
    let key_files = ["code", "payload", "index"].map(|name| key_folder.join(name));
    for file in key_files.iter().map(|file| file.as_path()).chain([settings_file]) {
        ensure!(!file.exists(), "{} exists already; nothing was written", file.display());
    }
    std::fs::create_dir_all(folder)
        .and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(&key_folder))
        .with_context(|| format!("cannot create {}", key_folder.display()))?;
    for file in &key_files {
        write_private(file, Ring::new(vec![Key::generate()])?.to_text().expose())?;
    }
    write_private(settings_file, SETTINGS)?;
    eprintln!(
        "Wrote {} and three keys in {}. Back the keys up.",
        settings_file.display(),
        key_folder.display()
    );
    eprintln!("Next: set the database, the broker, mail.from and a provider, then run `onceword migrate`.");
    Ok(())
}

/// A new file that only its owner can read.
pub fn write_private(file: &Path, text: &str) -> anyhow::Result<()> {
    let opened = OpenOptions::new().write(true).create_new(true).mode(0o600).open(file);
    let written =
        opened.and_then(|mut opened| opened.write_all(text.as_bytes()).and_then(|()| opened.sync_all()));
    written.with_context(|| format!("cannot write {}", file.display()))
}
