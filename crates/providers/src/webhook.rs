//! Receiving a provider's reports. Nothing in a request is believed before it is authenticated.

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use http::HeaderMap;
use onceword_contracts::{Address, AttemptId, Feedback, ProviderCode, Timestamp};
use onceword_settings::ProviderSettings;
use serde_json::Value;

use crate::setup::{Setup, SetupError};
use crate::{answer, kinds};

/// How far a provider's clock may be from ours.
pub(crate) const CLOCK_TOLERANCE: TimeDelta = TimeDelta::minutes(5);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Webhook {
    /// Without those that are about other mail, or of a type that tells us nothing.
    pub events: Vec<ProviderEvent>,
    /// Set where the signature does not cover the events. The caller remembers it for 24 hours
    /// and ignores the events of a repeat.
    pub single_use_token: Option<String>,
}

impl FromIterator<ProviderEvent> for Webhook {
    fn from_iter<I: IntoIterator<Item = ProviderEvent>>(events: I) -> Self {
        Self { events: events.into_iter().collect(), single_use_token: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProviderEvent {
    pub attempt: AttemptId,
    pub provider_message_id: Option<String>,
    pub feedback: Feedback,
    /// Of the server that refused the mail.
    pub provider_code: Option<ProviderCode>,
    /// Set for a report that came as mail, which anyone can send. It counts only if one of these is the recipient.
    pub claimed_recipients: Option<Vec<Address>>,
}

impl ProviderEvent {
    /// `None` if the event names no attempt, as for other mail that the account sends.
    pub(crate) fn new(attempt: &Value, message_id: Option<&str>, feedback: Feedback) -> Option<Self> {
        let attempt = attempt.as_str()?.parse().ok()?;
        Some(Self {
            provider_message_id: message_id.and_then(answer::message_id),
            ..Self::about(attempt, feedback)
        })
    }

    pub fn about(attempt: AttemptId, feedback: Feedback) -> Self {
        Self { attempt, provider_message_id: None, feedback, provider_code: None, claimed_recipients: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum WebhookError {
    #[error("the webhook's signature or credentials are missing, wrong or too old")]
    NotAuthentic,
    #[error("the webhook is authentic, but its body is not what this provider sends")]
    Malformed,
    #[error("{0}")]
    BadReport(&'static str),
    #[error("the provider could not be reached to check the webhook")]
    Unavailable,
}

pub(crate) struct Post<'a> {
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub now: Timestamp,
}

impl Post<'_> {
    pub fn credential(&self, header: &str) -> Result<&str, WebhookError> {
        answer::header(self.headers, header).ok_or(WebhookError::NotAuthentic)
    }

    pub fn json(&self) -> Result<Value, WebhookError> {
        serde_json::from_slice(self.body).map_err(|_| WebhookError::Malformed)
    }

    /// Checks the time of signing, given as Unix seconds.
    pub fn require_fresh(&self, signed_at: &str, max_age: TimeDelta) -> Result<(), WebhookError> {
        let signed_at = signed_at.parse().ok().and_then(|seconds| Timestamp::from_timestamp(seconds, 0));
        authentic_if(signed_at.is_some_and(|time| (-CLOCK_TOLERANCE..=max_age).contains(&(self.now - time))))
    }
}

pub(crate) fn authentic_if(holds: bool) -> Result<(), WebhookError> {
    if holds { Ok(()) } else { Err(WebhookError::NotAuthentic) }
}

/// How one kind of provider authenticates and words its reports.
pub(crate) trait Receiver: Send + Sync {
    fn receive<'a>(&'a self, post: Post<'a>) -> BoxFuture<'a, Result<Webhook, WebhookError>>;
}

pub struct WebhookReceiver(Box<dyn Receiver>);

impl WebhookReceiver {
    /// `None` if the provider has no webhook credentials. Reads no sending secret.
    pub fn new(name: &str, settings: &ProviderSettings) -> Result<Option<Self>, SetupError> {
        Ok(kinds::receiver(&Setup::new(name, settings))?.map(Self))
    }

    pub async fn receive(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: Timestamp,
    ) -> Result<Webhook, WebhookError> {
        self.0.receive(Post { headers, body, now }).await
    }
}
