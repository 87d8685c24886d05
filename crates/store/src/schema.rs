//! Migrations, and the privileges of each service's role.

use diesel::connection::SimpleConnection;
use diesel::migration::MigrationSource;
use diesel::pg::Pg;
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};

use crate::statement::sql;
use crate::{Connection, Result, StoreError};

const MIGRATIONS: EmbeddedMigrations = embed_migrations!("migrations");

/// "onceword" in ASCII.
const MIGRATION_LOCK: i64 = 0x6f6e_6365_776f_7264;

const GRANTS: [(&str, &str); 4] = [
    ("onceword_api", include_str!("grants/api.sql")),
    ("onceword_relay", include_str!("grants/relay.sql")),
    ("onceword_sender", include_str!("grants/sender.sql")),
    ("onceword_publisher", include_str!("grants/publisher.sql")),
];

/// Applies what is pending and returns the versions. Call it in a transaction, whose lock then
/// keeps other migrators waiting: diesel takes none.
pub fn migrate(conn: &mut Connection) -> Result<Vec<String>> {
    sql("SELECT pg_advisory_xact_lock($1)").bind(MIGRATION_LOCK).run(conn)?;
    let applied =
        conn.run_pending_migrations(MIGRATIONS).map_err(|error| StoreError::Failed(error.to_string()))?;
    Ok(applied.iter().map(ToString::to_string).collect())
}

/// The versions that [`migrate`] would apply. Diesel's own check needs the right to create a table.
pub fn pending(conn: &mut Connection) -> Result<Vec<String>> {
    let was_migrated =
        sql("SELECT to_regclass('__diesel_schema_migrations') IS NOT NULL AS value").one(conn)?;
    let applied: Vec<String> = match was_migrated {
        true => sql("SELECT version::text AS value FROM __diesel_schema_migrations").all(conn)?,
        false => Vec::new(),
    };
    let known = MigrationSource::<Pg>::migrations(&MIGRATIONS)
        .map_err(|error| StoreError::Failed(error.to_string()))?;
    let versions = known.iter().map(|migration| migration.name().version().to_string());
    Ok(versions.filter(|version| !applied.contains(version)).collect())
}

/// Grants each role that exists what its service needs, and returns those roles.
pub fn grant(conn: &mut Connection) -> Result<Vec<&'static str>> {
    let mut granted = Vec::new();
    for (role, grants) in GRANTS {
        if sql("SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = $1) AS value").bind(role).one(conn)? {
            conn.batch_execute(grants)?;
            granted.push(role);
        }
    }
    Ok(granted)
}
