//! Amazon SNS, through which the SES fake reports. Its key was made for these tests and guards nothing.

use std::collections::BTreeMap;

use actix_web::HttpResponse;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use chrono::SecondsFormat;
use onceword_contracts::Timestamp;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Refusal, Request, WebhookPost};

pub const TOPIC_ARN: &str = "arn:aws:sns:us-east-1:123456789012:onceword";
const CERTIFICATE_PATH: &str = "/SimpleNotificationService-0123456789abcdef.pem";
const CERTIFICATE: &str = include_str!("../../../fixtures/providers/fake-sns-certificate.pem");
const KEY: &[u8] = include_bytes!("../../../fixtures/providers/fake-sns-key.der");

pub fn read(request: &Request) -> Result<HttpResponse, Refusal> {
    match request.route() {
        ("GET", CERTIFICATE_PATH) => Ok(HttpResponse::Ok().body(CERTIFICATE)),
        ("GET", "/") if request.http.query_string().starts_with("Action=ConfirmSubscription&") => {
            Ok(HttpResponse::Ok().body("<ConfirmSubscriptionResponse/>"))
        }
        _ => Err(Refusal::NoSuchRoute),
    }
}

/// Signs `fields`, all of them text, as the SES fake at `url` would. Id, time and topic have defaults.
pub fn sign_as_sns(url: &str, fields: Value, now: Timestamp) -> WebhookPost {
    let mut envelope = BTreeMap::from([
        ("MessageId".to_owned(), Uuid::new_v4().to_string()),
        ("Timestamp".to_owned(), now.to_rfc3339_opts(SecondsFormat::Millis, true)),
        ("TopicArn".to_owned(), TOPIC_ARN.to_owned()),
    ]);
    envelope.extend(serde_json::from_value::<BTreeMap<String, String>>(fields).expect("fields of text"));
    let signed: String = envelope.iter().map(|(name, value)| format!("{name}\n{value}\n")).collect();
    let key = RsaKeyPair::from_pkcs8(KEY).expect("the fixture is a key");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
        .expect("it can sign");
    let mut envelope = json!(envelope);
    envelope["SignatureVersion"] = json!("2");
    envelope["Signature"] = json!(BASE64_STANDARD.encode(signature));
    envelope["SigningCertURL"] = json!(format!("{url}{CERTIFICATE_PATH}"));
    WebhookPost {
        headers: vec![("content-type", "text/plain; charset=UTF-8".into())],
        body: envelope.to_string(),
    }
}
