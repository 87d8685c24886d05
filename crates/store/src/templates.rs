//! Published template versions, which never change.

use std::collections::BTreeMap;

use diesel::prelude::*;
use onceword_contracts::{AppName, MailKind, Timestamp};

use crate::names::{Known, LoadKnown};
use crate::tables::template_versions;
use crate::{Connection, Result, StoreError, app_names};

/// From relative path to text.
pub type Files = BTreeMap<String, String>;

#[derive(Debug, PartialEq, Eq)]
pub enum Publication {
    New,
    AlreadyPublished,
    /// The name is taken by other content.
    Conflict,
}

pub struct PublishedVersion {
    pub app: AppName,
    pub kind: MailKind,
    pub version: String,
    pub digest: String,
    pub published_at: Timestamp,
}

pub fn publish(
    conn: &mut Connection,
    app: &AppName,
    kind: MailKind,
    version: &str,
    digest: &str,
    files: &Files,
    base_version: Option<&str>,
) -> Result<Publication> {
    let version = &app_names::stored(app, version);
    let inserted = diesel::insert_into(template_versions::table)
        .values((
            template_versions::kind.eq(kind.as_str()),
            template_versions::version.eq(version),
            template_versions::digest.eq(digest),
            template_versions::files.eq(serde_json::json!(files)),
            template_versions::base_version.eq(base_version),
        ))
        .on_conflict_do_nothing()
        .execute(conn)?;
    if inserted > 0 {
        return Ok(Publication::New);
    }
    let published = template_versions::table.find((kind.as_str(), version));
    let stored: String = published.select(template_versions::digest).get_result(conn)?;
    Ok(if stored == digest { Publication::AlreadyPublished } else { Publication::Conflict })
}

pub fn files(conn: &mut Connection, app: &AppName, kind: MailKind, version: &str) -> Result<Option<Files>> {
    let published = template_versions::table.find((kind.as_str(), app_names::stored(app, version)));
    let files = published.select(template_versions::files).get_result(conn).optional()?;
    files.map(serde_json::from_value).transpose().map_err(|error| StoreError::Failed(error.to_string()))
}

/// The version from which it was copied, if the console published it.
pub fn base_version(
    conn: &mut Connection,
    app: &AppName,
    kind: MailKind,
    version: &str,
) -> Result<Option<String>> {
    let published = template_versions::table.find((kind.as_str(), app_names::stored(app, version)));
    Ok(published.select(template_versions::base_version).get_result(conn).optional()?.flatten())
}

/// Of every application.
pub fn list(conn: &mut Connection) -> Result<Vec<PublishedVersion>> {
    use template_versions::{digest, kind, published_at, table, version};
    let rows: Vec<(Known<MailKind>, String, String, Timestamp)> =
        table.select((kind, version, digest, published_at)).order((kind, published_at)).load_known(conn)?;
    let published = |row: (Known<MailKind>, String, String, Timestamp)| {
        let (app, name) = app_names::split(&row.1);
        PublishedVersion { app, kind: row.0.into(), version: name.into(), digest: row.2, published_at: row.3 }
    };
    Ok(rows.into_iter().map(published).collect())
}
