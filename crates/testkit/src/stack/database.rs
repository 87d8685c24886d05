//! One stack's database, and the clock that lives in it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use diesel::connection::SimpleConnection;
use diesel::sql_types::Jsonb;
use diesel::{Connection, PgConnection, QueryableByName, RunQueryDsl};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::process::Command;

use crate::servers::with_connection;
use crate::{Role, Servers};

/// The `application_name` of the kit's own sessions.
const OWN_SESSIONS: &str = "testkit";

#[derive(Debug, Clone, Copy)]
enum Clock {
    Running { ahead: TimeDelta },
    Frozen(DateTime<Utc>),
}

#[derive(QueryableByName)]
struct Row {
    #[diesel(sql_type = Jsonb)]
    columns: Value,
}

/// Always connects directly, so it works while the stack's own link is cut.
#[derive(Debug)]
pub struct Database {
    servers: Arc<Servers>,
    name: String,
    clock: Mutex<Clock>,
}

impl Database {
    pub(super) fn new(servers: Arc<Servers>, name: String) -> Self {
        Self { servers, name, clock: Mutex::new(Clock::Running { ahead: TimeDelta::zero() }) }
    }

    pub fn url(&self, role: Role) -> String {
        self.servers.postgres.url(role, self.servers.postgres.address(), &self.name)
    }

    /// Runs any number of statements as the owner.
    pub async fn execute(&self, sql: &str) -> Result<()> {
        self.execute_as(Role::Owner, sql).await
    }

    pub async fn execute_as(&self, role: Role, sql: &str) -> Result<()> {
        let sql = sql.to_owned();
        with_connection(self.own_url(role), move |connection| connection.batch_execute(&sql)).await
    }

    /// Runs a statement in a transaction that lasts, with its locks, until the connection is dropped.
    pub async fn hold(&self, statement: &str) -> Result<PgConnection> {
        let (url, statement) = (self.own_url(Role::Owner), format!("BEGIN; {statement}"));
        tokio::task::spawn_blocking(move || {
            let mut holder = PgConnection::establish(&url)?;
            holder.batch_execute(&statement)?;
            Ok(holder)
        })
        .await?
    }

    /// Runs one query as the owner. Each row is a JSON object of its columns.
    pub async fn rows(&self, query: &str) -> Result<Vec<Value>> {
        self.rows_as(Role::Owner, query).await
    }

    pub async fn rows_as(&self, role: Role, query: &str) -> Result<Vec<Value>> {
        let query = format!("WITH found AS ({query}) SELECT to_jsonb(found.*) AS columns FROM found");
        let load = |connection: &mut _| diesel::sql_query(query).load::<Row>(connection);
        Ok(with_connection(self.own_url(role), load).await?.into_iter().map(|row| row.columns).collect())
    }

    /// The result of a query that gives one column of one row.
    pub async fn value<T: DeserializeOwned>(&self, query: &str) -> Result<T> {
        let mut row = self.rows(&format!("SELECT ({query}) AS value")).await?.pop().context("no row")?;
        serde_json::from_value(row["value"].take()).with_context(|| format!("unexpected result of {query}"))
    }

    /// Like a failover. Turning it on ends every session, and those that are opened while it is on stay
    /// read-only afterwards. The kit's own queries are not affected.
    pub async fn set_read_only(&self, is_read_only: bool) -> Result<()> {
        let name = &self.name;
        self.execute(&format!("ALTER DATABASE {name} SET default_transaction_read_only = {is_read_only}"))
            .await?;
        if is_read_only {
            let end_sessions = format!(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                 WHERE datname = '{name}' AND backend_type = 'client backend'
                   AND application_name <> '{OWN_SESSIONS}'"
            );
            self.execute_as(Role::Superuser, &end_sessions).await?;
        }
        Ok(())
    }

    /// Filling a real disk needs a file system of its own, so triggers raise PostgreSQL's error for it.
    pub async fn set_disk_full(&self, is_full: bool) -> Result<()> {
        let refuse = "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
                      AS 'BEGIN RAISE disk_full; END'";
        self.execute(refuse).await?;
        for table in ["messages", "message_events"] {
            let change = match is_full {
                true => format!(
                    "CREATE TRIGGER refuse BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION refuse()"
                ),
                false => format!("DROP TRIGGER refuse ON {table}"),
            };
            self.execute(&change).await?;
        }
        Ok(())
    }

    /// Schema and data, as `pg_dump` writes them.
    pub async fn dump(&self) -> Result<String> {
        self.dump_with(&[]).await
    }

    pub async fn dump_with(&self, flags: &[&str]) -> Result<String> {
        let mut pg_dump = Command::new(self.servers.postgres.program("pg_dump"));
        pg_dump.args(flags);
        let dumped = pg_dump.arg(self.url(Role::Owner)).output().await.context("cannot run pg_dump")?;
        ensure!(dumped.status.success(), "pg_dump failed: {}", String::from_utf8_lossy(&dumped.stderr));
        Ok(String::from_utf8(dumped.stdout)?)
    }

    /// The time, as the services see it.
    pub async fn now(&self) -> Result<DateTime<Utc>> {
        self.value("SELECT onceword_now()").await
    }

    /// Stops the clock where it is. Retries that are due later wait until it moves.
    pub async fn freeze_clock(&self) -> Result<DateTime<Utc>> {
        let now = self.now().await?;
        self.freeze_clock_at(now).await.map(|()| now)
    }

    pub async fn freeze_clock_at(&self, instant: DateTime<Utc>) -> Result<()> {
        self.set_clock(Clock::Frozen(instant)).await
    }

    /// Lets the clock run on from where it is.
    pub async fn thaw_clock(&self) -> Result<()> {
        self.set_clock(Clock::Running { ahead: self.now().await? - Utc::now() }).await
    }

    /// Lets the clock run on from this much behind the machine's.
    pub async fn set_clock_back(&self, by: TimeDelta) -> Result<()> {
        self.set_clock(Clock::Running { ahead: -by }).await
    }

    /// Moves the clock forward. A frozen clock stays frozen.
    pub async fn advance_clock(&self, by: Duration) -> Result<()> {
        let by = TimeDelta::from_std(by)?;
        let moved = match *self.clock.lock().unwrap() {
            Clock::Running { ahead } => Clock::Running { ahead: ahead + by },
            Clock::Frozen(instant) => Clock::Frozen(instant + by),
        };
        self.set_clock(moved).await
    }

    fn own_url(&self, role: Role) -> String {
        let writable = "options=-c%20default_transaction_read_only%3Doff";
        format!("{}?application_name={OWN_SESSIONS}&{writable}", self.url(role))
    }

    async fn set_clock(&self, clock: Clock) -> Result<()> {
        let now = match clock {
            Clock::Running { ahead } => {
                format!("clock_timestamp() + interval '{} s'", ahead.as_seconds_f64())
            }
            Clock::Frozen(instant) => format!("timestamptz '{}'", instant.to_rfc3339()),
        };
        *self.clock.lock().unwrap() = clock;
        self.execute(&format!(
            "CREATE OR REPLACE FUNCTION onceword_now() RETURNS timestamptz LANGUAGE sql VOLATILE
             AS $$SELECT {now}$$"
        ))
        .await
    }
}
