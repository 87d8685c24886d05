//! Which keys the live rows still need. Every digest and sealed value starts with the id of its key.

use std::collections::BTreeMap;

use diesel::dsl::{count_star, max, sql};
use diesel::expression::SqlLiteral;
use diesel::prelude::*;
use diesel::sql_types::{Array, Bytea};
use onceword_contracts::Timestamp;

use crate::retention::LINK_AFTERLIFE;
use crate::tables::{messages, outbox, reset_links, signups};
use crate::{Connection, Result};

pub struct KeyUse {
    pub key_id: Vec<u8>,
    pub rows: i64,
    /// When the last of them expires. A mail whose outcome is unknown can outlast this.
    pub until: Timestamp,
}

/// Rows of one table that need the same keys: the keys' ids, the number of rows, and the last expiry.
type Group = (Vec<Vec<u8>>, i64, Timestamp);

pub fn of_code_ring(conn: &mut Connection) -> Result<Vec<KeyUse>> {
    let signups = live_signups(conn, "ARRAY[token_key_id, code_digest] || replaced_digests")?;
    Ok(by_key([signups, live_links(conn, "ARRAY[token_digest]")?].concat()))
}

pub fn of_payload_ring(conn: &mut Connection) -> Result<Vec<KeyUse>> {
    let signups = live_signups(conn, "ARRAY[sealed]")?;
    let links = live_links(conn, "ARRAY[sealed_user_id]")?;
    // Only messages that are not final have a payload, and the outbox lists those.
    let key_ids = key_ids("ARRAY[payload]");
    let messages = outbox::table
        .inner_join(messages::table.on(messages::id.eq(outbox::message_id)))
        .group_by(key_ids.clone())
        .select((key_ids, count_star(), max(messages::expires_at).assume_not_null()))
        .load(conn)?;
    Ok(by_key([signups, links, messages].concat()))
}

fn live_signups(conn: &mut Connection, values: &'static str) -> Result<Vec<Group>> {
    Ok(signups::table
        .filter(signups::keep_until.gt(crate::now(conn)?))
        .group_by(key_ids(values))
        .select((key_ids(values), count_star(), max(signups::keep_until).assume_not_null()))
        .load(conn)?)
}

fn live_links(conn: &mut Connection, values: &'static str) -> Result<Vec<Group>> {
    let groups: Vec<Group> = reset_links::table
        .filter(reset_links::expires_at.gt(crate::now(conn)? - LINK_AFTERLIFE))
        .group_by(key_ids(values))
        .select((key_ids(values), count_star(), max(reset_links::expires_at).assume_not_null()))
        .load(conn)?;
    Ok(groups.into_iter().map(|(ids, rows, expiry)| (ids, rows, expiry + LINK_AFTERLIFE)).collect())
}

/// The distinct key ids in an array of a row's values. It is text because the DSL has no `unnest`.
fn key_ids(values: &'static str) -> SqlLiteral<Array<Bytea>> {
    sql(&format!(
        "ARRAY(SELECT DISTINCT substring(value FOR 4) FROM unnest({values}) value WHERE value IS NOT NULL)"
    ))
}

fn by_key(groups: Vec<Group>) -> Vec<KeyUse> {
    let mut uses = BTreeMap::new();
    for (key_ids, rows, until) in groups {
        for key_id in key_ids {
            let key_use = uses.entry(key_id.clone()).or_insert(KeyUse { key_id, rows: 0, until });
            key_use.rows += rows;
            key_use.until = key_use.until.max(until);
        }
    }
    uses.into_values().collect()
}
