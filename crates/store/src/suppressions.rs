//! Addresses that mail is withheld from for a while.

use onceword_contracts::lookup::SuppressionReport;

use crate::row::row;
use crate::statement::sql;
use crate::{Connection, Result};

row!(SuppressionReport { reason, blocks_recovery, created_at, expires_at });

/// Never shortens a suppression.
pub fn add(conn: &mut Connection, recipient_hash: &[u8], suppression: &SuppressionReport) -> Result<()> {
    sql("
        INSERT INTO suppressions AS old (recipient_hash, blocks_recovery, reason, created_at, expires_at)
        VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (recipient_hash, blocks_recovery) DO UPDATE
            SET reason = excluded.reason, created_at = excluded.created_at, expires_at = excluded.expires_at
            WHERE old.expires_at < excluded.expires_at")
    .bind(recipient_hash)
    .bind(suppression.blocks_recovery)
    .bind(suppression.reason.as_str())
    .bind(suppression.created_at)
    .bind(suppression.expires_at)
    .run(conn)
    .map(drop)
}

/// The widest suppression that is in force.
pub fn of_recipient(conn: &mut Connection, recipient_hash: &[u8]) -> Result<Option<SuppressionReport>> {
    sql("
        SELECT $columns FROM suppressions WHERE recipient_hash = $1 AND expires_at > onceword_now()
        ORDER BY blocks_recovery DESC LIMIT 1")
    .bind(recipient_hash)
    .optional(conn)
}

/// `false` when there was none.
pub fn lift(conn: &mut Connection, recipient_hash: &[u8]) -> Result<bool> {
    sql("DELETE FROM suppressions WHERE recipient_hash = $1")
        .bind(recipient_hash)
        .run(conn)
        .map(|rows| rows > 0)
}
