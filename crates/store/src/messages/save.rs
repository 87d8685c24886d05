//! The one write that moves a message, whoever decided on the move.

use std::collections::{HashMap, HashSet};

use diesel::prelude::*;
use diesel::sql_types::Timestamptz;
use onceword_contracts::{MailboxHost, MessageState, ProviderCode, Reason, Timestamp};
use onceword_domain::message::{AttemptResult, Transition};
use uuid::Uuid;

use crate::hot::HotQuery;
use crate::tables::messages;
use crate::{Connection, Result, hot};

#[derive(QueryableByName)]
#[diesel(table_name = messages)]
struct SavedRow {
    id: Uuid,
    #[diesel(sql_type = Timestamptz)]
    now: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SaveOutcome {
    Saved {
        at: Timestamp,
    },
    /// Another write came first. Read the message again, and plan anew.
    Outdated,
}

/// One outcome for each transition, in order.
///
/// A final state erases the payload and the outbox row, and writes its event. A wait puts the outbox row off
/// until then. Save a withdrawal in a transaction.
pub fn save(conn: &mut Connection, transitions: &[Transition]) -> Result<Vec<SaveOutcome>> {
    if transitions.is_empty() {
        return Ok(Vec::new());
    }
    // Of two transitions to one message, only the first can be saved.
    let mut seen = HashSet::new();
    let is_first: Vec<bool> = transitions.iter().map(|transition| seen.insert(transition.id)).collect();
    let mut batch: Vec<&Transition> =
        transitions.iter().zip(&is_first).filter(|(_, f)| **f).map(|(c, _)| c).collect();
    batch.sort_by_key(|transition| transition.id);

    let saved: Vec<SavedRow> = save_query(&batch).load(conn)?;

    let saved: HashMap<_, _> = saved.into_iter().map(|saved| (saved.id, saved.now)).collect();
    // A statement of its own, because a sender's role may not write this column.
    let written = batch.iter().filter(|transition| saved.contains_key(&transition.id));
    let withdrawn = Vec::from_iter(written.filter_map(|it| Some((it.id, it.withdrawn?.as_str()))));
    if !withdrawn.is_empty() {
        hot::MARK_WITHDRAWN
            .query()
            .column(&withdrawn, |it| it.0)
            .column(&withdrawn, |it| it.1)
            .execute(conn)?;
    }
    let outcome = |(transition, is_first): (&Transition, bool)| match saved.get(&transition.id) {
        Some(&at) if is_first => SaveOutcome::Saved { at },
        _ => SaveOutcome::Outdated,
    };
    Ok(transitions.iter().zip(is_first).map(outcome).collect())
}

pub(crate) fn save_query<'a>(batch: &'a [&Transition]) -> HotQuery<'a> {
    hot::SAVE_TRANSITIONS
        .query()
        .named("id", batch, |c| c.id)
        .named("revision", batch, |c| c.revision)
        .named("state", batch, |c| c.progress.state.as_str())
        .named("reason", batch, |c| c.progress.reason.map(Reason::as_str))
        .named("due_at", batch, |c| c.progress.due_at)
        .named("setbacks", batch, |c| c.progress.setbacks)
        .named("attempt_number", batch, |c| c.progress.attempt_number)
        .named("provider", batch, |c| c.progress.provider.as_deref())
        .named("attempt_started_at", batch, |c| c.progress.attempt_started_at)
        .named("lease_id", batch, |c| c.progress.lease_id)
        .named("unknown_since", batch, |c| c.progress.unknown_since)
        .named("is_open", batch, |c| c.progress.state.is_open())
        .named("has_event", batch, |c| c.event.is_some())
        .named("event_reason", batch, |c| c.event.as_ref().and_then(|event| event.reason).map(Reason::as_str))
        .named("event_attempt", batch, |c| attempt(c).map(|attempt| attempt.number))
        .named("event_provider", batch, |c| attempt(c).map(|attempt| attempt.provider.as_str()))
        .named("event_started_at", batch, |c| attempt(c).and_then(|attempt| attempt.started_at))
        .named("disposition", batch, |c| attempt(c).map(|attempt| attempt.disposition.as_str()))
        .named("provider_message_id", batch, |c| {
            attempt(c).and_then(|attempt| attempt.provider_message_id.as_deref())
        })
        .named("provider_code", batch, |c| attempt(c)?.provider_code.as_ref().map(ProviderCode::as_str))
        .named("searched_at", batch, |c| c.progress.searched_at)
        // Joined, as an array cannot hold arrays of different lengths. No provider's name has a comma.
        .named("ruled_out", batch, |c| c.progress.ruled_out.join(","))
        .named("has_failed_over", batch, |c| c.progress.has_failed_over)
        .named("is_in_line", batch, |c| c.progress.is_in_line)
        .named("is_new_final_state", batch, |c| c.is_new_final_state)
}

/// This release cannot move a message in a newer one's state. The mark keeps that release from sending it. It does
/// nothing to any other message.
pub fn withdraw_in_unknown_state(conn: &mut Connection, id: Uuid, reason: Reason) -> Result<()> {
    let is_unknown = messages::state.ne_all(Vec::from_iter(MessageState::ALL.iter().map(|it| it.as_str())));
    let unmarked = messages::table.find(id).filter(is_unknown).filter(messages::withdrawn.is_null());
    let mark = (messages::withdrawn.eq(reason.as_str()), messages::revision.eq(messages::revision + 1));
    diesel::update(unmarked).set(mark).execute(conn)?;
    Ok(())
}

/// Records that the message's code or link is used now, unless an earlier use is on record.
pub fn mark_used(conn: &mut Connection, id: Uuid) -> Result<()> {
    hot::MARK_USED.query().bind(id).execute(conn)?;
    Ok(())
}

/// Records each message's mailbox host, unless it has one.
pub fn note_mailboxes(conn: &mut Connection, found: &[(Uuid, MailboxHost)]) -> Result<()> {
    let mut found = found.to_vec();
    found.sort();
    hot::NOTE_MAILBOXES.query().column(&found, |it| it.0).column(&found, |it| it.1.as_str()).execute(conn)?;
    Ok(())
}

/// Gives a locked, open message new content. The new revision voids a claim that was planned on the old.
pub fn reseal(conn: &mut Connection, id: Uuid, payload: &[u8]) -> Result<()> {
    let new = (messages::payload.eq(payload), messages::revision.eq(messages::revision + 1));
    diesel::update(messages::table.find(id)).set(new).execute(conn)?;
    Ok(())
}

fn attempt(transition: &Transition) -> Option<&AttemptResult> {
    transition.event.as_ref()?.attempt.as_ref()
}
