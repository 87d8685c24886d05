//! Migrations.

use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::migration::MigrationSource;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::sql_types::{Bool, Text};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};

use crate::functions::{pg_advisory_xact_lock, pg_try_advisory_xact_lock};
use crate::{Connection, Result, StoreError, privileges, transaction};

const MIGRATIONS: EmbeddedMigrations = embed_migrations!("migrations");

/// A migration named `VERSION_index_NAME` holds one statement, which builds the index `NAME` concurrently.
const INDEX_MARK: &str = "_index_";

/// "onceword" in ASCII.
const MIGRATION_LOCK: i64 = 0x6f6e_6365_776f_7264;

/// Keeps other migrators waiting until the transaction ends. Diesel takes no such lock.
pub fn lock(conn: &mut Connection) -> Result<()> {
    diesel::select(pg_advisory_xact_lock(MIGRATION_LOCK)).execute(conn)?;
    Ok(())
}

pub enum MigrationStep {
    Applied {
        version: String,
        /// The roles that lost their privileges.
        shut_out: Vec<String>,
    },
    UpToDate,
    /// Another `onceword migrate` is at work. Ask again later.
    OtherMigrator,
}

/// Applies one pending migration. It fails with [`StoreError::Locked`] rather than wait long for a table,
/// because all requests would queue behind it.
///
/// An index is built outside any transaction, on the connection that `connect_to_build` gives, while `conn`
/// keeps other migrators out.
pub fn migrate_next(
    conn: &mut Connection,
    connect_to_build: impl FnOnce() -> Result<Connection>,
) -> Result<MigrationStep> {
    transaction(conn, |conn| {
        // Waiting for the lock would hold a snapshot, for which the other's index build would wait for ever.
        if !diesel::select(pg_try_advisory_xact_lock(MIGRATION_LOCK)).get_result::<bool>(conn)? {
            return Ok(MigrationStep::OtherMigrator);
        }
        let pending = conn.pending_migrations(MIGRATIONS).map_err(migration_error)?;
        let Some(next) = pending.first() else { return Ok(MigrationStep::UpToDate) };
        // As a plain query, this also lets go of the snapshot of the statement before it.
        conn.batch_execute(
            "SET LOCAL lock_timeout = '200ms'; SET LOCAL idle_in_transaction_session_timeout = 0",
        )?;
        match next.name().to_string().split_once(INDEX_MARK) {
            Some((_, index)) => {
                let builder = &mut connect_to_build()?;
                // A build that was interrupted leaves an index behind that no query can use.
                builder.batch_execute(&format!("DROP INDEX CONCURRENTLY IF EXISTS {index}"))?;
                builder.run_migration(next).map(drop)
            }
            None => conn.run_migration(next).map(drop),
        }
        .map_err(migration_error)?;
        // Before the commit, so that no other role can ever write to a new table.
        let shut_out = privileges::shut_out_strangers(conn)?;
        Ok(MigrationStep::Applied { version: next.name().version().to_string(), shut_out })
    })
}

fn migration_error(error: Box<dyn std::error::Error + Send + Sync>) -> StoreError {
    match error.to_string() {
        // Diesel hides the server's error code here.
        message if message.contains("lock timeout") => StoreError::Locked,
        message => StoreError::Failed(message),
    }
}

/// The versions that [`migrate_next`] has yet to apply. Diesel's own check needs the right to create a table.
pub fn pending(conn: &mut Connection) -> Result<Vec<String>> {
    let was_migrated = diesel::select(sql::<Bool>("to_regclass('__diesel_schema_migrations') IS NOT NULL"))
        .get_result(conn)?;
    let applied: Vec<String> = match was_migrated {
        true => diesel::select(sql::<Text>("version::text FROM __diesel_schema_migrations")).load(conn)?,
        false => Vec::new(),
    };
    let known = MigrationSource::<Pg>::migrations(&MIGRATIONS)
        .map_err(|error| StoreError::Failed(error.to_string()))?;
    let versions = known.iter().map(|migration| migration.name().version().to_string());
    Ok(versions.filter(|version| !applied.contains(version)).collect())
}
