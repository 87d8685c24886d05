//! The queries that diesel writes use their indexes. PostgreSQL counts the rows that each one reads.

use std::collections::BTreeMap;

use diesel::prelude::*;
use diesel::sql_types::{BigInt, Text};
use onceword_contracts::Queue;
use onceword_store::{
    Connection, StoreError, apps, console, erasure, events, idempotency, line, messages, outbox, quotas,
    refusals, reports, reset_links, restore, retention, signups, suppressions, transaction,
};

use super::*;

type LookUp = fn(&mut Connection, i64) -> Result<(), StoreError>;

/// Each is given the number of a row, and names the tables that it is meant to read whole.
const LOOK_UPS: &[(&str, &[&str], LookUp)] = &[
    ("signup", &[], |conn, n| signups::read(conn, &Default::default(), id(n)).map(drop)),
    ("reset link", &[], |conn, n| reset_links::read(conn, &[hash(n)]).map(drop)),
    ("lock users", &[], |conn, n| reset_links::lock_users(conn, &[&hash(n)]).map(drop)),
    ("delete links", &[], |conn, n| reset_links::delete(conn, &[&hash(n)])),
    ("release key", &[], |conn, n| idempotency::release(conn, &[&hash(n)])),
    ("quotas", &[], |conn, n| quotas::read(conn, &[&hash(n)]).map(drop)),
    ("command", &[], |conn, n| {
        messages::taken_command_ids(conn, vec![(&Default::default(), &n.to_string())]).map(drop)
    }),
    ("load", &[], |conn, n| messages::load(conn, &[id(n)]).map(drop)),
    ("lock", &[], |conn, n| messages::lock(conn, &[id(n)]).map(drop)),
    ("lock open", &[], |conn, n| messages::lock_open(conn, &[id(n)]).map(drop)),
    ("lock unless final", &[], |conn, n| messages::lock_unless_final(conn, &[id(n)]).map(drop)),
    ("empty line", &[], |conn, _| line::lanes(conn).map(drop)),
    ("unclaim", &[], |conn, n| outbox::unclaim(conn, vec![id(n)])),
    ("held", &["outbox"], |conn, _| outbox::held(conn, Queue::Signup).map(drop)),
    ("rescue", &["outbox"], |conn, _| {
        let later = onceword_store::now(conn)? + Duration::from_hours(48);
        outbox::rescue(conn, Queue::Signup, LARGE as u32 / 2 - 50, later, Duration::ZERO).map(drop)
    }),
    ("message", &[], |conn, n| reports::message(conn, &Default::default(), id(n)).map(drop)),
    ("mail of ids", &[], |conn, n| reports::of_ids(conn, vec![id(n)]).map(drop)),
    ("mail of recipient", &[], |conn, n| reports::of_recipient(conn, &hash(n)).map(drop)),
    ("mail of command", &[], |conn, n| {
        reports::of_command(conn, &Default::default(), &n.to_string()).map(drop)
    }),
    ("mail of signup", &[], |conn, n| reports::of_signup(conn, &Default::default(), id(n)).map(drop)),
    ("mail of correlation id", &[], |conn, n| {
        reports::of_correlation(conn, &Default::default(), &n.to_string()).map(drop)
    }),
    ("signups of recipient", &[], |conn, n| signups::of_recipient(conn, &hash(n)).map(drop)),
    ("known hashes", &[], |conn, n| apps::known_hashes(conn, &[hash(n)], &[hash(n)]).map(drop)),
    ("owner of a caller's id", &[], |conn, n| {
        apps::of_callers_id(conn, &[&Default::default()], &n.to_string()).map(drop)
    }),
    ("feed", &[], |conn, _| events::feed::read(conn, &Default::default(), None, 100).map(drop)),
    ("webhook's health", &[], |conn, _| events::posts::health(conn).map(drop)),
    ("mail to count", &[], |conn, _| {
        let now = onceword_store::now(conn)?;
        let hour = now + Duration::from_hours(24)..now + Duration::from_hours(25);
        console::counting::mail(conn, &hour, None)?;
        console::counting::refusals(conn, &hour).map(drop)
    }),
    ("last accepted", &[], |conn, _| {
        reports::last_accepted_at(conn, "main", &[&Default::default()]).map(drop)
    }),
    ("tried before", &[], |conn, n| messages::providers_tried_before(conn, &[id(n)]).map(drop)),
    ("limit in force", &[], |conn, n| refusals::limit_in_force(conn, &hash(n)).map(drop)),
    ("arrivals", &[], |conn, _| {
        let later = onceword_store::now(conn)? + Duration::from_hours(24);
        onceword_store::arrivals::first_uncounted(conn, later)?;
        onceword_store::arrivals::standings(conn, later..later + Duration::from_secs(10)).map(drop)
    }),
    ("refusals of recipient", &[], |conn, n| refusals::of_recipient(conn, &hash(n)).map(drop)),
    ("refusals of command", &[], |conn, n| {
        refusals::of_command(conn, &Default::default(), &n.to_string()).map(drop)
    }),
    ("suppression", &[], |conn, n| suppressions::of_recipient(conn, &hash(n)).map(drop)),
    ("owner", &[], |conn, n| apps::of_id(conn, id(n)).map(drop)),
    ("last mail", &[], |conn, n| {
        reports::last_usable_mail(conn, &hash(n), onceword_contracts::MailKind::PASSWORD_RESET)?;
        reports::last_mail(conn, &hash(n), &[onceword_contracts::MailKind::PASSWORD_RESET]).map(drop)
    }),
    ("newest request", &[], |conn, _| restore::newest_request(conn).map(drop)),
    // An index for these four would slow every request for the sake of a rare command.
    ("erase", &["events", "idempotency_keys", "reset_links", "signups"], |conn, n| {
        erasure::erase(conn, &[hash(n)], &[hash(n)]).map(drop)
    }),
    ("retention", &[], |conn, _| {
        let rules = retention::rules(&Default::default());
        rules.into_iter().try_for_each(|rule| retention::delete_batch(conn, rule).map(drop))
    }),
    ("clock step", &["outbox"], |conn, _| {
        outbox::undo_clock_step(conn, Queue::Recovery, Duration::from_hours(24)).map(drop)
    }),
];

