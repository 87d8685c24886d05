//! Posts an application's events to its backend, as Standard Webhooks.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use onceword_contracts::Secret;
use onceword_contracts::events::Event;
use onceword_settings::{AppSettings, SecretSetting};
use url::Url;

use crate::answer::retry_after;
use crate::standard_webhooks::{LEAST_OWN_KEY_BYTES, OWN_KEY_FORM, SigningKey};
use crate::{SetupError, http_client};

const MAX_ANSWER_BYTES: usize = 64 << 10;

pub struct EventWebhook {
    client: reqwest::Client,
    url: Url,
    keys: Vec<SigningKey>,
}

/// It never quotes the URL, which may hold a token, or the receiver's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum PostFailure {
    #[error("the receiver cannot be reached, or its certificate is not trusted")]
    NoConnection,
    #[error("the receiver does not answer in time")]
    Timeout,
    #[error("the receiver closes the connection without an answer")]
    ConnectionLost,
    #[error("the receiver answers 410, which stops all posts until `onceword events repost`")]
    Gone,
    #[error("the receiver answers {status}")]
    Status { status: u16, retry_after: Option<Duration> },
}

impl EventWebhook {
    /// `None` if the application has no webhook.
    pub fn new(app: &AppSettings) -> Result<Option<Self>, SetupError> {
        let events = &app.events;
        let setting = app.path("events.webhook_secret");
        let Some(url) = events.webhook_url.clone() else { return Ok(None) };
        let secrets = SecretSetting::require(&events.webhook_secret, &setting)?;
        let secrets =
            secrets.expose().split(|c: char| c == ',' || c.is_whitespace()).filter(|it| !it.is_empty());
        let keys = secrets.map(|secret| SigningKey::parse(&Secret::new(secret), LEAST_OWN_KEY_BYTES));
        let keys = keys.collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty());
        let keys = keys.ok_or(SetupError::Invalid { setting, problem: OWN_KEY_FORM })?;
        let ca_setting = app.path("events.webhook_ca_cert");
        let client = http_client::build(
            url.scheme() == "https",
            app.outbound.proxy_url()?,
            &events.webhook_ca_cert,
            &ca_setting,
            |builder| builder.timeout(events.webhook_timeout),
        )?;
        Ok(Some(Self { client, url, keys }))
    }

    pub async fn post(&self, event: &Event) -> Result<(), PostFailure> {
        let body = serde_json::to_vec(event).expect("an event has only text keys");
        let signed_at = chrono::Utc::now().timestamp().to_string();
        let signatures = Vec::from_iter(self.keys.iter().map(|key| key.sign(&event.id, &signed_at, &body)));
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let request = request
            .header("webhook-id", &event.id)
            .header("webhook-timestamp", signed_at)
            .header("webhook-signature", signatures.join(" "));
        let mut answer = request.body(body).send().await.map_err(|error| match error {
            _ if error.is_connect() => PostFailure::NoConnection,
            _ if error.is_timeout() => PostFailure::Timeout,
            _ => PostFailure::ConnectionLost,
        })?;
        // A connection is used again only after its answer was read.
        _ = http_client::read_body(&mut answer, MAX_ANSWER_BYTES).await;
        match answer.status().as_u16() {
            200..300 => Ok(()),
            410 => Err(PostFailure::Gone),
            status => Err(PostFailure::Status { status, retry_after: retry_after(answer.headers()) }),
        }
    }
}
