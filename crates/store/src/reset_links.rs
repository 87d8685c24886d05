//! The reset links that Onceword owns: at most one for each user.

use diesel::prelude::*;
use diesel::sql_types::Timestamptz;
use onceword_contracts::Timestamp;
use uuid::Uuid;

use crate::functions::{onceword_now, pg_advisory_xact_lock, substr};
use crate::tables::reset_links;
use crate::{Connection, Result, hot};

#[derive(Queryable, QueryableByName, Selectable, Insertable)]
// Without this, diesel would not keep the insert prepared.
#[diesel(treat_none_as_default_value = false)]
pub struct ResetLink {
    pub user_hash: Vec<u8>,
    pub token_digest: Vec<u8>,
    pub sealed_user_id: Vec<u8>,
    pub recipient_hash: Vec<u8>,
    pub message_id: Uuid,
    pub expires_at: Timestamp,
    pub redeemed: bool,
    pub is_test: bool,
}

impl ResetLink {
    pub fn is_live(&self, now: Timestamp) -> bool {
        !self.redeemed && now < self.expires_at
    }
}

/// A link, and the time at which it was read.
#[derive(Queryable, QueryableByName)]
pub struct LinkSnapshot {
    #[diesel(embed)]
    pub link: ResetLink,
    #[diesel(sql_type = Timestamptz)]
    pub now: Timestamp,
}

/// Locks the user until the transaction ends, deletes their link, and returns it.
pub fn remove(conn: &mut Connection, user_hash: &[u8]) -> Result<Option<ResetLink>> {
    // An advisory lock, because a user who has no link has no row to lock.
    let lock_id = i64::from_be_bytes(user_hash.last_chunk().copied().unwrap_or_default());
    diesel::select(pg_advisory_xact_lock(lock_id)).execute(conn)?;
    let link = reset_links::table.find(user_hash);
    Ok(diesel::delete(link).returning(ResetLink::as_returning()).get_result(conn).optional()?)
}

pub fn insert(conn: &mut Connection, link: &ResetLink) -> Result<()> {
    diesel::insert_into(reset_links::table).values(link).execute(conn)?;
    Ok(())
}

/// Finds a link by its token, which has one possible digest for each key in the ring.
pub fn read(conn: &mut Connection, token_digests: &[Vec<u8>]) -> Result<Option<LinkSnapshot>> {
    Ok(reset_links::table
        .filter(reset_links::token_digest.eq_any(token_digests))
        .select((ResetLink::as_select(), onceword_now()))
        .get_result(conn)
        .optional()?)
}

/// Like [`read`], but locks the link until the transaction ends. The time is read after any wait for the lock.
pub fn lock(conn: &mut Connection, token_digests: &[Vec<u8>]) -> Result<Option<LinkSnapshot>> {
    Ok(hot::LOCK_RESET_LINK
        .query()
        .column(token_digests, |digest| &digest[..])
        .get_result(conn)
        .optional()?)
}

pub fn mark_redeemed(conn: &mut Connection, user_hash: &[u8]) -> Result<()> {
    hot::REDEEM_RESET_LINK.query().bind(user_hash).execute(conn)?;
    Ok(())
}

/// Deletes the links that are filed under an index key with this id, and returns their number.
pub fn delete_filed_under(conn: &mut Connection, key_id: &[u8]) -> Result<usize> {
    Ok(diesel::delete(reset_links::table.filter(substr(reset_links::user_hash, 1, 4).eq(key_id)))
        .execute(conn)?)
}

pub fn set_token(conn: &mut Connection, user_hash: &[u8], token_digest: &[u8]) -> Result<()> {
    let link = diesel::update(reset_links::table.find(user_hash));
    link.set(reset_links::token_digest.eq(token_digest)).execute(conn)?;
    Ok(())
}
