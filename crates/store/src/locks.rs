//! Transactions that give up on a lock that is held for long.

use std::time::Duration;

use diesel::connection::{AnsiTransactionManager as Transactions, SimpleConnection, TransactionManager};

use crate::{Connection, Result, StoreError};

/// Like [`crate::transaction`], but a statement that waits longer than `wait` for a lock fails with
/// [`StoreError::Locked`]. It does not begin in a database that waits for its clean-up after a restore.
pub fn impatient_transaction<T, E: From<StoreError>>(
    conn: &mut Connection,
    wait: Duration,
    work: impl FnOnce(&mut Connection) -> Result<T, E>,
) -> Result<T, E> {
    begin(conn, wait)?;
    let outcome = work(conn);
    match &outcome {
        Ok(_) => Transactions::commit_transaction(conn).map_err(StoreError::from)?,
        // The first error names the cause. The pool drops a connection that could not roll back.
        Err(_) => _ = Transactions::rollback_transaction(conn),
    }
    outcome
}

#[must_use]
#[derive(Debug, PartialEq, Eq)]
pub enum ProbeOutcome {
    Free,
    Locked,
}

/// Runs `work` only to learn whether it waits longer than `wait` for a lock. It is rolled back either way.
pub fn probe(
    conn: &mut Connection,
    wait: Duration,
    work: impl FnOnce(&mut Connection) -> Result<()>,
) -> Result<ProbeOutcome> {
    begin(conn, wait)?;
    let worked = work(conn);
    let rolled_back = Transactions::rollback_transaction(conn);
    let outcome = match worked {
        Ok(()) => ProbeOutcome::Free,
        Err(StoreError::Locked) => ProbeOutcome::Locked,
        Err(error) => return Err(error),
    };
    rolled_back?;
    Ok(outcome)
}

/// One round trip. The setting ends with the transaction, so it is safe behind a transaction pooler.
fn begin(conn: &mut Connection, wait: Duration) -> Result<()> {
    let statements =
        format!("BEGIN; SET LOCAL lock_timeout = {}; SELECT onceword_refuse_if_changed()", wait.as_millis());
    // Diesel takes a failure for a transaction that never began.
    let begun = Transactions::begin_transaction_sql(conn, &statements).map_err(StoreError::from);
    begun.inspect_err(|_| _ = conn.batch_execute("ROLLBACK"))
}
