//! Password reset and message look-up.

mod command;
mod email_change;
mod input;
mod links;
mod lookup;
mod outcomes;
mod refusals;
mod strangers;

use anyhow::{Context, Result};
use chrono::{DateTime, TimeDelta, Utc};
use onceword_testkit::{Answer, Mail, Request, Service, Stack, StackBuilder, random_key, wait_for};
use serde_json::{Value, json};

pub const ANA: &str = "ana@example.org";
pub const PAGE: &str = "https://app.example.com/reset";
const LINK: &str = "https://app.example.com/reset?token=the-applications-own";
const COMMANDS: &str = "/v1/password-reset/emails";

pub fn builder() -> StackBuilder {
    Stack::builder().set("reset.link_url", PAGE)
}

/// For tests in which no mail has to leave.
pub fn api_only() -> StackBuilder {
    builder().without_mailpit().replicas(0).replicas_of(Service::Api, 1)
}

/// A good command with new ids, and then these changes.
pub fn command(changes: Value) -> Value {
    let mut command = json!({
        "command_id": random_key(),
        "idempotency_key": random_key(),
        "template_version": "v1",
        "from": "security@example.com",
        "to": ANA,
        "reset_url": LINK,
        "expires_at": Utc::now() + TimeDelta::hours(12),
    });
    for (field, value) in changes.as_object().expect("changes are an object") {
        command[field] = value.clone();
    }
    command
}

pub fn send(stack: &Stack, command: &Value) -> Request {
    stack.api().post(COMMANDS).json(command.clone())
}

/// A request to a route under `/v1/password-reset/`, with a new idempotency key.
pub fn post(stack: &Stack, route: &str, body: Value) -> Request {
    stack.api().post(&format!("/v1/password-reset/{route}")).key(&random_key()).json(body)
}

pub fn issue(stack: &Stack, user_id: &str, to: &str) -> Request {
    post(stack, "links", json!({ "user_id": user_id, "to": to }))
}

pub fn token_in(mail: &Mail) -> Result<String> {
    let link = url::Url::parse(&mail.link("https://app.example.com/")?)?;
    Ok(link.query_pairs().find(|(name, _)| name == "token").context("the link has no token")?.1.into())
}

/// What the look-up says of the message that a request made.
pub async fn report(stack: &Stack, queued: &Answer) -> Result<Value> {
    Ok(stack
        .api()
        .get(&format!("/v1/messages/{}", queued.string("message_id")))
        .await?
        .assert_status(200)
        .body)
}

async fn report_in_state(stack: &Stack, queued: &Answer, state: &str) -> Result<Value> {
    let in_state = async || Ok(Some(report(stack, queued).await?).filter(|report| report["state"] == state));
    wait_for(&format!("a message to be {state}"), in_state).await
}

async fn search(stack: &Stack, email: &str) -> Result<Answer> {
    Ok(stack.api().post("/v1/messages/search").json(json!({ "email": email })).await?.assert_status(200))
}

/// The one audit row of a refused request.
pub async fn audit_row(stack: &Stack, refused: &Answer) -> Result<Value> {
    let query = format!("SELECT * FROM refusals WHERE trace_id = '{}'", refused.string("trace_id"));
    let mut rows = stack.database().rows(&query).await?;
    assert_eq!(rows.len(), 1, "audit rows for {}", refused.text);
    assert_has(&rows[0], json!({ "code": refused["code"], "layer": refused["layer"] }));
    Ok(rows.remove(0))
}

async fn count(stack: &Stack, table: &str) -> Result<u64> {
    stack.database().value(&format!("SELECT count(*) FROM {table}")).await
}

#[track_caller]
pub fn assert_has(object: &Value, expected: Value) {
    for (field, value) in expected.as_object().expect("the expected fields are an object") {
        assert_eq!(&object[field], value, "{field} in {object:#}");
    }
}

fn instant(value: &Value) -> Result<DateTime<Utc>> {
    Ok(serde_json::from_value(value.clone())?)
}
