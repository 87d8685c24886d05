//! The outbox, from which the relay publishes. Rows are chosen by their state and never by a cursor, which
//! would skip a row that commits late.

use std::time::Duration;

use diesel::dsl::{array, count, count_star, max, min};
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Double, Text};
use onceword_contracts::{AppName, MessageState, Queue, Reason, Timestamp};
use uuid::Uuid;

use crate::names::{AnyReasonOrNull, Known, LoadKnown, StoredApp};
use crate::tables::{messages, outbox};
use crate::{Connection, Result, hot};

/// The most rows that one call of [`rescue`] changes.
const RESCUE_BATCH: i64 = 20_000;

// Diesel needs a second name for a table that a statement reads again in a subquery.
diesel::alias! {
    const UNLOCKED: Alias<Unlocked> = outbox as unlocked;
    const PUBLISHED: Alias<Published> = outbox as published;
}

#[derive(QueryableByName)]
#[diesel(table_name = outbox)]
pub struct DueMessage {
    pub message_id: Uuid,
    #[diesel(deserialize_as = StoredApp)]
    pub app: AppName,
    pub traceparent: Option<String>,
}

/// Marks due rows as published and returns them. If the publish then fails, [`unclaim`] or [`rescue`]
/// undoes the mark. If a crash of the database undoes it, the message is published twice, which is harmless.
pub fn claim(conn: &mut Connection, queue: Queue, limit: u32) -> Result<Vec<DueMessage>> {
    Ok(hot::CLAIM_OUTBOX.query().bind(queue.as_str()).bind(i64::from(limit)).load(conn)?)
}

/// Passes over rows that are locked: whoever holds one is moving its message already.
pub fn unclaim(conn: &mut Connection, message_ids: Vec<Uuid>) -> Result<()> {
    let id = UNLOCKED.field(outbox::message_id);
    let unlocked = UNLOCKED.filter(id.eq_any(message_ids)).select(id).for_update().skip_locked();
    diesel::update(outbox::table.filter(outbox::message_id.eq_any(array(unlocked))))
        .set(outbox::published_at.eq(None::<Timestamp>))
        .execute(conn)?;
    Ok(())
}

/// Unclaims the rows that were published at least `published_for` ago and can no longer be in the broker's
/// queue, and returns their number.
///
/// The queue held `depth` deliveries just after `measured_at`. It keeps their order, so those are the `depth`
/// newest that were published by then. An older one is with a sender or lost. Since only older ones are
/// published again, the queue never grows longer than the outbox. A message whose lease still runs is left to
/// its sender.
pub fn rescue(
    conn: &mut Connection,
    queue: Queue,
    depth: u32,
    measured_at: Timestamp,
    published_for: Duration,
) -> Result<usize> {
    let left_the_queue = PUBLISHED
        .filter(PUBLISHED.field(outbox::queue).eq(queue.as_str()))
        .filter(PUBLISHED.field(outbox::published_at).le(measured_at))
        .order(PUBLISHED.field(outbox::published_at).desc())
        .offset(depth.into())
        .select(PUBLISHED.field(outbox::message_id));
    let id = UNLOCKED.field(outbox::message_id);
    // As a value for each row. `NOT EXISTS` would let the planner join all of `messages`.
    let is_leased = messages::table
        .filter(messages::id.eq(id))
        .select(messages::state.eq(MessageState::Submitting.as_str()).and(messages::due_at.gt(measured_at)))
        .single_value();
    let lost = UNLOCKED
        .filter(id.eq_any(array(left_the_queue)))
        .filter(UNLOCKED.field(outbox::published_at).le(measured_at - published_for))
        .filter(is_leased.is_distinct_from(true))
        .select(id)
        .limit(RESCUE_BATCH)
        .for_update()
        .skip_locked();
    Ok(diesel::update(outbox::table.filter(outbox::message_id.eq_any(array(lost))))
        .set(outbox::published_at.eq(None::<Timestamp>))
        .execute(conn)?)
}

/// Makes due the rows whose times can only have been set before the clock stepped back, and returns their number.
/// A mail to which the api gave a later turn keeps it.
pub fn undo_clock_step(conn: &mut Connection, queue: Queue, longest_wait: Duration) -> Result<usize> {
    let undo = diesel::sql_query(
        "UPDATE outbox SET due_at = least(due_at, (SELECT onceword_now())), published_at = NULL
        WHERE message_id = ANY(ARRAY(
            SELECT message_id FROM outbox
            WHERE queue = $1 AND CASE
                WHEN published_at IS NOT NULL THEN published_at > (SELECT onceword_now() + interval '5 s')
                WHEN due_at > (SELECT onceword_now() + make_interval(secs => $2)) THEN (
                    SELECT state <> 'queued' OR reason IS NOT NULL OR m.due_at IS NULL FROM messages m WHERE id = message_id
                )
            END
            LIMIT $3 FOR UPDATE SKIP LOCKED
        ))",
    );
    let undo = undo.bind::<Text, _>(queue.as_str()).bind::<Double, _>(longest_wait.as_secs_f64());
    Ok(undo.bind::<BigInt, _>(RESCUE_BATCH).execute(conn)?)
}

