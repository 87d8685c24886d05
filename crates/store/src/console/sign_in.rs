//! Personal keys and sessions. Only a digest of each is stored.

use diesel::prelude::*;
use onceword_contracts::Timestamp;

use crate::functions::onceword_now;
use crate::tables::{console_keys, console_sessions};
use crate::{Connection, Result};

#[derive(Queryable, Selectable, Insertable)]
#[diesel(table_name = console_keys)]
pub struct PersonalKey {
    pub digest: Vec<u8>,
    pub person: String,
    /// As text, because a newer release may have granted a role that this one lacks.
    pub roles: Vec<String>,
    /// `None` means every application.
    pub apps: Option<Vec<String>>,
    pub expires_at: Timestamp,
}

#[derive(Queryable, Selectable, Insertable)]
#[diesel(table_name = console_sessions)]
pub struct Session {
    pub digest: Vec<u8>,
    pub person: String,
    pub key_digest: Option<Vec<u8>>,
    /// The provider's own id of the person, which stays when their address changes.
    pub account: Option<String>,
    pub groups: Vec<String>,
    pub expires_at: Timestamp,
}

pub fn insert_key(conn: &mut Connection, key: &PersonalKey) -> Result<()> {
    diesel::insert_into(console_keys::table).values(key).execute(conn)?;
    Ok(())
}

/// Ends its sessions too. Returns the key, if the person had one.
pub fn delete_key(conn: &mut Connection, person: &str) -> Result<Option<PersonalKey>> {
    let key = diesel::delete(console_keys::table.filter(console_keys::person.eq(person)));
    Ok(key.returning(PersonalKey::as_returning()).get_result(conn).optional()?)
}

/// Expired ones too.
pub fn keys(conn: &mut Connection) -> Result<Vec<PersonalKey>> {
    Ok(console_keys::table.select(PersonalKey::as_select()).order(console_keys::person).load(conn)?)
}

pub fn live_key(conn: &mut Connection, digest: &[u8]) -> Result<Option<PersonalKey>> {
    let live = console_keys::table.find(digest).filter(console_keys::expires_at.gt(onceword_now()));
    Ok(live.select(PersonalKey::as_select()).get_result(conn).optional()?)
}

/// Also deletes the sessions that have expired.
pub fn insert_session(conn: &mut Connection, session: &Session) -> Result<()> {
    diesel::delete(console_sessions::table.filter(console_sessions::expires_at.le(onceword_now())))
        .execute(conn)?;
    diesel::insert_into(console_sessions::table).values(session).execute(conn)?;
    Ok(())
}

pub fn live_session(conn: &mut Connection, digest: &[u8]) -> Result<Option<Session>> {
    let live = console_sessions::table.find(digest).filter(console_sessions::expires_at.gt(onceword_now()));
    Ok(live.select(Session::as_select()).get_result(conn).optional()?)
}

pub fn delete_session(conn: &mut Connection, digest: &[u8]) -> Result<()> {
    diesel::delete(console_sessions::table.find(digest)).execute(conn)?;
    Ok(())
}

/// Of one person, or of everyone. Returns their number. A name with no vouched address ends in an id in brackets,
/// which `person` may leave out.
pub fn delete_sessions(conn: &mut Connection, person: Option<&str>) -> Result<usize> {
    let mut sessions = diesel::delete(console_sessions::table).into_boxed();
    if let Some(person) = person {
        let name = diesel::dsl::sql::<diesel::sql_types::Text>("split_part(person, ' (', 1)");
        sessions = sessions.filter(console_sessions::person.eq(person).or(name.eq(person)));
    }
    Ok(sessions.execute(conn)?)
}
