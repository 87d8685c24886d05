//! The name of a kind of mail. What a kind holds and says comes from its template.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{Queue, text_enum};

const MAX_CHARS: usize = 40;

/// Safe in a log or a path. Anyone can make one up, so it is fit for a metric's label only if it has a template.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct MailKind {
    padded: [u8; MAX_CHARS],
    length: u8,
}

#[derive(Debug, thiserror::Error)]
#[error("a kind's name is 1 to {MAX_CHARS} of a-z, 0-9 and _, and starts with a letter")]
pub struct KindNameError;

text_enum! {
    /// What a kind of mail gives its reader.
    pub enum Holds {
        /// A code, a link or both.
        Secret = "secret",
        /// At most a link, which is no secret.
        Link = "link",
        Nothing = "nothing",
    }
}

impl MailKind {
    pub const SIGNUP: Self = Self::named("signup");
    pub const CHANGE_EMAIL: Self = Self::named("change_email");
    pub const CONFIRM_EMAIL: Self = Self::named("confirm_email");
    pub const PASSWORD_RESET: Self = Self::named("password_reset");
    pub const PASSWORD_CHANGED: Self = Self::named("password_changed");
    pub const EMAIL_CHANGED: Self = Self::named("email_changed");

    /// They carry a code that Onceword made and checks, and never a caller's.
    pub const WITH_OWN_CODE: [Self; 3] = [Self::SIGNUP, Self::CHANGE_EMAIL, Self::CONFIRM_EMAIL];
    /// No other kind can join them, so none can crowd out resets.
    pub const RECOVERY: [Self; 3] = [Self::PASSWORD_RESET, Self::PASSWORD_CHANGED, Self::EMAIL_CHANGED];

    /// For a name that is written in the program. Panics if no kind can have it.
    pub const fn named(name: &str) -> Self {
        Self::exactly(name).expect("a kind's name")
    }

    const fn exactly(name: &str) -> Option<Self> {
        let name = name.as_bytes();
        if name.is_empty() || name.len() > MAX_CHARS || !name[0].is_ascii_lowercase() {
            return None;
        }
        let mut padded = [0; MAX_CHARS];
        let mut at = 0;
        while at < name.len() {
            if !matches!(name[at], b'a'..=b'z' | b'0'..=b'9' | b'_') {
                return None;
            }
            padded[at] = name[at];
            at += 1;
        }
        Some(Self { padded, length: at as u8 })
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.padded[..self.length.into()]).expect("a kind's name is ASCII")
    }

    pub fn has_own_code(self) -> bool {
        Self::WITH_OWN_CODE.contains(&self)
    }

    pub fn queue(self) -> Queue {
        if Self::RECOVERY.contains(&self) { Queue::Recovery } else { Queue::Signup }
    }
}

impl FromStr for MailKind {
    type Err = KindNameError;

    fn from_str(typed: &str) -> Result<Self, KindNameError> {
        let tidied = || Self::exactly(&typed.trim().to_ascii_lowercase().replace('-', "_"));
        Self::exactly(typed).or_else(tidied).ok_or(KindNameError)
    }
}

impl TryFrom<String> for MailKind {
    type Error = KindNameError;

    fn try_from(typed: String) -> Result<Self, KindNameError> {
        typed.parse()
    }
}

impl Serialize for MailKind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl JsonSchema for MailKind {
    fn schema_name() -> Cow<'static, str> {
        "MailKind".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "description": "A built-in kind of mail, such as `signup`, `password_reset` or `sign_in`, or one of the operator's own.",
            "pattern": format!("^[a-z][a-z0-9_]{{0,{}}}$", MAX_CHARS - 1),
        })
    }
}

impl fmt::Display for MailKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for MailKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_as_people_type_it() {
        assert_eq!(" Password-Reset\n".parse::<MailKind>().unwrap(), MailKind::PASSWORD_RESET);
        assert_eq!("a".repeat(40).parse::<MailKind>().unwrap().as_str().len(), 40);
        for typed in ["", "2fa", "_a", "a b", "a/b", "é", "a\0", &"a".repeat(41)] {
            assert!(typed.parse::<MailKind>().is_err(), "{typed:?}");
        }
    }
}
