//! Gathers the cases of all applications that know an address or id.

use std::cmp::Reverse;

use onceword_contracts::Address;
use onceword_keys::IndexKey;
use onceword_settings::AppSettings;
use onceword_store::{Connection, Result, apps};

use crate::Case;
use crate::case::{as_callers_id, uuid_in};

/// The cases within `among`, where the application that was asked last comes first. If none knows the address,
/// this is the empty case of the first of `among`.
pub fn of_address(
    conn: &mut Connection,
    among: &[&AppSettings],
    index: &IndexKey,
    address: &Address,
) -> Result<Vec<Case>> {
    let indexes = among.iter().map(|app| index.for_app(&app.name));
    let (recipients, mailboxes): (Vec<_>, Vec<_>) =
        indexes.map(|index| (index.recipient(address), index.mailbox(address))).unzip();
    let known = apps::known_hashes(conn, &recipients, &mailboxes)?;
    let knows =
        |at: usize, _: &AppSettings| known.contains(&recipients[at]) || known.contains(&mailboxes[at]);
    gather(among, knows, |app| Case::of_address(conn, app, &index.for_app(&app.name), address))
}

/// Like [`of_address`]. Only a command id or a correlation id can be known to more than one.
pub fn of_id(conn: &mut Connection, among: &[&AppSettings], typed: &str) -> Result<Vec<Case>> {
    let names = Vec::from_iter(among.iter().map(|app| &app.name));
    let mut knowing = apps::of_callers_id(conn, &names, as_callers_id(typed))?;
    knowing.extend(uuid_in(typed).map(|id| apps::of_id(conn, id)).transpose()?.flatten());
    gather(among, |_, app| knowing.contains(&app.name), |app| Case::of_id(conn, &app.name, typed))
}

/// The case of a message or signup whose application may be gone from the settings.
pub fn of_id_anywhere(conn: &mut Connection, typed: &str) -> Result<Option<Case>> {
    let owner = uuid_in(typed).map(|id| apps::of_id(conn, id)).transpose()?.flatten();
    owner.map(|app| Case::of_id(conn, &app, typed)).transpose()
}

fn gather(
    among: &[&AppSettings],
    knows: impl Fn(usize, &AppSettings) -> bool,
    case_of: impl FnMut(&AppSettings) -> Result<Case>,
) -> Result<Vec<Case>> {
    let mut knowing =
        Vec::from_iter(among.iter().enumerate().filter(|(at, app)| knows(*at, app)).map(|(_, app)| *app));
    if knowing.is_empty() {
        knowing.extend(among.first().copied());
    }
    let mut cases = knowing.into_iter().map(case_of).collect::<Result<Vec<_>>>()?;
    cases.sort_by_key(|case| Reverse(case.last_asked_at()));
    Ok(cases)
}
