//! Resend. It deduplicates on `Idempotency-Key`, so an unknown outcome is settled by repeating the request.

use std::time::Duration;

use futures_util::future::BoxFuture;
use http::header::AUTHORIZATION;
use onceword_contracts::SubmitOutcome::{AccountRefused, Rejected, Unknown};
use onceword_contracts::{AttemptId, Feedback, Reason, Reconciliation, RenderedMail, Secret, SubmitOutcome};
use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::Value;

use super::ses::was_never_attempted;
use crate::ATTEMPT_KEY;
use crate::answer::Answer;
use crate::header_text::mailbox;
use crate::setup::{Setup, SetupError, bearer};
use crate::standard_webhooks::SigningKey;
use crate::transport::Transport;
use crate::web_api::{WebApi, with_mail};
use crate::webhook::{Post, ProviderEvent, Receiver, Webhook, WebhookError};

/// An hour short of the 24 for which Resend keeps a key.
const DEDUPLICATION_WINDOW: Duration = Duration::from_secs(23 * 3600);

pub struct Resend(Transport);

impl Resend {
    pub fn new(setup: &Setup) -> Result<Self, SetupError> {
        Transport::to_api(setup, "https://api.resend.com", Some((AUTHORIZATION, setup.api_key(bearer)?)))
            .map(Self)
    }
}

/// The order of the fields stays, because a repeat must have the same body, whichever release sent the first.
#[derive(Serialize)]
struct Email<'a> {
    from: String,
    html: &'a Secret,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_to: Option<String>,
    subject: &'a Secret,
    tags: [Tag<'a>; 1],
    text: &'a Secret,
    to: [String; 1],
}

#[derive(Serialize)]
struct Tag<'a> {
    name: &'a str,
    value: &'a str,
}

impl WebApi for Resend {
    /// Resend has no switch for tracking here: it belongs to the sending domain.
    fn request(&self, mail: &RenderedMail, attempt: AttemptId) -> RequestBuilder {
        let attempt = attempt.to_string();
        let body = Email {
            from: mailbox(&mail.from),
            html: &mail.html,
            reply_to: mail.reply_to.as_ref().map(mailbox),
            subject: &mail.subject,
            tags: [Tag { name: ATTEMPT_KEY, value: &attempt }],
            text: &mail.text,
            to: [mailbox(&mail.to)],
        };
        with_mail(self.0.post(&["emails"]).header("idempotency-key", &attempt), mail, &body)
    }

    fn classify(&self, answer: &Answer) -> SubmitOutcome {
        let says = |words| answer.text("message").contains(words);
        match (answer.status, answer.text("name")) {
            (200, _) => Answer::accepted_as(answer.text("id")),
            (400, _) if says("API key") => AccountRefused(Reason::CredentialsRefused),
            (403, _) if says("API key is invalid") => AccountRefused(Reason::CredentialsRefused),
            (400 | 422, "validation_error") if says("`to`") => Rejected(Reason::InvalidRecipient),
            (403, "validation_error") | (422, "invalid_from_address") => {
                AccountRefused(Reason::SenderNotVerified)
            }
            (403, "suspended_api_key") | (451, _) => AccountRefused(Reason::AccountBlocked),
            // The key is in use, so an earlier request under it arrived. A fresh key could send twice.
            (409, _) => Unknown(Reason::StillProcessing),
            (429, "daily_quota_exceeded" | "monthly_quota_exceeded") => {
                AccountRefused(Reason::QuotaExhausted)
            }
            _ => answer.by_status(),
        }
    }

    fn error_name(&self, answer: &Answer) -> String {
        answer.text("name").to_owned()
    }

    fn reconciliation(&self) -> Reconciliation {
        Reconciliation::Repeat { window: DEDUPLICATION_WINDOW }
    }

    fn default_settle_time(&self) -> Duration {
        Duration::ZERO
    }
}

/// Signed as Standard Webhooks specifies, under Svix's header names.
pub struct Events(SigningKey);

impl Events {
    pub fn new(setup: &Setup) -> Result<Self, SetupError> {
        SigningKey::parse(&setup.webhook_secret()?, 1).map(Self).ok_or_else(|| {
            setup.invalid("webhook_secret", "must be Resend's signing secret: whsec_ and then base64")
        })
    }
}

impl Receiver for Events {
    fn receive<'a>(&'a self, post: Post<'a>) -> BoxFuture<'a, Result<Webhook, WebhookError>> {
        Box::pin(async move {
            self.0.verify(&post, "svix")?;
            Ok(Webhook::from_iter(event(&post.json()?)))
        })
    }
}

fn event(event: &Value) -> Option<ProviderEvent> {
    let data = &event["data"];
    let feedback = match event["type"].as_str()? {
        "email.sent" | "email.delivery_delayed" => Feedback::Accepted,
        "email.delivered" => Feedback::Delivered,
        // Resend's bounces have SES's types.
        "email.bounced" if was_never_attempted(&data["bounce"]["subType"]) => Feedback::Dropped,
        "email.bounced" if data["bounce"]["type"] == "Permanent" => Feedback::HardBounce,
        "email.bounced" => Feedback::SoftBounce,
        "email.failed" | "email.suppressed" => Feedback::Dropped,
        "email.complained" => Feedback::Complaint,
        _ => return None,
    };
    ProviderEvent::new(&data["tags"][ATTEMPT_KEY], data["email_id"].as_str(), feedback)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_permanent_bounce_that_was_never_attempted_is_a_drop() {
        let attempt = AttemptId { message_id: Default::default(), number: 1 }.to_string();
        for (subtype, expected) in [("General", Feedback::HardBounce), ("Suppressed", Feedback::Dropped)] {
            let data = json!({ "bounce": { "type": "Permanent", "subType": subtype }, "tags": { ATTEMPT_KEY: attempt } });
            assert_eq!(event(&json!({ "type": "email.bounced", "data": data })).unwrap().feedback, expected);
        }
    }
}
