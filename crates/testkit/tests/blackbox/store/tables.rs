//! The compiler checks queries against `table!`. This checks `table!` against the migrations.

use std::collections::BTreeSet;

use super::*;

const DEFINITIONS: &str = include_str!("../../../../store/src/tables.rs");

/// The same lines as [`declared`], from the catalog. Diesel names a type as PostgreSQL does, in capitals.
const MIGRATED: &str = "
    WITH tables AS (
        SELECT oid, relname FROM pg_class
        WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p')
          AND relname <> '__diesel_schema_migrations'
    )
    SELECT format('%s (%s)', relname, (
        SELECT string_agg(attname, ', ' ORDER BY array_position(conkey, attnum))
        FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY(conkey)
        WHERE conrelid = tables.oid AND contype = 'p'
    )) FROM tables
    UNION ALL
    SELECT format('%s.%s -> %s', relname, attname, format(
        CASE WHEN attnotnull THEN '%s' ELSE 'Nullable<%s>' END,
        format(CASE WHEN typcategory = 'A' THEN 'Array<%s>' ELSE '%s' END, initcap(ltrim(typname, '_')))
    )) FROM tables JOIN pg_attribute ON attrelid = tables.oid JOIN pg_type ON pg_type.oid = atttypid
    WHERE attnum > 0 AND NOT attisdropped";

/// A line such as `outbox (message_id)` for each table, and `outbox.queue -> Text` for each column.
/// `tables.rs` says why it leaves three out.
fn declared() -> BTreeSet<String> {
    let left_out = [
        "messages.has_events -> Bool",
        "messages.used_at -> Nullable<Timestamptz>",
        "messages.mailbox -> Nullable<Text>",
    ];
    let mut lines = BTreeSet::from(left_out.map(str::to_owned));
    let mut table = "";
    let definitions = DEFINITIONS.lines().skip_while(|line| *line != "tables! {").skip(1);
    for line in definitions.map(str::trim).filter(|line| !line.starts_with("//")) {
        if let Some(head) = line.strip_suffix(" {") {
            table = head.split(' ').next().unwrap_or(head);
            // Diesel wants a key, and the migration says why this table has none.
            lines.insert(if table == "last_seen" { "last_seen ()" } else { head }.to_owned());
        } else if line.contains("->") {
            lines.insert(format!("{table}.{}", line.trim_end_matches(',')));
        }
    }
    lines
}

async fn differences(stack: &Stack) -> Result<Vec<String>> {
    let migrated: BTreeSet<String> = stack.database().value(&format!("SELECT ARRAY({MIGRATED})")).await?;
    let declared = declared();
    let undeclared = migrated.difference(&declared).map(|line| format!("only in the database: {line}"));
    let unmigrated = declared.difference(&migrated).map(|line| format!("only in tables.rs: {line}"));
    Ok(undeclared.chain(unmigrated).collect())
}

#[tokio::test]
async fn the_table_definitions_match_the_migrations_and_any_drift_shows() -> Result<()> {
    let stack = without_services().await?;
    assert_eq!(differences(&stack).await?, [""; 0]);
    let names =
        "SELECT array_agg(table_name::text) FROM information_schema.tables WHERE table_schema = 'public'";
    let names: BTreeSet<String> = stack.database().value(names).await?;
    assert_eq!(names, onceword_store::TABLE_NAMES.iter().map(ToString::to_string).collect());

    let drift = "
        CREATE TABLE extra ();
        ALTER TABLE outbox DROP COLUMN traceparent, ALTER COLUMN queue DROP NOT NULL;
        ALTER TABLE signups ALTER COLUMN generation TYPE bigint;
        ALTER TABLE api_keys DROP CONSTRAINT api_keys_pkey, ADD PRIMARY KEY (digest)";
    stack.database().execute(drift).await?;
    assert_eq!(
        differences(&stack).await?,
        [
            "only in the database: api_keys (digest)",
            "only in the database: extra ()",
            "only in the database: outbox.queue -> Nullable<Text>",
            "only in the database: signups.generation -> Int8",
            "only in tables.rs: api_keys (name)",
            "only in tables.rs: outbox.queue -> Text",
            "only in tables.rs: outbox.traceparent -> Nullable<Text>",
            "only in tables.rs: signups.generation -> Int4",
        ]
    );
    Ok(())
}
