//! Receives providers' webhooks, and records their events.

use std::collections::BTreeMap;

use actix_web::HttpResponse;
use actix_web::web::Data;
use onceword_contracts::{Disposition, ErrorCode, Feedback, MessageState, Problem, Reason, Secret};
use onceword_domain::message::AttemptResult;
use onceword_domain::transitions::{Report, record_feedback};
use onceword_domain::{RequestContent, suppression_after};
use onceword_providers::{ProviderEvent, WebhookError, WebhookReceiver};
use onceword_runtime::Ending;
use onceword_settings::Settings;
use onceword_store::messages::{self, Loaded};
use onceword_store::{Connection, reports, suppressions};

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
        let news = shared.transaction("record feedback", move |_, conn| {
            match replay::claim_optional(key.as_ref(), conn)? {
                Some(_) => Ok(Vec::new()),
                None => record_all(&settings, conn, &name, events.clone()),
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
        WebhookError::Malformed => Problem::new(ErrorCode::MalformedJson, detail),
        WebhookError::Unavailable => unavailable(&detail),
    }
}

/// Returns the events that were not known before. Only those suppress an address, so a webhook that is sent
/// again cannot bring back a suppression that an operator has lifted.
fn record_all(
    settings: &Settings,
    conn: &mut Connection,
    provider: &str,
    events: Vec<ProviderEvent>,
) -> Result<Vec<(Feedback, Loaded)>> {
    let mut news = Vec::new();
    let mut suppressed = BTreeMap::new();
    for event in events {
        let feedback = event.feedback;
        let Some(loaded) = record(conn, provider, event)? else { continue };
        let (_, reason) = feedback.state();
        if let Some(suppression) = reason
            .and_then(|reason| suppression_after(reason, loaded.kind, loaded.now, &settings.suppression))
        {
            suppressed.insert(
                (loaded.recipient_hash.clone(), suppression.blocks_recovery, suppression.expires_at),
                suppression,
            );
        }
        news.push((feedback, loaded));
    }
    // In key order and after all messages, so that two posts cannot deadlock.
    for ((recipient_hash, ..), suppression) in &suppressed {
        suppressions::add(conn, recipient_hash, suppression)?;
    }
    Ok(news)
}

/// `None` if the event is no news, or not about an attempt with this provider.
fn record(conn: &mut Connection, provider: &str, event: ProviderEvent) -> Result<Option<Loaded>> {
    let id = event.attempt.message_id;
    let number = event.attempt.number;
    let Some(loaded) = messages::lock(conn, id)? else { return Ok(None) };
    let Some(report) = reports::message(conn, &loaded.app, id)? else { return Ok(None) };
    let Some(attempt) = report.attempts.iter().find(|a| a.number == number && a.provider == provider) else {
        return Ok(None);
    };
    let (_, reported) = event.feedback.state();
    let is_reason_on_record = report.events.iter().any(|earlier| earlier.reason == reported);
    let attempt = AttemptResult {
        number,
        provider: provider.to_owned(),
        started_at: Some(attempt.started_at),
        disposition: Disposition::Accepted,
        provider_message_id: event.provider_message_id,
        provider_code: None,
    };
    let report = Report { feedback: event.feedback, attempt: Some(attempt), is_reason_on_record };
    let Some(transition) = record_feedback(&loaded.message, report) else { return Ok(None) };
    messages::save(conn, &[transition])?;
    Ok(Some(loaded))
}
