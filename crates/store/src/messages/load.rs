//! Reads messages for the rules. One in a state that this release does not know counts as absent, except to
//! [`lock_unless_final`].

use std::collections::HashMap;

use diesel::prelude::*;
use uuid::Uuid;

use super::{Loaded, final_states, open_states};
use crate::names::{LoadKnown, has_unknown_name};
use crate::tables::{messages, outbox};
use crate::{Connection, Result, hot};

/// One answer for each id, in order.
pub fn load(conn: &mut Connection, ids: &[Uuid]) -> Result<Vec<Option<Loaded>>> {
    let found =
        messages::table.filter(messages::id.eq_any(ids)).select(Loaded::as_select()).load_known(conn)?;
    let found: HashMap<_, _> = found.into_iter().map(|loaded: Loaded| (loaded.message.id, loaded)).collect();
    Ok(ids.iter().map(|id| found.get(id).cloned()).collect())
}

/// Locks the message until the transaction ends, so that a [`super::save`] in it cannot be outdated.
pub fn lock(conn: &mut Connection, id: Uuid) -> Result<Option<Loaded>> {
    Ok(messages::table.find(id).select(Loaded::as_select()).for_update().load_known(conn)?.pop())
}

/// Like [`lock`], for several messages. It leaves out, and does not lock, those that are final.
pub fn lock_open(conn: &mut Connection, ids: &[Uuid]) -> Result<Vec<Loaded>> {
    messages::table
        .filter(messages::id.eq_any(ids))
        .filter(messages::state.eq_any(open_states()))
        .select(Loaded::as_select())
        .order(messages::id)
        .for_update()
        .load_known(conn)
}

pub enum LockOutcome {
    Open(Box<Loaded>),
    /// A newer release has put it in a state that this one does not know.
    UnknownState,
    FinalOrErased,
}

/// Like [`lock`], but it does not lock a message that is final, as most are by the time their code is used.
pub fn lock_unless_final(conn: &mut Connection, id: Uuid) -> Result<LockOutcome> {
    let unfinished = messages::table.find(id).filter(messages::state.ne_all(final_states()));
    match unfinished.select(Loaded::as_select()).for_update().get_result(conn).optional() {
        row if has_unknown_name(&row) => Ok(LockOutcome::UnknownState),
        row => Ok(row?.map_or(LockOutcome::FinalOrErased, |loaded| LockOutcome::Open(Box::new(loaded)))),
    }
}

/// Every message that is not final.
pub fn open_ids(conn: &mut Connection) -> Result<Vec<Uuid>> {
    Ok(outbox::table.select(outbox::message_id).order(outbox::message_id).load(conn)?)
}

#[derive(QueryableByName)]
#[diesel(table_name = messages)]
struct TriedBefore {
    id: Uuid,
    provider: Option<String>,
}

/// For each message whose recipient has asked again within an hour: the provider of their last mail of that kind,
/// unless that mail is known to be delivered or used.
pub fn providers_tried_before(conn: &mut Connection, ids: &[Uuid]) -> Result<HashMap<Uuid, String>> {
    let found: Vec<TriedBefore> = hot::PROVIDERS_TRIED_BEFORE.query().bind(ids.to_vec()).load(conn)?;
    Ok(found.into_iter().filter_map(|row| Some((row.id, row.provider?))).collect())
}
