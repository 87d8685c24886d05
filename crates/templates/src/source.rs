//! A version's files, as they are stored.

use std::collections::BTreeMap;

use onceword_contracts::MailKind;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::catalogue;
use crate::manifest::{self, Manifest};

pub(crate) const VERSION_NAME_RULE: &str = "a version's name is 1 to 40 letters, digits, dots, hyphens or underscores, and starts with a letter or digit";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TemplateSource {
    pub kind: MailKind,
    pub version: String,
    /// Text by path, relative to the version's folder and with `/` between its parts.
    pub files: BTreeMap<String, String>,
}

impl TemplateSource {
    /// Hex SHA-256 of the files' paths and texts, and of the built-in languages that the manifest names.
    pub fn digest(&self) -> String {
        let files = self.files.iter().flat_map(|(path, text)| [path.as_str(), text]);
        let languages = Manifest::read(&self.files).ok().and_then(|it| it.built_in_languages());
        digest_of(files.chain(languages.map(|languages| languages.digest())))
    }
}

pub(crate) fn digest_of<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hex::encode(hash.finalize())
}

/// Whether a version could have this name. Such a name is safe in a log, an audit row or a path.
pub fn is_version_name(name: &str) -> bool {
    name.len() <= 40
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'.' | b'-' | b'_'))
}

/// Whatever else an editor or a file manager leaves in a folder is no part of the version.
pub(crate) fn is_template_file(path: &str) -> bool {
    path == manifest::FILE
        || catalogue::tag_of(path).is_some()
        || path.ends_with(".txt")
        || path.ends_with(".html")
}

/// So that the editor which saved a file does not change the digest.
pub(crate) fn normalize(saved: &str) -> String {
    saved.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}
