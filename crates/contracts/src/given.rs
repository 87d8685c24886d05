//! A code, link or notice that a caller made. Onceword delivers it, and never checks it.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{MailContent, MailKind, Secret};

const CODE_CHARS: RangeInclusive<usize> = 4..=512;

/// It has no character with which it could become a link or markup.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct GivenCode(Secret);

#[derive(Debug, thiserror::Error)]
#[error("must be {} to {} ASCII letters, digits, hyphens or underscores", CODE_CHARS.start(), CODE_CHARS.end())]
pub struct GivenCodeError;

impl GivenCode {
    pub fn parse(given: &str) -> Result<Self, GivenCodeError> {
        let code = given.trim();
        let is_plain = CODE_CHARS.contains(&code.len())
            && code.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_'));
        is_plain.then(|| Self(Secret::new(code))).ok_or(GivenCodeError)
    }

    pub fn expose(&self) -> &str {
        self.0.expose()
    }
}

/// Part of a stored format. A field that a newer release adds may be a secret, so a sender that does not know
/// it holds the mail.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GivenMail {
    pub kind: MailKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<GivenCode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<Secret>,
    /// A masked address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_email_hint: Option<String>,
    /// If not, the model's `expires_at` only says when it is too late to send.
    pub states_expiry: bool,
}

/// Takes a kind's own variant where it fits, since every version of that kind can carry it.
impl From<GivenMail> for MailContent {
    fn from(given: GivenMail) -> Self {
        match (given.kind, &given.code, &given.link, &given.new_email_hint) {
            (MailKind::PASSWORD_RESET, None, Some(link), None) if given.states_expiry => {
                Self::PasswordReset { reset_url: link.clone() }
            }
            (MailKind::PASSWORD_CHANGED, None, None, None) => Self::PasswordChanged,
            (MailKind::EMAIL_CHANGED, None, None, Some(hint)) => {
                Self::EmailChanged { new_email_hint: hint.clone() }
            }
            _ => Self::Given(given),
        }
    }
}
