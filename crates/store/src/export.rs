//! Reads every row about one person: those that [`crate::erasure`] deletes or blanks.
//!
//! A row is given whole, so that a new column needs no change here. Only `bytea` columns are left out: each is a
//! digest or a sealed value.

use std::collections::BTreeMap;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::sql_types::{self, Array, Binary, Jsonb, Nullable};
use onceword_contracts::AppName;
use serde_json::Value;

use crate::{Connection, Result, app_names, erasure, transaction};

const BY_RECIPIENT: &str = "recipient_hash = ANY($1)";
const BY_EVENT: &str = "recipient_hash = ANY($1) OR subject_id = ANY($3)";

/// Each table, its rows about the person, and their order. `$1` holds the recipient hashes, `$2` the mailbox hashes,
/// and `$3` the ids of signups and messages.
const TABLES: [(&str, &str, &str); 12] = [
    ("events", BY_EVENT, "at, position"),
    ("idempotency_keys", "subject_id = ANY($3)", "created_at"),
    ("message_events", "message_id = ANY($3)", "at, revision"),
    ("messages", "id = ANY($3)", "created_at"),
    ("new_events", BY_EVENT, "id"),
    ("outbox", "message_id = ANY($3)", "created_at"),
    ("quota_counters", "subject = ANY($2)", "counter"),
    ("refusals", BY_RECIPIENT, "id"),
    ("reset_links", BY_RECIPIENT, "expires_at"),
    ("signups", "id = ANY($3)", "code_issued_at"),
    ("suppressions", BY_RECIPIENT, "created_at"),
    ("tagged_addresses", BY_RECIPIENT, "used_at"),
];

pub struct Row {
    pub columns: Value,
    pub sealed: Option<Sealed>,
}

/// A sealed value, with what it is bound to.
pub enum Sealed {
    Signup { id: uuid::Uuid, details: Vec<u8> },
    Message { id: uuid::Uuid, model: Vec<u8> },
    ResetLink { user_hash: Vec<u8>, user_id: Vec<u8> },
}

#[derive(QueryableByName)]
struct StoredRow {
    #[diesel(sql_type = Jsonb)]
    plain: Value,
    /// The hash by which a table without a column `app` tells the application.
    #[diesel(sql_type = Nullable<Binary>)]
    filed_under: Option<Vec<u8>>,
    #[diesel(sql_type = Nullable<Binary>)]
    sealed: Option<Vec<u8>>,
    #[diesel(sql_type = Nullable<Binary>)]
    bound_to: Option<Vec<u8>>,
}

/// By table, all as of one moment. `apps` says whose each hash is.
pub fn read(
    conn: &mut Connection,
    recipient_hashes: &[Vec<u8>],
    mailbox_hashes: &[Vec<u8>],
    apps: &BTreeMap<Vec<u8>, AppName>,
) -> Result<BTreeMap<&'static str, Vec<Row>>> {
    transaction(conn, |conn| {
        conn.batch_execute(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL TIME ZONE 'UTC'",
        )?;
        let ids = erasure::ids_of(conn, recipient_hashes)?;
        let mut tables = BTreeMap::new();
        for (table, filter, order) in TABLES {
            let rows = diesel::sql_query(query(table, filter, order))
                .bind::<Array<Binary>, _>(recipient_hashes)
                .bind::<Array<Binary>, _>(mailbox_hashes)
                .bind::<Array<sql_types::Uuid>, _>(&ids)
                .load::<StoredRow>(conn)?;
            tables.insert(table, rows.into_iter().map(|row| row.read(table, apps)).collect());
        }
        Ok(tables)
    })
}

fn query(table: &str, filter: &str, order: &str) -> String {
    let [filed_under, sealed, bound_to] = match table {
        "messages" => ["recipient_hash", "payload", "uuid_send(id)"],
        "signups" => ["recipient_hash", "sealed", "uuid_send(id)"],
        "reset_links" => ["recipient_hash", "sealed_user_id", "user_hash"],
        "quota_counters" => ["subject", "NULL", "NULL"],
        "suppressions" | "tagged_addresses" => ["recipient_hash", "NULL", "NULL"],
        _ => ["NULL"; 3],
    };
    format!(
        "SELECT to_jsonb({table}) - ARRAY(
            SELECT attname::text FROM pg_attribute
            WHERE attrelid = '{table}'::regclass AND atttypid IN ('bytea'::regtype, 'bytea[]'::regtype)
        ) AS plain, {filed_under}::bytea AS filed_under, {sealed}::bytea AS sealed, {bound_to}::bytea AS bound_to
        FROM {table} WHERE {filter} ORDER BY {order}"
    )
}

impl StoredRow {
    fn read(self, table: &str, apps: &BTreeMap<Vec<u8>, AppName>) -> Row {
        let mut columns = self.plain;
        if let Some(app) = self.filed_under.and_then(|hash| apps.get(&hash)) {
            columns["app"] = app.as_str().into();
        }
        if let Some(Value::String(id)) = columns.get_mut("command_id") {
            *id = app_names::plain(id.clone());
        }
        let sealed = self.sealed.zip(self.bound_to).map(|(value, bound_to)| {
            let id = uuid::Uuid::from_slice(&bound_to).unwrap_or_default();
            match table {
                "signups" => Sealed::Signup { id, details: value },
                "messages" => Sealed::Message { id, model: value },
                _ => Sealed::ResetLink { user_hash: bound_to, user_id: value },
            }
        });
        Row { columns, sealed }
    }
}
