//! Which keys the live rows still need. Every digest and sealed value starts with the id of its key.

use onceword_contracts::Timestamp;

use crate::retention::LINK_AFTERLIFE;
use crate::row::row;
use crate::statement::sql;
use crate::{Connection, Result};

row! {
    pub struct KeyUse {
        pub key_id: Vec<u8>,
        pub rows: i64,
        /// When the last of them expires. A mail whose outcome is unknown can outlast this.
        pub until: Timestamp,
    }
}

pub fn of_code_ring(conn: &mut Connection) -> Result<Vec<KeyUse>> {
    count(conn, "ARRAY[token_key_id, code_digest] || replaced_digests", "token_digest", "")
}

pub fn of_payload_ring(conn: &mut Connection) -> Result<Vec<KeyUse>> {
    // Only messages that are not final have a payload, and the outbox lists those.
    let messages = "UNION ALL SELECT ARRAY[payload], expires_at FROM outbox JOIN messages ON id = message_id";
    count(conn, "ARRAY[sealed]", "sealed_user_id", messages)
}

fn count(conn: &mut Connection, of_signup: &str, of_link: &str, others: &str) -> Result<Vec<KeyUse>> {
    sql(format!(
        "WITH clock AS MATERIALIZED (SELECT onceword_now() AS now),
        live (stamped, until) AS (
            SELECT {of_signup}, keep_until FROM signups, clock WHERE keep_until > now
            UNION ALL
            SELECT ARRAY[{of_link}], expires_at + make_interval(secs => $1) FROM reset_links, clock
            WHERE expires_at + make_interval(secs => $1) > now
            {others}
        )
        SELECT key_id, count(*) AS rows, max(until) AS until
        FROM live, LATERAL (SELECT DISTINCT substring(value FOR 4) AS key_id FROM unnest(stamped) value) named
        WHERE key_id IS NOT NULL GROUP BY key_id ORDER BY key_id"
    ))
    .bind(LINK_AFTERLIFE.as_secs_f64())
    .all(conn)
}

/// Tells which index key the api has.
pub fn newest_recipient_hash(conn: &mut Connection) -> Result<Option<Vec<u8>>> {
    sql("SELECT recipient_hash AS value FROM messages ORDER BY created_at DESC LIMIT 1").optional(conn)
}
