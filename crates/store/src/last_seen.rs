//! Tells whether the database is the one that the services left, or a backup, copy or standby in its place.
//!
//! The row in `last_seen` says where they left it. Until the two agree again, the api's transactions and every move
//! of a message fail with [`StoreError::NotCleanedUp`]. The queries are text because they read system columns.

use chrono::TimeDelta;
use diesel::connection::SimpleConnection;
use diesel::dsl::{max, sql};
use diesel::prelude::*;
use diesel::sql_types::{Bool, Nullable, Text, Timestamptz};
use onceword_contracts::Timestamp;

use crate::functions::onceword_refuse_if_changed;
use crate::tables::last_seen;
use crate::{Connection, Result, StoreError};

/// No hosted server restores a backup in less.
const QUICKEST_RESTORE: TimeDelta = TimeDelta::minutes(1);

/// `pg_restore` adds a table's key once its rows are in.
const IS_LOADED: &str = "NOT EXISTS (
    SELECT FROM unnest(ARRAY['signups', 'reset_links', 'messages', 'outbox', 'event_feeds', 'console_sessions']) AS name
    WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = to_regclass(name) AND contype = 'p'))";

/// `at` never goes back, whatever the clock does. `$1` is a time that it must reach.
const WRITE_ROW: &str = "
    UPDATE last_seen SET
        server = place.server, database = place.database, timeline = place.timeline, written_by = txid_current(),
        started_at = pg_postmaster_start_time(), file = pg_relation_filepath(last_seen.tableoid),
        at = greatest(at + interval '1 microsecond', clock_timestamp(), $1)
    FROM onceword_place() AS place";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// A backup, a copy, or a server that has lost commits.
    Restore,
    /// A standby that was promoted. It may lack the last commits, or have them all.
    Failover,
}

#[derive(QueryableByName)]
struct Sighting {
    #[diesel(sql_type = Nullable<Text>)]
    change: Option<String>,
    #[diesel(sql_type = Nullable<Timestamptz>)]
    at: Option<Timestamp>,
    #[diesel(sql_type = Timestamptz)]
    server_started_at: Timestamp,
    #[diesel(sql_type = Bool)]
    reads_archive: bool,
}

/// `remembered` is what [`at`] last gave this process, if it has been running.
pub fn change(conn: &mut Connection, remembered: Option<Timestamp>) -> Result<Option<Change>> {
    let seen: Sighting = diesel::sql_query(
        "SELECT onceword_change() AS change, max(at) AS at, pg_postmaster_start_time() AS server_started_at,
            current_setting('restore_command') <> '' AS reads_archive
        FROM last_seen",
    )
    .get_result(conn)?;
    let has_gone_back = seen.at < remembered;
    let lacks_nothing_known = remembered.is_some() && !has_gone_back;
    Ok(match seen.change.as_deref() {
        None if !has_gone_back => None,
        Some("timeline") if lacks_nothing_known || was_a_standby(conn, &seen)? => Some(Change::Failover),
        _ => Some(Change::Restore),
    })
}

/// A standby streams from its primary, and a recovery reads an archive. A restart forgets the streaming, so a server
/// with no archive that started right after the services' last write counts too.
fn was_a_standby(conn: &mut Connection, seen: &Sighting) -> Result<bool> {
    let started_soon = seen.at.is_some_and(|at| seen.server_started_at < at + QUICKEST_RESTORE);
    let has_streamed = diesel::select(sql::<Bool>("pg_last_wal_receive_lsn() IS NOT NULL"));
    Ok(started_soon && !seen.reads_archive || has_streamed.get_result(conn)?)
}

/// When a service last saw the database. It moves on at least once a second while one runs.
pub fn at(conn: &mut Connection) -> Result<Option<Timestamp>> {
    Ok(last_seen::table.select(max(last_seen::at)).get_result(conn)?)
}

/// Notes that a service is running, and gives the time to remember. `None` if [`change`] has something to say.
pub fn renew(conn: &mut Connection, remembered: Option<Timestamp>) -> Result<Option<Timestamp>> {
    #[derive(QueryableByName)]
    #[diesel(table_name = last_seen)]
    struct Renewed {
        at: Timestamp,
    }
    // However many processes run, the row gets about two writes a second.
    let renew = format!(
        "WITH unchanged AS (
            SELECT at FROM last_seen WHERE onceword_change() IS NULL AND at >= coalesce($1, at)
        ), renewed AS (
            {WRITE_ROW} WHERE EXISTS (SELECT FROM unchanged)
                AND at NOT BETWEEN clock_timestamp() - interval '0.5 s' AND clock_timestamp()
            RETURNING at
        )
        SELECT at FROM renewed UNION ALL SELECT at FROM unchanged ORDER BY at DESC LIMIT 1"
    );
    let renewed = diesel::sql_query(renew).bind::<Nullable<Timestamptz>, _>(remembered).get_result(conn);
    Ok(renewed.optional()?.map(|Renewed { at }| at))
}

/// Keeps others from [`accept`] until the transaction ends, and lets the transaction take as long as it needs.
pub fn lock(conn: &mut Connection) -> Result<()> {
    if !diesel::select(sql::<Bool>(IS_LOADED)).get_result::<bool>(conn)? {
        return Err(StoreError::StillLoading);
    }
    Ok(conn.batch_execute(
        "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
        SELECT FROM last_seen FOR UPDATE",
    )?)
}

/// From now on, the database as it is here is the one that the services left. Do not call it in a nested
/// transaction, whose rows get another `xmin`.
pub fn accept(conn: &mut Connection, remembered: Option<Timestamp>) -> Result<()> {
    conn.batch_execute("INSERT INTO last_seen (at) SELECT 'epoch' WHERE NOT EXISTS (SELECT FROM last_seen)")?;
    diesel::sql_query(WRITE_ROW).bind::<Nullable<Timestamptz>, _>(remembered).execute(conn)?;
    Ok(())
}

/// Fails with [`StoreError::NotCleanedUp`] in a database that has changed.
pub fn ensure_unchanged(conn: &mut Connection) -> Result<()> {
    diesel::select(onceword_refuse_if_changed()).execute(conn)?;
    Ok(())
}

/// Whether the server hides its timeline, so that a failover or a point-in-time recovery can go unnoticed.
pub fn is_timeline_hidden(conn: &mut Connection) -> Result<bool> {
    let is_hidden = "timeline IS NULL AND NOT pg_is_in_recovery() FROM onceword_place()";
    Ok(diesel::select(sql::<Bool>(is_hidden)).get_result(conn)?)
}
