//! The sender's reads and writes, batched across all deliveries in flight.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Instant;

use onceword_contracts::{ProviderCode, Reason, Timestamp};
use onceword_domain::message::Transition;
use onceword_domain::suppression_after;
use onceword_runtime::{Need, Service};
use onceword_settings::SuppressionSettings;
use onceword_store::messages::{self, Loaded, SaveOutcome, Shortcut};
use onceword_store::{Batcher, Callers, Database, StoreError, suppressions};
use uuid::Uuid;

use crate::allowlist::Allowlist;
use crate::metrics::Metrics;

pub struct Ledger {
    shortcut: Shortcut,
    allowlist: Allowlist,
    /// With several providers, a mail's way depends on the recipient's earlier mail.
    has_other_ways: bool,
    loads: Batcher<Uuid, Option<(Loaded, Option<String>)>>,
    saves: Batcher<Transition, SaveOutcome>,
    database: Database,
    /// Messages whose last write failed by itself, as on a locked row. They would fail any batch that held them.
    written_alone: Mutex<HashSet<Uuid>>,
    /// Unmet while the database answers but fails these statements, as when a grant is missing.
    can_load: Need,
    can_save: Need,
    metrics: Metrics,
    suppression: SuppressionSettings,
}

/// A message as last read or written.
pub struct Snapshot {
    pub row: Loaded,
    /// The provider of the mail that this one repeats, unless that is known to have arrived.
    pub tried_before: Option<String>,
    /// The providers that could not be relied on when it was read.
    pub avoided: Vec<usize>,
    /// Taken before the database read `row.now`, so [`Self::now`] errs on the late side.
    asked_at: Instant,
}

impl Snapshot {
    /// The database's clock, carried forward by this machine's monotonic one.
    pub fn now(&self) -> Timestamp {
        self.row.now + self.asked_at.elapsed()
    }

    /// A time that the database's clock has certainly reached.
    pub fn seen_at(&self) -> Timestamp {
        self.row.now
    }
}

impl Ledger {
    pub fn new(service: &Service, shortcut: Shortcut, allowlist: Allowlist, metrics: Metrics) -> Self {
        let Service { database, readiness, .. } = service;
        let [can_load, can_save] =
            ["messages cannot be read", "messages cannot be written"].map(|fault| readiness.need(fault));
        [&can_load, &can_save].iter().for_each(|need| need.set(true));
        let has_other_ways = service.settings.providers.len() > 1;
        let load = move |conn: &mut _, ids: &[Uuid]| {
            let rows = messages::load(conn, ids)?;
            let tried = has_other_ways.then(|| messages::providers_tried_before(conn, ids)).transpose()?;
            let complete = |row: Loaded| {
                let tried_before = tried.as_ref().and_then(|tried| tried.get(&row.message.id).cloned());
                (row, tried_before)
            };
            Ok(rows.into_iter().map(|row| row.map(complete)).collect())
        };
        Self {
            shortcut,
            allowlist,
            has_other_ways,
            loads: Batcher::spawn(database.clone(), "load message", Callers::Background, load),
            saves: Batcher::spawn(database.clone(), "save message", Callers::Background, messages::save),
            database: database.clone(),
            written_alone: Mutex::default(),
            can_load,
            can_save,
            metrics,
            suppression: service.settings.suppression.clone(),
        }
    }

    /// `None` when the message was erased, or never existed.
    pub async fn load(&self, id: Uuid, avoided: Vec<usize>) -> Result<Option<Snapshot>, StoreError> {
        let (found, asked_at) = match self.shortcut.take_copy(id).filter(|_| !self.has_other_ways) {
            Some((row, asked_at)) => (Some((row, None)), asked_at),
            None => {
                let asked_at = Instant::now();
                (watched(&self.can_load, self.loads.run(id).await)?, asked_at)
            }
        };
        Ok(found.map(|(mut row, tried_before)| {
            self.allowlist.apply(&mut row);
            Snapshot { row, tried_before, avoided, asked_at }
        }))
    }

    /// Brings `snapshot` up to date if the transition is saved.
    pub async fn save(
        &self,
        snapshot: &mut Snapshot,
        transition: Transition,
    ) -> Result<SaveOutcome, StoreError> {
        let asked_at = Instant::now();
        let state_before = snapshot.row.message.progress.state;
        let news = transition.event.as_ref().map(|event| event.attempt.as_ref()?.provider_code.clone());
        let outcome = watched(&self.can_save, self.write(transition.clone()).await)?;
        let SaveOutcome::Saved { at } = outcome else { return Ok(outcome) };
        (snapshot.asked_at, snapshot.row.now) = (asked_at, at);
        snapshot.row.message.apply(transition);
        self.metrics.written(state_before, &snapshot.row);
        if let Some(provider_code) = news {
            let message = &snapshot.row.message;
            let progress = &snapshot.row.message.progress;
            tracing::info!(
                message_id = %message.id,
                app = snapshot.row.app.as_str(),
                kind = snapshot.row.kind.as_ref().map(|kind| kind.as_str()),
                state = progress.state.as_str(),
                reason = progress.reason.map(|reason| reason.as_str()),
                attempt = progress.attempt_number,
                provider = progress.provider.as_deref(),
                provider_code = provider_code.as_ref().map(ProviderCode::as_str),
                "message moved"
            );
        }
        Ok(outcome)
    }

    /// Suppresses the recipient, if a refusal for this reason calls for it.
    pub async fn suppress_after(&self, reason: Reason, snapshot: &Snapshot) -> Result<(), StoreError> {
        let Some(suppression) =
            suppression_after(reason, snapshot.row.kind, snapshot.row.now, &self.suppression)
        else {
            return Ok(());
        };
        let recipient = snapshot.row.recipient_hash.clone();
        self.database
            .run("suppress address", move |conn| suppressions::add(conn, &recipient, &suppression))
            .await
    }

    /// Call it when the work on a message is over.
    pub fn forget(&self, id: Uuid) {
        if self.written_alone.lock().unwrap().remove(&id) {
            self.can_save.set(true);
        }
    }

    async fn write(&self, transition: Transition) -> Result<SaveOutcome, StoreError> {
        let id = transition.id;
        let mut batch_error = None;
        if !self.written_alone.lock().unwrap().remove(&id) {
            match self.saves.run(transition.clone()).await {
                Err(error @ StoreError::Failed(_)) => batch_error = Some(error),
                written => return written,
            }
        }
        let written =
            self.database.run("save message", move |conn| Ok(messages::save(conn, &[transition])?[0])).await;
        if written.is_err() {
            self.written_alone.lock().unwrap().insert(id);
        }
        match (written, batch_error) {
            // The batch may have committed just before its connection failed, so the earlier write may be our
            // own.
            (Ok(SaveOutcome::Outdated), Some(error)) => Err(error),
            (written, _) => written,
        }
    }
}

fn watched<T>(need: &Need, result: Result<T, StoreError>) -> Result<T, StoreError> {
    match &result {
        Err(error @ StoreError::Failed(_)) => {
            need.fail(format!("{error}; `onceword migrate` mends a missing column or grant"))
        }
        // An outage needs no note here, because `/readyz` checks the database directly.
        _ => need.set(true),
    }
    result
}