#[derive(QueryableByName)]
struct Read {
    #[diesel(sql_type = Text)]
    name: String,
    #[diesel(sql_type = BigInt)]
    rows: i64,
}

/// By table, with its indexes. Two readings can be compared only within one transaction.
fn rows_read(conn: &mut Connection) -> QueryResult<BTreeMap<String, i64>> {
    let read = diesel::sql_query(
        "SELECT relname::text AS name, seq_tup_read + (
             SELECT coalesce(sum(pg_stat_get_xact_tuples_returned(indexrelid)), 0) FROM pg_index WHERE indrelid = relid
         )::bigint AS rows FROM pg_stat_xact_user_tables WHERE schemaname = current_schema",
    );
    Ok(read.load(conn)?.into_iter().map(|Read { name, rows }| (name, rows)).collect())
}

fn whole_reads(conn: &mut Connection, row: i64) -> Result<Vec<String>, StoreError> {
    let mut found = Vec::new();
    for (name, allowed, look_up) in LOOK_UPS {
        let (before, after) = transaction(conn, |conn| {
            let before = rows_read(conn)?;
            look_up(conn, row)?;
            Ok::<_, StoreError>((before, rows_read(conn)?))
        })?;
        let whole = after.iter().filter(|(table, rows)| *rows - before[*table] > LARGE / 4);
        let unmeant = whole.filter(|(table, _)| !allowed.contains(&table.as_str()));
        found.extend(unmeant.map(|(table, _)| format!("{name} reads much of {table}")));
    }
    Ok(found)
}

#[tokio::test]
async fn look_ups_and_retention_read_only_a_few_rows_of_large_tables() -> Result<()> {
    let stack = without_services().await?;
    let (database, pool) = (stack.database(), pool(&stack));
    let as_service = async |row| pool.run("look up", move |conn| whole_reads(conn, row)).await;
    as_service(1).await?;
    fill(&stack).await?;
    assert_eq!(as_service(LARGE / 2).await?, [""; 0], "with plans that were made on empty tables");
    database.execute("ANALYZE").await?;
    assert_eq!(as_service(LARGE / 2 + 2).await?, [""; 0], "with plans that were made on large tables");

    // Like a connection behind PgBouncer, an operator's leaves the planner's settings alone.
    let operator = &mut onceword_store::connect(&pool_options(&stack), Duration::from_mins(1))?;
    let mut found = whole_reads(operator, LARGE / 2 + 4)?;
    // At this size a batch is a fortieth of the table, for which that planner may rightly prefer a scan.
    found.retain(|read| !read.starts_with("retention"));
    assert_eq!(found, [""; 0], "for an operator");

    database.execute("DROP INDEX refusals_command_id").await?;
    assert_eq!(
        as_service(LARGE / 2 + 6).await?,
        ["owner of a caller's id reads much of refusals", "refusals of command reads much of refusals"]
    );
    Ok(())
}
