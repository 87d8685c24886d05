//! Which releases may run on this database.

use std::cmp::Ordering;

use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Bool;

use crate::tables::upgrades;
use crate::{Connection, Result};

/// Goes up by one with each release. A service is not ready once the database has a higher level than its own.
const LEVEL: i32 = 2;

/// What this release, the one before it and the one before that call their connections.
pub(crate) const APPLICATION_NAME: &str = "onceword-0.2";
const PREVIOUS_NAME: &str = "onceword";
const OLDEST_NAME: &str = "";

/// What to tell the operator about [`Upgrade::Overtaken`].
pub const OVERTAKEN: &str =
    "a newer release has run `onceword migrate --finish` on this database; deploy that release";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Upgrade {
    /// The previous release may still run.
    Unfinished,
    Finished,
    /// A newer release has shut this one out.
    Overtaken,
}

pub fn read(conn: &mut Connection) -> Result<Upgrade> {
    Ok(match level(conn)?.cmp(&LEVEL) {
        Ordering::Less => Upgrade::Unfinished,
        Ordering::Equal => Upgrade::Finished,
        Ordering::Greater => Upgrade::Overtaken,
    })
}

pub fn finish(conn: &mut Connection) -> Result<()> {
    let unfinished = upgrades::table.filter(upgrades::finished_level.lt(LEVEL));
    diesel::update(unfinished).set(upgrades::finished_level.eq(LEVEL)).execute(conn)?;
    Ok(())
}

/// The roles under which the previous release is connected.
pub fn roles_of_previous_release(conn: &mut Connection) -> Result<Vec<String>> {
    roles_connected_as(conn, PREVIOUS_NAME)
}

/// The roles under which a release is connected that is too old to run beside this one.
pub fn roles_of_too_old_release(conn: &mut Connection) -> Result<Vec<String>> {
    let could_run = has_table(conn, "outbox")? && (!has_table(conn, "upgrades")? || level(conn)? == 0);
    if could_run { roles_connected_as(conn, OLDEST_NAME) } else { Ok(Vec::new()) }
}

fn level(conn: &mut Connection) -> Result<i32> {
    Ok(upgrades::table.select(upgrades::finished_level).first(conn)?)
}

fn has_table(conn: &mut Connection, name: &str) -> Result<bool> {
    Ok(diesel::select(sql::<Bool>(&format!("to_regclass('{name}') IS NOT NULL"))).get_result(conn)?)
}

diesel::table! {
    pg_catalog.pg_stat_activity (pid) {
        pid -> Integer,
        datname -> Text,
        usename -> Text,
        application_name -> Text,
        state -> Nullable<Text>,
    }
}

diesel::define_sql_function!(fn current_database() -> diesel::sql_types::Text);

fn roles_connected_as(conn: &mut Connection, name: &str) -> Result<Vec<String>> {
    use pg_stat_activity::*;
    let sessions = table
        .filter(datname.eq(current_database()).and(application_name.eq(name)))
        .filter(usename.like("onceword%").or(sql::<Bool>("usename = current_user")))
        // A service keeps idle connections. A nameless session that holds a transaction open is somebody's script.
        .filter(application_name.ne("").or(state.is_null()).or(state.eq("idle")));
    Ok(sessions.select(usename).distinct().order(usename).load(conn)?)
}
