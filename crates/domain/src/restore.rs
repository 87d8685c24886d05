//! Ends what a restored backup, or a standby that lacks commits, would bring back to life.
//!
//! Neither can tell what was used, revoked or sent after its last commit. Idempotency keys stay: a repeated request
//! must not mail again, or hand a used code over again. Call these functions in a transaction.

use onceword_contracts::MessageState;
use onceword_store::console::sign_in;
use onceword_store::{Connection, Result, events, messages, restore};
use uuid::Uuid;

use crate::transitions::end_after_restore;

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
    let signups = restore::cancel_signups(conn, spared)?;
    let reset_links = restore::delete_reset_links(conn, spared)?;
    events::feed::expire_all_cursors(conn)?;
    sign_in::delete_sessions(conn, None)?;
    restore::ask_to_check_keys(conn)?;
    Ok(Ended { signups, reset_links, ..Ended::default() })
}

/// Also ends all waiting mail. A second call finds nothing to end.
pub fn end_everything_live(conn: &mut Connection) -> Result<Ended> {
    let mut ended = end_secrets(conn, &[])?;
    for ids in messages::open_ids(conn)?.chunks(MESSAGES_PER_WRITE) {
        let open = messages::lock_open(conn, ids)?;
        let transitions = Vec::from_iter(open.iter().filter_map(|loaded| end_after_restore(&loaded.message)));
        messages::save(conn, &transitions)?;
        let waiting = transitions.iter().filter(|it| it.progress.state == MessageState::Superseded).count();
        ended.waiting_mail += waiting;
        ended.mail_in_flight += transitions.len() - waiting;
    }
    Ok(ended)
}
