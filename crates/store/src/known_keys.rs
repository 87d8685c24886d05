//! The keys that this database was written with, by their ids.
//!
//! A process must hold each key that an api has made active, until an operator retires or replaces it. Without
//! one it would find no row, or open none, and take that for an answer.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use onceword_contracts::HeldKeys;

use crate::functions::pg_advisory_xact_lock;
use crate::tables::known_keys;
use crate::{Connection, Result, StoreError, transaction};

/// "owe keys" in ASCII.
const RECORDING_LOCK: i64 = 0x6f77_6520_6b65_7973;

/// For a database that has rows and no record. The newest live row tells which key is active.
const LEARN_FROM_ROWS: &str = "
    WITH newest (at, code, payload) AS (
        (SELECT code_issued_at, token_key_id, sealed FROM signups
            WHERE keep_until > onceword_now() ORDER BY keep_until DESC LIMIT 1)
        UNION ALL
        (SELECT created_at, token_digest, sealed_user_id FROM reset_links JOIN messages ON id = message_id
            WHERE reset_links.expires_at > onceword_now() ORDER BY reset_links.expires_at DESC LIMIT 1)
        UNION ALL
        (SELECT outbox.created_at, NULL, payload FROM outbox JOIN messages ON id = message_id
            ORDER BY outbox.created_at DESC LIMIT 1)
    )
    INSERT INTO known_keys (setting, id)
    SELECT setting, substring(value FOR 4) FROM (VALUES
        ('keys.index', (SELECT recipient_hash FROM messages ORDER BY created_at DESC LIMIT 1)),
        ('keys.code', (SELECT code FROM newest WHERE code IS NOT NULL ORDER BY at DESC LIMIT 1)),
        ('keys.payload', (SELECT payload FROM newest ORDER BY at DESC LIMIT 1))
    ) AS found (setting, value)
    WHERE value IS NOT NULL AND NOT EXISTS (SELECT FROM known_keys)
    ON CONFLICT DO NOTHING";

#[derive(Queryable, Selectable)]
pub struct KnownKey {
    pub id: Vec<u8>,
    pub is_retired: bool,
}

pub fn list(conn: &mut Connection, setting: &str) -> Result<Vec<KnownKey>> {
    let of_setting = known_keys::table.filter(known_keys::setting.eq(setting));
    Ok(of_setting.select(KnownKey::as_select()).order(known_keys::id).load(conn)?)
}

pub fn learn_from_rows(conn: &mut Connection) -> Result<()> {
    Ok(conn.batch_execute(LEARN_FROM_ROWS)?)
}

/// Fails with [`StoreError::WrongSettings`] if a key is missing. Says whether the active key is on record.
pub fn check(conn: &mut Connection, HeldKeys { setting, ids }: &HeldKeys) -> Result<bool> {
    let known = list(conn, setting)?;
    let name = setting.trim_start_matches("keys.");
    let active = known.iter().find(|key| key.id == ids[0]);
    let missing = known.iter().find(|key| !key.is_retired && !ids.contains(&key.id));
    let fault = match (active, missing) {
        (Some(key), _) if key.is_retired => {
            format!("its key {} was given up. Give it the deployment's present keys", hex::encode(&key.id))
        }
        (_, Some(missing)) => format!(
            "this database was written with key {}, and the setting has {}. Give it the deployment's own keys. If you \
             mean to give up the old key, and what was stored under it, run `onceword keys replace {name}`",
            hex::encode(&missing.id),
            Vec::from_iter(ids.iter().map(hex::encode)).join(", ")
        ),
        _ => return Ok(active.is_some()),
    };
    Err(StoreError::WrongSettings(format!("the setting {setting} is wrong: {fault}")))
}

/// For a process that writes with its keys: checks them all, and then records those that are newly active.
pub fn check_and_record(conn: &mut Connection, all: &[HeldKeys]) -> Result<()> {
    let check_all = |conn: &mut Connection| {
        all.iter().try_fold(true, |are_known, held| Ok::<_, StoreError>(check(conn, held)? && are_known))
    };
    if check_all(conn)? {
        return Ok(());
    }
    transaction(conn, |conn| {
        // Of two that start together with different keys, the second must see the first one's.
        diesel::select(pg_advisory_xact_lock(RECORDING_LOCK)).execute(conn)?;
        check_all(conn)?;
        let row =
            |held: &HeldKeys| (known_keys::setting.eq(held.setting), known_keys::id.eq(held.ids[0].clone()));
        let rows = Vec::from_iter(all.iter().map(row));
        diesel::insert_into(known_keys::table).values(rows).on_conflict_do_nothing().execute(conn)?;
        Ok(())
    })
}

pub fn retire(conn: &mut Connection, setting: &str, id: &[u8]) -> Result<()> {
    set_retired(conn, setting, id, true)
}

/// Makes these the database's keys. Returns the ids that it gave up.
pub fn replace(conn: &mut Connection, HeldKeys { setting, ids }: &HeldKeys) -> Result<Vec<Vec<u8>>> {
    transaction(conn, |conn| {
        let mut given_up = list(conn, setting)?;
        given_up.retain(|key| !key.is_retired && !ids.contains(&key.id));
        given_up.iter().try_for_each(|key| retire(conn, setting, &key.id))?;
        set_retired(conn, setting, &ids[0], false)?;
        Ok(given_up.into_iter().map(|key| key.id).collect())
    })
}

fn set_retired(conn: &mut Connection, setting: &str, id: &[u8], is_retired: bool) -> Result<()> {
    let state = known_keys::is_retired.eq(is_retired);
    diesel::insert_into(known_keys::table)
        .values((known_keys::setting.eq(setting), known_keys::id.eq(id), state))
        .on_conflict((known_keys::setting, known_keys::id))
        .do_update()
        .set(state)
        .execute(conn)?;
    Ok(())
}
