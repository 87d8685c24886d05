//! Signups, each with its one live code.

use onceword_contracts::Timestamp;
use uuid::Uuid;

use crate::row::row;
use crate::statement::sql;
use crate::{Connection, Result};

row! {
    #[derive(Debug, Clone)]
    pub struct Signup {
        pub id: Uuid,
        pub sealed: Vec<u8>,
        pub recipient_hash: Vec<u8>,
        pub anonymous: bool,
        pub locale: String,
        pub token_key_id: Vec<u8>,
        pub session_expires_at: Timestamp,
        pub keep_until: Timestamp,
        pub code: IssuedCode,
        pub history: History,
    }
}

row! {
    #[derive(Debug, Clone)]
    pub struct IssuedCode {
        pub generation: i32,
        pub code_digest: Option<Vec<u8>>,
        pub code_length: i32,
        pub code_label: String,
        pub code_issued_at: Timestamp,
        pub code_expires_at: Timestamp,
        pub message_id: Option<Uuid>,
    }
}

row! {
    /// What has happened since the start.
    #[derive(Debug, Clone, Default)]
    pub struct History {
        pub replaced_digests: Vec<Vec<u8>>,
        pub code_guesses: i32,
        pub signup_guesses: i32,
        pub remembered_refusals: i32,
        pub verified_at: Option<Timestamp>,
        pub proof_expires_at: Option<Timestamp>,
        pub redeemed: bool,
        pub cancelled: bool,
    }
}

row! {
    pub struct Seen {
        pub signup: Signup,
        pub now: Timestamp,
    }
}

pub fn insert(conn: &mut Connection, signups: &[&Signup]) -> Result<()> {
    sql("
        INSERT INTO signups (
            id, sealed, recipient_hash, anonymous, locale, token_key_id, session_expires_at, keep_until,
            code_digest, code_length, code_label, code_issued_at, code_expires_at, message_id)
        SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)")
    .column(signups, |s| s.id)
    .column(signups, |s| &s.sealed[..])
    .column(signups, |s| &s.recipient_hash[..])
    .column(signups, |s| s.anonymous)
    .column(signups, |s| s.locale.as_str())
    .column(signups, |s| &s.token_key_id[..])
    .column(signups, |s| s.session_expires_at)
    .column(signups, |s| s.keep_until)
    .column(signups, |s| s.code.code_digest.as_deref())
    .column(signups, |s| s.code.code_length)
    .column(signups, |s| s.code.code_label.as_str())
    .column(signups, |s| s.code.code_issued_at)
    .column(signups, |s| s.code.code_expires_at)
    .column(signups, |s| s.code.message_id)
    .run(conn)
    .map(drop)
}

pub fn read(conn: &mut Connection, id: Uuid) -> Result<Option<Seen>> {
    sql("SELECT $columns FROM (SELECT *, onceword_now() AS now FROM signups WHERE id = $1) AS seen")
        .bind(id)
        .optional(conn)
}

/// The newest 50. It reads the whole table: an index would slow every start for an operator's sake.
pub fn of_recipient(conn: &mut Connection, recipient_hash: &[u8]) -> Result<Vec<Signup>> {
    sql("SELECT $columns FROM signups WHERE recipient_hash = $1 ORDER BY id DESC LIMIT 50")
        .bind(recipient_hash)
        .all(conn)
}

/// Reads the clock after any wait for the lock.
pub fn lock(conn: &mut Connection, id: Uuid) -> Result<Option<Seen>> {
    sql("
        WITH locked AS MATERIALIZED (SELECT * FROM signups WHERE id = $1 FOR UPDATE)
        SELECT $columns FROM (SELECT *, onceword_now() AS now FROM locked) AS seen")
    .bind(id)
    .optional(conn)
}

/// Writes back a signup that this transaction has locked.
pub fn save(conn: &mut Connection, signup: &Signup) -> Result<()> {
    let Signup { code, history, .. } = signup;
    sql("
        UPDATE signups SET
            generation = $2, code_digest = $3, code_length = $4, code_label = $5, code_issued_at = $6,
            code_expires_at = $7, message_id = $8, replaced_digests = $9, code_guesses = $10,
            signup_guesses = $11, remembered_refusals = $12, verified_at = $13, proof_expires_at = $14,
            redeemed = $15, cancelled = $16
        WHERE id = $1")
    .bind(signup.id)
    .bind(code.generation)
    .bind(code.code_digest.as_deref())
    .bind(code.code_length)
    .bind(code.code_label.as_str())
    .bind(code.code_issued_at)
    .bind(code.code_expires_at)
    .bind(code.message_id)
    .column(&history.replaced_digests, |digest| &digest[..])
    .bind(history.code_guesses)
    .bind(history.signup_guesses)
    .bind(history.remembered_refusals)
    .bind(history.verified_at)
    .bind(history.proof_expires_at)
    .bind(history.redeemed)
    .bind(history.cancelled)
    .run(conn)
    .map(drop)
}
