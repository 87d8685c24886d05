//! Signups, each with its one live code.

use diesel::prelude::*;
use diesel::sql_types::{Integer, Nullable, Text, Timestamptz};
use onceword_contracts::{AppName, MailboxHost, MessageState, Reason, Timestamp};
use uuid::Uuid;

use crate::hot::HotQuery;
use crate::names::{AnyReasonOrNull, KnownOrNone, StoredApp};
use crate::tables::{messages, signups};
use crate::{Connection, REPORT_LIMIT, Result, hot};

#[derive(Debug, Clone, Queryable, QueryableByName, Selectable)]
#[diesel(table_name = signups)]
pub struct Signup {
    pub id: Uuid,
    #[diesel(deserialize_as = StoredApp)]
    pub app: AppName,
    pub sealed: Vec<u8>,
    pub recipient_hash: Vec<u8>,
    pub anonymous: bool,
    pub locale: String,
    pub token_key_id: Vec<u8>,
    pub session_expires_at: Timestamp,
    pub keep_until: Timestamp,
    #[diesel(embed)]
    pub code: IssuedCode,
    #[diesel(embed)]
    pub history: History,
}

#[derive(Debug, Clone, Queryable, QueryableByName, Selectable)]
#[diesel(table_name = signups)]
pub struct IssuedCode {
    pub generation: i32,
    pub code_digest: Option<Vec<u8>>,
    pub code_length: i32,
    pub code_label: String,
    pub code_issued_at: Timestamp,
    pub code_expires_at: Timestamp,
    pub message_id: Option<Uuid>,
}

/// What has happened since the start.
#[derive(Debug, Clone, Default, Queryable, QueryableByName, Selectable)]
#[diesel(table_name = signups)]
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

/// What may be told of a signup. The console's role can read no more.
#[derive(Queryable, Selectable)]
#[diesel(table_name = signups)]
pub struct SignupSummary {
    pub id: Uuid,
    pub anonymous: bool,
    pub code_issued_at: Timestamp,
    pub code_expires_at: Timestamp,
    /// `None` for a code that another system mailed.
    pub message_id: Option<Uuid>,
    pub verified_at: Option<Timestamp>,
}

/// How the mail of a signup's live code stands. The signup's lock does not hold it still.
#[derive(Clone, QueryableByName)]
pub struct CodeMail {
    /// `None` if there is no such mail, or if only a newer release knows its state.
    #[diesel(sql_type = Nullable<Text>, deserialize_as = KnownOrNone<MessageState>)]
    pub state: Option<MessageState>,
    #[diesel(sql_type = Nullable<Text>, deserialize_as = AnyReasonOrNull)]
    pub reason: Option<Reason>,
    #[diesel(sql_type = Nullable<Integer>)]
    pub setbacks: Option<i32>,
    #[diesel(sql_type = Nullable<Text>, deserialize_as = KnownOrNone<MailboxHost>)]
    pub mailbox: Option<MailboxHost>,
}

/// A signup, and the time at which it was read.
#[derive(Clone, QueryableByName)]
pub struct SignupSnapshot {
    #[diesel(embed)]
    pub signup: Signup,
    #[diesel(embed)]
    pub mail: CodeMail,
    #[diesel(sql_type = Timestamptz)]
    pub now: Timestamp,
}

/// Costs nothing if there is none.
pub fn insert(conn: &mut Connection, signups: &[Signup]) -> Result<()> {
    if !signups.is_empty() {
        insert_query(signups).execute(conn)?;
    }
    Ok(())
}

pub(crate) fn insert_query(signups: &[Signup]) -> HotQuery<'_> {
    hot::INSERT_SIGNUPS
        .query()
        .named("id", signups, |s| s.id)
        .named("sealed", signups, |s| &s.sealed[..])
        .named("recipient_hash", signups, |s| &s.recipient_hash[..])
        .named("anonymous", signups, |s| s.anonymous)
        .named("locale", signups, |s| s.locale.as_str())
        .named("token_key_id", signups, |s| &s.token_key_id[..])
        .named("session_expires_at", signups, |s| s.session_expires_at)
        .named("keep_until", signups, |s| s.keep_until)
        .named("code_digest", signups, |s| s.code.code_digest.as_deref())
        .named("code_length", signups, |s| s.code.code_length)
        .named("code_label", signups, |s| s.code.code_label.as_str())
        .named("code_issued_at", signups, |s| s.code.code_issued_at)
        .named("code_expires_at", signups, |s| s.code.code_expires_at)
        .named("message_id", signups, |s| s.code.message_id)
        .named("app", signups, |s| s.app.as_str())
}

