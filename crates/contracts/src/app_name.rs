//! The name of one of the applications that a deployment serves.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

const DEFAULT: &str = "default";
const MAX_CHARS: usize = 40;

/// Safe in a log, a metric's label, a token and a variable's name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct AppName(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("an application's name is 1 to {MAX_CHARS} of a-z, 0-9, _ and -, and starts with a letter or digit")]
pub struct AppNameError;

impl AppName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_default(&self) -> bool {
        self.as_str() == DEFAULT
    }
}

/// The application of the top-level settings, and of every row that names no other.
impl Default for AppName {
    fn default() -> Self {
        static NAME: LazyLock<AppName> = LazyLock::new(|| AppName(DEFAULT.into()));
        NAME.clone()
    }
}

impl FromStr for AppName {
    type Err = AppNameError;

    fn from_str(typed: &str) -> Result<Self, AppNameError> {
        let name = typed.trim();
        let is_plain = name.len() <= MAX_CHARS
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'_' | b'-'));
        is_plain.then(|| Self(name.to_ascii_lowercase().into())).ok_or(AppNameError)
    }
}

impl TryFrom<String> for AppName {
    type Error = AppNameError;

    fn try_from(typed: String) -> Result<Self, AppNameError> {
        typed.parse()
    }
}

impl From<&AppName> for Arc<str> {
    fn from(name: &AppName) -> Self {
        name.0.clone()
    }
}

impl Serialize for AppName {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl fmt::Display for AppName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
