//! Idempotency keys, written first in the transaction whose effect they guard.

use onceword_contracts::Timestamp;
use uuid::Uuid;

use crate::row::row;
use crate::statement::sql;
use crate::{Connection, Result};

#[derive(Debug, Clone)]
pub struct NewKey {
    pub key_digest: Vec<u8>,
    pub fingerprint: Vec<u8>,
    pub subject_id: Option<Uuid>,
    /// Where it is known beforehand; else see [`remember`].
    pub outcome: String,
}

row! {
    pub struct StoredKey {
        pub fingerprint: Vec<u8>,
        pub subject_id: Option<Uuid>,
        pub outcome: String,
        pub created_at: Timestamp,
    }
}

row! {
    pub struct Claimed {
        /// The `created_at` of the new keys.
        pub now: Timestamp,
        /// The others are repeats, and stay locked for [`read`].
        pub new_digests: Vec<Vec<u8>>,
    }
}

/// Waits for any transaction that holds one of the keys, which must all differ.
pub fn claim(conn: &mut Connection, keys: &[&NewKey]) -> Result<Claimed> {
    sql("
        WITH clock AS MATERIALIZED (SELECT onceword_now() AS now),
        claimed AS (
            INSERT INTO idempotency_keys AS old (key_digest, fingerprint, subject_id, outcome, created_at, expires_at)
            SELECT new.*, now, now + interval '24 hours' FROM unnest($1, $2, $3, $4) AS new, clock
            ORDER BY 1
            ON CONFLICT (key_digest) DO UPDATE SET
                fingerprint = excluded.fingerprint, subject_id = excluded.subject_id, outcome = excluded.outcome,
                created_at = excluded.created_at, expires_at = excluded.expires_at
            WHERE old.expires_at <= excluded.created_at
            RETURNING key_digest
        )
        SELECT now, ARRAY(SELECT key_digest FROM claimed) AS new_digests FROM clock")
    .column(keys, |key| &key.key_digest[..])
    .column(keys, |key| &key.fingerprint[..])
    .column(keys, |key| key.subject_id)
    .column(keys, |key| key.outcome.as_str())
    .one(conn)
}

pub fn read(conn: &mut Connection, key_digest: &[u8]) -> Result<StoredKey> {
    sql("SELECT fingerprint, subject_id, outcome, created_at FROM idempotency_keys WHERE key_digest = $1")
        .bind(key_digest)
        .one(conn)
}

pub fn remember(conn: &mut Connection, key_digest: &[u8], outcome: &str) -> Result<()> {
    sql("UPDATE idempotency_keys SET outcome = $2 WHERE key_digest = $1")
        .bind(key_digest)
        .bind(outcome)
        .run(conn)
        .map(drop)
}

/// Frees the keys of refused requests, in a transaction that commits for the sake of others.
pub fn release(conn: &mut Connection, key_digests: &[&[u8]]) -> Result<()> {
    sql("DELETE FROM idempotency_keys WHERE key_digest = ANY($1)")
        .bind(key_digests.to_vec())
        .run(conn)
        .map(drop)
}
