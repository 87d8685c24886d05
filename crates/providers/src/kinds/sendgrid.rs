//! SendGrid. Its Email Logs cannot filter on the attempt id, so a search reads the recipient's recent mail.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use chrono::{SecondsFormat, TimeDelta};
use futures_util::future::BoxFuture;
use http::header::AUTHORIZATION;
use onceword_contracts::SubmitOutcome::{Accepted, AccountRefused, Rejected};
use onceword_contracts::{
    AttemptId, Feedback, LookupOutcome, Mailbox, Reason, Reconciliation, RenderedMail, SubmitOutcome,
};
use reqwest::RequestBuilder;
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use serde_json::{Value, json};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};

use crate::ATTEMPT_KEY;
use crate::answer::{Answer, header, message_id};
use crate::search::{Lookup, SearchResult, fetch, hits};
use crate::setup::{Setup, SetupError, bearer};
use crate::transport::Transport;
use crate::web_api::{WebApi, with_mail};
use crate::webhook::{Post, ProviderEvent, Receiver, Webhook, WebhookError, authentic_if};

/// Each hit costs a request, and there is no second page.
const MAX_HITS: usize = 30;
/// SendGrid retries for 24 hours, and does not say that it signs a retry anew.
const MAX_EVENT_AGE: TimeDelta = TimeDelta::hours(25);
/// An uncompressed P-256 point.
const PUBLIC_KEY_BYTES: usize = 65;

pub struct Sendgrid(Transport);

impl Sendgrid {
    pub fn new(setup: &Setup) -> Result<Self, SetupError> {
        let key = (AUTHORIZATION, setup.api_key(bearer)?);
        Transport::to_api(setup, "https://api.sendgrid.com", Some(key)).map(Self)
    }

    async fn search_by(&self, recipient: &str, lookup: &Lookup<'_>) -> SearchResult {
        let since = lookup.earliest().to_rfc3339_opts(SecondsFormat::Secs, true);
        // An `Address` holds no quote or backslash.
        let query = format!(r#"to_email="{recipient}" AND sg_message_id_created_at > TIMESTAMP "{since}""#);
        let page =
            fetch(self.0.post(&["v3", "logs"]).json(&json!({ "query": query, "limit": MAX_HITS }))).await?;
        let hits = hits(&page["messages"])?;
        for hit in hits {
            let id = hit["sg_message_id"].as_str().ok_or(Reason::UnreadableAnswer)?;
            let details = fetch(self.0.get(&["v3", "logs", id])).await?;
            let details = details.as_object().ok_or(Reason::UnreadableAnswer)?;
            if details.get("custom_args").is_some_and(|args| args[ATTEMPT_KEY] == lookup.attempt.to_string())
            {
                return Ok(LookupOutcome::Found { provider_message_id: message_id(as_first_answered(id)) });
            }
        }
        if hits.len() < MAX_HITS { Ok(LookupOutcome::NotFound) } else { Err(Reason::LookupFailed.into()) }
    }
}

fn person(mailbox: &Mailbox) -> Value {
    match &mailbox.name {
        Some(name) => json!({ "email": mailbox.address, "name": name }),
        None => json!({ "email": mailbox.address }),
    }
}

/// SendGrid allows no comma or semicolon in a recipient's name.
fn recipient(mailbox: &Mailbox) -> Value {
    let mut recipient = person(mailbox);
    if let Some(name) = &mailbox.name {
        let parts = name.expose().split([',', ';']).map(str::trim).filter(|part| !part.is_empty());
        recipient["name"] = Vec::from_iter(parts).join(" ").into();
    }
    recipient
}

/// Logs and events add a dot and routing details to the id that the submit was answered with.
fn as_first_answered(sg_message_id: &str) -> &str {
    sg_message_id.split_once('.').map_or(sg_message_id, |(id, _)| id)
}

impl WebApi for Sendgrid {
    fn request(&self, mail: &RenderedMail, attempt: AttemptId) -> RequestBuilder {
        let mut body = json!({
            "from": person(&mail.from),
            "personalizations": [{
                "to": [recipient(&mail.to)],
                "custom_args": { ATTEMPT_KEY: attempt.to_string() },
            }],
            "subject": mail.subject,
            "content": [
                { "type": "text/plain", "value": mail.text },
                { "type": "text/html", "value": mail.html },
            ],
            "tracking_settings": {
                "click_tracking": { "enable": false, "enable_text": false },
                "open_tracking": { "enable": false },
                "subscription_tracking": { "enable": false },
                "ganalytics": { "enable": false },
            },
        });
        if let Some(reply_to) = &mail.reply_to {
            body["reply_to"] = person(reply_to);
        }
        with_mail(self.0.post(&["v3", "mail", "send"]), mail, &body)
    }

