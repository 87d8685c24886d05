//! Postmark. The attempt id travels as metadata, by which its messages can be searched.

use std::time::Duration;

use futures_util::future::BoxFuture;
use http::HeaderName;
use onceword_contracts::SubmitOutcome::{AccountRefused, Rejected};
use onceword_contracts::{
    AttemptId, Feedback, LookupOutcome, Reason, Reconciliation, RenderedMail, Secret, SubmitOutcome,
};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use crate::ATTEMPT_KEY;
use crate::answer::{Answer, message_id};
use crate::header_text::mailbox;
use crate::search::{Lookup, SearchResult, fetch, hits};
use crate::setup::{Setup, SetupError, basic};
use crate::transport::Transport;
use crate::web_api::{WebApi, with_mail};
use crate::webhook::{Post, ProviderEvent, Receiver, Webhook, WebhookError, authentic_if};

const PAGE_SIZE: usize = 10;

pub struct Postmark {
    transport: Transport,
    stream: String,
}

impl Postmark {
    pub fn new(setup: &Setup, stream: Option<&str>) -> Result<Self, SetupError> {
        let token = (HeaderName::from_static("x-postmark-server-token"), setup.api_key(str::to_owned)?);
        Ok(Self {
            transport: Transport::to_api(setup, "https://api.postmarkapp.com", Some(token))?,
            stream: stream.unwrap_or("outbound").trim().to_owned(),
        })
    }
}

/// Not if the From is missing, as in a probe, or cannot be parsed, which one mail's display name can cause.
fn refuses_the_sender(message: &str) -> bool {
    let message = message.to_ascii_lowercase();
    message.contains('@')
        && (message.starts_with("invalid 'from' address") || message.contains("sender signature"))
}

impl WebApi for Postmark {
    fn request(&self, mail: &RenderedMail, attempt: AttemptId) -> RequestBuilder {
        let mut body = json!({
            "From": mailbox(&mail.from),
            "To": mailbox(&mail.to),
            "Subject": mail.subject,
            "TextBody": mail.text,
            "HtmlBody": mail.html,
            "Metadata": { ATTEMPT_KEY: attempt.to_string() },
            "MessageStream": self.stream,
            "TrackLinks": "None",
            "TrackOpens": false,
        });
        if let Some(reply_to) = &mail.reply_to {
            body["ReplyTo"] = mailbox(reply_to).into();
        }
        with_mail(self.transport.post(&["email"]), mail, &body)
    }

    fn classify(&self, answer: &Answer) -> SubmitOutcome {
        // `ErrorCode` looks like an HTTP status but is a list of its own. A delayed mail has none.
        match (answer.status, answer.json["ErrorCode"].as_i64().unwrap_or(0)) {
            (200, 0) => Answer::accepted_as(answer.text("MessageID")),
            (503, 100) => answer.not_taken(Reason::ProviderUnavailable),
            (406, _) | (422, 406) => Rejected(Reason::RecipientSuppressed),
            (422, 300) if answer.text("Message").contains("'To'") => Rejected(Reason::InvalidRecipient),
            (422, 300) if refuses_the_sender(answer.text("Message")) => {
                AccountRefused(Reason::SenderNotVerified)
            }
            (422, 10 | 1480) => AccountRefused(Reason::CredentialsRefused),
            (422, 400 | 401) => AccountRefused(Reason::SenderNotVerified),
            (422, 405 | 412 | 413) => AccountRefused(Reason::AccountBlocked),
            (422, 409 | 422 | 1235 | 1236) => AccountRefused(Reason::ProviderMisconfigured),
            _ => answer.by_status(),
        }
    }

    fn error_name(&self, answer: &Answer) -> String {
        let number = answer.json["ErrorCode"].as_i64().filter(|&number| number != 0);
        number.map(|number| number.to_string()).unwrap_or_default()
    }

    fn reconciliation(&self) -> Reconciliation {
        Reconciliation::LookUp
    }

    /// Our choice: Postmark states no bound.
    fn default_settle_time(&self) -> Duration {
        Duration::from_secs(5 * 60)
    }

    fn search<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, SearchResult> {
        Box::pin(async move {
            let attempt = lookup.attempt.to_string();
            let request = self
                .transport
                .get(&["messages", "outbound"])
                .query(&[("count", PAGE_SIZE), ("offset", 0)])
                .query(&[
                    (format!("metadata_{ATTEMPT_KEY}"), &attempt),
                    ("messagestream".into(), &self.stream),
                ]);
            let page = fetch(request).await?;
            let hits = hits(&page["Messages"])?;
            match hits.iter().find(|hit| hit["Metadata"][ATTEMPT_KEY] == attempt) {
                Some(hit) => Ok(LookupOutcome::Found {
                    provider_message_id: hit["MessageID"].as_str().and_then(message_id),
                }),
                None if hits.len() < PAGE_SIZE => Ok(LookupOutcome::NotFound),
                None => Err(Reason::LookupFailed.into()),
            }
        })
    }
}

/// Postmark signs nothing. It repeats the HTTP Basic credentials that it was given.
pub struct Events {
    authorization: Secret,
}

impl Events {
    pub fn new(setup: &Setup) -> Result<Self, SetupError> {
        let login = setup.webhook_secret()?;
        if login.expose().split_once(':').is_none_or(|(_, password)| password.is_empty()) {
            return Err(setup.invalid("webhook_secret", "must be the webhook's user:password"));
        }
        Ok(Self { authorization: Secret::new(basic(login.expose())) })
    }
}

impl Receiver for Events {
    fn receive<'a>(&'a self, post: Post<'a>) -> BoxFuture<'a, Result<Webhook, WebhookError>> {
        Box::pin(async move {
            let given = post.credential("authorization")?.as_bytes();
            authentic_if(given.ct_eq(self.authorization.expose().as_bytes()).into())?;
            Ok(Webhook::from_iter(event(&post.json()?)))
        })
    }
}

fn event(event: &Value) -> Option<ProviderEvent> {
    let feedback = match event["RecordType"].as_str()? {
        "Delivery" => Feedback::Delivered,
        "SpamComplaint" => Feedback::Complaint,
        // Out-of-office replies and the like come as bounces too, and say nothing of a failure.
        "Bounce" => match event["Type"].as_str()? {
            "HardBounce" | "BadEmailAddress" => Feedback::HardBounce,
            "SoftBounce" | "DnsError" | "Blocked" | "DMARCPolicy" | "SpamNotification" | "Unknown" => {
                Feedback::SoftBounce
            }
            "ManuallyDeactivated" => Feedback::Dropped,
            "SpamComplaint" => Feedback::Complaint,
            "Transient" => Feedback::Accepted,
            _ => return None,
        },
        _ => return None,
    };
    ProviderEvent::new(&event["Metadata"][ATTEMPT_KEY], event["MessageID"].as_str(), feedback)
}
