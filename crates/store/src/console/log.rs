//! Who searched for what, and who changed what. The database refuses to change an entry, and only retention deletes one.

use diesel::prelude::*;
use onceword_contracts::Timestamp;

use crate::tables::console_log;
use crate::{Connection, Result};

#[derive(Debug, Clone, PartialEq, Eq, Queryable, Selectable, Insertable)]
#[diesel(table_name = console_log)]
pub struct NewEntry {
    pub person: String,
    /// The role and application that may read it. `None` where it concerns no single one.
    pub role: Option<String>,
    pub app: Option<String>,
    pub action: String,
    /// Never a recipient's whole address, or an id that a caller chose.
    pub detail: String,
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = console_log)]
pub struct Entry {
    pub id: i64,
    pub at: Timestamp,
    #[diesel(embed)]
    pub log_entry: NewEntry,
}

/// What one role lets a person read. `apps` is `None` for every application.
pub struct Reach {
    pub role: &'static str,
    pub apps: Option<Vec<String>>,
}

pub fn append(conn: &mut Connection, log_entry: &NewEntry) -> Result<()> {
    diesel::insert_into(console_log::table).values(log_entry).execute(conn)?;
    Ok(())
}

pub fn newest(conn: &mut Connection) -> Result<Option<Entry>> {
    Ok(console_log::table.select(Entry::as_select()).order(console_log::id.desc()).first(conn).optional()?)
}

/// How often the person has done this since that time.
pub fn count_since(conn: &mut Connection, person: &str, action: &str, since: Timestamp) -> Result<i64> {
    use console_log::{at, id, table};
    let last_older: Option<i64> =
        table.filter(at.lt(since)).select(id).order(id.desc()).first(conn).optional()?;
    let own = table.filter(console_log::person.eq(person)).filter(console_log::action.eq(action));
    Ok(own.filter(id.gt(last_older.unwrap_or_default())).count().get_result(conn)?)
}

/// Newest first: the reader's own entries, and those within their reach.
pub fn page(
    conn: &mut Connection,
    reader: &str,
    reach: &[Reach],
    before: i64,
    limit: i64,
) -> Result<Vec<Entry>> {
    use console_log::{app, id, person, role, table};
    let mut visible = table.filter(person.eq(reader)).into_boxed();
    for reach in reach {
        visible = match &reach.apps {
            Some(apps) => visible.or_filter(role.eq(reach.role).and(app.eq_any(apps))),
            None => visible.or_filter(role.eq(reach.role).or(role.is_null())),
        };
    }
    Ok(visible.filter(id.lt(before)).select(Entry::as_select()).order(id.desc()).limit(limit).load(conn)?)
}
