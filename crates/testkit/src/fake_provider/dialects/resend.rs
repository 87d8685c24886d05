//! Resend.

use actix_web::HttpResponse;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use onceword_contracts::{Feedback, Timestamp};
use ring::hmac;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::request::{attempt_id, mailbox};
use super::{API_KEY, Dialect, Refusal, Request, WebhookPost, require};
use crate::fake_provider::ReceivedMail;

const SIGNING_KEY: &[u8] = b"the fake Resend's signing key";

pub struct Resend;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Send {
    from: String,
    to: [String; 1],
    reply_to: Option<String>,
    subject: String,
    text: String,
    html: String,
    tags: [Tag; 1],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tag {
    name: String,
    value: String,
}

impl Dialect for Resend {
    fn settings(&self, _: &str) -> Vec<(&'static str, String)> {
        let secret = format!("whsec_{}", BASE64_STANDARD.encode(SIGNING_KEY));
        vec![("kind", "resend".into()), ("api_key", API_KEY.into()), ("webhook_secret", secret)]
    }

    fn is_submit(&self, request: &Request) -> bool {
        request.route() == ("POST", "/emails")
    }

    fn parse(&self, request: &Request) -> Result<ReceivedMail, Refusal> {
        request.require_key("authorization", &format!("Bearer {API_KEY}"))?;
        require(!request.header("user-agent").is_empty(), "User-Agent is required")?;
        let Send { from, to: [to], reply_to, subject, text, html, tags: [tag] } = request.json()?;
        let key = request.header("idempotency-key");
        require(tag.name == "attempt_id" && tag.value == key, "the tag must be the idempotency key")?;
        let people = (mailbox(&from)?, mailbox(&to)?, reply_to.as_deref().map(mailbox).transpose()?);
        // Only the sending domain's settings can turn tracking off.
        Ok(ReceivedMail {
            is_tracked: true,
            ..ReceivedMail::new(attempt_id(key)?, people, (subject, text, html))
        })
    }

    fn deduplicates(&self) -> bool {
        true
    }

    fn accept(&self, mail: &ReceivedMail) -> HttpResponse {
        HttpResponse::Ok().json(json!({ "id": mail.provider_message_id }))
    }

    fn refuse(&self, refusal: Refusal) -> HttpResponse {
        let (status, words) = refusal.plain();
        let (status, name, message) = match refusal {
            Refusal::Invalid(_) => (422, "validation_error", words),
            Refusal::Key => (403, "invalid_api_key", "API key is invalid".into()),
            Refusal::Recipient(_) => (422, "validation_error", "Invalid `to` field.".into()),
            Refusal::Throttled { .. } => (status, "rate_limit_exceeded", words),
            Refusal::Conflict => (status, "invalid_idempotent_request", words),
            Refusal::NoSuchRoute => (status, "not_found", words),
            Refusal::ServerError => (status, "application_error", words),
        };
        refusal.respond(status).json(json!({ "statusCode": status, "name": name, "message": message }))
    }

    fn webhook(&self, _: &str, mail: &ReceivedMail, feedback: Feedback, now: Timestamp) -> WebhookPost {
        let (kind, bounce) = match feedback {
            Feedback::Accepted => ("email.sent", None),
            Feedback::Delivered => ("email.delivered", None),
            Feedback::HardBounce => ("email.bounced", Some("Permanent")),
            Feedback::SoftBounce => ("email.bounced", Some("Transient")),
            Feedback::Dropped => ("email.suppressed", None),
            Feedback::Complaint => ("email.complained", None),
        };
        let mut data = json!({
            "email_id": mail.provider_message_id,
            "created_at": mail.at,
            "from": mail.from,
            "to": [mail.to],
            "subject": mail.subject,
            "tags": { "attempt_id": mail.attempt.to_string() },
        });
        if let Some(kind) = bounce {
            data["bounce"] = json!({ "type": kind, "subType": "General", "message": "It bounced." });
        }
        let body = json!({ "type": kind, "created_at": now, "data": data }).to_string();
        let (id, time) = (format!("msg_{}", Uuid::new_v4().simple()), now.timestamp().to_string());
        let key = hmac::Key::new(hmac::HMAC_SHA256, SIGNING_KEY);
        let signature = BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{time}.{body}").as_bytes()));
        let headers =
            vec![("svix-id", id), ("svix-timestamp", time), ("svix-signature", format!("v1,{signature}"))];
        WebhookPost::json(body, headers)
    }
}
