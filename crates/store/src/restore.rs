//! Ends what a restored backup, or a standby that lacks commits, would bring back to life.
//!
//! Neither can tell what was used, revoked or sent after its last commit. Idempotency keys stay: a repeated request
//! must not mail again, or hand a used code over again. Call these functions in a transaction.

use diesel::dsl::max;
use diesel::prelude::*;
use onceword_contracts::{MessageState, Timestamp};
use onceword_domain::transitions::end_after_restore;
use uuid::Uuid;

use crate::console::sign_in;
use crate::functions::onceword_now;
use crate::reset_links::ResetLink;
use crate::signups::Signup;
use crate::tables::{messages, outbox, reset_links, signups, unchecked_restores};
use crate::{Connection, Result, events};

const MESSAGES_PER_WRITE: usize = 1000;

#[derive(Debug, Default)]
pub struct Ended {
    pub signups: usize,
    pub reset_links: usize,
    pub waiting_mail: usize,
    /// A provider may have had these when the backup was taken.
    pub mail_in_flight: usize,
}

/// Ends sessions, proofs, links and cursors, but not the code or link in the messages `spared`.
pub fn end_secrets(conn: &mut Connection, spared: &[Uuid]) -> Result<Ended> {
    let signups = cancel_signups(conn, spared)?;
    let reset_links = delete_reset_links(conn, spared)?;
    events::feed::expire_all_cursors(conn)?;
    sign_in::delete_sessions(conn, None)?;
    ask_to_check_keys(conn)?;
    Ok(Ended { signups, reset_links, ..Ended::default() })
}

/// Also ends all waiting mail. A second call finds nothing to end.
pub fn end_everything_live(conn: &mut Connection) -> Result<Ended> {
    let mut ended = end_secrets(conn, &[])?;
    for ids in crate::messages::open_ids(conn)?.chunks(MESSAGES_PER_WRITE) {
        let open = crate::messages::lock_open(conn, ids)?;
        let transitions = Vec::from_iter(open.iter().filter_map(|loaded| end_after_restore(&loaded.message)));
        crate::messages::save(conn, &transitions)?;
        let waiting = transitions.iter().filter(|it| it.progress.state == MessageState::Superseded).count();
        ended.waiting_mail += waiting;
        ended.mail_in_flight += transitions.len() - waiting;
    }
    Ok(ended)
}

/// The signups whose code is in a mail that still waits.
pub fn signups_with_waiting_mail(conn: &mut Connection) -> Result<Vec<Signup>> {
    let waits = signups::message_id.eq_any(outbox::table.select(outbox::message_id.nullable()));
    let pending = signups::table.filter(signups::code_digest.is_not_null());
    Ok(pending.filter(waits).select(Signup::as_select()).order(signups::id).for_update().load(conn)?)
}

/// The unused links whose mail still waits.
pub fn links_with_waiting_mail(conn: &mut Connection) -> Result<Vec<ResetLink>> {
    let waits = reset_links::message_id.eq_any(outbox::table.select(outbox::message_id));
    let unused = reset_links::table.filter(reset_links::redeemed.eq(false));
    Ok(unused.filter(waits).select(ResetLink::as_select()).for_update().load(conn)?)
}

/// All but those in the messages `spared`.
fn delete_reset_links(conn: &mut Connection, spared: &[Uuid]) -> Result<usize> {
    Ok(diesel::delete(reset_links::table.filter(reset_links::message_id.ne_all(spared))).execute(conn)?)
}

/// Cancels each signup whose session or proof could still be used, unless its code is in one of the messages
/// `spared`. Most are redeemed already, and need no write.
fn cancel_signups(conn: &mut Connection, spared: &[Uuid]) -> Result<usize> {
    let now = crate::now(conn)?;
    let usable = signups::table
        .filter(signups::cancelled.eq(false).and(signups::redeemed.eq(false)))
        .filter(signups::session_expires_at.gt(now).or(signups::proof_expires_at.gt(now)))
        .filter(signups::message_id.is_null().or(signups::message_id.ne_all(spared)));
    Ok(diesel::update(usable)
        .set((
            signups::cancelled.eq(true),
            signups::code_digest.eq(None::<Vec<u8>>),
            signups::replaced_digests.eq(Vec::<Vec<u8>>::new()),
        ))
        .execute(conn)?)
}

/// When the newest mail was asked for. The backup is no older than that.
pub fn newest_request(conn: &mut Connection) -> Result<Option<Timestamp>> {
    Ok(messages::table.select(max(messages::created_at)).get_result(conn)?)
}

/// A key that was revoked after the backup works again, and only an operator knows which.
fn ask_to_check_keys(conn: &mut Connection) -> Result<()> {
    let row = unchecked_restores::noticed_at.eq(onceword_now());
    diesel::insert_into(unchecked_restores::table).values(row).on_conflict_do_nothing().execute(conn)?;
    Ok(())
}

/// The time of the last clean-up, unless an operator has checked the keys since.
pub fn keys_unchecked_since(conn: &mut Connection) -> Result<Option<Timestamp>> {
    Ok(unchecked_restores::table.select(max(unchecked_restores::noticed_at)).get_result(conn)?)
}

pub fn mark_keys_checked(conn: &mut Connection) -> Result<()> {
    diesel::delete(unchecked_restores::table).execute(conn)?;
    Ok(())
}
