//! A mail before and after rendering.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Code, MailKind, Mailbox, Secret, Timestamp};

/// A caller's own template values. They may be personal, so they are secrets too.
pub type Variables = BTreeMap<String, Secret>;

/// Every input of a render. It is stored sealed, so its JSON is a stored format: add only optional fields.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MailModel {
    pub template_version: String,
    /// Of the source that the api rendered. The sender renders no other.
    pub template_digest: String,
    /// One of the template's own locales.
    pub locale: String,
    pub from: Mailbox,
    pub to: Mailbox,
    pub reply_to: Option<Mailbox>,
    pub brand: Brand,
    pub requested_at: Timestamp,
    pub expires_at: Timestamp,
    pub content: MailContent,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: Variables,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MailContent {
    Signup { code: Code, code_label: String },
    PasswordReset { reset_url: Secret },
    PasswordChanged,
}

impl MailContent {
    pub fn kind(&self) -> MailKind {
        match self {
            Self::Signup { .. } => MailKind::Signup,
            Self::PasswordReset { .. } => MailKind::PasswordReset,
            Self::PasswordChanged => MailKind::PasswordChanged,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Brand {
    pub name: String,
    pub logo_url: Option<String>,
    pub support_url: Option<String>,
}

/// What a provider is given.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RenderedMail {
    pub from: Mailbox,
    pub to: Mailbox,
    pub reply_to: Option<Mailbox>,
    pub subject: Secret,
    pub text: Secret,
    pub html: Secret,
}
