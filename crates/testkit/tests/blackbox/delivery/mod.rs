//! Mail on its way while servers, services and providers fail.

mod backlog;
mod blocked;
mod broker;
mod database;
mod doubts;
mod failover;
mod fairness;
mod lifecycle;
mod migrating;
mod newer_rows;
mod one_server;
mod own_endpoint;
mod rate;
mod readiness;
mod refusals;
mod scopes;
mod settling;
mod silence;
mod smtp;
mod symptoms;
pub mod upgrade;

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use futures_util::future::try_join_all;
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{Answer, FakeProvider, SIGNUP_QUEUE, Service, StackBuilder, wait_for, wait_until};
use serde_json::{Value, json};

use crate::hosted::{Hosted, Started, state_and_reason};
use crate::observability::{exporting, start_prometheus};

const ANA: &str = "ana@example.com";
const BO: &str = "bo@example.com";
const MINUTE: Duration = Duration::from_mins(1);

/// Postmark does not deduplicate, so every second submit shows as a second mail.
async fn start(adjust: impl FnOnce(StackBuilder) -> StackBuilder) -> Result<Hosted> {
    Hosted::start_with(FakeProvider::start(ProviderKind::Postmark).await, adjust).await
}

fn quick_retries(builder: StackBuilder) -> StackBuilder {
    builder
        .set("sender.retry_base", "200ms")
        .set("sender.retry_cap", "400ms")
        .set("sender.circuit_cooldown", "500ms")
}

/// One field of each of the message's `attempts` or `events`.
fn each<'a>(message: &'a Answer, list: &str, field: &str) -> Vec<&'a Value> {
    message[list].as_array().expect("a list").iter().map(|entry| &entry[field]).collect()
}

impl Hosted {
    /// Signups for `NAME0@example.com` and so on.
    async fn signups(&self, name: &str, count: usize) -> Result<Vec<Started>> {
        let emails: Vec<_> = (0..count).map(|number| format!("{name}{number}@example.com")).collect();
        let mut started = Vec::new();
        for some in emails.chunks(5) {
            started.extend(try_join_all(some.iter().map(|email| self.signup(email))).await?);
        }
        Ok(started)
    }

    /// Repeats a signup for as long as it gets 503, and waits until the provider has its mail.
    async fn wait_until_mailed(&self, email: &str) -> Result<()> {
        database::retry(&self.stack.api().start(email)).await?.assert_status(202);
        wait_until(&format!("mail to {email}"), async || Ok(!self.fake.received_by(email).is_empty())).await
    }

    async fn message_in(&self, id: &str, state: &str) -> Result<Answer> {
        self.message_when(id, |message| message["state"] == state).await
    }

    /// The sum over all senders.
    async fn sender_metric(&self, name: &str) -> Result<f64> {
        let senders = self.stack.replicas(Service::Sender);
        Ok(try_join_all(senders.iter().map(|sender| sender.metric(name, &[]))).await?.iter().sum())
    }

    /// Waits until the senders hold every signup mail that is not final.
    async fn wait_until_consumed(&self) -> Result<()> {
        let all_marked = "SELECT count(*) = 0 FROM outbox WHERE published_at IS NULL";
        wait_until("the outbox to be published", async || self.stack.database().value(all_marked).await)
            .await?;
        self.wait_for_depth(SIGNUP_QUEUE, 0).await
    }

    async fn wait_for_line(&self, length: usize) -> Result<()> {
        let in_line = "SELECT count(*) FROM messages WHERE is_in_line AND state = 'queued'";
        let is_so_long = async || Ok(self.stack.database().value::<usize>(in_line).await? == length);
        wait_until(&format!("{length} mails to be in line"), is_so_long).await
    }

    async fn wait_for_depth(&self, queue: &str, depth: u32) -> Result<()> {
        let what = format!("{depth} deliveries in {queue}");
        wait_until(&what, async || Ok(self.stack.broker().depth(queue).await? == depth)).await
    }

    async fn wait_for_unacknowledged(&self, count: u32) -> Result<()> {
        let what = format!("{count} deliveries to be unacknowledged");
        wait_until(&what, async || Ok(self.stack.unacknowledged_deliveries().await? == count)).await
    }

    async fn wait_until_unready(&self, service: Service) -> Result<()> {
        let replica = self.stack.replica(service);
        wait_until("a service to notice", async || Ok(!replica.is_ready().await)).await?;
        replica.ensure_running()
    }

    /// The turns of `max_per_second` follow the wall clock, so a test moves the next one.
    async fn set_next_turn(&self, at: DateTime<Utc>) -> Result<()> {
        self.set_next_turn_of("main", at).await
    }

    /// The trigger keeps senders from taking a distant turn for a step of the clock.
    async fn set_next_turn_of(&self, provider: &str, at: DateTime<Utc>) -> Result<()> {
        let replace = format!(
            "DO $$ BEGIN IF to_regproc('skip') IS NULL THEN
                CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
                CREATE TRIGGER hold BEFORE UPDATE ON provider_paces FOR EACH ROW
                    WHEN (current_setting('test.moves', true) IS DISTINCT FROM 'on'
                          AND NEW.next_turn_at < OLD.next_turn_at)
                    EXECUTE FUNCTION skip();
             END IF; END $$;
             SELECT set_config('test.moves', 'on', true);
             INSERT INTO provider_paces VALUES ('{provider}', '{at}')
             ON CONFLICT (provider) DO UPDATE SET next_turn_at = excluded.next_turn_at"
        );
        self.stack.database().execute(&replace).await
    }

    /// Ends the provider's faults, and with them the calls that hang.
    async fn restart_provider(&self) {
        self.fake.refuse_connections().await;
        self.fake.heal();
        self.fake.listen().await;
    }
}
