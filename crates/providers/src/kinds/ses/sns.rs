//! Authenticating an Amazon SNS message.
//!
//! A valid signature shows only that some topic sent it, and anyone can own a topic. So the topic must be
//! ours, and a URL in the message is fetched only from SNS in that topic's region.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use chrono::{DateTime, TimeDelta};
use http::HeaderMap;
use onceword_settings::SesSettings;
use reqwest::RequestBuilder;
use ring::signature::{
    RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey,
};
use serde_json::Value;
use url::Url;
use x509_parser::pem::parse_x509_pem;

use crate::setup::{Setup, SetupError};
use crate::transport::{Transport, exchange};
use crate::webhook::WebhookError::{Malformed, NotAuthentic, Unavailable};
use crate::webhook::{Post, WebhookError, authentic_if};

/// A retry keeps its first timestamp. SNS retries for an hour at most.
const MAX_MESSAGE_AGE: TimeDelta = TimeDelta::hours(24);
/// SNS signs with one certificate at a time, and changes it seldom.
const MAX_CACHED_KEYS: usize = 8;
const NOTIFICATION_FIELDS: &[&str] = &["Message", "MessageId", "Subject", "Timestamp", "TopicArn", "Type"];
const CONFIRMATION_FIELDS: &[&str] =
    &["Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type"];

pub struct Topic {
    arn: String,
    sns: Transport,
    timeout: Duration,
    /// Public keys by the URL of their certificate, newest first.
    keys: Mutex<VecDeque<(Url, Vec<u8>)>>,
    /// Anyone who knows the topic can make us fetch a certificate, but only one at a time.
    fetching: tokio::sync::Mutex<()>,
}

impl Topic {
    pub fn new(setup: &Setup, ses: &SesSettings) -> Result<Self, SetupError> {
        let arn = ses.topic_arn.as_deref().unwrap_or_default().trim();
        let endpoint = match arn.split(':').collect::<Vec<_>>()[..] {
            ["arn", _, "sns", region, _, _] => super::endpoint("sns", region),
            _ => None,
        };
        let endpoint = endpoint.ok_or_else(|| {
            setup.invalid("topic_arn", "must be like arn:aws:sns:us-east-1:123456789012:name")
        })?;
        let origin = ses.sns_url.as_ref().map_or(endpoint.as_str(), Url::as_str);
        Ok(Self {
            arn: arn.to_owned(),
            sns: Transport::new(setup, "sns_url", origin, HeaderMap::new())?,
            timeout: setup.settings.timeout,
            keys: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
        })
    }

    /// Gives the text of a notification. A request to confirm the subscription is confirmed.
    pub async fn open(&self, post: &Post<'_>) -> Result<Option<String>, WebhookError> {
        let envelope = post.json().map_err(|_| NotAuthentic)?;
        let field = |name: &str| envelope[name].as_str().unwrap_or_default();
        let opening = async {
            authentic_if(field("TopicArn") == self.arn)?;
            let signed_at = DateTime::parse_from_rfc3339(field("Timestamp")).map_err(|_| NotAuthentic)?;
            post.require_fresh(&signed_at.timestamp().to_string(), MAX_MESSAGE_AGE)?;
            let algorithm = match field("SignatureVersion") {
                "1" => &RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY,
                "2" => &RSA_PKCS1_2048_8192_SHA256,
                _ => return Err(NotAuthentic),
            };
            let signature = BASE64_STANDARD.decode(field("Signature")).map_err(|_| NotAuthentic)?;
            let key = UnparsedPublicKey::new(algorithm, self.public_key(field("SigningCertURL")).await?);
            authentic_if(key.verify(signed_text(&envelope).as_bytes(), &signature).is_ok())?;
            if field("Type") == "SubscriptionConfirmation" {
                self.confirm(field("SubscribeURL")).await?;
            }
            Ok((field("Type") == "Notification").then(|| field("Message").to_owned()))
        };
        tokio::time::timeout(self.timeout, opening).await.unwrap_or(Err(Unavailable))
    }

    /// `None` unless `url` names one of SNS's own signing certificates.
    fn certificate_request(&self, url: &Url) -> Option<RequestBuilder> {
        let name = url.path().strip_prefix("/SimpleNotificationService-")?.strip_suffix(".pem")?;
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        self.sns.get_own(url).filter(|_| is_plain && url.query().or(url.fragment()).is_none())
    }

    async fn public_key(&self, url: &str) -> Result<Vec<u8>, WebhookError> {
        let url = Url::parse(url).map_err(|_| NotAuthentic)?;
        let request = self.certificate_request(&url).ok_or(NotAuthentic)?;
        let cached = || self.keys().iter().find(|(source, _)| *source == url).map(|(_, key)| key.clone());
        if let Some(key) = cached() {
            return Ok(key);
        }
        let _turn = self.fetching.lock().await;
        if let Some(key) = cached() {
            return Ok(key);
        }
        let answer = exchange(request).await.map_err(|_| Unavailable)?;
        let key = match answer.status {
            200 => key_in_certificate(&answer.body).ok_or(Unavailable)?,
            400 | 403 | 404 => return Err(NotAuthentic),
            _ => return Err(Unavailable),
        };
        let mut keys = self.keys();
        keys.push_front((url, key.clone()));
        keys.truncate(MAX_CACHED_KEYS);
        Ok(key)
    }

    fn keys(&self) -> MutexGuard<'_, VecDeque<(Url, Vec<u8>)>> {
        self.keys.lock().expect("nothing panics while it holds the keys")
    }

    async fn confirm(&self, url: &str) -> Result<(), WebhookError> {
        let request = Url::parse(url).ok().and_then(|url| self.sns.get_own(&url)).ok_or(Malformed)?;
        if exchange(request).await.is_ok_and(|answer| answer.status == 200) {
            Ok(())
        } else {
            Err(Unavailable)
        }
    }
}

fn signed_text(envelope: &Value) -> String {
    let names = if envelope["Type"] == "Notification" { NOTIFICATION_FIELDS } else { CONFIRMATION_FIELDS };
    names.iter().filter_map(|name| Some(format!("{name}\n{}\n", envelope[name].as_str()?))).collect()
}

/// The certificate is trusted for where it came from, over TLS, and not for who issued it.
fn key_in_certificate(pem: &[u8]) -> Option<Vec<u8>> {
    let (_, pem) = parse_x509_pem(pem).ok()?;
    Some(pem.parse_x509().ok()?.public_key().subject_public_key.data.to_vec())
}
