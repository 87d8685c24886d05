//! Tells the pool how to open a connection, and when one can no longer be used.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use diesel::connection::SimpleConnection;
use diesel::r2d2::{self, R2D2Connection};

use crate::hosts::{Hosts, WatchedConnection};
use crate::{PoolOptions, Result, StoreError, silent_connections};

/// A connection that worked this recently is used without a check, which saves a round trip.
const TRUSTED_FOR: Duration = Duration::from_secs(1);

/// A plan is cached while a table may still be empty, and must stay good when it is not.
const PLAN_BY_INDEX: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; \
                             SET enable_bitmapscan = off; SET jit = off";

/// The server may never learn that a silent connection was closed. The pool closes an idle one after
/// 10 minutes. Servers before version 14 lack the setting.
const END_WHEN_ABANDONED: &str = "SELECT set_config('idle_session_timeout', '15min', false) \
                                  WHERE current_setting('idle_session_timeout', true) = '0'";

/// A stalled claim would otherwise commit after its sender has died, and that mail would be given up unsent. Servers
/// before version 14, and those on Windows, refuse the setting.
const END_WITH_CLIENT: &str = "DO 'BEGIN SET client_connection_check_interval = 100; \
                               EXCEPTION WHEN undefined_object OR invalid_parameter_value THEN END'";

/// What the pool's connections learn from each other.
pub(crate) struct Shared {
    pub options: PoolOptions,
    pub hosts: Hosts,
    failures: AtomicU64,
    refused_writes: AtomicU64,
    /// Of the latest try to connect, unless that worked.
    connect_error: Mutex<Option<StoreError>>,
}

impl Shared {
    pub fn new(options: PoolOptions) -> Arc<Self> {
        Arc::new(Self {
            hosts: Hosts::new(&options),
            options,
            failures: AtomicU64::new(0),
            refused_writes: AtomicU64::new(0),
            connect_error: Mutex::default(),
        })
    }

    /// The server may have restarted, so every connection is checked before its next use.
    pub fn note(&self, error: &StoreError) {
        self.failures.fetch_add(1, Ordering::Relaxed);
        self.refused_writes.fetch_add(matches!(error, StoreError::ReadOnly(_)).into(), Ordering::Relaxed);
    }

    pub fn connect_error(&self) -> Option<StoreError> {
        self.connect_error.lock().unwrap().clone()
    }

    /// When one connection goes silent or read-only, those as old as it probably have too. They are dropped
    /// unasked, because finding out would take a timeout for each.
    pub fn generation(&self) -> u64 {
        silent_connections() + self.refused_writes.load(Ordering::Relaxed)
    }

    fn open(&self) -> Result<WatchedConnection> {
        let mut session = self.hosts.writable_session()?;
        if !self.options.transaction_pooler {
            let ms = self.options.timeout.as_millis();
            session.conn.batch_execute(&format!(
                "SET statement_timeout = {ms}; SET idle_in_transaction_session_timeout = {}; \
                 {PLAN_BY_INDEX}; {END_WHEN_ABANDONED}; {END_WITH_CLIENT}",
                ms * 3
            ))?;
        }
        Ok(session)
    }
}

pub(crate) struct Pooled {
    pub session: WatchedConnection,
    pub worked_at: Instant,
    failures_seen: u64,
    generation: u64,
}

pub(crate) struct Manager(pub Arc<Shared>);

impl r2d2::ManageConnection for Manager {
    type Connection = Pooled;
    type Error = StoreError;

    fn connect(&self) -> Result<Pooled> {
        let failures_seen = self.0.failures.load(Ordering::Relaxed);
        let generation = self.0.generation();
        let session = self.0.open();
        *self.0.connect_error.lock().unwrap() = session.as_ref().err().cloned();
        Ok(Pooled { session: session?, worked_at: Instant::now(), failures_seen, generation })
    }

    fn is_valid(&self, pooled: &mut Pooled) -> Result<()> {
        if pooled.generation != self.0.generation() {
            return Err(StoreError::Unreachable("its connections are being replaced".into()));
        }
        let failures = self.0.failures.load(Ordering::Relaxed);
        if pooled.worked_at.elapsed() > TRUSTED_FOR || pooled.failures_seen != failures {
            let WatchedConnection { conn, watch } = &mut pooled.session;
            // A ping waits for no lock or disk, so less patience leaves time to try a new connection.
            watch.set_patience(self.0.options.patience() / 3);
            conn.ping()?;
            watch.set_patience(self.0.options.patience());
            pooled.failures_seen = failures;
        }
        Ok(())
    }

    fn has_broken(&self, pooled: &mut Pooled) -> bool {
        std::thread::panicking()
            || pooled.generation != self.0.generation()
            || pooled.session.conn.is_broken()
    }
}