#[derive(Debug, Clone, Copy)]
pub struct Backlog {
    /// Messages that are not final.
    pub waiting: i64,
    /// Those of them that are not put off until later: the ones that more senders would help.
    pub due: i64,
    pub oldest_age_seconds: f64,
    pub longest_due_seconds: f64,
}

pub fn backlog(conn: &mut Connection, queue: Queue) -> Result<Backlog> {
    let now = crate::now(conn)?;
    let due = count(outbox::due_at).aggregate_filter(outbox::due_at.le(now));
    let (waiting, due, oldest, longest_due) = outbox::table
        .filter(outbox::queue.eq(queue.as_str()))
        .select((count_star(), due, min(outbox::created_at), min(outbox::due_at)))
        .get_result(conn)?;
    let age = |since: Option<Timestamp>| since.map_or(0.0, |since| (now - since).as_seconds_f64().max(0.0));
    Ok(Backlog { waiting, due, oldest_age_seconds: age(oldest), longest_due_seconds: age(longest_due) })
}

/// One application's messages that are not final, in both queues.
#[derive(Queryable)]
pub struct AppBacklog {
    #[diesel(deserialize_as = StoredApp)]
    pub app: AppName,
    pub waiting: i64,
    pub oldest: Timestamp,
    /// In the future if every one of them is put off.
    pub first_due_at: Timestamp,
}

/// It leaves out an application that has no such message.
pub fn backlog_by_app(conn: &mut Connection) -> Result<Vec<AppBacklog>> {
    let oldest = min(outbox::created_at).assume_not_null();
    let first_due_at = min(outbox::due_at).assume_not_null();
    Ok(outbox::table
        .group_by(outbox::app)
        .select((outbox::app, count_star(), oldest, first_due_at))
        .load(conn)?)
}

/// A message whose next step is due and has not been taken.
#[derive(Debug, Clone, Copy)]
pub struct Overdue {
    pub queue: Queue,
    pub revision: i32,
    pub since: Timestamp,
    pub published_at: Option<Timestamp>,
    /// When a relay last published to this queue, judged by the messages that are not final.
    pub relay_seen_at: Option<Timestamp>,
}

/// `None` also for a message in a queue that only a newer release knows.
pub fn overdue(conn: &mut Connection, message_id: Uuid) -> Result<Option<Overdue>> {
    let found = outbox::table
        .inner_join(messages::table.on(messages::id.eq(outbox::message_id)))
        .filter(outbox::message_id.eq(message_id))
        .select((
            outbox::queue,
            outbox::published_at,
            messages::revision,
            messages::due_at,
            messages::created_at,
        ))
        .load_known::<(Known<Queue>, _, _, Option<Timestamp>, _)>(conn)?
        .pop();
    let Some((queue, published_at, revision, due_at, created_at)) = found else { return Ok(None) };
    let queue = Queue::from(queue);
    let since = due_at.unwrap_or(created_at);
    if since > crate::now(conn)? {
        return Ok(None);
    }
    let same_queue = outbox::table.filter(outbox::queue.eq(queue.as_str()));
    let relay_seen_at = same_queue.select(max(outbox::published_at)).get_result(conn)?;
    Ok(Some(Overdue { queue, revision, since, published_at, relay_seen_at }))
}

/// The rows that no relay has published although they have been due for `due_for`.
pub fn count_unpublished(conn: &mut Connection, due_for: Duration) -> Result<i64> {
    let late = outbox::published_at.is_null().and(outbox::due_at.le(crate::now(conn)? - due_for));
    Ok(outbox::table.filter(late).count().get_result(conn)?)
}

/// How many messages a sender has put off for one cause.
#[derive(Queryable)]
pub struct HeldCount {
    #[diesel(deserialize_as = Known<MessageState>)]
    pub state: MessageState,
    #[diesel(deserialize_as = AnyReasonOrNull)]
    pub reason: Option<Reason>,
    pub messages: i64,
}

/// Reads only messages whose outbox row was put off, so a long backlog of new mail does not slow it much.
pub fn held(conn: &mut Connection, queue: Queue) -> Result<Vec<HeldCount>> {
    let put_off = outbox::table
        .filter(outbox::queue.eq(queue.as_str()))
        .filter(outbox::due_at.ne(outbox::created_at))
        .select(outbox::message_id);
    messages::table
        .filter(messages::id.eq_any(array(put_off)))
        .filter(
            messages::state.eq_any([MessageState::Queued, MessageState::Unknown].map(MessageState::as_str)),
        )
        .group_by((messages::state, messages::reason))
        .select((messages::state, messages::reason, count_star()))
        .load_known(conn)
}
