//! The times in which mail that a provider took did not arrive as usual.

use std::ops::Range;

use diesel::prelude::*;
use onceword_contracts::Timestamp;
use onceword_domain::arrival::{Measure, Scope, Trouble};

use crate::names::{Known, LoadKnown};
use crate::tables::arrival_troubles::{mailbox, measure, provider, since, table, until};
use crate::{Connection, Result};

/// Oldest first. Some have ended.
pub fn all(conn: &mut Connection) -> Result<Vec<Trouble>> {
    type Row = (String, String, Known<Measure>, Timestamp, Option<Timestamp>);
    let trouble = |row: Row| Trouble {
        scope: Scope { provider: row.0, mailbox: Some(row.1).filter(|it| !it.is_empty()), measure: row.2.0 },
        since: row.3,
        until: row.4,
    };
    Ok(table.order(since).load_known(conn)?.into_iter().map(trouble).collect())
}

pub fn open(conn: &mut Connection) -> Result<Vec<Trouble>> {
    Ok(all(conn)?.into_iter().filter(|trouble| trouble.until.is_none()).collect())
}

pub fn save(conn: &mut Connection, trouble: &Trouble) -> Result<()> {
    let Trouble { scope, .. } = trouble;
    let row = (
        provider.eq(&scope.provider),
        mailbox.eq(scope.mailbox.as_deref().unwrap_or_default()),
        measure.eq(scope.measure.as_str()),
        since.eq(trouble.since),
        until.eq(trouble.until),
    );
    let insert = diesel::insert_into(table).values(row).on_conflict((provider, mailbox, measure, since));
    insert.do_update().set(until.eq(trouble.until)).execute(conn)?;
    Ok(())
}

/// Also deletes those of the future, which a clock that stepped back has left.
pub fn keep_only(conn: &mut Connection, period: Range<Timestamp>) -> Result<()> {
    diesel::delete(table.filter(until.lt(period.start).or(since.gt(period.end)))).execute(conn)?;
    Ok(())
}
