//! Amazon SES v2. It checks Signature Version 4 by the published steps, without AWS's crates.

use actix_web::HttpResponse;
use onceword_contracts::{Feedback, Timestamp};
use ring::{digest, hmac};
use serde::Deserialize;
use serde_json::{Value, json};

use super::request::{attempt_id, mailbox};
use super::{Dialect, Refusal, Request, WebhookPost, require, sns};
use crate::fake_provider::ReceivedMail;
use crate::fake_provider::inbox::Search;

const REGION: &str = "us-east-1";
const ACCESS_KEY_ID: &str = "FAKEACCESSKEYID";
const SECRET_ACCESS_KEY: &str = "fake-secret-access-key";
const CONFIGURATION_SET: &str = "onceword";

pub struct Ses;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Send {
    from_email_address: String,
    destination: Destination,
    reply_to_addresses: Option<[String; 1]>,
    content: Content,
    email_tags: [Tag; 1],
    configuration_set_name: String,
    #[serde(default)]
    configuration_overrides: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Destination {
    to_addresses: [String; 1],
}

#[derive(Deserialize)]
enum Content {
    Simple(Simple),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Simple {
    subject: Text,
    body: Body,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Body {
    text: Text,
    html: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Text {
    data: String,
    charset: String,
}

impl Text {
    fn check(self) -> Result<String, Refusal> {
        require(self.charset == "UTF-8", "the charset must be UTF-8").map(|()| self.data)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Tag {
    name: String,
    value: String,
}

/// The `Authorization` header that this request should have, given the headers that it says are signed.
fn expected_authorization(request: &Request) -> Option<String> {
    let sha256 = |bytes: &[u8]| hex::encode(digest::digest(&digest::SHA256, bytes));
    let mac = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes());
    let names = request.header("authorization").split_once("SignedHeaders=")?.1.split_once(',')?.0;
    let time = request.header("x-amz-date");
    let scope = format!("{}/{REGION}/ses/aws4_request", time.get(..8)?);
    let headers: String = names.split(';').map(|name| format!("{name}:{}\n", request.header(name))).collect();
    let canonical = format!("POST\n{}\n\n{headers}\n{names}\n{}", request.http.path(), sha256(&request.body));
    let first_key = format!("AWS4{SECRET_ACCESS_KEY}").into_bytes();
    let key = scope.split('/').fold(first_key, |key, part| mac(&key, part).as_ref().to_vec());
    let signature =
        mac(&key, &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", sha256(canonical.as_bytes())));
    let signature = hex::encode(signature);
    ["host", "x-amz-date"].iter().all(|needed| names.split(';').any(|name| name == *needed)).then(|| {
        format!("AWS4-HMAC-SHA256 Credential={ACCESS_KEY_ID}/{scope}, SignedHeaders={names}, Signature={signature}")
    })
}

impl Dialect for Ses {
    fn settings(&self, url: &str) -> Vec<(&'static str, String)> {
        vec![
            ("kind", "ses".into()),
            ("region", REGION.into()),
            ("access_key_id", ACCESS_KEY_ID.into()),
            ("secret_access_key", SECRET_ACCESS_KEY.into()),
            ("configuration_set", CONFIGURATION_SET.into()),
            ("topic_arn", sns::TOPIC_ARN.into()),
            ("sns_url", url.into()),
        ]
    }

    fn is_submit(&self, request: &Request) -> bool {
        request.route() == ("POST", "/v2/email/outbound-emails")
    }

    fn parse(&self, request: &Request) -> Result<ReceivedMail, Refusal> {
        request.require_key("authorization", &expected_authorization(request).ok_or(Refusal::Key)?)?;
        let send: Send = request.json()?;
        let ([tag], [to]) = (send.email_tags, send.destination.to_addresses);
        require(send.configuration_set_name == CONFIGURATION_SET, "no such configuration set")?;
        require(tag.name == "attempt_id", "unknown tag")?;
        let reply_to = send.reply_to_addresses.map(|[reply_to]| mailbox(&reply_to)).transpose()?;
        let people = (mailbox(&send.from_email_address)?, mailbox(&to)?, reply_to);
        let Content::Simple(Simple { subject, body }) = send.content;
        let content = (subject.check()?, body.text.check()?, body.html.check()?);
        let off =
            json!({ "Tracking": { "ClickTrackingEnabled": "DISABLED", "OpenTrackingEnabled": "DISABLED" } });
        Ok(ReceivedMail {
            is_tracked: send.configuration_overrides != off,
            ..ReceivedMail::new(attempt_id(&tag.value)?, people, content)
        })
    }

    fn accept(&self, mail: &ReceivedMail) -> HttpResponse {
        HttpResponse::Ok().json(json!({ "MessageId": mail.provider_message_id }))
    }

    fn refuse(&self, refusal: Refusal) -> HttpResponse {
        let (status, message) = refusal.plain();
        let (status, name) = match refusal {
            Refusal::Invalid(_) | Refusal::Recipient(_) | Refusal::Conflict => (400, "BadRequestException"),
            Refusal::Key => (403, "UnrecognizedClientException"),
            Refusal::Throttled { .. } => (status, "TooManyRequestsException"),
            Refusal::NoSuchRoute => (status, "NotFoundException"),
            Refusal::ServerError => (status, "InternalFailure"),
        };
        refusal.respond(status).insert_header(("x-amzn-errortype", name)).json(json!({ "message": message }))
    }

    fn read(&self, request: &Request, _: &Search) -> Result<HttpResponse, Refusal> {
        sns::read(request)
    }

    fn webhook(&self, url: &str, mail: &ReceivedMail, feedback: Feedback, now: Timestamp) -> WebhookPost {
        let bounce = |kind, subtype| {
            let recipients = json!([{ "emailAddress": mail.to }]);
            let bounce =
                json!({ "bounceType": kind, "bounceSubType": subtype, "bouncedRecipients": recipients });
            json!({ "eventType": "Bounce", "bounce": bounce })
        };
        let mut event = match feedback {
            Feedback::Accepted => json!({ "eventType": "Send", "send": {} }),
            Feedback::Delivered => {
                json!({ "eventType": "Delivery", "delivery": { "recipients": [mail.to] } })
            }
            Feedback::HardBounce => bounce("Permanent", "General"),
            Feedback::SoftBounce => bounce("Transient", "MailboxFull"),
            Feedback::Dropped => bounce("Permanent", "OnAccountSuppressionList"),
            Feedback::Complaint => {
                json!({ "eventType": "Complaint", "complaint": { "complaintSubType": null } })
            }
        };
        let tags = json!({ "attempt_id": [mail.attempt.to_string()] });
        event["mail"] = json!({ "messageId": mail.provider_message_id, "timestamp": mail.at, "tags": tags });
        let subject = "Amazon SES Email Event Notification";
        sns::sign_as_sns(
            url,
            json!({ "Type": "Notification", "Subject": subject, "Message": event.to_string() }),
            now,
        )
    }
}
