//! Finds the row that has stopped a batch, so that only the requests that need it wait.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use onceword_store::idempotency::{self, NewKey};
use onceword_store::locks::{self, ProbeOutcome};
use onceword_store::quotas::{self, CounterId, SendsByCounter};
use onceword_store::{Connection, StoreError, messages, reset_links, signups};
use tokio::time::Instant;
use uuid::Uuid;

use super::Batched;
use crate::contention::{LOCK_WAIT, QueueName};
use crate::failure::{Failure, Result};

/// The batch has waited already, so the search only asks whether a row is locked now.
const SEARCH_WAIT: Duration = Duration::from_millis(5);

/// A row that a request writes, and that another transaction may hold.
#[derive(Clone, Copy)]
pub enum WrittenRow<'a> {
    IdempotencyKey(&'a NewKey),
    /// With their reset link and its mail.
    User(&'a [u8]),
    /// With its mail.
    Signup(Uuid),
    Counter(&'a CounterId),
}

impl WrittenRow<'_> {
    pub fn queue(self) -> QueueName {
        match self {
            Self::IdempotencyKey(key) => ("idempotency key", key.key_digest.clone()),
            Self::User(hash) => ("user", hash.to_vec()),
            Self::Signup(id) => ("signup", id.as_bytes().to_vec()),
            Self::Counter(id) => ("counter", [id.counter.to_string().as_bytes(), b" ", &id.subject].concat()),
        }
    }
}

/// One of these rows that is locked, by binary search. `None` if the lock has gone, or is on something else.
pub fn find<'a>(
    conn: &mut Connection,
    rows: impl Iterator<Item = WrittenRow<'a>>,
) -> Result<Option<QueueName>, StoreError> {
    let distinct = rows.map(|row| (row.queue(), row));
    let rows = Vec::from_iter(BTreeMap::from_iter(distinct).into_values());
    let mut suspects = &rows[..];
    while suspects.len() > 1 {
        let (first, second) = suspects.split_at(suspects.len() / 2);
        suspects = if is_any_locked(conn, first, SEARCH_WAIT)? { first } else { second };
    }
    Ok(is_any_locked(conn, suspects, SEARCH_WAIT)?.then(|| suspects[0].queue()))
}

/// Joins the queue for one of the request's rows. Only the head of the queue asks the database.
pub async fn wait_until_free(request: &Arc<impl Batched>, queue: QueueName, deadline: Instant) -> Result<()> {
    let app = request.app();
    let mut turn = app.contention.turn_before(queue.clone(), deadline).await?;
    if !*turn.row_is_free {
        let ask = || {
            let request = request.clone();
            let queue = queue.clone();
            app.query("wait for a row", move |_, conn| {
                let row = Vec::from_iter(request.rows().filter(|row| row.queue() == queue));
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
    let mut users = Vec::new();
    let mut signup_ids = Vec::new();
    let mut counters = SendsByCounter::new();
    for row in rows {
        match *row {
            WrittenRow::IdempotencyKey(key) => keys.push(key),
            WrittenRow::User(hash) => users.push(hash),
            WrittenRow::Signup(id) => signup_ids.push(id),
            WrittenRow::Counter(id) => _ = counters.insert(id, Default::default()),
        }
    }
    let outcome = locks::probe(conn, wait, |conn| {
        let now = idempotency::claim(conn, &keys)?.now;
        let links = reset_links::lock_users(conn, &users)?;
        let signups = signups::lock_all(conn, signup_ids)?;
        quotas::add(conn, &counters, now)?;
        let codes = signups.iter().filter_map(|it| it.signup.code.message_id);
        let mails = Vec::from_iter(links.iter().map(|link| link.message_id).chain(codes));
        messages::lock_unless_final(conn, &mails).map(drop)
    })?;
    Ok(outcome == ProbeOutcome::Locked)
}
