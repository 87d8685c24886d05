//! Deletes what has outlived its use, in batches small enough to hold no lock for long.

use std::time::Duration;

use crate::statement::sql;
use crate::{Connection, Result};

pub const BATCH_SIZE: usize = 500;

/// How long a reset link outlives its expiry: a redeem can be replayed for a minute.
pub(crate) const LINK_AFTERLIFE: Duration = Duration::from_mins(1);

/// One table's rule: a row goes once `since` is longer ago than `keep_for`.
#[derive(Debug, Clone, Copy)]
pub struct Rule {
    pub table: &'static str,
    key: &'static str,
    since: &'static str,
    keep_for: Duration,
}

/// A rule for each table that grows with traffic. Events go with their message.
pub fn rules(messages: Duration, refusals: Duration) -> [Rule; 7] {
    let rule = |table, key, since, keep_for| Rule { table, key, since, keep_for };
    [
        rule("idempotency_keys", "key_digest", "expires_at", Duration::ZERO),
        // The last hourly window can outlast the day's.
        rule("quota_counters", "subject", "day_ends_at", Duration::from_hours(1)),
        rule("signups", "id", "keep_until", Duration::ZERO),
        rule("reset_links", "user_hash", "expires_at", LINK_AFTERLIFE),
        rule("suppressions", "recipient_hash", "expires_at", Duration::ZERO),
        rule("refusals", "id", "at", refusals),
        rule("messages", "id", "created_at", messages),
    ]
}

/// Returns the number of rows deleted. Less than [`BATCH_SIZE`] means that the table is done.
pub fn delete_batch(conn: &mut Connection, rule: Rule) -> Result<usize> {
    let Rule { table, key, since, keep_for } = rule;
    let is_old = format!("{since} <= (SELECT onceword_now() - make_interval(secs => $1))");
    let (only, with_events) = match table {
        "messages" => (
            "AND state NOT IN ('queued', 'submitting', 'unknown')",
            ", events AS (DELETE FROM message_events WHERE message_id = ANY(ARRAY(SELECT id FROM deleted)))",
        ),
        _ => ("", ""),
    };
    // Requests reuse the expired rows of these two, many at a time, so waiting for one could deadlock.
    let skip =
        if matches!(table, "idempotency_keys" | "quota_counters") { "FOR UPDATE SKIP LOCKED" } else { "" };
    // A subject has several counters, and only those that were locked may go.
    let (columns, locked) = match table {
        "quota_counters" => ("subject, counter", "AND (subject, counter) IN (SELECT * FROM old)"),
        _ => (key, ""),
    };
    let deleted: i64 = sql(format!(
        "WITH old AS MATERIALIZED (
            SELECT {columns} FROM {table} WHERE {is_old} {only} ORDER BY {since} LIMIT {BATCH_SIZE} {skip}
        ),
        deleted AS (
            DELETE FROM {table} WHERE {key} = ANY(ARRAY(SELECT {key} FROM old)) AND ({is_old} {locked}) IS TRUE
            RETURNING {key}
        ){with_events}
        SELECT count(*) AS value FROM deleted"
    ))
    .bind(keep_for.as_secs_f64())
    .one(conn)?;
    Ok(deleted as usize)
}
