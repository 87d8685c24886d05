//! Mailgun. The attempt id travels in `Message-Id`, for its search, and in a variable, for its webhooks.

use std::time::Duration;

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use onceword_contracts::SubmitOutcome::{AccountRefused, Rejected};
use onceword_contracts::{
    Address, AttemptId, Feedback, LookupOutcome, Reason, Reconciliation, RenderedMail, SubmitOutcome,
};
use reqwest::RequestBuilder;
use ring::{digest, hmac};
use serde_json::Value;

use crate::ATTEMPT_KEY;
use crate::answer::{Answer, message_id};
use crate::header_text::{mailbox, own_message_id};
use crate::search::{Lookup, SearchResult, fetch, hits};
use crate::setup::{Setup, SetupError, basic};
use crate::transport::Transport;
use crate::web_api::WebApi;
use crate::webhook::{Post, ProviderEvent, Receiver, Webhook, WebhookError, authentic_if};

/// Under the 24 hours for which a used token is remembered, and over Mailgun's 8 of retries.
const MAX_EVENT_AGE: TimeDelta = TimeDelta::hours(23);

pub struct Mailgun {
    transport: Transport,
    domain: Option<String>,
}

impl Mailgun {
    pub fn new(setup: &Setup, domain: Option<&str>) -> Result<Self, SetupError> {
        let key = (AUTHORIZATION, setup.api_key(|key| basic(&format!("api:{key}")))?);
        let domain = domain.map(|domain| Address::ascii_domain(domain.trim()));
        Ok(Self {
            transport: Transport::to_api(setup, "https://api.mailgun.net", Some(key))?,
            domain: domain.transpose().map_err(|_| setup.invalid("domain", "is not a domain name"))?,
        })
    }

    fn domain_for<'a>(&'a self, from: &'a Address) -> &'a str {
        self.domain.as_deref().unwrap_or(from.domain())
    }
}

/// The boundary is a digest of the fields: the same for the same mail, and in none of them.
fn with_form(request: RequestBuilder, fields: &[(&str, &str)]) -> RequestBuilder {
    let mut digest = digest::Context::new(&digest::SHA256);
    fields.iter().for_each(|(_, value)| digest.update(value.as_bytes()));
    let boundary = hex::encode(digest.finish());
    let mut body = String::new();
    for (name, value) in fields {
        body +=
            &format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n");
    }
    body += &format!("--{boundary}--\r\n");
    request.header(CONTENT_TYPE, format!("multipart/form-data; boundary={boundary}")).body(body)
}

impl WebApi for Mailgun {
    fn request(&self, mail: &RenderedMail, attempt: AttemptId) -> RequestBuilder {
        let from = mailbox(&mail.from);
        let to = mailbox(&mail.to);
        let reply_to = mail.reply_to.as_ref().map(mailbox);
        let id = format!("<{}>", own_message_id(attempt, &mail.from.address));
        let variable = format!("v:{ATTEMPT_KEY}");
        let attempt = attempt.to_string();
        let mut fields = vec![
            ("from", from.as_str()),
            ("to", &to),
            ("subject", mail.subject.expose()),
            ("text", mail.text.expose()),
            ("html", mail.html.expose()),
            ("h:Message-Id", &id),
            (&variable, &attempt),
            ("o:tracking", "no"),
            ("o:tracking-clicks", "no"),
            ("o:tracking-opens", "no"),
        ];
        fields.extend(reply_to.as_deref().map(|reply_to| ("h:Reply-To", reply_to)));
        with_form(self.transport.post(&["v3", self.domain_for(&mail.from.address), "messages"]), &fields)
    }

