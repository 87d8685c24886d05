//! Finds the row that has stopped a batch of starts, so that only the starts that need it wait.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use onceword_store::idempotency::{self, NewKey};
use onceword_store::locks::{self, ProbeOutcome};
use onceword_store::quotas::{self, CounterId, SendsByCounter};
use onceword_store::{Connection, StoreError};
use tokio::time::Instant;

use super::batch::Start;
use crate::contention::{LOCK_WAIT, QueueName};
use crate::failure::{Failure, Result};

/// The batch has waited already, so the search only asks whether a row is locked now.
const SEARCH_WAIT: Duration = Duration::from_millis(5);

/// A row that a start writes, and that another transaction may hold.
#[derive(Clone, Copy)]
pub enum WrittenRow<'a> {
    IdempotencyKey(&'a NewKey),
    Counter(&'a CounterId),
}

impl<'a> WrittenRow<'a> {
    pub fn all_of(start: &'a Start) -> impl Iterator<Item = Self> {
        start.quotas.ids().map(Self::Counter).chain([Self::IdempotencyKey(&start.key.0)])
    }

    pub fn queue(self) -> QueueName {
        match self {
            Self::IdempotencyKey(key) => ("idempotency key", key.key_digest.clone()),
            Self::Counter(id) => (id.counter.as_str(), id.subject.clone()),
        }
    }
}

/// One locked row of these starts, by binary search. `None` if the lock has gone, or is on something else.
pub fn find(conn: &mut Connection, starts: &[Arc<Start>]) -> Result<Option<QueueName>, StoreError> {
    let distinct = starts.iter().flat_map(|start| WrittenRow::all_of(start)).map(|row| (row.queue(), row));
    let rows = Vec::from_iter(BTreeMap::from_iter(distinct).into_values());
    let mut suspects = &rows[..];
    while suspects.len() > 1 {
        let (first, second) = suspects.split_at(suspects.len() / 2);
        suspects = if is_any_locked(conn, first, SEARCH_WAIT)? { first } else { second };
    }
    Ok(is_any_locked(conn, suspects, SEARCH_WAIT)?.then(|| suspects[0].queue()))
}

/// Joins the queue for one of the start's rows. Only the head of the queue asks the database.
pub async fn wait_until_free(start: &Arc<Start>, queue: QueueName, deadline: Instant) -> Result<()> {
    let app = &start.app;
    let mut turn = app.contention.turn_before(queue.clone(), deadline).await?;
    if !*turn.row_is_free {
        let ask = || {
            let start = start.clone();
            let queue = queue.clone();
            app.query("wait for a row", move |_, conn| {
                let row = Vec::from_iter(WrittenRow::all_of(&start).filter(|row| row.queue() == queue));
                if is_any_locked(conn, &row, LOCK_WAIT)? { Err(Failure::Locked) } else { Ok(()) }
            })
        };
        app.contention.retry(deadline, ask).await?;
        *turn.row_is_free = true;
    }
    Ok(())
}

/// Writes the rows and rolls back. A read would miss a row that another transaction is inserting.
fn is_any_locked(conn: &mut Connection, rows: &[WrittenRow<'_>], wait: Duration) -> Result<bool, StoreError> {
    let mut keys = Vec::new();
    let mut counters = SendsByCounter::new();
    for row in rows {
        match *row {
            WrittenRow::IdempotencyKey(key) => keys.push(key),
            WrittenRow::Counter(id) => _ = counters.insert(id, Default::default()),
        }
    }
    let outcome = locks::probe(conn, wait, |conn| {
        let now = idempotency::claim(conn, &keys)?.now;
        quotas::add(conn, &counters, now).map(drop)
    })?;
    Ok(outcome == ProbeOutcome::Locked)
}
