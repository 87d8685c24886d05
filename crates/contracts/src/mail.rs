//! A mail before and after rendering.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Code, GivenCode, GivenMail, MailKind, Mailbox, Secret, Timestamp};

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
    /// Only for a version that uses it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wording: Option<Wording>,
}

/// What the api worked out for the reader, once. Unicode's data and the time zones change between releases,
/// so a sender takes it from here, and renders the same bytes on every try.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wording {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub right_to_left: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<String>,
    /// The variable `name`, if no mail client would make a link of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub greeting_name: Option<Secret>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site_url: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_newest_link: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MailContent {
    Signup {
        code: Code,
        code_label: String,
    },
    PasswordReset {
        reset_url: Secret,
    },
    PasswordChanged,
    ChangeEmail {
        code: Code,
        code_label: String,
    },
    ConfirmEmail {
        code: Code,
        code_label: String,
    },
    EmailChanged {
        new_email_hint: String,
    },
    /// Make it with `MailContent::from`.
    Given(GivenMail),
}

impl MailContent {
    pub fn kind(&self) -> MailKind {
        match self {
            Self::Signup { .. } => MailKind::SIGNUP,
            Self::PasswordReset { .. } => MailKind::PASSWORD_RESET,
            Self::PasswordChanged => MailKind::PASSWORD_CHANGED,
            Self::ChangeEmail { .. } => MailKind::CHANGE_EMAIL,
            Self::ConfirmEmail { .. } => MailKind::CONFIRM_EMAIL,
            Self::EmailChanged { .. } => MailKind::EMAIL_CHANGED,
            Self::Given(given) => given.kind,
        }
    }

    /// Onceword's own code and its label.
    pub fn own_code(&self) -> Option<(&Code, &str)> {
        match self {
            Self::Signup { code, code_label }
            | Self::ChangeEmail { code, code_label }
            | Self::ConfirmEmail { code, code_label } => Some((code, code_label)),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Given(given) => given.code.as_ref().map(GivenCode::expose),
            _ => self.own_code().map(|(code, _)| code.expose()),
        }
    }

    pub fn link(&self) -> Option<&str> {
        match self {
            Self::PasswordReset { reset_url } => Some(reset_url.expose()),
            Self::Given(given) => given.link.as_ref().map(Secret::expose),
            _ => None,
        }
    }

    pub fn link_mut(&mut self) -> Option<&mut Secret> {
        match self {
            Self::PasswordReset { reset_url } => Some(reset_url),
            Self::Given(given) => given.link.as_mut(),
            _ => None,
        }
    }

    pub fn new_email_hint(&self) -> Option<&str> {
        match self {
            Self::EmailChanged { new_email_hint } => Some(new_email_hint),
            Self::Given(given) => given.new_email_hint.as_deref(),
            _ => None,
        }
    }

    pub fn states_expiry(&self) -> bool {
        match self {
            Self::Given(given) => given.states_expiry,
            _ => self.code().is_some() || self.link().is_some(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Brand {
    pub name: String,
    pub logo_url: Option<String>,
    pub support_url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub palette: Option<Palette>,
}

/// The brand's colour, and those that stay readable with it. Each is `#rrggbb`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Palette {
    pub color: String,
    pub text_on_color: String,
    pub color_on_light: String,
    pub color_on_dark: String,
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
