//! Addresses that get no codes for a while, and may get other mail only slowly.

use std::collections::HashMap;

use diesel::dsl::case_when;
use diesel::prelude::*;
use diesel::query_dsl::methods;
use onceword_contracts::lookup::SuppressionReport;

use crate::functions::onceword_now;
use crate::names::AnyReason;
use crate::tables::suppressions;
use crate::{Connection, Result};

#[must_use]
#[derive(Debug, PartialEq, Eq)]
pub enum LiftOutcome {
    Lifted,
    NotSuppressed,
}

/// Prolongs a suppression of the same reach, and never shortens it. One that is still in force keeps its beginning.
pub fn add(conn: &mut Connection, recipient_hash: &[u8], suppression: &SuppressionReport) -> Result<()> {
    let key = (
        suppressions::recipient_hash.eq(recipient_hash),
        suppressions::blocks_recovery.eq(suppression.blocks_recovery),
    );
    let details = (
        suppressions::reason.eq(suppression.reason.as_str()),
        suppressions::expires_at.eq(suppression.expires_at),
    );
    let is_in_force = suppressions::expires_at.gt(suppression.created_at);
    let beginning = case_when(is_in_force, suppressions::created_at).otherwise(suppression.created_at);
    let upsert = diesel::insert_into(suppressions::table)
        .values((key, details, suppressions::created_at.eq(suppression.created_at)))
        .on_conflict((suppressions::recipient_hash, suppressions::blocks_recovery))
        .do_update()
        .set((details, suppressions::created_at.eq(beginning)));
    methods::FilterDsl::filter(upsert, suppressions::expires_at.lt(suppression.expires_at)).execute(conn)?;
    Ok(())
}

pub fn of_recipient(conn: &mut Connection, recipient_hash: &[u8]) -> Result<Option<SuppressionReport>> {
    Ok(of_recipients(conn, &[recipient_hash])?.into_values().next())
}

/// The suppressions in force, by recipient. Of two, it gives the one that also slows recovery mail.
pub fn of_recipients(
    conn: &mut Connection,
    recipient_hashes: &[&[u8]],
) -> Result<HashMap<Vec<u8>, SuppressionReport>> {
    let found = suppressions::table
        .filter(suppressions::recipient_hash.eq_any(recipient_hashes))
        .filter(suppressions::expires_at.gt(onceword_now()))
        .select((
            suppressions::recipient_hash,
            suppressions::reason,
            suppressions::blocks_recovery,
            suppressions::created_at,
            suppressions::expires_at,
        ))
        .order(suppressions::blocks_recovery)
        .load(conn)?;
    let by_recipient = |(recipient_hash, AnyReason(reason), blocks_recovery, created_at, expires_at)| {
        (recipient_hash, SuppressionReport { reason, blocks_recovery, created_at, expires_at })
    };
    Ok(found.into_iter().map(by_recipient).collect())
}

pub fn lift(conn: &mut Connection, recipient_hash: &[u8]) -> Result<LiftOutcome> {
    let of_recipient = suppressions::table.filter(suppressions::recipient_hash.eq(recipient_hash));
    let deleted = diesel::delete(of_recipient).execute(conn)?;
    Ok(if deleted > 0 { LiftOutcome::Lifted } else { LiftOutcome::NotSuppressed })
}
