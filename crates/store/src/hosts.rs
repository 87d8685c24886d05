//! The hosts of `database.url`, and the way to a session on the one that takes writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use diesel::connection::{CacheSize, SimpleConnection};
use diesel::dsl::sql;
use diesel::sql_types::Bool;
use diesel::{Connection as _, ExpressionMethods, RunQueryDsl};
use onceword_settings::ENCODING_ADVICE;

use crate::database_url::{CONNECT_TIMEOUT_SECONDS, Url};
use crate::functions::current_setting;
use crate::watchdog::Watch;
use crate::{Connection, PoolOptions, Result, StoreError};

const TCP_USER_TIMEOUT_MS: u32 = 10_000;
/// About what Linux allows when `tcp_user_timeout` is 0.
const SYSTEM_TCP_TIMEOUT_MS: u32 = 925_000;

/// One plain connection, for operator commands. A statement may take as long as `patience`. If no host
/// takes writes, it is to one that can be read.
pub fn connect(options: &PoolOptions, patience: Duration) -> Result<Connection> {
    let hosts = Hosts::new(options);
    let session = match hosts.writable_session() {
        Err(error @ (StoreError::ReadOnly(_) | StoreError::NoStandby)) => {
            hosts.urls.iter().find_map(|url| hosts.log_in(url).ok()).ok_or(error)?
        }
        session => session?,
    };
    session.watch.set_patience(patience);
    Ok(session.conn)
}

/// Fails with [`StoreError::ReadOnly`] on a standby, and in a session that is read-only by default.
///
/// Fails with [`StoreError::NoStandby`] while a commit of this role has waited for a standby for 5 s. No timeout ends
/// such a wait, and its backend outlives the connection. So the pool opens no more connections until it is over.
pub fn ensure_writable(conn: &mut Connection) -> Result<()> {
    let is_stuck = sql::<Bool>(
        "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query_start < now() - interval '5 s')",
    );
    match diesel::select((current_setting("transaction_read_only").eq("on"), is_stuck)).get_result(conn)? {
        (true, _) => Err(StoreError::read_only()),
        (_, true) => Err(StoreError::NoStandby),
        _ => Ok(()),
    }
}

/// For a role that cannot see the services' commits: fails if commits need a standby and none is connected.
pub fn ensure_standby_connected(conn: &mut Connection) -> Result<()> {
    let is_missing = sql::<Bool>(
        "current_setting('synchronous_standby_names') <> '' AND current_setting('synchronous_commit') NOT IN ('local', 'off')
        AND NOT EXISTS (SELECT FROM pg_stat_replication)",
    );
    if diesel::select(is_missing).get_result(conn)? { Err(StoreError::NoStandby) } else { Ok(()) }
}

pub(crate) struct WatchedConnection {
    pub conn: Connection,
    pub watch: Arc<Watch>,
}

pub(crate) struct Hosts {
    urls: Vec<String>,
    /// The one that worked last is tried first, so that a dead host delays only one connection.
    first: AtomicUsize,
    connect_timeout: Duration,
    tcp_user_timeout_ms: u32,
    patience: Duration,
    transaction_pooler: bool,
}

impl Hosts {
    pub fn new(options: &PoolOptions) -> Self {
        let url = Url::split(options.url.expose());
        let number = |name| url.parameter(name)?.parse::<i32>().ok()?.try_into().ok();
        let connect_timeout = number("connect_timeout").unwrap_or(CONNECT_TIMEOUT_SECONDS);
        Self {
            urls: url.to_try(),
            first: AtomicUsize::new(0),
            connect_timeout: Duration::from_secs(connect_timeout.into()),
            tcp_user_timeout_ms: match number("tcp_user_timeout") {
                Some(0) => SYSTEM_TCP_TIMEOUT_MS,
                own => own.unwrap_or(TCP_USER_TIMEOUT_MS),
            },
            patience: options.patience(),
            transaction_pooler: options.transaction_pooler,
        }
    }

    /// Each host is asked here, not through libpq's `target_session_attrs`: that believes what the server
    /// says at login, and PgBouncer repeats there what it heard long ago.
    pub fn writable_session(&self) -> Result<WatchedConnection> {
        let first = self.first.load(Ordering::Relaxed);
        let count = self.urls.len();
        let mut is_read_only = false;
        let mut failures = Vec::new();
        for index in (first..count).chain(0..first) {
            match self.log_in(&self.urls[index]).and_then(keep_if_writable) {
                Ok(session) => {
                    self.first.store(index, Ordering::Relaxed);
                    return Ok(session);
                }
                Err(StoreError::NoStandby) => return Err(StoreError::NoStandby),
                Err(StoreError::ReadOnly(_)) => is_read_only = true,
                Err(StoreError::Unreachable(cause)) => failures.push(cause),
                Err(error) => failures.push(error.to_string()),
            }
        }
        let failures = failures.join("; ");
        Err(match is_read_only {
            true if failures.is_empty() => StoreError::read_only(),
            true => StoreError::ReadOnly(format!("the only hosts that answer take no writes; {failures}")),
            false => StoreError::Unreachable(failures),
        })
    }

    fn log_in(&self, url: &str) -> Result<WatchedConnection> {
        // `connect_timeout` does not cover the statements with which diesel sets up a session.
        let watch = Watch::start(self.tcp_user_timeout_ms, self.connect_timeout + self.patience);
        let established = Connection::establish(&format!("{url}&tcp_user_timeout={}", watch.mark()));
        let mut conn = established.map_err(|error| match watch.has_timed_out() {
            true => StoreError::silent(),
            false => login_error(&error.to_string(), &Url::split(url)),
        })?;
        watch.set_patience(self.patience);
        watch.follow(&mut conn);
        if self.transaction_pooler {
            conn.set_prepared_statement_cache_size(CacheSize::Disabled);
        }
        Ok(WatchedConnection { conn, watch })
    }
}

/// A read-only session is dropped in the middle of a transaction. PgBouncer then closes its own connection
/// to the server, which it would otherwise hand out again long after the failover.
fn keep_if_writable(mut session: WatchedConnection) -> Result<WatchedConnection> {
    session.conn.batch_execute("BEGIN")?;
    ensure_writable(&mut session.conn)?;
    session.conn.batch_execute("COMMIT")?;
    Ok(session)
}

/// libpq quotes the parts of a URL that it cannot parse, reach or find, and one may be part of the password.
fn login_error(message: &str, url: &Url<'_>) -> StoreError {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let advise = |fault| StoreError::Unreachable(format!("database.url {fault}; {ENCODING_ADVICE}"));
    if says(&["session is read-only", "server is in hot standby mode"]) {
        StoreError::read_only()
    } else if says(&["invalid URI query parameter"]) && !url.may_have_password_in_parameters() {
        StoreError::Unreachable(format!("{}; remove it from database.url", message.trim()))
    } else if says(&["URI", "percent-encoded", "connection option \"port\""]) {
        advise("is malformed, or has a parameter that libpq does not know")
    } else if url.has_at_sign_after_login() {
        advise("has an @ after its password, so the cause is not shown")
    } else {
        StoreError::Unreachable(message.trim().into())
    }
}
