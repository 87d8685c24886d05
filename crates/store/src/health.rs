//! The senders' account of each provider and From domain that has failed since it last worked.

use chrono::TimeDelta;
use diesel::prelude::*;
use onceword_contracts::Timestamp;
use onceword_domain::health::{Account, State};
use onceword_domain::transitions::LONGEST_PAUSE;

use crate::functions::{clock_timestamp, onceword_now};
use crate::names::{AnyReason, Known, LoadKnown};
use crate::tables::{provider_checks, provider_health};
use crate::{Connection, Result};

#[derive(Debug, Clone)]
pub struct Record {
    pub provider: String,
    /// `None` for the provider as a whole.
    pub sender_domain: Option<String>,
    pub account: Account,
    pub renewed_at: Timestamp,
    pub age: TimeDelta,
    /// While a fault lasts, senders renew its account after each pause or check. An older one is no longer acted on.
    pub is_current: bool,
}

pub fn all(conn: &mut Connection) -> Result<Vec<Record>> {
    type Row = ((String, String, Known<State>, AnyReason, Option<String>, bool, Timestamp), Timestamp);
    let rows = provider_health::table.select((provider_health::all_columns, clock_timestamp()));
    let record =
        |((provider, domain, state, reason, provider_code, is_risky, renewed_at), now): Row| Record {
            provider,
            sender_domain: Some(domain).filter(|domain| !domain.is_empty()),
            account: Account { state: state.0, reason: reason.0, provider_code, is_risky },
            renewed_at,
            age: now - renewed_at,
            is_current: now < renewed_at + LONGEST_PAUSE + TimeDelta::minutes(2),
        };
    Ok(rows.load_known(conn)?.into_iter().map(record).collect())
}

/// With no account, the scope works again.
pub fn save(
    conn: &mut Connection,
    name: &str,
    domain: Option<&str>,
    account: Option<&Account>,
) -> Result<()> {
    use provider_health::*;
    let domain = domain.unwrap_or_default();
    let Some(account) = account else {
        return Ok(diesel::delete(table.find((name, domain))).execute(conn).map(drop)?);
    };
    let row = (
        state.eq(account.state.as_str()),
        reason.eq(account.reason.as_str()),
        provider_code.eq(&account.provider_code),
        is_risky.eq(account.is_risky),
        renewed_at.eq(clock_timestamp()),
    );
    let insert = diesel::insert_into(table).values((provider.eq(name), sender_domain.eq(domain), row));
    Ok(insert.on_conflict((provider, sender_domain)).do_update().set(row).execute(conn).map(drop)?)
}

#[derive(Default, Queryable)]
pub struct IdleChecks {
    pub passed_at: Option<Timestamp>,
    /// When it was last given a mail to `mail.canary_to`.
    pub mailed_at: Option<Timestamp>,
}

pub fn idle_checks(conn: &mut Connection, name: &str) -> Result<IdleChecks> {
    use provider_checks::{mailed_at, passed_at, table};
    Ok(table.find(name).select((passed_at, mailed_at)).get_result(conn).optional()?.unwrap_or_default())
}

pub fn note_passed_check(conn: &mut Connection, name: &str) -> Result<()> {
    use provider_checks::{passed_at, provider, table};
    let now = passed_at.eq(onceword_now().nullable());
    let insert = diesel::insert_into(table).values((provider.eq(name), now));
    Ok(insert.on_conflict(provider).do_update().set(now).execute(conn).map(drop)?)
}

pub fn note_canary(conn: &mut Connection, name: &str) -> Result<()> {
    use provider_checks::{mailed_at, provider, table};
    let now = mailed_at.eq(onceword_now().nullable());
    let insert = diesel::insert_into(table).values((provider.eq(name), now));
    Ok(insert.on_conflict(provider).do_update().set(now).execute(conn).map(drop)?)
}
