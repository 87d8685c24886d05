//! Receives providers' webhooks, and records their events.

mod recording;

use std::collections::BTreeMap;

use actix_web::HttpResponse;
use actix_web::web::Data;
use onceword_contracts::{ErrorCode, Feedback, MessageState, Problem, Reason, Secret};
use onceword_domain::RequestContent;
use onceword_providers::{WebhookError, WebhookReceiver};
use onceword_runtime::Ending;
use onceword_settings::Settings;
use onceword_store::messages::Loaded;

pub use self::recording::record_feedback;
use crate::app::App;
use crate::apps::Apps;
use crate::failure::{Result, unavailable};
use crate::http::Call;
use crate::replay::{self, IdempotencyKey};

/// A webhook post may hold thousands of events, and each locks its message until the commit.
const EVENTS_PER_TRANSACTION: usize = 50;

pub struct Receivers(BTreeMap<String, WebhookReceiver>);

impl Receivers {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let mut receivers = BTreeMap::new();
        for (name, provider) in &settings.providers {
            receivers.extend(WebhookReceiver::new(name, provider)?.map(|receiver| (name.clone(), receiver)));
        }
        Ok(Self(receivers))
    }

    pub fn has(&self, provider: &str) -> bool {
        self.0.contains_key(provider)
    }
}

pub async fn receive(call: Call, receivers: Data<Receivers>, apps: Data<Apps>) -> Result<HttpResponse> {
    // A provider reports on every application's mail in one post. Each event touches only its own message's rows.
    let shared = apps.default_app();
    let (provider, receiver) =
        receivers.0.get_key_value(call.request.match_info().query("provider")).ok_or_else(|| {
            Problem::new(
                ErrorCode::NotFound,
                "No provider of this name has webhook credentials in the settings.",
            )
        })?;
    let mut webhook =
        receiver.receive(&call.headers(), call.body()?, chrono::Utc::now()).await.map_err(refusal)?;

    webhook.events.sort_by_key(|event| event.attempt);
    let mut parts = Vec::from_iter(webhook.events.chunks(EVENTS_PER_TRANSACTION).map(<[_]>::to_vec));
    // Use up the post's one-time token even if no event concerns us. Otherwise it could sign a forged post.
    if parts.is_empty() && webhook.single_use_token.is_some() {
        parts.push(Vec::new());
    }
    for (number, events) in parts.into_iter().enumerate() {
        let name = provider.clone();
        let scope = format!("{provider} {number}");
        let token = webhook.single_use_token.clone().map(Secret::new);
        let key = token.map(|token| {
            IdempotencyKey::new(&shared.index, "webhook", scope.as_bytes(), &token, RequestContent::of(&()))
        });
        let first_message = events.first().map(|event| event.attempt.message_id).unwrap_or_default();
        let _turn = shared.contention.turn("record feedback", first_message).await?;
        let settings = apps.settings.clone();
        let news = shared.transaction("record feedback", move |app, conn| {
            match replay::claim_optional(key.as_ref(), conn)? {
                Some(_) => Ok(Vec::new()),
                None => Ok(record_feedback(conn, &settings, &app.index, Some(&name), events.clone())?),
            }
        });
        news.await?.iter().for_each(|(feedback, loaded)| report(shared, provider, *feedback, loaded));
    }
    Ok(HttpResponse::Ok().finish())
}

/// `loaded` is the message as it was before the feedback.
fn report(app: &App, provider: &str, feedback: Feedback, loaded: &Loaded) {
    app.metrics.feedback(provider, feedback);
    // Any report proves that the provider took the mail. No sender will record that now, so count it here.
    if loaded.message.progress.state.is_open() {
        app.metrics.endings.count(&Ending::of(loaded, MessageState::Accepted, Some(Reason::Reconciled)));
    }
    let (state, reason) = feedback.state();
    let state = state.as_str();
    let reason = reason.map(Reason::as_str);
    tracing::info!(message_id = %loaded.message.id, app = loaded.app.as_str(), state, reason, provider, "provider reported");
}

fn refusal(error: WebhookError) -> Box<Problem> {
    let detail = format!("Refused: {error}.");
    match error {
        WebhookError::NotAuthentic => Problem::new(ErrorCode::WebhookInvalid, detail),
        WebhookError::Malformed | WebhookError::BadReport(_) => {
            Problem::new(ErrorCode::MalformedJson, detail)
        }
        WebhookError::Unavailable => unavailable(&detail),
    }
}
