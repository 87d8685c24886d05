//! SendGrid, with its Email Logs.

use std::sync::LazyLock;

use actix_web::HttpResponse;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use onceword_contracts::{Feedback, Timestamp};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::request::{attempt_id, person};
use super::{API_KEY, Dialect, Refusal, Request, WebhookPost, require};
use crate::fake_provider::inbox::Search;
use crate::fake_provider::{Person, ReceivedMail};

/// What logs and events add to the id that a submit is answered with.
const ID_SUFFIX: &str = ".recvd-fake-1.0";
/// The DER that makes a P-256 point into a SubjectPublicKeyInfo.
const KEY_PREFIX: &str = "3059301306072a8648ce3d020106082a8648ce3d030107034200";

static SIGNING_KEY: LazyLock<EcdsaKeyPair> = LazyLock::new(|| {
    let (algorithm, rng) = (&ECDSA_P256_SHA256_ASN1_SIGNING, SystemRandom::new());
    let pkcs8 = EcdsaKeyPair::generate_pkcs8(algorithm, &rng).expect("the system has randomness");
    EcdsaKeyPair::from_pkcs8(algorithm, pkcs8.as_ref(), &rng).expect("a key just made is valid")
});

pub struct Sendgrid;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Send {
    from: Contact,
    personalizations: [Personalization; 1],
    reply_to: Option<Contact>,
    subject: String,
    content: [Content; 2],
    #[serde(default)]
    tracking_settings: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Personalization {
    to: [Contact; 1],
    custom_args: CustomArgs,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CustomArgs {
    attempt_id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contact {
    email: String,
    #[serde(default)]
    name: String,
}

impl Contact {
    fn check(self) -> Result<Person, Refusal> {
        person(self.name, self.email)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Content {
    r#type: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Filter {
    query: String,
    limit: usize,
}

fn authenticate(request: &Request) -> Result<(), Refusal> {
    request.require_key("authorization", &format!("Bearer {API_KEY}"))?;
    require(!request.header("accept").is_empty(), "Accept is required")
}

/// Reads the one form of query that finds a recipient's mail since some time.
fn recipient_and_time(query: &str) -> Option<(&str, Timestamp)> {
    let inner = query.strip_prefix("to_email=\"")?.strip_suffix('"')?;
    let (recipient, time) = inner.split_once("\" AND sg_message_id_created_at > TIMESTAMP \"")?;
    Some((recipient, time.parse().ok()?))
}

fn summary(mail: &ReceivedMail) -> Value {
    json!({
        "sg_message_id": format!("{}{ID_SUFFIX}", mail.provider_message_id),
        "to_email": mail.to,
        "from_email": mail.from,
        "subject": mail.subject,
        "status": "processed",
        "sg_message_id_created_at": mail.at,
    })
}

impl Dialect for Sendgrid {
    fn settings(&self, _: &str) -> Vec<(&'static str, String)> {
        let mut key = hex::decode(KEY_PREFIX).expect("the prefix is hex");
        key.extend(SIGNING_KEY.public_key().as_ref());
        vec![
            ("kind", "sendgrid".into()),
            ("api_key", API_KEY.into()),
            ("webhook_secret", BASE64_STANDARD.encode(key)),
        ]
    }

    fn is_submit(&self, request: &Request) -> bool {
        request.route() == ("POST", "/v3/mail/send")
    }

    fn parse(&self, request: &Request) -> Result<ReceivedMail, Refusal> {
        authenticate(request)?;
        let Send {
            from,
            personalizations: [only],
            reply_to,
            subject,
            content: [text, html],
            tracking_settings,
        } = request.json()?;
        require(text.r#type == "text/plain" && html.r#type == "text/html", "text must come before HTML")?;
        require([&subject, &text.value, &html.value].iter().all(|it| !it.is_empty()), "empty content")?;
        let Personalization { to: [to], custom_args } = only;
        require(!to.name.contains([',', ';']), "a recipient's name cannot hold , or ;")?;
        let people = (from.check()?, to.check()?, reply_to.map(Contact::check).transpose()?);
        let all_off = json!({
            "click_tracking": { "enable": false, "enable_text": false },
            "open_tracking": { "enable": false },
            "subscription_tracking": { "enable": false },
            "ganalytics": { "enable": false },
        });
        Ok(ReceivedMail {
            is_tracked: tracking_settings != all_off,
            ..ReceivedMail::new(
                attempt_id(&custom_args.attempt_id)?,
                people,
                (subject, text.value, html.value),
            )
        })
    }

    fn accept(&self, mail: &ReceivedMail) -> HttpResponse {
        HttpResponse::Accepted().insert_header(("x-message-id", mail.provider_message_id.as_str())).finish()
    }

    fn refuse(&self, refusal: Refusal) -> HttpResponse {
        let (status, message) = refusal.plain();
        let field = matches!(refusal, Refusal::Recipient(_)).then_some("personalizations.0.to.0.email");
        refusal
            .respond(status)
            .json(json!({ "errors": [{ "message": message, "field": field, "help": null }] }))
    }

    fn read(&self, request: &Request, search: &Search) -> Result<HttpResponse, Refusal> {
        authenticate(request)?;
        if let ("GET", path) = request.route() {
            let id = path.strip_prefix("/v3/logs/").and_then(|id| id.strip_suffix(ID_SUFFIX));
            let mail = id.and_then(|id| search.inbox.with_id(id)).ok_or(Refusal::NoSuchRoute)?;
            let mut details = summary(mail);
            details["custom_args"] = json!({ "attempt_id": mail.attempt.to_string() });
            return Ok(HttpResponse::Ok().json(details));
        }
        request.require_route("POST", "/v3/logs")?;
        let Filter { query, limit } = request.json()?;
        require((1..=1000).contains(&limit), "limit must be 1 to 1000")?;
        let (recipient, since) = recipient_and_time(&query).ok_or(Refusal::invalid("unknown query"))?;
        let mails = search.inbox.to(recipient).filter(|mail| mail.to == recipient && mail.at > since);
        let page = Vec::from_iter(search.visible(mails)?.into_iter().take(limit).map(summary));
        Ok(HttpResponse::Ok().json(json!({ "messages": page })))
    }

    fn webhook(&self, _: &str, mail: &ReceivedMail, feedback: Feedback, now: Timestamp) -> WebhookPost {
        let mut event = match feedback {
            Feedback::Accepted => json!({ "event": "processed" }),
            Feedback::Delivered => json!({ "event": "delivered" }),
            Feedback::HardBounce => json!({ "event": "bounce", "type": "bounce", "status": "5.1.1" }),
            Feedback::SoftBounce => json!({ "event": "bounce", "type": "blocked", "status": "4.2.2" }),
            Feedback::Dropped => json!({ "event": "dropped", "reason": "Bounced Address" }),
            Feedback::Complaint => json!({ "event": "spamreport" }),
        };
        event["email"] = json!(mail.to);
        event["timestamp"] = json!(now.timestamp());
        event["sg_event_id"] = json!(Uuid::new_v4());
        event["sg_message_id"] = summary(mail)["sg_message_id"].take();
        event["attempt_id"] = json!(mail.attempt.to_string());
        // A batch also has events about the account's other mail.
        let other = json!({ "event": "bounce", "type": "bounce", "email": "other@example.com" });
        let (time, body) = (now.timestamp().to_string(), format!("[{other},\r\n{event}]\r\n"));
        let signature = SIGNING_KEY.sign(&SystemRandom::new(), format!("{time}{body}").as_bytes());
        let signature = BASE64_STANDARD.encode(signature.expect("the system has randomness"));
        let headers = vec![
            ("x-twilio-email-event-webhook-signature", signature),
            ("x-twilio-email-event-webhook-timestamp", time),
        ];
        WebhookPost::json(body, headers)
    }
}
