//! Removes one person from every table, while the services run.

use std::collections::BTreeMap;

use diesel::delete;
use diesel::prelude::*;
use onceword_contracts::MessageState;
use uuid::Uuid;

use crate::names::{Known, LoadKnown};
use crate::tables::{
    idempotency_keys, message_events, messages, outbox, refusals, reset_links, signups, suppressions,
    tagged_addresses,
};
use crate::{Connection, Result, events, quotas, transaction};

#[derive(Debug, Default)]
pub struct Erased {
    /// By table.
    pub rows: BTreeMap<&'static str, usize>,
    /// Events that no longer have the caller's ids.
    pub events: usize,
    /// Mail that will now never be sent.
    pub unsent: usize,
    /// Mail that a provider may have, and may still deliver.
    pub in_flight: usize,
}

/// An address has other hashes in each application.
pub fn erase(
    conn: &mut Connection,
    recipient_hashes: &[Vec<u8>],
    mailbox_hashes: &[Vec<u8>],
) -> Result<Erased> {
    let mut erased = Erased::default();
    let mut ids = Vec::new();
    // The first pass may wait for requests that are writing new rows. The second pass takes those rows.
    for _ in 0..2 {
        ids.extend(ids_of(conn, recipient_hashes)?);
        transaction(conn, |conn| erased.pass(conn, &ids, recipient_hashes, mailbox_hashes))?;
    }
    erased.events = events::blank(conn, recipient_hashes, &ids)?;
    Ok(erased)
}

/// Of these recipients' signups and messages.
pub(crate) fn ids_of(conn: &mut Connection, recipient_hashes: &[Vec<u8>]) -> Result<Vec<Uuid>> {
    // One statement, so that a signup is found with its mail or not at all.
    let signups = signups::table.filter(signups::recipient_hash.eq_any(recipient_hashes)).select(signups::id);
    let messages =
        messages::table.filter(messages::recipient_hash.eq_any(recipient_hashes)).select(messages::id);
    // An event that 0.1.0 wrote names only its signup, whose row may be gone.
    let mailed = messages::table.filter(messages::recipient_hash.eq_any(recipient_hashes));
    let mailed =
        mailed.filter(messages::signup_id.is_not_null()).select(messages::signup_id.assume_not_null());
    Ok(signups.union_all(messages).union_all(mailed).load(conn)?)
}

impl Erased {
    /// Deletes in the order of locks. Signups and messages are chosen by `ids` and not by recipient, because
    /// deleting one that is newer than `ids` would leave its idempotency key behind.
    fn pass(
        &mut self,
        conn: &mut Connection,
        ids: &[Uuid],
        recipients: &[Vec<u8>],
        mailboxes: &[Vec<u8>],
    ) -> Result<()> {
        let mut count = |table, rows| *self.rows.entry(table).or_default() += rows;

        let digests: Vec<Vec<u8>> = idempotency_keys::table
            .filter(idempotency_keys::subject_id.eq_any(ids))
            .select(idempotency_keys::key_digest)
            .order(idempotency_keys::key_digest)
            .for_update()
            .load(conn)?;
        let keys = idempotency_keys::table.filter(idempotency_keys::key_digest.eq_any(digests));
        count("idempotency_keys", delete(keys).execute(conn)?);
        count("signups", delete(signups::table.filter(signups::id.eq_any(ids))).execute(conn)?);
        let links = reset_links::table.filter(reset_links::recipient_hash.eq_any(recipients));
        count("reset_links", delete(links).execute(conn)?);
        count("quota_counters", quotas::clear(conn, mailboxes)?);
        let tagged = tagged_addresses::table.filter(tagged_addresses::recipient_hash.eq_any(recipients));
        count("tagged_addresses", delete(tagged).execute(conn)?);

        let messages = messages::table.filter(messages::id.eq_any(ids));
        let states = messages.clone().select(messages::state).order(messages::id).for_update();
        for state in states.load_known::<Known<MessageState>>(conn)? {
            match state.into() {
                MessageState::Queued => self.unsent += 1,
                MessageState::Submitting | MessageState::Unknown => self.in_flight += 1,
                _ => {}
            }
        }
        count("messages", delete(messages).execute(conn)?);
        let events = message_events::table.filter(message_events::message_id.eq_any(ids));
        count("message_events", delete(events).execute(conn)?);
        count("outbox", delete(outbox::table.filter(outbox::message_id.eq_any(ids))).execute(conn)?);
        let suppressions = suppressions::table.filter(suppressions::recipient_hash.eq_any(recipients));
        count("suppressions", delete(suppressions).execute(conn)?);
        let refusals = refusals::table.filter(refusals::recipient_hash.eq_any(recipients));
        count("refusals", delete(refusals).execute(conn)?);
        Ok(())
    }
}
