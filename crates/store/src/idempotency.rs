//! Idempotency keys. A request writes its key first, in the same transaction as its effect.

use diesel::dsl::exists;
use diesel::prelude::*;
use diesel::sql_types::{Array, Bytea, Timestamptz};
use onceword_contracts::Timestamp;
use uuid::Uuid;

use crate::functions::onceword_now;
use crate::tables::idempotency_keys;
use crate::{Connection, Result, hot};

#[derive(Debug, Clone)]
pub struct NewKey {
    pub key_digest: Vec<u8>,
    pub fingerprint: Vec<u8>,
    pub subject_id: Option<Uuid>,
    /// What a replay needs. A request that learns it only later sets it with [`remember`].
    pub outcome: String,
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = idempotency_keys)]
pub struct StoredKey {
    pub fingerprint: Vec<u8>,
    pub subject_id: Option<Uuid>,
    pub outcome: String,
    pub created_at: Timestamp,
}

#[derive(QueryableByName)]
pub struct ClaimedKeys {
    /// The `created_at` of the new keys.
    #[diesel(sql_type = Timestamptz)]
    pub now: Timestamp,
    /// A key that is not listed belongs to an earlier request. It is now locked, and [`read`] gives it.
    #[diesel(sql_type = Array<Bytea>)]
    pub new_digests: Vec<Vec<u8>>,
}

/// Stores the keys that are new. They must all differ. It waits for any transaction that holds one of them.
pub fn claim(conn: &mut Connection, keys: &[&NewKey]) -> Result<ClaimedKeys> {
    Ok(hot::CLAIM_IDEMPOTENCY_KEYS
        .query()
        .column(keys, |key| &key.key_digest[..])
        .column(keys, |key| &key.fingerprint[..])
        .column(keys, |key| key.subject_id)
        .column(keys, |key| key.outcome.as_str())
        .get_result(conn)?)
}

pub fn read(conn: &mut Connection, key_digest: &[u8]) -> Result<StoredKey> {
    Ok(idempotency_keys::table.find(key_digest).select(StoredKey::as_select()).get_result(conn)?)
}

pub fn remember(conn: &mut Connection, key_digest: &[u8], outcome: &str) -> Result<()> {
    hot::REMEMBER_OUTCOME.query().bind(key_digest).bind(outcome).execute(conn)?;
    Ok(())
}

/// Frees the keys of refused requests, where the transaction must still commit its other writes.
pub fn release(conn: &mut Connection, key_digests: &[&[u8]]) -> Result<()> {
    let keys = idempotency_keys::table.filter(idempotency_keys::key_digest.eq_any(key_digests));
    if !key_digests.is_empty() {
        diesel::delete(keys).execute(conn)?;
    }
    Ok(())
}

/// Whether a request under this key would be a repeat.
pub fn is_live(conn: &mut Connection, key_digest: &[u8]) -> Result<bool> {
    let live =
        idempotency_keys::table.find(key_digest).filter(idempotency_keys::expires_at.gt(onceword_now()));
    Ok(diesel::select(exists(live.select(idempotency_keys::key_digest))).get_result(conn)?)
}
