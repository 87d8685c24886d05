//! The operator's commands, retention, and the hand-over from another system.

mod check;
mod doctor;
mod erasure;
mod explain;
mod export;
mod hand_over;
mod limits;
mod output;
mod resolver;
mod retention;
mod rotation;
mod schema;
mod switches;
mod wrong_keys;

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;
use onceword_contracts::Feedback;
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::ReceivedMail;
use onceword_testkit::{FakeProvider, Stack, StackBuilder, code_in, wait_for};
use serde_json::json;

use crate::reset::{self, ANA};

const BOB: &str = "bob@example.org";

/// They hold what an operator has set or a service has counted, and nothing about any one recipient.
const CONFIGURATION_TABLES: [&str; 23] = [
    "__diesel_schema_migrations",
    "api_keys",
    "app_switches",
    "arrival_counts",
    "arrival_troubles",
    "console_keys",
    "console_log",
    "console_sessions",
    "counted_hours",
    "event_feeds",
    "known_keys",
    "last_seen",
    "unchecked_restores",
    "labelled_counts",
    "mail_counts",
    "provider_checks",
    "provider_doubts",
    "provider_health",
    "provider_paces",
    "rollout_steps",
    "template_drafts",
    "template_versions",
    "upgrades",
];

/// They are empty unless events are on. The tests of events cover their retention and erasure.
const EVENT_TABLES: [&str; 2] = ["events", "new_events"];

/// Runs a command that must succeed. Its words are separated by spaces.
async fn run(stack: &Stack, line: &str) -> Result<String> {
    stack.cli(&Vec::from_iter(line.split(' '))).await?.success()
}

/// Runs a command that must fail, and gives its error.
async fn refused(stack: &Stack, line: &str) -> Result<String> {
    let output = stack.cli(&Vec::from_iter(line.split(' '))).await?;
    assert!(!output.status.success(), "{line} succeeded: {}", output.stdout);
    Ok(output.stderr)
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}

/// The rows of every other table, so that a new one cannot be forgotten.
async fn traffic_rows(stack: &Stack) -> Result<BTreeMap<String, u64>> {
    let all = "SELECT array_agg(tablename) FROM pg_tables WHERE schemaname = 'public'";
    let mut tables: Vec<String> = stack.database().value(all).await?;
    tables.retain(|table| !CONFIGURATION_TABLES.iter().chain(&EVENT_TABLES).any(|known| known == table));
    let counts = Vec::from_iter(tables.iter().map(|name| format!("'{name}', (SELECT count(*) FROM {name})")));
    stack.database().value(&format!("SELECT jsonb_build_object({})", counts.join(", "))).await
}

/// A stack whose provider, `main`, reports bounces.
struct Reporting {
    stack: Stack,
    provider: FakeProvider,
}

impl Reporting {
    async fn start(builder: StackBuilder) -> Result<Self> {
        let provider = FakeProvider::start(ProviderKind::Postmark).await;
        Ok(Self { stack: builder.provider("main", &provider).start().await?, provider })
    }

    async fn report(&self, mail: &ReceivedMail, feedback: Feedback) -> Result<()> {
        let post = self.provider.webhook(mail, feedback, Utc::now());
        self.stack.api().webhook("main", &post).await?.assert_status(200);
        Ok(())
    }

    /// Fills every table but the outbox, and gives the session and code of a pending signup.
    async fn leave_every_trace(&self, address: &str) -> Result<(String, String)> {
        let stack = &self.stack;
        let session = stack.api().start(address).await?.assert_status(202).string("session_token");
        let first = mail_to(&self.provider, address).await?;
        reset::issue(stack, &format!("user {address}"), address).await?.assert_status(202);
        reset::send(stack, &reset::command(json!({ "to": address }))).await?.assert_status(202);
        let foreign = reset::command(json!({ "to": address, "from": "security@example.net" }));
        reset::send(stack, &foreign).await?.assert_status(403);
        stack.wait_until_settled().await?;
        self.report(&first, Feedback::HardBounce).await?;
        Ok((session, code_in(&first.text)?))
    }
}

/// Waits for the first.
async fn mail_to(provider: &FakeProvider, address: &str) -> Result<ReceivedMail> {
    wait_for(&format!("mail to {address}"), async || Ok(provider.received_by(address).into_iter().next()))
        .await
}
