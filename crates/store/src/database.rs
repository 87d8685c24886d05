//! The connection pool, and the bridge from async code to diesel's blocking calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use diesel::Connection as _;
use diesel::connection::{CacheSize, SimpleConnection};
use diesel::r2d2::{self, R2D2Connection};
use onceword_contracts::Secret;
use tokio::sync::Semaphore;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use crate::{Result, StoreError};

pub type Connection = diesel::PgConnection;

/// A connection that worked this recently is used without a check, which saves a round trip.
const TRUSTED_FOR: Duration = Duration::from_secs(1);

/// Without these, libpq waits for many minutes on a server that has vanished. The URL's own values win.
const LIBPQ_DEFAULTS: &str =
    "connect_timeout=5&tcp_user_timeout=10000&keepalives_idle=10&keepalives_interval=2&keepalives_count=3";

/// A plan is cached while a table may still be empty, and must stay good when it is not.
const PLAN_BY_INDEX: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; \
                             SET enable_bitmapscan = off; SET jit = off";

#[derive(Debug, Clone)]
pub struct PoolOptions {
    pub url: Secret,
    pub size: u32,
    pub timeout: Duration,
    pub transaction_pooler: bool,
}

/// One plain connection, for operator commands.
pub fn connect(url: &Secret, transaction_pooler: bool) -> Result<Connection> {
    let (server, query) = url.expose().split_once('?').unwrap_or((url.expose(), ""));
    // libpq's own default would answer a certificate that fails the check by going on without TLS.
    let names_a_ca = query.split('&').any(|parameter| parameter.starts_with("sslrootcert="));
    let tls_default = if names_a_ca { "&sslmode=verify-full" } else { "" };
    let full_url = format!("{server}?{LIBPQ_DEFAULTS}{tls_default}&{query}");
    let mut conn = Connection::establish(&full_url).map_err(|error| {
        // libpq quotes the parts of a URL that it cannot parse, and one may be the password.
        let message = error.to_string();
        let is_about_url = message.contains("URI") || message.contains("percent-encoded");
        StoreError::Unreachable(if is_about_url {
            "database.url is malformed".into()
        } else {
            message.trim().into()
        })
    })?;
    if transaction_pooler {
        conn.set_prepared_statement_cache_size(CacheSize::Disabled);
    }
    Ok(conn)
}

/// Commits on `Ok` and rolls back on `Err`.
pub fn transaction<T, E: From<StoreError>>(
    conn: &mut Connection,
    work: impl FnOnce(&mut Connection) -> Result<T, E>,
) -> Result<T, E> {
    struct Aborted<E>(E);
    impl<E: From<StoreError>> From<diesel::result::Error> for Aborted<E> {
        fn from(error: diesel::result::Error) -> Self {
            Self(StoreError::from(error).into())
        }
    }
    conn.transaction(|conn| work(conn).map_err(Aborted)).map_err(|aborted| aborted.0)
}

#[derive(Clone)]
pub struct Database {
    pool: r2d2::Pool<Manager>,
    /// One for each connection, so that callers wait here and not on threads of their own.
    turns: Arc<Semaphore>,
    failures: Arc<AtomicU64>,
    timeout: Duration,
}

impl Database {
    /// Connects in the background: the database may come up later.
    pub fn new(options: PoolOptions) -> Self {
        let (size, timeout, failures) = (options.size, options.timeout, Arc::new(AtomicU64::new(0)));
        let pool = r2d2::Pool::builder()
            .max_size(size)
            .min_idle(Some(1))
            .connection_timeout(timeout)
            .error_handler(Box::new(r2d2::NopErrorHandler))
            .build_unchecked(Manager { options, failures: failures.clone() });
        Self { pool, turns: Arc::new(Semaphore::new(size as usize)), failures, timeout }
    }

    /// Runs `work` on a blocking thread. It may still commit after this has returned an error.
    pub async fn run<T: Send + 'static>(
        &self,
        operation: &'static str,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let busy = |_| StoreError::Unreachable("no answer within database.timeout".into());
        let running = async {
            let turn =
                tokio::time::timeout(self.timeout, self.turns.clone().acquire_owned()).await.map_err(busy)?;
            let (database, span) = (self.clone(), Span::current());
            let thread = tokio::task::spawn_blocking(move || {
                let _held = (turn, span.enter());
                database.run_blocking(work)
            });
            let finished = tokio::time::timeout(self.timeout * 3, thread).await.map_err(busy)?;
            finished.map_err(|_| StoreError::Failed("the operation panicked".into()))?
        };
        traced(operation, running).await
    }

    fn run_blocking<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut pooled = self.pool.get().map_err(|error| StoreError::Unreachable(error.to_string()))?;
        let result = work(&mut pooled.conn);
        match result {
            Ok(_) => pooled.worked_at = Instant::now(),
            // The server may have restarted, so every connection is checked before its next use.
            Err(_) => _ = self.failures.fetch_add(1, Ordering::Relaxed),
        }
        result
    }
}

/// Only within a trace: polling and housekeeping would each start a trace of their own.
pub(crate) async fn traced<T>(operation: &'static str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let span = if Span::current().is_none() { Span::none() } else { operation_span(operation) };
    work.instrument(span.clone()).await.inspect_err(|error| {
        let error_type = match error {
            StoreError::Unreachable(_) => "unreachable",
            StoreError::Duplicate(_) => "duplicate",
            StoreError::Failed(_) => "failed",
        };
        span.record("otel.status_code", "error").record("error.type", error_type);
    })
}

fn operation_span(operation: &'static str) -> Span {
    tracing::info_span!(
        target: "exported",
        "db",
        otel.name = operation,
        otel.kind = "client",
        db.system.name = "postgresql",
        db.operation.name = operation,
        otel.status_code = Empty,
        "error.type" = Empty,
    )
}

struct Pooled {
    conn: Connection,
    worked_at: Instant,
    failures_seen: u64,
}

struct Manager {
    options: PoolOptions,
    failures: Arc<AtomicU64>,
}

impl r2d2::ManageConnection for Manager {
    type Connection = Pooled;
    type Error = StoreError;

    fn connect(&self) -> Result<Pooled> {
        let failures_seen = self.failures.load(Ordering::Relaxed);
        let mut conn = connect(&self.options.url, self.options.transaction_pooler)?;
        if !self.options.transaction_pooler {
            let ms = self.options.timeout.as_millis();
            conn.batch_execute(&format!(
                "SET statement_timeout = {ms}; SET idle_in_transaction_session_timeout = {}; {PLAN_BY_INDEX}",
                ms * 3
            ))?;
        }
        Ok(Pooled { conn, worked_at: Instant::now(), failures_seen })
    }

    fn is_valid(&self, pooled: &mut Pooled) -> Result<()> {
        let failures = self.failures.load(Ordering::Relaxed);
        if pooled.worked_at.elapsed() > TRUSTED_FOR || pooled.failures_seen != failures {
            pooled.conn.ping()?;
            pooled.failures_seen = failures;
        }
        Ok(())
    }

    fn has_broken(&self, pooled: &mut Pooled) -> bool {
        std::thread::panicking() || pooled.conn.is_broken()
    }
}
