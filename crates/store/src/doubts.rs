//! A provider is in doubt once it has left a mail's outcome unknown. All senders share that through this table.

use diesel::dsl::{array, exists};
use diesel::prelude::*;
use onceword_contracts::{Reason, Timestamp};
use onceword_domain::doubt::Doubt;

use crate::functions::onceword_now;
use crate::names::{AnyReasonOrNull, row_of};
use crate::tables::{messages, outbox, provider_doubts};
use crate::{Connection, Result};

row_of! {
    #[diesel(table_name = provider_doubts)]
    DoubtRow for Doubt {
        provider: String,
        #[diesel(deserialize_as = AnyReasonOrNull)]
        reason: Option<Reason>,
        since: Timestamp,
        renewed_at: Timestamp,
        rest_until: Timestamp,
        has_failed_again: bool,
        is_down: bool,
        cannot_search: bool,
        has_failed_check: bool,
        lifted_at: Option<Timestamp>,
    }
}

pub fn all(conn: &mut Connection) -> Result<Vec<Doubt>> {
    Ok(provider_doubts::table
        .select(DoubtRow::as_select())
        .load(conn)?
        .into_iter()
        .map(Doubt::from)
        .collect())
}

/// Locks the row, if there is one, until the transaction ends.
pub fn lock(conn: &mut Connection, provider: &str) -> Result<Option<Doubt>> {
    let doubt = provider_doubts::table.find(provider).select(DoubtRow::as_select());
    Ok(doubt.for_update().get_result(conn).optional()?.map(Doubt::from))
}

pub fn save(conn: &mut Connection, doubt: &Doubt) -> Result<()> {
    use provider_doubts::*;
    let row = (
        provider.eq(&doubt.provider),
        reason.eq(doubt.reason.map(Reason::as_str)),
        since.eq(doubt.since),
        renewed_at.eq(doubt.renewed_at),
        rest_until.eq(doubt.rest_until),
        has_failed_again.eq(doubt.has_failed_again),
        is_down.eq(doubt.is_down),
        cannot_search.eq(doubt.cannot_search),
        has_failed_check.eq(doubt.has_failed_check),
        lifted_at.eq(doubt.lifted_at),
    );
    diesel::insert_into(table).values(row).on_conflict(provider).do_update().set(row).execute(conn)?;
    Ok(())
}

pub fn delete(conn: &mut Connection, provider: &str) -> Result<()> {
    diesel::delete(provider_doubts::table.find(provider)).execute(conn)?;
    Ok(())
}

/// Whether a mail that has not expired still has an unknown outcome at this provider.
pub fn has_unknown_mail(conn: &mut Connection, provider: &str) -> Result<bool> {
    let put_off = outbox::table.filter(outbox::due_at.ne(outbox::created_at)).select(outbox::message_id);
    let unknown = messages::table
        .filter(messages::id.eq_any(array(put_off)))
        .filter(messages::provider.eq(provider))
        .filter(messages::unknown_since.is_not_null())
        .filter(messages::expires_at.gt(onceword_now()))
        .select(messages::id);
    Ok(diesel::select(exists(unknown)).get_result(conn)?)
}
