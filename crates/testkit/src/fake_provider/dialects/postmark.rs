//! Postmark.

use actix_web::HttpResponse;
use onceword_contracts::{Feedback, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::request::{attempt_id, basic, mailbox};
use super::{API_KEY, Dialect, Refusal, Request, WebhookPost, require};
use crate::fake_provider::ReceivedMail;
use crate::fake_provider::inbox::Search;

const WEBHOOK_LOGIN: &str = "postmark:fake-webhook-password";
/// Not the default, so that a request which leaves it out is caught.
const STREAM: &str = "verification";

pub struct Postmark;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Send {
    from: String,
    to: String,
    reply_to: Option<String>,
    subject: String,
    text_body: String,
    html_body: String,
    metadata: Metadata,
    message_stream: String,
    track_links: Option<String>,
    track_opens: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Metadata {
    attempt_id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Filter {
    count: usize,
    offset: usize,
    metadata_attempt_id: String,
    messagestream: String,
}

fn authenticate(request: &Request) -> Result<(), Refusal> {
    request.require_key("x-postmark-server-token", API_KEY)?;
    require(request.header("accept") == "application/json", "Accept must be application/json")
}

impl Dialect for Postmark {
    fn settings(&self, _: &str) -> Vec<(&'static str, String)> {
        vec![
            ("kind", "postmark".into()),
            ("api_key", API_KEY.into()),
            ("message_stream", STREAM.into()),
            ("webhook_secret", WEBHOOK_LOGIN.into()),
        ]
    }

    fn is_submit(&self, request: &Request) -> bool {
        request.route() == ("POST", "/email")
    }

    fn parse(&self, request: &Request) -> Result<ReceivedMail, Refusal> {
        authenticate(request)?;
        let send: Send = request.json()?;
        require(send.message_stream == STREAM, "no such stream")?;
        let people =
            (mailbox(&send.from)?, mailbox(&send.to)?, send.reply_to.as_deref().map(mailbox).transpose()?);
        let content = (send.subject, send.text_body, send.html_body);
        Ok(ReceivedMail {
            is_tracked: send.track_links.as_deref() != Some("None") || send.track_opens != Some(false),
            ..ReceivedMail::new(attempt_id(&send.metadata.attempt_id)?, people, content)
        })
    }

    fn accept(&self, mail: &ReceivedMail) -> HttpResponse {
        HttpResponse::Ok().json(json!({
            "To": mail.to,
            "SubmittedAt": mail.at,
            "MessageID": mail.provider_message_id,
            "ErrorCode": 0,
            "Message": "OK",
        }))
    }

    fn refuse(&self, refusal: Refusal) -> HttpResponse {
        let (status, words) = refusal.plain();
        let (status, code, message) = match &refusal {
            Refusal::Invalid(_) => (422, 403, words),
            Refusal::Key => (401, 10, words),
            Refusal::Recipient(address) => (422, 300, format!("Invalid 'To' address: '{address}'.")),
            Refusal::ServerError => (500, 101, words),
            _ => return refusal.respond(status).body(words),
        };
        refusal.respond(status).json(json!({ "ErrorCode": code, "Message": message }))
    }

    fn read(&self, request: &Request, search: &Search) -> Result<HttpResponse, Refusal> {
        request.require_route("GET", "/messages/outbound")?;
        authenticate(request)?;
        let filter: Filter = request.query()?;
        require(filter.count <= 500 && filter.messagestream == STREAM, "no such stream, or too many")?;
        let mails = search.visible(search.inbox.of(attempt_id(&filter.metadata_attempt_id)?))?;
        let page = mails.iter().skip(filter.offset).take(filter.count).map(|mail| {
            json!({
                "MessageID": mail.provider_message_id,
                "Status": "Sent",
                "ReceivedAt": mail.at,
                "Recipients": [mail.to],
                "Metadata": { "attempt_id": mail.attempt.to_string() },
            })
        });
        Ok(HttpResponse::Ok().json(json!({ "TotalCount": mails.len(), "Messages": Vec::from_iter(page) })))
    }

    fn webhook(&self, _: &str, mail: &ReceivedMail, feedback: Feedback, now: Timestamp) -> WebhookPost {
        let failure =
            |record, kind| json!({ "RecordType": record, "Type": kind, "Email": mail.to, "BouncedAt": now });
        let mut event = match feedback {
            Feedback::Accepted => failure("Bounce", "Transient"),
            Feedback::Delivered => {
                json!({ "RecordType": "Delivery", "Recipient": mail.to, "DeliveredAt": now })
            }
            Feedback::HardBounce => failure("Bounce", "HardBounce"),
            Feedback::SoftBounce => failure("Bounce", "SoftBounce"),
            Feedback::Dropped => failure("Bounce", "ManuallyDeactivated"),
            Feedback::Complaint => failure("SpamComplaint", "SpamComplaint"),
        };
        event["MessageID"] = json!(mail.provider_message_id);
        event["MessageStream"] = json!(STREAM);
        event["Metadata"] = json!({ "attempt_id": mail.attempt.to_string() });
        WebhookPost::json(event, vec![("authorization", basic(WEBHOOK_LOGIN))])
    }
}
