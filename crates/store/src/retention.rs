//! Deletes what has outlived its use, in batches small enough to hold no lock for long.
//!
//! Each table's oldest keys are read first, and then deleted by key. The relay's role may read little more of
//! a row than its key and its age.

use std::collections::BTreeMap;
use std::time::Duration;

use diesel::delete;
use diesel::prelude::*;
use onceword_contracts::Timestamp;
use onceword_settings::{LONGEST_LIFE, RetentionSettings};
use uuid::Uuid;

use crate::messages::final_states;
use crate::{Connection, Result, transaction};

pub const BATCH_SIZE: usize = 500;
const LIMIT: i64 = BATCH_SIZE as i64;

/// How long a reset link outlives its expiry: a redeem can be replayed for a minute.
pub(crate) const LINK_AFTERLIFE: Duration = Duration::from_mins(1);

/// One table's rule: a row goes `keep_for` after its expiry or, if it has none, its creation.
#[derive(Debug, Clone, Copy)]
pub struct Rule {
    pub table: &'static str,
    keep_for: Duration,
    delete_until: fn(&mut Connection, Timestamp) -> QueryResult<usize>,
}

/// A rule for each table that grows with traffic. A message's audit trail goes with it.
pub fn rules(kept: &RetentionSettings) -> [Rule; 11] {
    let rule = |table, keep_for, delete_until| Rule { table, keep_for, delete_until };
    [
        rule("idempotency_keys", Duration::ZERO, idempotency_keys),
        // The last hourly window can outlast the day's.
        rule("quota_counters", Duration::from_hours(1), quota_counters),
        rule("signups", Duration::ZERO, signups),
        rule("reset_links", LINK_AFTERLIFE, reset_links),
        rule("suppressions", Duration::ZERO, suppressions),
        rule("refusals", kept.refusals, refusals),
        rule("messages", kept.messages, messages),
        rule("events", kept.events, events),
        rule("new_events", kept.events, new_events),
        rule(
            "tagged_addresses",
            kept.messages.max(kept.refusals).max(kept.events).max(LONGEST_LIFE),
            tagged_addresses,
        ),
        rule("console_log", kept.console_log, console_log),
    ]
}

/// Returns the number of rows deleted. Less than [`BATCH_SIZE`] means that the table is done.
pub fn delete_batch(conn: &mut Connection, rule: Rule) -> Result<usize> {
    let cutoff = crate::now(conn)? - rule.keep_for;
    transaction(conn, |conn| Ok((rule.delete_until)(conn, cutoff)?))
}

/// Requests lock and reuse expired keys, many at a time. Waiting for one could deadlock, so it is skipped.
fn idempotency_keys(conn: &mut Connection, cutoff: Timestamp) -> QueryResult<usize> {
    use crate::tables::idempotency_keys::{expires_at, key_digest, table};
    let oldest = table.filter(expires_at.le(cutoff)).order(expires_at).limit(LIMIT);
    let digests: Vec<Vec<u8>> = oldest.select(key_digest).for_update().skip_locked().load(conn)?;
    delete(table.filter(key_digest.eq_any(digests))).execute(conn)
}

/// Skips locked rows for the same reason as [`idempotency_keys`].
fn quota_counters(conn: &mut Connection, cutoff: Timestamp) -> QueryResult<usize> {
    use crate::tables::quota_counters::{counter, day_ends_at, subject, table};
    let oldest = table.filter(day_ends_at.le(cutoff)).order(day_ends_at).limit(LIMIT);
    let mut subjects = BTreeMap::<String, Vec<Vec<u8>>>::new();
    for (name, hash) in oldest.select((counter, subject)).for_update().skip_locked().load(conn)? {
        subjects.entry(name).or_default().push(hash);
    }
    let delete_counter = |(name, hashes): (String, Vec<Vec<u8>>)| {
        delete(table.filter(counter.eq(name)).filter(subject.eq_any(hashes))).execute(conn)
    };
    subjects.into_iter().map(delete_counter).sum()
}

fn signups(conn: &mut Connection, cutoff: Timestamp) -> QueryResult<usize> {
    use crate::tables::signups::{id, keep_until, table};
    let ids: Vec<Uuid> =
        table.filter(keep_until.le(cutoff)).order(keep_until).limit(LIMIT).select(id).load(conn)?;
    delete(table.filter(id.eq_any(ids))).execute(conn)
}

