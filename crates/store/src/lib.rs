//! All of Onceword's SQL. Queries take a connection; the caller owns the transaction.
//!
//! Queries use diesel's DSL over `tables.rs`. The few that must be text to be fast are in [`hot`].
//!
//! Locks are taken in one order, so that transactions cannot deadlock: idempotency keys, the signup or user,
//! quota counters, messages, outbox rows. Within each, a batch goes in key order.

/// SQL for when the code or link of a row of `messages` was used. Only its signup says that of Onceword's own code.
macro_rules! used_at {
    () => {
        "coalesce(messages.used_at, (
            SELECT CASE WHEN signups.message_id = messages.id THEN verified_at END
            FROM signups WHERE signups.id = messages.signup_id LIMIT 1
        ))"
    };
}

mod app_names;
mod batcher;
mod database;
mod database_url;
mod error;
mod functions;
mod hosts;
mod manager;
mod names;
mod tables;
mod watchdog;

pub mod api_keys;
pub mod apps;
pub mod arrivals;
pub mod console;
pub mod disk;
pub mod erasure;
pub mod events;
pub mod export;
pub mod health;
pub mod hot;
pub mod idempotency;
pub mod key_uses;
pub mod known_keys;
pub mod last_seen;
pub mod line;
pub mod locks;
pub mod messages;
pub mod outbox;
pub mod paces;
pub mod privileges;
pub mod quotas;
pub mod refusals;
pub mod reports;
pub mod reset_links;
pub mod restore;
pub mod retention;
pub mod rollouts;
pub mod schema;
pub mod signups;
pub mod suppressions;
pub mod switches;
pub mod tags;
pub mod templates;
pub mod troubles;
pub mod upgrade;

use diesel::RunQueryDsl;

pub use batcher::{Batcher, Callers};
pub use database::{Connection, Database, PoolOptions, transaction};
pub use error::{Result, StoreError};
pub use hosts::{connect, ensure_standby_connected, ensure_writable};
pub use tables::NAMES as TABLE_NAMES;
pub use watchdog::silent_connections;

/// How long the api may go on using API keys, switches and rollouts that it has read.
pub const CONTROLS_MAX_AGE: std::time::Duration = std::time::Duration::from_secs(1);

/// The most messages, refusals or signups that a report on one address or command lists.
const REPORT_LIMIT: i64 = 50;

/// The time by the one clock that all services share.
pub fn now(conn: &mut Connection) -> Result<onceword_contracts::Timestamp> {
    Ok(diesel::select(functions::onceword_now()).get_result(conn)?)
}
