//! A provider's HTTP answer, and what it means when nothing more particular is known.

use std::time::Duration;

use chrono::{DateTime, Utc};
use http::HeaderMap;
use onceword_contracts::{Reason, SubmitOutcome};
use reqwest::Request;
use serde_json::Value;

const MAX_ID_BYTES: usize = 256;
/// A longer wait is more likely a wrong clock or unit than a real one.
const MAX_WAIT: Duration = Duration::from_secs(3600);

pub(crate) struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Null if the body is not JSON, as any error page may be.
    pub json: Value,
    /// What this answers.
    pub request: Option<Request>,
}

impl Answer {
    pub fn new(status: u16, headers: HeaderMap, body: Vec<u8>) -> Self {
        Self { status, headers, json: serde_json::from_slice(&body).unwrap_or_default(), body, request: None }
    }

    /// The request's body, or null if that was not JSON.
    pub fn request_json(&self) -> Value {
        let body = self.request.as_ref().and_then(|request| request.body()?.as_bytes());
        serde_json::from_slice(body.unwrap_or_default()).unwrap_or_default()
    }

    /// A top-level string of the body, or nothing.
    pub fn text(&self, field: &str) -> &str {
        self.json[field].as_str().unwrap_or_default()
    }

    /// An id is the proof that the provider answered, and not some proxy in front of it.
    pub fn accepted_as(id: &str) -> SubmitOutcome {
        match id {
            "" => SubmitOutcome::Unknown(Reason::UnreadableAnswer),
            id => SubmitOutcome::Accepted { provider_message_id: message_id(id) },
        }
    }

    /// Where the status leaves doubt, the mail is kept: a wrong `Rejected` would lose it.
    pub fn by_status(&self) -> SubmitOutcome {
        match self.status {
            400 | 422 => SubmitOutcome::Rejected(Reason::InvalidMessage),
            401 | 403 => SubmitOutcome::AccountRefused(Reason::CredentialsRefused),
            402 => SubmitOutcome::AccountRefused(Reason::QuotaExhausted),
            408 => SubmitOutcome::Unknown(Reason::Timeout),
            413 => SubmitOutcome::Rejected(Reason::MessageTooLarge),
            429 => self.not_taken(Reason::RateLimited),
            300..500 => SubmitOutcome::AccountRefused(Reason::ProviderMisconfigured),
            500.. => SubmitOutcome::Unknown(Reason::ServerError),
            _ => SubmitOutcome::Unknown(Reason::UnreadableAnswer),
        }
    }

    pub fn not_taken(&self, reason: Reason) -> SubmitOutcome {
        SubmitOutcome::NotTaken { reason, retry_after: self.wait() }
    }

    /// The wait asked for, in any of the spellings that providers use.
    pub fn wait(&self) -> Option<Duration> {
        let seconds = |name| header(&self.headers, name)?.parse::<f64>().ok();
        let wait =
            retry_after_seconds(&self.headers).or_else(|| seconds("ratelimit-reset")).or_else(|| {
                // Mailgun's sources differ on the unit. As seconds, 1e11 would be the year 5138.
                let reset = seconds("x-ratelimit-reset")?;
                Some(from_now(if reset > 1e11 { reset / 1e3 } else { reset }))
            })?;
        bounded(wait)
    }
}

/// The wait that the standard header alone asks for.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    bounded(retry_after_seconds(headers)?)
}

fn retry_after_seconds(headers: &HeaderMap) -> Option<f64> {
    let value = header(headers, "retry-after")?;
    let until_date = || Some(from_now(DateTime::parse_from_rfc2822(value).ok()?.timestamp() as f64));
    value.parse().ok().or_else(until_date)
}

fn from_now(unix_seconds: f64) -> f64 {
    unix_seconds - Utc::now().timestamp_millis() as f64 / 1e3
}

fn bounded(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().map(|wait| wait.min(MAX_WAIT))
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// A provider's id for a mail, if it is fit to be stored and shown.
pub(crate) fn message_id(id: &str) -> Option<String> {
    let is_fit = (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
    is_fit.then(|| id.to_owned())
}
