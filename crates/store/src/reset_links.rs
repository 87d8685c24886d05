//! The reset links that Onceword owns: at most one for each user.

use diesel::prelude::*;
use diesel::sql_types::Timestamptz;
use onceword_contracts::Timestamp;
use uuid::Uuid;

use crate::functions::{onceword_now, substr};
use crate::hot::HotQuery;
use crate::tables::reset_links;
use crate::{Connection, Result, hot};

#[derive(Queryable, QueryableByName, Selectable)]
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

/// Locks the users and their links until the transaction ends, and returns the links.
pub fn lock_users(conn: &mut Connection, user_hashes: &[&[u8]]) -> Result<Vec<ResetLink>> {
    if user_hashes.is_empty() {
        return Ok(Vec::new());
    }
    let lock_id = |hash: &&[u8]| i64::from_be_bytes(hash.last_chunk().copied().unwrap_or_default());
    let mut lock_ids = Vec::from_iter(user_hashes.iter().map(lock_id));
    lock_ids.sort_unstable();
    hot::LOCK_USERS.query().bind(lock_ids).execute(conn)?;
    let links = reset_links::table.filter(reset_links::user_hash.eq_any(user_hashes));
    Ok(links.select(ResetLink::as_select()).for_update().load(conn)?)
}

/// Call [`lock_users`] first. Costs nothing if there is none.
pub fn delete(conn: &mut Connection, user_hashes: &[&[u8]]) -> Result<()> {
    if !user_hashes.is_empty() {
        diesel::delete(reset_links::table.filter(reset_links::user_hash.eq_any(user_hashes)))
            .execute(conn)?;
    }
    Ok(())
}

/// Costs nothing if there is none.
pub fn insert(conn: &mut Connection, links: &[ResetLink]) -> Result<()> {
    if !links.is_empty() {
        insert_query(links).execute(conn)?;
    }
    Ok(())
}

pub(crate) fn insert_query(links: &[ResetLink]) -> HotQuery<'_> {
    hot::INSERT_RESET_LINKS
        .query()
        .named("user_hash", links, |link| &link.user_hash[..])
        .named("token_digest", links, |link| &link.token_digest[..])
        .named("sealed_user_id", links, |link| &link.sealed_user_id[..])
        .named("recipient_hash", links, |link| &link.recipient_hash[..])
        .named("message_id", links, |link| link.message_id)
        .named("expires_at", links, |link| link.expires_at)
        .named("redeemed", links, |link| link.redeemed)
        .named("is_test", links, |link| link.is_test)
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
