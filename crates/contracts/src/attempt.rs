//! One try at handing a message to a provider, and what can be learnt about it.

use std::time::Duration;

use uuid::Uuid;

use crate::{MessageState, Reason, UnknownName, text_enum};

/// Written as the message id, a hyphen and six digits: a fixed length of `[a-z0-9-]`, which every
/// provider can carry, and from which a webhook finds its message without another index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId {
    pub message_id: Uuid,
    pub number: i32,
}

impl AttemptId {
    /// The one in a mail's `Message-ID`, which may lack its brackets or its domain.
    pub fn in_message_id(id: &str) -> Option<Self> {
        id.trim().trim_start_matches('<').split('@').next()?.parse().ok()
    }
}

impl std::fmt::Display for AttemptId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{:06}", self.message_id, self.number)
    }
}

impl std::str::FromStr for AttemptId {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(id, number): (&str, &str)| {
            Some(Self { message_id: id.parse().ok()?, number: number.parse().ok()? })
        };
        text.rsplit_once('-').and_then(parse).ok_or(UnknownName { expected: &["an attempt id"] })
    }
}

text_enum! {
    /// How an attempt ended, as far as is known.
    pub enum Disposition {
        InFlight = "in_flight",
        Accepted = "accepted",
        Rejected = "rejected",
        NotTaken = "not_taken",
        AccountRefused = "account_refused",
        Unknown = "unknown",
    }
}

/// What a provider made of a submit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SubmitOutcome {
    Accepted {
        provider_message_id: Option<String>,
    },
    /// This message was refused, and this provider would refuse it again.
    Rejected(Reason),
    /// Provably not taken: no connection, a rate limit, maintenance.
    NotTaken {
        reason: Reason,
        retry_after: Option<Duration>,
    },
    /// Not taken, because the key, domain or account needs an operator.
    AccountRefused(Reason),
    /// It may have been taken.
    Unknown(Reason),
}

impl SubmitOutcome {
    pub fn disposition(&self) -> Disposition {
        match self {
            Self::Accepted { .. } => Disposition::Accepted,
            Self::Rejected(_) => Disposition::Rejected,
            Self::NotTaken { .. } => Disposition::NotTaken,
            Self::AccountRefused(_) => Disposition::AccountRefused,
            Self::Unknown(_) => Disposition::Unknown,
        }
    }

    pub fn reason(&self) -> Option<Reason> {
        match *self {
            Self::Accepted { .. } => None,
            Self::Rejected(reason)
            | Self::NotTaken { reason, .. }
            | Self::AccountRefused(reason)
            | Self::Unknown(reason) => Some(reason),
        }
    }
}

/// The status of a provider's answer, and its own name or number for the error if it gave one, such as
/// `422 300`. It never holds free text, which could quote an address or a code.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProviderCode(String);

impl ProviderCode {
    const MAX_NAME_BYTES: usize = 64;

    /// Leaves out an `error` that is not one identifier, a number shorter than a signup code, or an SMTP
    /// enhanced status such as `5.1.1`.
    pub fn new(status: u16, error: &str) -> Self {
        let has_digits = |text: &str, most| {
            (1..=most).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
        };
        let is_number = has_digits(error, 5)
            || error.split('.').count() == 3 && error.split('.').all(|part| has_digits(part, 3));
        let is_name = error.len() <= Self::MAX_NAME_BYTES
            && error.starts_with(|first: char| first.is_ascii_alphabetic())
            && error.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
        Self(if is_number || is_name { format!("{status} {error}") } else { status.to_string() })
    }

    pub fn status_only(&self) -> Self {
        Self(self.0.split(' ').next().unwrap_or_default().to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// How a provider lets an unknown outcome be settled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reconciliation {
    /// It deduplicates for `window`: submit the same bytes under the same attempt id.
    Repeat { window: Duration },
    /// It can be searched for the attempt id.
    LookUp,
    /// Only its webhook can tell.
    WebhookOnly,
    /// Nothing can tell.
    Never,
}

#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum LookupOutcome {
    Found {
        provider_message_id: Option<String>,
    },
    /// The search succeeded, was complete, and has no such attempt.
    NotFound,
    /// Proves nothing.
    Failed {
        reason: Reason,
        retry_after: Option<Duration>,
    },
}

/// What a provider's webhook reports about an attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feedback {
    /// The provider has the mail. A deferral that it will retry says the same.
    Accepted,
    Delivered,
    /// The mailbox does not exist.
    HardBounce,
    /// The provider gave up for a cause that may pass, such as a full mailbox.
    SoftBounce,
    /// The provider took the mail and then chose not to send it.
    Dropped,
    Complaint,
}

impl Feedback {
    pub fn state(self) -> (MessageState, Option<Reason>) {
        match self {
            Self::Accepted => (MessageState::Accepted, None),
            Self::Delivered => (MessageState::Delivered, None),
            Self::HardBounce => (MessageState::Bounced, Some(Reason::HardBounce)),
            Self::SoftBounce => (MessageState::Bounced, Some(Reason::SoftBounce)),
            Self::Dropped => (MessageState::Bounced, Some(Reason::Dropped)),
            Self::Complaint => (MessageState::Complained, Some(Reason::Complaint)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_code_holds_no_free_text() {
        assert_eq!(ProviderCode::new(422, "300").as_str(), "422 300");
        assert_eq!(ProviderCode::new(400, "validation_error").as_str(), "400 validation_error");
        assert_eq!(ProviderCode::new(550, "5.1.1").as_str(), "550 5.1.1");
        for text in [
            "",
            "1234.5678.9",
            "ana@example.com",
            "12345678",
            "two words",
            "a\nb",
            "https://a.b/c",
            &"a".repeat(65),
        ] {
            assert_eq!(ProviderCode::new(400, text).as_str(), "400", "{text}");
        }
    }
}
