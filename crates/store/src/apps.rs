//! Finds out which application something belongs to, for an operator who has not said.

use std::collections::BTreeSet;

use diesel::prelude::*;
use onceword_contracts::AppName;
use uuid::Uuid;

use crate::tables::{messages, quota_counters, refusals, signups, suppressions};
use crate::{Connection, Result, app_names, reports};

/// Every application that has a mail, signup or refusal stored. It reads those tables whole.
pub fn with_rows(conn: &mut Connection) -> Result<BTreeSet<AppName>> {
    let mut names = messages::table.select(messages::app).distinct().load(conn)?;
    names.extend(signups::table.select(signups::app).distinct().load::<String>(conn)?);
    names.extend(refusals::table.select(refusals::app).distinct().load::<String>(conn)?);
    Ok(parse(names))
}

/// Those that have a mail, signup, refusal or suppression under one of `recipients`, or a quota under one of
/// `mailboxes`. Each hash is one application's, so this gives the hashes that were found.
pub fn known_hashes(
    conn: &mut Connection,
    recipients: &[Vec<u8>],
    mailboxes: &[Vec<u8>],
) -> Result<Vec<Vec<u8>>> {
    macro_rules! among {
        ($table:ident :: $column:ident, $hashes:expr) => {
            $table::table.filter($table::$column.eq_any($hashes)).select($table::$column.assume_not_null())
        };
    }
    Ok(among!(messages::recipient_hash, recipients)
        .union(among!(signups::recipient_hash, recipients).filter(signups::message_id.is_null()))
        .union(among!(refusals::recipient_hash, recipients))
        .union(among!(suppressions::recipient_hash, recipients))
        .union(among!(quota_counters::subject, mailboxes))
        .load(conn)?)
}

/// The owner of the message or signup that has this id. A signup's own row may be gone.
pub fn of_id(conn: &mut Connection, id: Uuid) -> Result<Option<AppName>> {
    let ids = [reports::ids_of_signup(conn, id)?, vec![id]].concat();
    let mail = messages::table.filter(messages::id.eq_any(ids));
    let signup = signups::table.find(id);
    Ok(parse(mail.select(messages::app).union(signup.select(signups::app)).load(conn)?).pop_first())
}

/// Those that have used this command id or correlation id. Accepted commands are sought only in `apps`.
pub fn of_callers_id(conn: &mut Connection, apps: &[&AppName], id: &str) -> Result<BTreeSet<AppName>> {
    let stored = Vec::from_iter(apps.iter().map(|app| app_names::stored(app, id)));
    let commanded = messages::table.filter(messages::command_id.eq_any(stored)).select(messages::app);
    let correlated = messages::table.filter(messages::correlation_id.eq(id)).select(messages::app);
    let refused = refusals::table.filter(refusals::command_id.eq(id)).select(refusals::app);
    Ok(parse(commanded.union(correlated).union(refused).load(conn)?))
}

fn parse(names: Vec<String>) -> BTreeSet<AppName> {
    names.iter().filter_map(|name| name.parse().ok()).collect()
}