/// The user may have been given a new link since the read, so the age is checked again. Comparing that check
/// with `true` keeps the planner on the primary key and off the index of ages, which lists all old rows.
fn reset_links(conn: &mut Connection, cutoff: Timestamp) -> QueryResult<usize> {
    use crate::tables::reset_links::{expires_at, table, user_hash};
    let is_old = expires_at.le(cutoff);
    let users: Vec<Vec<u8>> =
        table.filter(is_old).order(expires_at).limit(LIMIT).select(user_hash).load(conn)?;
    delete(table.filter(user_hash.eq_any(users)).filter(is_old.is_not_distinct_from(true))).execute(conn)
}

/// Checks the age again like [`reset_links`]: the address may have a second suppression, or a renewed one.
fn suppressions(conn: &mut Connection, cutoff: Timestamp) -> QueryResult<usize> {
    use crate::tables::suppressions::{expires_at, recipient_hash, table};
    let is_old = expires_at.le(cutoff);
    let hashes: Vec<Vec<u8>> =
        table.filter(is_old).order(expires_at).limit(LIMIT).select(recipient_hash).load(conn)?;
    delete(table.filter(recipient_hash.eq_any(hashes)).filter(is_old.is_not_distinct_from(true)))
        .execute(conn)
}

fn refusals(conn: &mut Connection, cutoff: Timestamp) -> QueryResult<usize> {
    use crate::tables::refusals::{at, id, table};
    let ids: Vec<i64> = table.filter(at.le(cutoff)).order(at).limit(LIMIT).select(id).load(conn)?;
    delete(table.filter(id.eq_any(ids))).execute(conn)
}

/// A message that is not known to be final stays, however old it is.
fn messages(conn: &mut Connection, cutoff: Timestamp) -> QueryResult<usize> {
    use crate::tables::message_events;
    use crate::tables::messages::{created_at, id, state, table};
    let old = table.filter(created_at.le(cutoff)).filter(state.eq_any(final_states()));
    let ids: Vec<Uuid> = old.order(created_at).limit(LIMIT).select(id).load(conn)?;
    let deleted = delete(table.filter(id.eq_any(&ids))).execute(conn)?;
    delete(message_events::table.filter(message_events::message_id.eq_any(&ids))).execute(conn)?;
    Ok(deleted)
}

/// Deletes from the start of each feed, so that what is left has no gap.
fn events(conn: &mut Connection, cutoff: Timestamp) -> QueryResult<usize> {
    use crate::tables::events::{app, placed_at, position, table};
    let oldest = table.filter(placed_at.le(cutoff)).order((placed_at, position)).limit(LIMIT);
    let last_positions = BTreeMap::<String, i64>::from_iter(oldest.select((app, position)).load(conn)?);
    let delete_through =
        |(name, last)| delete(table.filter(app.eq(name)).filter(position.le(last))).execute(conn);
    last_positions.into_iter().map(delete_through).sum()
}

/// An event stays here only if its application has turned events off, so the table is small and has no index of ages.
fn new_events(conn: &mut Connection, cutoff: Timestamp) -> QueryResult<usize> {
    use crate::tables::new_events::{at, id, table};
    let ids: Vec<i64> = table.filter(at.le(cutoff)).limit(LIMIT).select(id).load(conn)?;
    delete(table.filter(id.eq_any(ids))).execute(conn)
}

/// Checks the age again like [`reset_links`].
fn tagged_addresses(conn: &mut Connection, cutoff: Timestamp) -> QueryResult<usize> {
    use crate::tables::tagged_addresses::{recipient_hash, table, used_at};
    let is_old = used_at.le(cutoff);
    let hashes: Vec<Vec<u8>> =
        table.filter(is_old).order(used_at).limit(LIMIT).select(recipient_hash).load(conn)?;
    delete(table.filter(recipient_hash.eq_any(hashes)).filter(is_old.is_not_distinct_from(true)))
        .execute(conn)
}

/// Ids rise with time, so the oldest entries are the first ones.
fn console_log(conn: &mut Connection, cutoff: Timestamp) -> QueryResult<usize> {
    use crate::tables::console_log::{at, id, table};
    let first: Vec<(i64, Timestamp)> = table.order(id).limit(LIMIT).select((id, at)).load(conn)?;
    let old = first.into_iter().filter(|(_, written_at)| *written_at <= cutoff).map(|(entry, _)| entry);
    delete(table.filter(id.eq_any(Vec::from_iter(old)))).execute(conn)
}
