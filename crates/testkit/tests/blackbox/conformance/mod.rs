//! What every provider's adapter and webhook receiver must do. These tests start no service.

mod documented_receiver;
mod errors;
mod proxy;
mod real_mailpit;
mod receivers;
mod reconciling;
mod sdks;
mod settings;
mod smtp;
mod sns;
mod submits;

use anyhow::{Context, Result};
use chrono::Utc;
use onceword_contracts::{AttemptId, LookupOutcome, Mailbox, RenderedMail, Secret, SubmitOutcome, Timestamp};
use onceword_providers::{Lookup, Provider, Webhook, WebhookError, WebhookReceiver};
use onceword_settings::{ProviderKind, ProviderSettings};
use onceword_testkit::FakeProvider;
use onceword_testkit::fake_provider::{Fault, ReceivedMail, WebhookPost};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use uuid::Uuid;

/// The fake's settings, with `changes` on top. A `null` takes a setting out.
fn settings_of(fake: &FakeProvider, changes: Value) -> Result<ProviderSettings> {
    let mut table = json!({ "timeout": "2m" });
    for (key, value) in fake.settings() {
        table[key] = value.into();
    }
    for (key, value) in changes.as_object().into_iter().flatten() {
        table[key] = value.clone();
    }
    table.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    read_table(table)
}

/// Null stands for a key that is left out.
fn read_table(mut table: Value) -> Result<ProviderSettings> {
    table.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    ProviderSettings::read("main", serde_json::from_value(table)?)
}

async fn provider_for(fake: &FakeProvider, changes: Value) -> Result<Provider> {
    Ok(Provider::new("main", &settings_of(fake, changes)?).await?)
}

fn receiver_for(fake: &FakeProvider, changes: Value) -> Result<WebhookReceiver> {
    WebhookReceiver::new("main", &settings_of(fake, changes)?)?.context("no webhook credentials")
}

async fn start(kind: ProviderKind) -> Result<(FakeProvider, Provider)> {
    let fake = FakeProvider::start(kind).await;
    let provider = provider_for(&fake, json!({})).await?;
    Ok((fake, provider))
}

fn new_attempt() -> AttemptId {
    AttemptId { message_id: Uuid::new_v4(), number: 1 }
}

fn mailbox(text: &str) -> Mailbox {
    Mailbox::parse(text).expect("a valid mailbox")
}

fn mail() -> RenderedMail {
    RenderedMail {
        from: mailbox("Example App <no-reply@example.com>"),
        to: mailbox("Ana.O'Neil+shop@Bücher.example"),
        reply_to: Some(mailbox("Help <help@example.com>")),
        subject: Secret::new("Seu código de verificação ✉"),
        text: Secret::new("Olá \"Ana\" \\ 你好\r\n--\r\n.\r\nhttps://app.example.com/reset?token=a%20b&c=d"),
        html: Secret::new(
            "<p>Olá <a href=\"https://app.example.com/reset?token=a%20b&amp;c=d\">你好</a></p>",
        ),
    }
}

/// Display names that a careless header would turn into something else.
fn awkward_names() -> [String; 7] {
    [
        "Ana O'Neil Jr.".into(),
        "João Ñandú 李 🙂".into(),
        "Ana \"the boss\" \\ (Lima)".into(),
        "eve@example.com <eve@example.com>".into(),
        "Lima, Ana; Bcc: eve@example.com".into(),
        "=?UTF-8?B?RXZl?=".into(),
        "é李".repeat(100),
    ]
}

fn named(name: &str, address: &str) -> Mailbox {
    Mailbox { name: Some(Secret::new(name)), ..mailbox(address) }
}

/// Submits [`mail`], which must be accepted, and gives it as the fake took it.
async fn send(fake: &FakeProvider, provider: &Provider) -> Result<ReceivedMail> {
    let attempt = new_attempt();
    let outcome = provider.submit(&mail(), attempt).await.outcome;
    let received = fake.received_as(attempt).pop().with_context(|| format!("not taken: {outcome:?}"))?;
    assert_eq!(outcome, accepted_as(&received.provider_message_id));
    Ok(received)
}

fn accepted_as(id: &str) -> SubmitOutcome {
    SubmitOutcome::Accepted { provider_message_id: Some(id.to_owned()) }
}

fn answer(status: u16, headers: &[(&'static str, &str)], body: impl ToString) -> Fault {
    let headers = headers.iter().map(|&(name, value)| (name, value.to_owned())).collect();
    Fault::Answer { status, headers, body: body.to_string() }
}

async fn outcome_of(fault: Fault, fake: &FakeProvider, provider: &Provider) -> SubmitOutcome {
    fake.fail_next(1, fault);
    provider.submit(&mail(), new_attempt()).await.outcome
}

/// Searches for an attempt to send [`mail`].
async fn look_up(provider: &Provider, attempt: AttemptId) -> LookupOutcome {
    let RenderedMail { from, to, .. } = mail();
    provider
        .look_up(&Lookup { attempt, from: &from.address, to: &to.address, submitted_at: Utc::now() })
        .await
}

async fn receive(
    receiver: &WebhookReceiver,
    post: &WebhookPost,
    now: Timestamp,
) -> Result<Webhook, WebhookError> {
    receiver
        .receive(
            &header_map(post.headers.iter().map(|(name, value)| (*name, value))),
            post.body.as_bytes(),
            now,
        )
        .await
}

fn header_map<'a>(headers: impl Iterator<Item = (&'a str, &'a String)>) -> HeaderMap {
    headers
        .map(|(name, value)| {
            (name.parse().expect("a header's name"), value.parse().expect("a header's value"))
        })
        .collect()
}
