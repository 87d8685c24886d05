//! A setting that holds a secret, or names the file that does.

use std::path::PathBuf;

use onceword_contracts::Secret;
use serde::Deserialize;

/// `"text"` or `{ file = "path" }`. A file is read only by the service that needs it.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected text, or { file = \"path\" }")]
pub enum SecretSetting {
    Inline(Secret),
    File { file: PathBuf },
}

#[derive(Debug, thiserror::Error)]
pub enum SecretSettingError {
    #[error("the setting {0} is required")]
    Missing(String),
    #[error("the setting {setting} names {}, which cannot be read", file.display())]
    Unreadable { setting: String, file: PathBuf, source: std::io::Error },
    #[error(
        "the setting {0} must be a URL such as http://proxy.example.com:3128, with any user name and password \
         percent-encoded"
    )]
    NotAProxy(String),
}

impl SecretSetting {
    /// The text without the byte-order mark and line end that editors add. `name` is for errors.
    pub fn read(&self, name: &str) -> Result<Secret, SecretSettingError> {
        let text = match self {
            Self::Inline(secret) => secret.expose().to_owned(),
            Self::File { file } => {
                crate::watch_file(file);
                std::fs::read_to_string(file).map_err(|source| SecretSettingError::Unreadable {
                    setting: name.to_owned(),
                    file: file.clone(),
                    source,
                })?
            }
        };
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(SecretSettingError::Missing(name.to_owned())),
            text => Ok(Secret::new(text)),
        }
    }

    pub fn require(setting: &Option<Self>, name: &str) -> Result<Secret, SecretSettingError> {
        setting.as_ref().ok_or_else(|| SecretSettingError::Missing(name.to_owned()))?.read(name)
    }
}
