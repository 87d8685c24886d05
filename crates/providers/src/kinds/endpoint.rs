//! The kind `http`: the operator's own endpoint, in front of any provider. `docs/http-provider.md` is its contract.

use std::time::Duration;

use chrono::Utc;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use onceword_contracts::SubmitOutcome::{Accepted, AccountRefused, Rejected, Unknown};
use onceword_contracts::{AttemptId, Mailbox, Reason, Reconciliation, RenderedMail, SubmitOutcome};
use onceword_settings::SecretSetting;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::answer::{Answer, message_id};
use crate::setup::{Setup, SetupError};
use crate::standard_webhooks::{LEAST_OWN_KEY_BYTES, OWN_KEY_FORM, SigningKey};
use crate::transport::Transport;
use crate::web_api::WebApi;

/// An hour short of the 24 for which an endpoint that deduplicates must remember an id.
const DEDUPLICATION_WINDOW: Duration = Duration::from_hours(23);

pub struct Endpoint {
    transport: Transport,
    key: SigningKey,
    deduplicates: bool,
}

impl Endpoint {
    pub fn new(
        setup: &Setup,
        signing_secret: &Option<SecretSetting>,
        deduplicates: bool,
    ) -> Result<Self, SetupError> {
        let secret = setup.secret("signing_secret", signing_secret)?;
        let key = SigningKey::parse(&secret, LEAST_OWN_KEY_BYTES);
        let key = key.ok_or_else(|| setup.invalid("signing_secret", OWN_KEY_FORM))?;
        let transport = Transport::to_api(setup, setup.required_url()?.as_str(), None)?;
        Ok(Self { transport, key, deduplicates })
    }

    fn signed(&self, id: &str, body: &Value) -> RequestBuilder {
        let body = body.to_string();
        let signed_at = Utc::now().timestamp().to_string();
        self.transport
            .post_to_base()
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-signature", self.key.sign(id, &signed_at, body.as_bytes()))
            .header("webhook-timestamp", signed_at)
            .body(body)
    }
}

impl WebApi for Endpoint {
    fn request(&self, mail: &RenderedMail, attempt: AttemptId) -> RequestBuilder {
        let person = |mailbox: &Mailbox| json!({ "name": mailbox.name, "address": mailbox.address });
        let body = json!({
            "type": "mail",
            "from": person(&mail.from),
            "to": person(&mail.to),
            "reply_to": mail.reply_to.as_ref().map(person),
            "subject": mail.subject,
            "text": mail.text,
            "html": mail.html,
        });
        self.signed(&attempt.to_string(), &body)
    }

    fn probe_request(&self, _: &Mailbox) -> reqwest::Result<RequestBuilder> {
        Ok(self.signed(&format!("check-{}", Utc::now().timestamp_micros()), &json!({ "type": "check" })))
    }

    fn passes_probe(&self, outcome: &SubmitOutcome) -> bool {
        matches!(outcome, Accepted { .. } | Rejected(_))
    }

    fn classify(&self, answer: &Answer) -> SubmitOutcome {
        let error = answer.text("error");
        match (answer.status, error.parse::<Reason>()) {
            (200..300, _) => Accepted { provider_message_id: message_id(answer.text("id")) },
            (409, _) => Unknown(Reason::StillProcessing),
            (400 | 422, Ok(reason)) if reason.blames_recipient() => Rejected(reason),
            (400 | 403 | 422, Ok(reason @ Reason::SenderNotVerified)) => AccountRefused(reason),
            // A gateway also answers 503 when the endpoint broke off after it had sent the mail.
            (503, Ok(Reason::ProviderUnavailable)) => answer.not_taken(Reason::ProviderUnavailable),
            (503, _) if answer.headers.contains_key(RETRY_AFTER) => {
                answer.not_taken(Reason::ProviderUnavailable)
            }
            _ => answer.by_status(),
        }
    }

    fn error_name(&self, answer: &Answer) -> String {
        answer.text("error").to_owned()
    }

    fn reconciliation(&self) -> Reconciliation {
        match self.deduplicates {
            true => Reconciliation::Repeat { window: DEDUPLICATION_WINDOW },
            false => Reconciliation::Never,
        }
    }

    fn default_settle_time(&self) -> Duration {
        Duration::ZERO
    }
}
