//! Template versions that are being written. Unlike published ones, they change.
//!
//! A draft is the rows of one application that have one name: one for each kind of mail that it changes.

use diesel::prelude::*;
use onceword_contracts::{AppName, MailKind, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::names::{Known, LoadKnown, StoredApp};
use crate::tables::template_drafts;
use crate::templates::Files;
use crate::{Connection, Result, StoreError};

/// All of a row but its files.
#[derive(Debug, Clone, Queryable, Selectable)]
#[diesel(table_name = template_drafts)]
pub struct DraftRow {
    pub id: Uuid,
    #[diesel(deserialize_as = StoredApp)]
    pub app: AppName,
    #[diesel(deserialize_as = Known<MailKind>)]
    pub kind: MailKind,
    pub version: String,
    /// The version that it was copied from.
    pub base_version: String,
    pub revision: i32,
    /// The one who changed it last comes last.
    pub authors: Vec<String>,
    pub author_accounts: Vec<String>,
    #[diesel(deserialize_as = Value)]
    pub unapproved: Authors,
    pub approved_by: Option<String>,
    /// Set once every change is approved.
    pub approved_digest: Option<String>,
    pub changed_at: Timestamp,
}

/// One person. An address can change, and an account at the sign-in provider stays.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    pub name: String,
    pub accounts: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Authors(pub Vec<Author>);

impl TryFrom<Value> for Authors {
    type Error = serde_json::Error;

    fn try_from(stored: Value) -> Result<Self, Self::Error> {
        serde_json::from_value(stored).map(Self)
    }
}

/// Inserts or replaces it.
pub fn save(conn: &mut Connection, row: &DraftRow, files: &Files) -> Result<()> {
    use template_drafts as column;
    let fixed = (
        column::id.eq(row.id),
        column::app.eq(row.app.as_str()),
        column::kind.eq(row.kind.as_str()),
        column::version.eq(&row.version),
    );
    let [files, unapproved] = [json!(files), json!(row.unapproved.0)];
    let changing = (
        column::base_version.eq(&row.base_version),
        column::files.eq(&files),
        column::revision.eq(row.revision),
        column::authors.eq(&row.authors),
        column::author_accounts.eq(&row.author_accounts),
        column::unapproved.eq(&unapproved),
        column::approved_by.eq(&row.approved_by),
        column::approved_digest.eq(&row.approved_digest),
        column::changed_at.eq(row.changed_at),
    );
    let insert = diesel::insert_into(column::table).values((fixed, changing));
    insert.on_conflict(column::id).do_update().set(changing).execute(conn)?;
    Ok(())
}

/// Every row of the draft that has this row, oldest first. They stay locked until the transaction ends.
pub fn lock(conn: &mut Connection, id: Uuid) -> Result<Vec<(DraftRow, Files)>> {
    use template_drafts as column;
    let name = column::table.find(id).select((column::app, column::version));
    let Some((app, name)) = name.get_result::<(String, String)>(conn).optional()? else {
        return Ok(Vec::new());
    };
    let rows = || column::table.filter(column::app.eq(&app).and(column::version.eq(&name))).order(column::id);
    // A second statement also sees the rows that were added while the first one waited.
    rows().select(column::id).for_update().execute(conn)?;
    let rows: Vec<(DraftRow, Value)> =
        rows().select((DraftRow::as_select(), column::files)).load_known(conn)?;
    let read = |files| serde_json::from_value(files).map_err(|error| StoreError::Failed(error.to_string()));
    rows.into_iter().map(|(row, files)| Ok((row, read(files)?))).collect()
}

/// The rows that were changed last come first.
pub fn list(conn: &mut Connection, app: &AppName) -> Result<Vec<DraftRow>> {
    use template_drafts as column;
    let rows = column::table.filter(column::app.eq(app.as_str())).select(DraftRow::as_select());
    rows.order((column::changed_at.desc(), column::id)).load_known(conn)
}

pub fn delete(conn: &mut Connection, app: &AppName, name: &str) -> Result<()> {
    let rows = template_drafts::app.eq(app.as_str()).and(template_drafts::version.eq(name));
    diesel::delete(template_drafts::table.filter(rows)).execute(conn)?;
    Ok(())
}