    fn classify(&self, answer: &Answer) -> SubmitOutcome {
        let message = answer.text("message").replace('\'', "").to_ascii_lowercase();
        let says = |words| message.contains(words);
        // Without the setting `domain`, each From domain is a Mailgun domain of its own.
        let of_the_domain = |if_shared| {
            AccountRefused(if self.domain.is_some() { if_shared } else { Reason::SenderNotVerified })
        };
        match answer.status {
            // Events give the id without its angle brackets.
            200 => Answer::accepted_as(answer.text("id").trim_matches(['<', '>'])),
            400 if message.starts_with("to parameter") => Rejected(Reason::InvalidRecipient),
            400 | 403 if says("for test purposes only") => AccountRefused(Reason::AccountBlocked),
            400 | 403 if says("not allowed to send") => {
                if says("try again") {
                    answer.not_taken(Reason::RateLimited)
                } else if says(" account ") || says(" accounts ") {
                    AccountRefused(Reason::AccountBlocked)
                } else {
                    of_the_domain(Reason::AccountBlocked)
                }
            }
            404 if says("domain not found") => of_the_domain(Reason::ProviderMisconfigured),
            _ => answer.by_status(),
        }
    }

    fn reconciliation(&self) -> Reconciliation {
        Reconciliation::LookUp
    }

    /// What Mailgun's guide to polling events suggests.
    fn default_settle_time(&self) -> Duration {
        Duration::from_secs(30 * 60)
    }

    /// Uses the Events API: its successor documents no filter on a message's id.
    fn search<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, SearchResult> {
        Box::pin(async move {
            let id = own_message_id(lookup.attempt, lookup.from);
            let begin = lookup.earliest().timestamp();
            let request = self.transport.get(&["v3", self.domain_for(lookup.from), "events"]);
            let query = [("message-id", id.as_str()), ("begin", &begin.to_string()), ("ascending", "yes")];
            let page = fetch(request.query(&query)).await?;
            let hits = hits(&page["items"])?;
            if hits.iter().any(|hit| hit["message"]["headers"]["message-id"] == id) {
                Ok(LookupOutcome::Found { provider_message_id: message_id(&id) })
            } else if hits.is_empty() {
                Ok(LookupOutcome::NotFound)
            } else {
                // The filter was not applied, so ours could be on any page.
                Err(Reason::LookupFailed.into())
            }
        })
    }
}

/// The signature covers a time and a token but not the event, so each token may be used only once.
pub struct Events(hmac::Key);

impl Events {
    pub fn new(setup: &Setup) -> Result<Self, SetupError> {
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, setup.webhook_secret()?.expose().as_bytes())))
    }
}

impl Receiver for Events {
    fn receive<'a>(&'a self, post: Post<'a>) -> BoxFuture<'a, Result<Webhook, WebhookError>> {
        Box::pin(async move {
            let body = post.json().map_err(|_| WebhookError::NotAuthentic)?;
            let part = |name: &str| body["signature"][name].as_str().unwrap_or_default();
            post.require_fresh(part("timestamp"), MAX_EVENT_AGE)?;
            let signed = [part("timestamp"), part("token")].concat();
            let verifies = |name| {
                hex::decode(part(name))
                    .is_ok_and(|tag| hmac::verify(&self.0, signed.as_bytes(), &tag).is_ok())
            };
            // A subaccount's event carries the parent account's signature as well.
            authentic_if(verifies("signature") || verifies("parent-signature"))?;
            let events = Vec::from_iter(event(&body["event-data"]));
            Ok(Webhook { events, single_use_token: Some(part("token").to_owned()) })
        })
    }
}

fn event(event: &Value) -> Option<ProviderEvent> {
    let feedback = match event["event"].as_str()? {
        "accepted" => Feedback::Accepted,
        "delivered" => Feedback::Delivered,
        "failed" if event["severity"] == "temporary" => Feedback::Accepted,
        "failed" => match event["reason"].as_str().unwrap_or_default() {
            "bounce" => Feedback::HardBounce,
            reason if reason.starts_with("suppress-") => Feedback::Dropped,
            _ => Feedback::SoftBounce,
        },
        "complained" => Feedback::Complaint,
        _ => return None,
    };
    let id = event["message"]["headers"]["message-id"].as_str();
    ProviderEvent::new(&event["user-variables"][ATTEMPT_KEY], id, feedback)
}
