//! What an operator can turn off without a restart.

use std::collections::BTreeMap;

use diesel::prelude::*;
use onceword_contracts::AppName;

use crate::tables::app_switches;
use crate::{Connection, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, Queryable, Selectable)]
#[diesel(table_name = app_switches)]
pub struct Switches {
    pub signups_paused: bool,
    pub resends_paused: bool,
    pub admitted_percent: i32,
}

impl Default for Switches {
    fn default() -> Self {
        Self { signups_paused: false, resends_paused: false, admitted_percent: 100 }
    }
}

/// An application that is missing has the default switches.
pub fn all(conn: &mut Connection) -> Result<BTreeMap<AppName, Switches>> {
    let rows: Vec<(String, Switches)> =
        app_switches::table.select((app_switches::app, Switches::as_select())).load(conn)?;
    Ok(rows.into_iter().filter_map(|(name, switches)| Some((name.parse().ok()?, switches))).collect())
}

pub fn read(conn: &mut Connection, app: &AppName) -> Result<Switches> {
    Ok(all(conn)?.remove(app).unwrap_or_default())
}

/// One switch at a time, so that two operators do not undo each other's changes.
#[derive(Debug, Clone, Copy)]
pub enum SwitchUpdate {
    SignupsPaused(bool),
    ResendsPaused(bool),
    AdmittedPercent(i32),
}

pub fn change(conn: &mut Connection, app: &AppName, change: SwitchUpdate) -> Result<()> {
    use app_switches::{admitted_percent, resends_paused, signups_paused, table};
    let row = diesel::insert_into(table).values(app_switches::app.eq(app.as_str()));
    row.on_conflict_do_nothing().execute(conn)?;
    let update = diesel::update(table.find(app.as_str()));
    match change {
        SwitchUpdate::SignupsPaused(to) => update.set(signups_paused.eq(to)).execute(conn),
        SwitchUpdate::ResendsPaused(to) => update.set(resends_paused.eq(to)).execute(conn),
        SwitchUpdate::AdmittedPercent(to) => update.set(admitted_percent.eq(to)).execute(conn),
    }?;
    Ok(())
}
