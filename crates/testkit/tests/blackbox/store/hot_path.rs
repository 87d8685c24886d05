//! What each mail runs is prepared once, and reads no whole table.

use std::sync::{Arc, Mutex};

use diesel::connection::{InstrumentationEvent, SimpleConnection};
use diesel::prelude::*;
use diesel::sql_types::Json;
use onceword_contracts::{ErrorCode, Problem};
use onceword_store::hot;
use onceword_store::reset_links::{self, ResetLink};
use onceword_store::{health, idempotency, messages, paces, quotas, refusals, signups};
use serde_json::Value;

use super::*;

/// They have a row for each provider or application.
const SMALL_TABLES: [&str; 3] = ["event_feeds", "provider_health", "provider_paces"];

#[derive(QueryableByName)]
struct Explained {
    #[diesel(sql_type = Json, column_name = "QUERY PLAN")]
    plan: Value,
}

fn generic_plan(conn: &mut PgConnection, text: &str) -> QueryResult<Value> {
    let sql = text;
    let nulls = Vec::from_iter((1..).take_while(|n| sql.contains(&format!("${n}"))).map(|_| "NULL"));
    conn.batch_execute(&format!("PREPARE hot AS {sql}"))?;
    let explain = diesel::sql_query(format!("EXPLAIN (FORMAT JSON) EXECUTE hot ({})", nulls.join(", ")));
    let Explained { mut plan } = explain.get_result(conn)?;
    conn.batch_execute("DEALLOCATE hot")?;
    Ok(plan[0]["Plan"].take())
}

/// A service's planner avoids a sequential scan by reading a whole index, so that counts too.
fn tables_read_whole(node: &Value) -> Vec<&str> {
    let is_scan = node["Node Type"].as_str().is_some_and(|kind| kind.ends_with("Scan"));
    let table = node["Relation Name"].as_str().filter(|table| !SMALL_TABLES.contains(table));
    let below = node["Plans"].as_array().into_iter().flatten().flat_map(tables_read_whole);
    table.filter(|_| is_scan && node["Index Cond"].is_null()).into_iter().chain(below).collect()
}

async fn whole_reads(pool: &Database) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for (name, text) in hot::texts() {
        let plan = pool.run("explain", move |conn| Ok(generic_plan(conn, &text)?));
        let plan = plan.await;
        let plan = plan.map_err(|error| anyhow::anyhow!("{name}: {error}"))?;
        found.extend(tables_read_whole(&plan).iter().map(|table| format!("{name} reads all of {table}")));
    }
    Ok(found)
}

#[tokio::test]
async fn no_hot_statement_reads_a_whole_table_whenever_it_was_planned() -> Result<()> {
    let stack = without_services().await?;
    let (database, pool) = (stack.database(), pool(&stack));
    assert_eq!(whole_reads(&pool).await?, [""; 0], "on new tables");
    database.execute("VACUUM ANALYZE").await?;
    assert_eq!(whole_reads(&pool).await?, [""; 0], "on tables that are known to be empty");
    fill(&stack).await?;
    database.execute("ANALYZE").await?;
    assert_eq!(whole_reads(&pool).await?, [""; 0], "on large tables");

    database.execute("DROP INDEX outbox_due").await?;
    assert_eq!(whole_reads(&pool).await?, ["CLAIM_OUTBOX reads all of outbox"]);
    Ok(())
}

/// Diesel silently stops keeping a statement that gains `sql()`, an `UPDATE` or a value that could be `DEFAULT`.
#[tokio::test]
async fn diesel_keeps_every_query_of_the_hot_path_prepared() -> Result<()> {
    let stack = without_services().await?;
    let conn = &mut PgConnection::establish(&stack.database().url(Role::Owner))?;
    let unprepared = Arc::new(Mutex::new(Vec::new()));
    let noted = unprepared.clone();
    // Each query below runs once, so each start must be followed by its entry into the cache.
    conn.set_instrumentation(move |event: InstrumentationEvent<'_>| match event {
        InstrumentationEvent::StartQuery { query, .. } => noted.lock().unwrap().push(query.to_string()),
        InstrumentationEvent::CacheQuery { .. } => _ = noted.lock().unwrap().pop(),
        _ => {}
    });

    let link = ResetLink {
        user_hash: hash(1),
        token_digest: hash(1),
        sealed_user_id: hash(1),
        recipient_hash: hash(1),
        message_id: id(1),
        expires_at: onceword_store::now(conn)?,
        redeemed: false,
        is_test: false,
    };
    reset_links::insert(conn, &[link])?;
    reset_links::read(conn, &[hash(1)])?;
    reset_links::mark_redeemed(conn, &hash(1))?;
    reset_links::lock_users(conn, &[&hash(1)])?;
    reset_links::delete(conn, &[&hash(1)])?;
    onceword_store::suppressions::of_recipients(conn, &[&hash(1)])?;
    assert!(idempotency::read(conn, &hash(1)).is_err());
    idempotency::is_live(conn, &hash(1))?;
    idempotency::release(conn, &[&hash(1)])?;
    signups::read(conn, &Default::default(), id(1))?;
    quotas::read(conn, &[&hash(1)])?;
    refusals::record(
        conn,
        &Default::default(),
        &Default::default(),
        &Problem::new(ErrorCode::AttemptsExhausted, ""),
    )?;
    messages::taken_command_ids(conn, vec![(&Default::default(), "1")])?;
    messages::load(conn, &[id(1)])?;
    messages::lock(conn, &[id(1)])?;
    messages::lock_open(conn, &[id(1)])?;
    messages::lock_unless_final(conn, &[id(1)])?;
    health::all(conn)?;
    paces::book(conn, "main", Duration::from_secs(1), None)?;
    assert_eq!(*unprepared.lock().unwrap(), [""; 0]);

    diesel::sql_query("SELECT 1").execute(conn)?;
    assert_eq!(unprepared.lock().unwrap().len(), 1);
    Ok(())
}
