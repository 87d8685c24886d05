//! Whether the database's disk is full. Reads and small updates still work then, so only a failed write shows it.

use std::sync::atomic::{AtomicBool, Ordering};

use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Bool;

use crate::{Connection, Result, StoreError};

/// A write of this process has met a full disk, and the database does not say so yet.
static IS_UNTOLD: AtomicBool = AtomicBool::new(false);

pub(crate) fn note_full() {
    IS_UNTOLD.store(true, Ordering::Relaxed);
}

/// Tells the other processes and `doctor`, by an update that needs no new page.
pub fn tell_if_full(conn: &mut Connection) -> Result<()> {
    if IS_UNTOLD.swap(false, Ordering::Relaxed) {
        conn.batch_execute(
            "UPDATE last_seen SET full_at = clock_timestamp(), written_by = txid_current()
            WHERE onceword_change() IS NULL",
        )?;
    }
    Ok(())
}

/// Fails if a write has met a full disk in the last 30 s.
pub fn ensure_room(conn: &mut Connection) -> Result<()> {
    let was_full =
        "EXISTS (SELECT FROM last_seen WHERE abs(extract(epoch FROM clock_timestamp() - full_at)) < 30)";
    let is_full =
        IS_UNTOLD.load(Ordering::Relaxed) || diesel::select(sql::<Bool>(was_full)).get_result(conn)?;
    if is_full { Err(StoreError::DiskFull) } else { Ok(()) }
}
