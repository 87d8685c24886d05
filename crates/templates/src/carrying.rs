//! What a kind of mail holds, how often it may be sent, and whether a version can show what a caller gives.

use std::time::Duration;

use onceword_contracts::{Holds, MailContent, MailKind};

use crate::manifest::Manifest;
use crate::{NEWEST_BUILT_IN, Template, built_in};

/// For a kind whose manifest says nothing.
const SENDS_PER_HOUR: u32 = 5;
const SEND_SECRET_WITHIN: Duration = Duration::from_hours(1);
const SEND_OTHER_WITHIN: Duration = Duration::from_hours(24);

/// Settings override the first two.
#[derive(Debug)]
pub(crate) struct Limits {
    sends_per_hour: u32,
    send_within: Duration,
    is_unasked: bool,
}

impl Limits {
    pub fn of(manifest: &Manifest) -> Self {
        let built_in = built_in::newest_manifest(manifest.kind());
        let manifests = || [manifest].into_iter().chain(&built_in);
        let within = if manifest.holds() == Holds::Secret { SEND_SECRET_WITHIN } else { SEND_OTHER_WITHIN };
        Self {
            sends_per_hour: manifests().find_map(|it| it.sends_per_hour).unwrap_or(SENDS_PER_HOUR),
            send_within: manifests().find_map(|it| it.send_within).unwrap_or(within),
            is_unasked: manifests().any(|it| it.unasked),
        }
    }
}

/// Each reads on after the name of a template.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum CannotCarry {
    #[error("carries only codes that Onceword makes; for one of your own, use the kind verify_address")]
    OwnCodes,
    #[error("needs a `code`, a `link` or both")]
    SecretMissing,
    #[error("holds no secret, so it takes no `code`")]
    UnexpectedCode,
    #[error("takes no `link`")]
    UnexpectedLink,
    /// The version needs this field to be given, or to be left out.
    #[error("{}; roll out {NEWEST_BUILT_IN}, or a copy of it", lack_of(.0))]
    OlderVersion(&'static str),
}

fn lack_of(field: &str) -> String {
    if field == "code" { "cannot show a `code`".to_owned() } else { format!("cannot do without `{field}`") }
}

impl CannotCarry {
    /// Of the request.
    pub fn field(self) -> &'static str {
        match self {
            Self::OwnCodes => "kind",
            Self::UnexpectedCode => "code",
            Self::SecretMissing | Self::UnexpectedLink => "link",
            Self::OlderVersion(field) => field,
        }
    }
}

impl Template {
    pub fn holds(&self) -> Holds {
        self.holds
    }

    /// To one mailbox.
    pub fn sends_per_hour(&self) -> u32 {
        self.limits.sends_per_hour
    }

    /// How long a mail that states no expiry is worth sending.
    pub fn send_within(&self) -> Duration {
        self.limits.send_within
    }

    /// Whether anyone can have it sent to an address that has no account.
    pub fn is_unasked(&self) -> bool {
        self.limits.is_unasked
    }

    /// Whether the mail can show a masked new address.
    pub fn takes_new_email(&self) -> bool {
        self.takes_new_email
    }

    /// See [`crate::TemplateSource::is_built_in`].
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    pub fn uses_brand_color(&self) -> bool {
        self.needs.colors
    }

    /// Whether this version would refuse requests for which `old` has an answer. A built-in one never does,
    /// since the newest stands in for it.
    pub fn carries_less_than(&self, old: &Self) -> bool {
        let carries_all = |it: &Self| it.states_holds || it.is_built_in;
        let has_choices = [MailKind::PASSWORD_RESET, MailKind::EMAIL_CHANGED].contains(&self.kind());
        has_choices && carries_all(old) && !carries_all(self)
    }

    /// Refuses content of which the mail would leave something out, or for which it lacks a value.
    pub fn carries(&self, content: &MailContent) -> Result<(), CannotCarry> {
        let MailContent::Given(given) = content else { return Ok(()) };
        let has_code = given.code.is_some();
        let has_link = given.link.is_some();
        Err(match self.holds {
            _ if self.kind().has_own_code() => CannotCarry::OwnCodes,
            Holds::Secret if !has_code && !has_link => CannotCarry::SecretMissing,
            Holds::Link | Holds::Nothing if has_code => CannotCarry::UnexpectedCode,
            Holds::Nothing if has_link => CannotCarry::UnexpectedLink,
            _ if self.states_holds => return Ok(()),
            _ if has_code => CannotCarry::OlderVersion("code"),
            _ if self.kind() == MailKind::EMAIL_CHANGED => CannotCarry::OlderVersion("variables.new_email"),
            _ => CannotCarry::OlderVersion("expires_at"),
        })
    }

    pub(crate) fn may_have_code(&self) -> bool {
        self.holds == Holds::Secret && (self.states_holds || self.kind().has_own_code())
    }

    pub(crate) fn shows_expiry(&self, content: &MailContent) -> bool {
        self.holds == Holds::Secret && content.states_expiry()
    }
}
