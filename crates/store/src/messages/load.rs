//! Reads messages for the rules. One in a state that this release does not know counts as absent, except to
//! [`lock_unless_final`].

use std::collections::HashMap;

use diesel::connection::DefaultLoadingMode;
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

/// Locks the messages until the transaction ends, so that a [`super::save`] in it cannot be outdated.
pub fn lock(conn: &mut Connection, ids: &[Uuid]) -> Result<Vec<Loaded>> {
    let chosen = messages::table.filter(messages::id.eq_any(ids)).order(messages::id);
    chosen.select(Loaded::as_select()).for_update().load_known(conn)
}

/// Like [`lock`], but it leaves out, and does not lock, those that are final.
pub fn lock_open(conn: &mut Connection, ids: &[Uuid]) -> Result<Vec<Loaded>> {
    messages::table
        .filter(messages::id.eq_any(ids))
        .filter(messages::state.eq_any(open_states()))
        .select(Loaded::as_select())
        .order(messages::id)
        .for_update()
        .load_known(conn)
}

#[derive(Default)]
pub struct Unfinished {
    pub open: Vec<Loaded>,
    /// A newer release has put some message in a state that this one does not know.
    pub has_unknown_state: bool,
}

/// Like [`lock_open`], but it also locks the messages in a state that it does not know. Costs nothing without an id.
pub fn lock_unless_final(conn: &mut Connection, ids: &[Uuid]) -> Result<Unfinished> {
    let mut found = Unfinished::default();
    if ids.is_empty() {
        return Ok(found);
    }
    let unfinished =
        messages::table.filter(messages::id.eq_any(ids)).filter(messages::state.ne_all(final_states()));
    let locked = unfinished.select(Loaded::as_select()).order(messages::id).for_update();
    for row in locked.load_iter::<Loaded, DefaultLoadingMode>(conn)? {
        match row {
            row if has_unknown_name(&row) => found.has_unknown_state = true,
            row => found.open.push(row?),
        }
    }
    Ok(found)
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
