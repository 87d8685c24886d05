//! The sender's reads and writes, batched across all deliveries in flight.

use std::time::Instant;

use onceword_contracts::Timestamp;
use onceword_store::deliveries::{self, Change, Loaded};
use onceword_store::{Batcher, Database, StoreError};
use uuid::Uuid;

use crate::metrics::Metrics;
use crate::rules::Moment;

pub struct Ledger {
    loads: Batcher<Uuid, Option<Loaded>>,
    saves: Batcher<Change, Option<Timestamp>>,
    metrics: Metrics,
}

/// A message as last read or written.
pub struct Message {
    pub row: Loaded,
    /// Taken before the database read `row.now`, so [`Self::now`] errs on the late side.
    asked_at: Instant,
}

impl Message {
    /// The database's clock, carried forward by this machine's monotonic one.
    pub fn now(&self) -> Timestamp {
        self.row.now + self.asked_at.elapsed()
    }

    /// A time that the database's clock has certainly reached.
    pub fn seen_at(&self) -> Timestamp {
        self.row.now
    }

    pub fn moment(&self) -> Moment {
        Moment { now: self.now(), jitter: rand::random() }
    }
}

impl Ledger {
    pub fn new(database: &Database, metrics: Metrics) -> Self {
        Self {
            loads: Batcher::spawn(database.clone(), "load message", 1, deliveries::load),
            saves: Batcher::spawn(database.clone(), "save message", 2, deliveries::save),
            metrics,
        }
    }

    /// `None` when the message was erased, or never existed.
    pub async fn load(&self, id: Uuid) -> Result<Option<Message>, StoreError> {
        let asked_at = Instant::now();
        Ok(self.loads.run(id).await?.map(|row| Message { row, asked_at }))
    }

    /// `false` when another write came first; load the message again.
    pub async fn save(&self, message: &mut Message, change: Change) -> Result<bool, StoreError> {
        let (asked_at, progress) = (Instant::now(), change.progress.clone());
        let is_news = change.event.is_some();
        let Some(now) = self.saves.run(change).await? else { return Ok(false) };
        (message.asked_at, message.row.now) = (asked_at, now);
        message.row.delivery.revision += 1;
        let before = std::mem::replace(&mut message.row.delivery.progress, progress);
        self.metrics.written(before.state, &message.row);
        if is_news {
            let (delivery, progress) = (&message.row.delivery, &message.row.delivery.progress);
            tracing::info!(
                message_id = %delivery.id,
                kind = message.row.kind.as_str(),
                state = progress.state.as_str(),
                reason = progress.reason.map(|reason| reason.as_str()),
                attempt = progress.attempt_number,
                provider = progress.provider.as_deref(),
                "message moved"
            );
        }
        Ok(true)
    }
}