pub fn read(conn: &mut Connection, app: &AppName, id: Uuid) -> Result<Option<SignupSnapshot>> {
    Ok(read_all(conn, vec![id])?.pop().filter(|it| it.signup.app == *app))
}

/// Like [`read`], for the signups of any applications.
pub fn read_all(conn: &mut Connection, ids: Vec<Uuid>) -> Result<Vec<SignupSnapshot>> {
    Ok(hot::READ_SIGNUPS.query().bind(ids).load(conn)?)
}

pub fn summary(conn: &mut Connection, app: &AppName, id: Uuid) -> Result<Option<SignupSummary>> {
    let signup = signups::table.find(id).filter(signups::app.eq(app.as_str()));
    Ok(signup.select(SignupSummary::as_select()).get_result(conn).optional()?)
}

/// The newest 50. An index of all signups by recipient would slow every start, so most are found by their mail.
pub fn of_recipient(conn: &mut Connection, recipient_hash: &[u8]) -> Result<Vec<SignupSummary>> {
    let mailed =
        messages::table.filter(messages::recipient_hash.eq(recipient_hash)).select(messages::signup_id);
    let handed_over = signups::table.filter(signups::recipient_hash.eq(recipient_hash));
    let handed_over = handed_over.filter(signups::message_id.is_null()).select(signups::id.nullable());
    let ids: Vec<Option<Uuid>> = mailed.union(handed_over).load(conn)?;
    let mut ids = Vec::from_iter(ids.into_iter().flatten());
    ids.sort_by(|a, b| b.cmp(a));
    ids.truncate(REPORT_LIMIT as usize);
    let found = signups::table.filter(signups::id.eq_any(ids)).select(SignupSummary::as_select());
    Ok(found.order(signups::id.desc()).load(conn)?)
}

/// Like [`read_all`], but locks the signups until the transaction ends. The time is read after any wait for a lock.
pub fn lock_all(conn: &mut Connection, ids: Vec<Uuid>) -> Result<Vec<SignupSnapshot>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    Ok(hot::LOCK_SIGNUPS.query().bind(ids).load(conn)?)
}

/// Writes back signups that this transaction has locked. Costs nothing if there is none.
pub fn save(conn: &mut Connection, signups: &[Signup]) -> Result<()> {
    if !signups.is_empty() {
        save_query(signups).execute(conn)?;
    }
    Ok(())
}

pub(crate) fn save_query(signups: &[Signup]) -> HotQuery<'_> {
    // As text, because an array cannot hold arrays of different lengths.
    let joined = |digests: &[Vec<u8>]| {
        Vec::from_iter(digests.iter().map(|digest| format!("\\x{}", hex::encode(digest)))).join(",")
    };
    hot::SAVE_SIGNUPS
        .query()
        .named("id", signups, |s| s.id)
        .named("generation", signups, |s| s.code.generation)
        .named("code_digest", signups, |s| s.code.code_digest.as_deref())
        .named("code_length", signups, |s| s.code.code_length)
        .named("code_label", signups, |s| s.code.code_label.as_str())
        .named("code_issued_at", signups, |s| s.code.code_issued_at)
        .named("code_expires_at", signups, |s| s.code.code_expires_at)
        .named("message_id", signups, |s| s.code.message_id)
        .named("replaced_digests", signups, |s| joined(&s.history.replaced_digests))
        .named("code_guesses", signups, |s| s.history.code_guesses)
        .named("signup_guesses", signups, |s| s.history.signup_guesses)
        .named("remembered_refusals", signups, |s| s.history.remembered_refusals)
        .named("verified_at", signups, |s| s.history.verified_at)
        .named("proof_expires_at", signups, |s| s.history.proof_expires_at)
        .named("redeemed", signups, |s| s.history.redeemed)
        .named("cancelled", signups, |s| s.history.cancelled)
        .named("locale", signups, |s| s.locale.as_str())
}
