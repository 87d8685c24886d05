//! Counters of sends. A send is counted first and refunded if it is refused, so the usual case is one write.

use std::collections::{BTreeMap, BTreeSet};

use diesel::prelude::*;
use onceword_contracts::{AppName, Timestamp};
use onceword_domain::quotas::{Counter, Usage};

use crate::names::{Known, LoadKnown, row_of};
use crate::tables::quota_counters;
use crate::{Connection, Result, app_names, hot};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Queryable, QueryableByName, Selectable)]
#[diesel(table_name = quota_counters)]
pub struct CounterId {
    #[diesel(deserialize_as = Known<Counter>)]
    pub counter: Counter,
    /// The hash of a mailbox or network.
    pub subject: Vec<u8>,
}

row_of! {
    #[derive(QueryableByName)]
    #[diesel(table_name = quota_counters)]
    UsageRow for Usage {
        hour_sends: i32,
        hour_tagged: i32,
        hour_ends_at: Timestamp,
        day_sends: i32,
        day_tagged: i32,
        day_ends_at: Timestamp,
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Sends {
    pub all: i32,
    pub tagged: i32,
}

#[derive(QueryableByName)]
struct CounterRow {
    #[diesel(embed)]
    id: CounterId,
    #[diesel(embed)]
    usage: UsageRow,
}

/// The subject of [`Counter::AllAnonymous`].
pub fn whole_application(app: &AppName) -> Vec<u8> {
    app_names::stored(app, "").into_bytes()
}

/// The map's order is the order in which counters must be locked.
pub type SendsByCounter<'a> = BTreeMap<&'a CounterId, Sends>;
pub type UsageByCounter = BTreeMap<CounterId, Usage>;

/// Locks the counters, adds the sends, and returns the new totals. Costs nothing if there is none.
pub fn add(conn: &mut Connection, sends: &SendsByCounter<'_>, now: Timestamp) -> Result<UsageByCounter> {
    if sends.is_empty() {
        return Ok(UsageByCounter::new());
    }
    let sends = Vec::from_iter(sends);
    let rows: Vec<CounterRow> = hot::ADD_SENDS
        .query()
        .column(&sends, |(id, _)| id.counter.to_string())
        .column(&sends, |(id, _)| &id.subject[..])
        .column(&sends, |(_, sends)| sends.all)
        .bind(now)
        .column(&sends, |(_, sends)| sends.tagged)
        .load(conn)?;
    Ok(rows.into_iter().map(|row| (row.id, row.usage.into())).collect())
}

/// Takes back what [`add`] counted in this transaction, and leaves no empty counter behind.
pub fn refund(conn: &mut Connection, sends: &SendsByCounter<'_>) -> Result<()> {
    let sends = Vec::from_iter(sends);
    hot::REFUND_SENDS
        .query()
        .column(&sends, |(id, _)| id.counter.to_string())
        .column(&sends, |(id, _)| &id.subject[..])
        .column(&sends, |(_, sends)| sends.all)
        .column(&sends, |(_, sends)| sends.tagged)
        .execute(conn)?;
    Ok(())
}

/// Every counter of these subjects, without a lock. Their windows may have ended.
pub fn read(conn: &mut Connection, subjects: &[&[u8]]) -> Result<UsageByCounter> {
    quota_counters::table
        .filter(quota_counters::subject.eq_any(subjects))
        .select((CounterId::as_select(), UsageRow::as_select()))
        .load_known::<(CounterId, UsageRow)>(conn)
        .map(|rows| rows.into_iter().map(|(id, usage)| (id, usage.into())).collect())
}

/// Deletes these subjects' counters, in the order of their locks, and returns their number.
pub fn clear(conn: &mut Connection, subjects: &[Vec<u8>]) -> Result<usize> {
    let in_use = read(conn, &Vec::from_iter(subjects.iter().map(Vec::as_slice)))?;
    let delete = |counter: Counter| {
        let of_subjects = quota_counters::table.filter(quota_counters::subject.eq_any(subjects));
        Ok(diesel::delete(of_subjects.filter(quota_counters::counter.eq(counter.to_string())))
            .execute(conn)?)
    };
    BTreeSet::from_iter(in_use.keys().map(|id| id.counter)).into_iter().map(delete).sum()
}
