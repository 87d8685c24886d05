//! The floor that the rate is compared with, and tables as they are after a long time in service.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use onceword_testkit::{Role, Scratch, Service, Stack, StackBuilder};
use tokio::process::Command;

use super::provider::address;

/// Copies of `sample`, a signup that the api stored, with ids in order of time and random hashes like its own.
const COPIES: &str = "
    new AS MATERIALIZED (
        SELECT encode(overlay(uuid_send(gen_random_uuid())
                      PLACING substr(timestamptz_send(clock_timestamp()), 2) FROM 1), 'hex')::uuid AS id,
            '\\x00000000'::bytea || uuid_send(gen_random_uuid()) AS hash, now() AS now, now() + interval '1 day' AS later
        FROM generate_series(1, {count})
    ),
    keys AS (INSERT INTO idempotency_keys SELECT hash, hash, id, {outcome}, now, later FROM new),
    quotas AS (INSERT INTO quota_counters SELECT 'backend_signup', hash, 1, later, 1, later FROM new),
    signups AS (
        INSERT INTO signups (
            id, sealed, recipient_hash, anonymous, locale, token_key_id, session_expires_at, keep_until,
            code_digest, code_length, code_label, code_issued_at, code_expires_at, message_id)
        SELECT id, {sealed}, hash, false, 'en', '\\x00000000', later, later, {digest}, 8, 'BCD', now, later, id FROM new
    ),
    messages AS (
        INSERT INTO messages (
            id, kind, signup_id, code_label, policy_version, template_version, sender_domain, recipient_hash,
            is_resend, trace_id, created_at, expires_at, payload, state)
        SELECT id, 'signup', id, 'BCD', '00000000', 'v1', 'example.com', hash, false, {trace_id}, now, later,
            {payload}, {state} FROM new
    )";

/// The values of one signup whose mail is still queued, as SQL literals.
pub struct Sample(serde_json::Map<String, serde_json::Value>);

impl Sample {
    /// From an api that runs alone, on a database of its own. Gives that deployment too.
    pub async fn take(builder: &StackBuilder) -> Result<(Self, Stack)> {
        let logs = Scratch::new()?;
        let stack =
            builder.clone().logs(logs.path()).replicas(0).replicas_of(Service::Api, 1).start().await?;
        stack.api().start(&address(0)).await?;
        let query = "
            SELECT quote_literal(outcome) AS outcome, quote_literal(sealed) AS sealed,
                quote_literal(code_digest) AS digest, quote_literal(trace_id) AS trace_id,
                quote_literal(payload) AS payload, quote_literal(traceparent) AS traceparent
            FROM idempotency_keys, signups, messages, outbox LIMIT 1";
        let row = stack.database().rows(query).await?.pop().context("no signup is stored")?;
        Ok((Self(serde_json::from_value(row)?), stack))
    }

    fn fill(&self, sql: &str) -> String {
        self.0.iter().fold(sql.to_owned(), |sql, (name, literal)| {
            sql.replace(&format!("{{{name}}}"), literal.as_str().unwrap_or("NULL"))
        })
    }

    /// Adds signups whose mail was sent, until `total` are stored.
    pub async fn store(&self, stack: &Stack, total: u64) -> Result<()> {
        let database = stack.database();
        let count = total.saturating_sub(database.value("SELECT count(*) FROM signups").await?);
        let copies = COPIES.replace("{count}", &count.to_string());
        let statement = format!(
            "WITH {} INSERT INTO message_events
             SELECT id, 2, now, 'accepted', NULL, 1, 'bench', now, 'accepted', id FROM new",
            copies.replace("{payload}", "NULL").replace("{state}", "'accepted'")
        );
        database.execute(&self.fill(&statement)).await?;
        // The work that this load would have caused over weeks must not fall into the next measurement.
        database.execute("VACUUM ANALYZE").await?;
        database.execute_as(Role::Superuser, "CHECKPOINT").await
    }
}

/// Signups a second that PostgreSQL alone can store: pgbench, 16 clients, one prepared statement.
pub async fn floor(builder: &StackBuilder, lasting: Duration) -> Result<f64> {
    let (sample, stack) = Sample::take(builder).await?;
    let copies = COPIES.replace("FROM generate_series(1, {count})", "").replace("{state}", "'queued'");
    let statement =
        format!("WITH {copies} INSERT INTO outbox SELECT id, 'signup', {{traceparent}}, now, now FROM new;");
    let script = stack.folder().join("floor.sql");
    fs::write(&script, sample.fill(&statement))?;
    let mut pgbench = Command::new(stack.servers().postgres.program("pgbench"));
    pgbench.args(["--no-vacuum", "--protocol=prepared", "--client=16", "--jobs=2", "--file"]).arg(script);
    pgbench.arg(format!("--time={}", lasting.as_secs())).arg(stack.database().url(Role::Owner));
    let ran = pgbench.kill_on_drop(true).output().await.context("cannot run pgbench")?;
    ensure!(ran.status.success(), "pgbench failed: {}", String::from_utf8_lossy(&ran.stderr));
    let report = String::from_utf8(ran.stdout)?;
    let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
    Ok(rate.context("pgbench reported no rate")?.parse()?)
}

/// Totals of the statistics that PostgreSQL keeps. A connection reports its own when it ends.
#[derive(serde::Deserialize)]
pub struct Activity {
    pub commits: f64,
    pub rows_read: f64,
    pub sequential_scans: f64,
}

impl Activity {
    pub async fn read(stack: &Stack) -> Result<Self> {
        let query = "
            SELECT (SELECT xact_commit FROM pg_stat_database WHERE datname = current_database()) AS commits,
                sum(seq_tup_read + idx_tup_fetch) AS rows_read, sum(seq_scan) AS sequential_scans
            FROM pg_stat_user_tables
            WHERE relname IN ('idempotency_keys', 'quota_counters', 'signups', 'messages', 'message_events')";
        Ok(serde_json::from_value(stack.database().rows(query).await?.pop().unwrap_or_default())?)
    }
}
