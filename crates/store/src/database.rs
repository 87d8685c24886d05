//! The connection pool, and the bridge from async code to diesel's blocking calls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use diesel::Connection as _;
use diesel::r2d2::{self, PooledConnection};
use onceword_contracts::Secret;
use onceword_settings::{DatabaseSettings, SecretSetting};
use tokio::sync::Semaphore;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use crate::manager::{Manager, Shared};
use crate::watchdog::stuck_connections;
use crate::{Result, StoreError, schema};

pub type Connection = diesel::PgConnection;

/// r2d2 connects on this many threads. If all of them are stuck, it never connects again.
const CONNECTING_THREADS: u32 = 3;

#[derive(Debug, Clone)]
pub struct PoolOptions {
    pub url: Secret,
    pub size: u32,
    pub timeout: Duration,
    pub transaction_pooler: bool,
}

impl PoolOptions {
    pub fn from_settings(settings: &DatabaseSettings) -> anyhow::Result<Self> {
        let url = SecretSetting::require_url(&settings.url, "database.url")?;
        let url = Secret::new(crate::database_url::for_libpq(url.expose())?);
        let &DatabaseSettings { pool_size: size, timeout, transaction_pooler, .. } = settings;
        Ok(Self { url, size, timeout, transaction_pooler })
    }

    /// How long an answer may take before its connection counts as silent. The server has ended a slow
    /// statement well before.
    pub(crate) fn patience(&self) -> Duration {
        self.timeout.max(Duration::from_secs(1)) * 3
    }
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
    /// One permit for each connection, so that a waiting caller does not take up a blocking thread.
    turns: Arc<Semaphore>,
    shared: Arc<Shared>,
    requirements: Arc<Requirements>,
    timeout: Duration,
}

type Requirement = Arc<dyn Fn(&mut Connection) -> Result<()> + Send + Sync>;

/// What the settings of a process must have in common with its database.
#[derive(Default)]
struct Requirements {
    all: Mutex<Vec<Requirement>>,
    were_met: AtomicBool,
}

impl Requirements {
    fn check(&self, conn: &mut Connection) -> Result<()> {
        let all = self.all.lock().unwrap().clone();
        match all.iter().try_for_each(|requirement| requirement(conn)) {
            Err(StoreError::Failed(_)) if !schema::pending(conn)?.is_empty() => Err(StoreError::NotMigrated),
            checked => checked.map(|()| self.were_met.store(true, Ordering::Relaxed)),
        }
    }

    fn check_until_met(&self, conn: &mut Connection) -> Result<()> {
        if self.were_met.load(Ordering::Relaxed) { Ok(()) } else { self.check(conn) }
    }
}

impl Database {
    /// Connects in the background: the database may come up later.
    pub fn new(options: PoolOptions) -> Self {
        let size = options.size;
        let timeout = options.timeout;
        let shared = Shared::new(options);
        let pool = r2d2::Pool::builder()
            .max_size(size)
            .min_idle(Some(1))
            .connection_timeout(timeout)
            .error_handler(Box::new(r2d2::NopErrorHandler))
            .build_unchecked(Manager(shared.clone()));
        let turns = Arc::new(Semaphore::new(size as usize));
        Self { pool, turns, shared, requirements: Arc::default(), timeout }
    }

    /// For new settings, which bring their own requirements. The connections stay if `options` are the same.
    pub fn renewed(&self, options: PoolOptions) -> Self {
        let parts = |it: &PoolOptions| (it.size, it.timeout, it.transaction_pooler);
        let own = self.options();
        match own.url.expose() == options.url.expose() && parts(own) == parts(&options) {
            true => Self { requirements: Arc::default(), ..self.clone() },
            false => Self::new(options),
        }
    }

    pub fn options(&self) -> &PoolOptions {
        &self.shared.options
    }

    /// No work runs until `requirement` has passed. It fails with [`StoreError::WrongSettings`] if it never will.
    pub fn require(&self, requirement: impl Fn(&mut Connection) -> Result<()> + Send + Sync + 'static) {
        self.requirements.all.lock().unwrap().push(Arc::new(requirement));
        self.requirements.were_met.store(false, Ordering::Relaxed);
    }

    pub fn were_requirements_met(&self) -> bool {
        self.requirements.were_met.load(Ordering::Relaxed)
    }

    /// Checks again what [`Self::require`] was given, as an operator may have replaced a key.
    pub async fn check_requirements(&self) -> Result<()> {
        let requirements = self.requirements.clone();
        self.run("check requirements", move |conn| requirements.check(conn)).await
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
            let database = self.clone();
            let span = Span::current();
            let thread = tokio::task::spawn_blocking(move || {
                let _held = (turn, span.enter());
                database.run_blocking(work)
            });
            let finished = tokio::time::timeout(self.timeout * 3, thread).await.map_err(busy)?;
            finished.map_err(|_| StoreError::Failed("the operation panicked".into()))?
        };
        traced(operation, running).await
    }

    /// Whether only a restart can give the pool back its connections: they are silent and cannot be closed,
    /// while a new one works. An outage of the database is never that.
    pub async fn is_beyond_repair(&self) -> bool {
        let shared = self.shared.clone();
        let limit = shared.options.size.min(CONNECTING_THREADS) as usize;
        let is_stuck = move || stuck_connections() >= limit;
        let is_only_ours = move || shared.hosts.writable_session().is_ok() && is_stuck();
        is_stuck() && tokio::task::spawn_blocking(is_only_ours).await.unwrap_or(false)
    }

    fn run_blocking<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut pooled = self.check_out()?;
        let conn = &mut pooled.session.conn;
        let result = self.requirements.check_until_met(conn).and_then(|()| work(conn));
        match &result {
            Ok(_) => pooled.worked_at = Instant::now(),
            Err(error) => self.shared.note(error),
        }
        result
    }

    fn check_out(&self) -> Result<PooledConnection<Manager>> {
        // While the database takes no writes, fail at once. The pool goes on connecting in the background.
        if let Some(error @ (StoreError::ReadOnly(_) | StoreError::NoStandby)) = self.shared.connect_error() {
            return self.pool.try_get().ok_or(error);
        }
        let generation = self.shared.generation();
        let pooled = match self.pool.get() {
            // The wait may have been spent on connections that have since been dropped, so try once more.
            Err(_) if self.shared.generation() != generation => self.pool.get(),
            pooled => pooled,
        };
        pooled.map_err(|error| {
            self.shared.connect_error().unwrap_or(StoreError::Unreachable(error.to_string()))
        })
    }
}

/// Adds a span only inside an existing trace. Otherwise every poll would start a trace of its own.
pub(crate) async fn traced<T>(operation: &'static str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let span = if Span::current().is_none() { Span::none() } else { operation_span(operation) };
    work.instrument(span.clone()).await.inspect_err(|error| {
        span.record("otel.status_code", "error").record("error.type", <&str>::from(error));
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
