//! The senders' account of each provider and From domain that has failed since it last worked.

use chrono::TimeDelta;
use diesel::prelude::*;
use onceword_contracts::Timestamp;
use onceword_domain::health::{Account, State};

use crate::functions::clock_timestamp;
use crate::names::{AnyReason, Known, LoadKnown};
use crate::tables::provider_health;
use crate::{Connection, Result};

/// While mail meets a fault, senders renew its account well within this time.
const CURRENT_FOR: TimeDelta = TimeDelta::minutes(5);

#[derive(Debug, Clone)]
pub struct Record {
    pub provider: String,
    /// `None` for the provider as a whole.
    pub sender_domain: Option<String>,
    pub account: Account,
    pub renewed_at: Timestamp,
    pub age: TimeDelta,
}

impl Record {
    /// An older account may be of a fault that was mended while no mail came to show it.
    pub fn is_current(&self) -> bool {
        self.age < CURRENT_FOR
    }
}

pub fn all(conn: &mut Connection) -> Result<Vec<Record>> {
    type Columns = (String, String, Known<State>, AnyReason, Option<String>, bool, Timestamp);
    let rows: Vec<(Columns, Timestamp)> =
        provider_health::table.select((provider_health::all_columns, clock_timestamp())).load_known(conn)?;
    let record = |((provider, domain, state, reason, provider_code, is_risky, renewed_at), now): (
        Columns,
        Timestamp,
    )| Record {
        provider,
        sender_domain: Some(domain).filter(|domain| !domain.is_empty()),
        account: Account { state: state.0, reason: reason.0, provider_code, is_risky },
        renewed_at,
        age: now - renewed_at,
    };
    Ok(rows.into_iter().map(record).collect())
}

/// With no account, the scope works again. Gives the time of a new record about the provider as a whole.
pub fn save(
    conn: &mut Connection,
    name: &str,
    domain: Option<&str>,
    account: Option<&Account>,
) -> Result<Option<Timestamp>> {
    use provider_health::*;
    let domain = domain.unwrap_or_default();
    let Some(account) = account else {
        diesel::delete(table.find((name, domain))).execute(conn)?;
        return Ok(None);
    };
    let row = (
        state.eq(account.state.as_str()),
        reason.eq(account.reason.as_str()),
        provider_code.eq(&account.provider_code),
        is_risky.eq(account.is_risky),
        renewed_at.eq(clock_timestamp()),
    );
    let insert = diesel::insert_into(table).values((provider.eq(name), sender_domain.eq(domain), row));
    let upsert = insert.on_conflict((provider, sender_domain)).do_update().set(row);
    Ok(Some(upsert.returning(renewed_at).get_result(conn)?).filter(|_| domain.is_empty()))
}