    fn classify(&self, answer: &Answer) -> SubmitOutcome {
        let error = |part: &str| answer.json["errors"][0][part].as_str().unwrap_or_default();
        match answer.status {
            202 => {
                Accepted { provider_message_id: header(&answer.headers, "x-message-id").and_then(message_id) }
            }
            400 if error("field").starts_with("personalizations.0.to") => Rejected(Reason::InvalidRecipient),
            401 if error("message").contains("credits") => AccountRefused(Reason::QuotaExhausted),
            403 if error("field") == "from" => AccountRefused(Reason::SenderNotVerified),
            _ => answer.by_status(),
        }
    }

    /// Its errors have no names, but most say which field is at fault.
    fn error_name(&self, answer: &Answer) -> String {
        answer.json["errors"][0]["field"].as_str().unwrap_or_default().to_owned()
    }

    fn reconciliation(&self) -> Reconciliation {
        Reconciliation::LookUp
    }

    /// Our choice: SendGrid says "near real time" and states no bound.
    fn default_settle_time(&self) -> Duration {
        Duration::from_secs(5 * 60)
    }

    fn search<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, SearchResult> {
        Box::pin(async move {
            // The search minds letter case, and which case SendGrid stores is not documented.
            for recipient in BTreeSet::from([lookup.to.expose(), lookup.to.canonical().expose()]) {
                if let found @ LookupOutcome::Found { .. } = self.search_by(recipient, lookup).await? {
                    return Ok(found);
                }
            }
            Ok(LookupOutcome::NotFound)
        })
    }
}

/// Batches of events, signed with ECDSA.
pub struct Events(UnparsedPublicKey<Vec<u8>>);

impl Events {
    pub fn new(setup: &Setup) -> Result<Self, SetupError> {
        let point = public_point(setup.webhook_secret()?.expose()).ok_or_else(|| {
            setup.invalid("webhook_secret", "must be the Signed Event Webhook's verification key, in base64")
        })?;
        Ok(Self(UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, point)))
    }
}

fn public_point(verification_key: &str) -> Option<Vec<u8>> {
    let der = BASE64_STANDARD.decode(verification_key).ok()?;
    let (_, key) = SubjectPublicKeyInfo::from_der(&der).ok()?;
    Some(key.subject_public_key.data.into_owned()).filter(|point| point.len() == PUBLIC_KEY_BYTES)
}

impl Receiver for Events {
    fn receive<'a>(&'a self, post: Post<'a>) -> BoxFuture<'a, Result<Webhook, WebhookError>> {
        Box::pin(async move {
            let signed_at = post.credential("x-twilio-email-event-webhook-timestamp")?;
            post.require_fresh(signed_at, MAX_EVENT_AGE)?;
            let signature =
                BASE64_STANDARD.decode(post.credential("x-twilio-email-event-webhook-signature")?);
            let signed = [signed_at.as_bytes(), post.body].concat();
            authentic_if(signature.is_ok_and(|signature| self.0.verify(&signed, &signature).is_ok()))?;
            Ok(post.json()?.as_array().ok_or(WebhookError::Malformed)?.iter().filter_map(event).collect())
        })
    }
}

fn event(event: &Value) -> Option<ProviderEvent> {
    let feedback = match event["event"].as_str()? {
        "processed" | "deferred" => Feedback::Accepted,
        "delivered" => Feedback::Delivered,
        "bounce" if event["type"] == "bounce" => Feedback::HardBounce,
        "bounce" => Feedback::SoftBounce,
        "dropped" => Feedback::Dropped,
        "spamreport" => Feedback::Complaint,
        _ => return None,
    };
    ProviderEvent::new(&event[ATTEMPT_KEY], event["sg_message_id"].as_str().map(as_first_answered), feedback)
}
