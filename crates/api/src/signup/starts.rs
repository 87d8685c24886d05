//! Puts starts in batches, and keeps out of them the starts that need a locked row.

use std::sync::Arc;

use onceword_contracts::signup::Started;
use onceword_store::{Batcher, Connection, Database, StoreError, locks};
use tokio::time::Instant;

use super::batch::{Decision, Start, decide_all};
use super::locked_rows::{self, WrittenRow};
use crate::contention::{LOCK_WAIT, QueueName};
use crate::failure::{Failure, Result};
use crate::replay::Success;

/// While a large or slow batch waits for the disk, the next is being rendered.
const PARALLEL_BATCHES: usize = 2;

enum BatchOutcome {
    Committed(Decision),
    /// The batch met a lock: on this row, if it was found.
    RolledBack(Option<QueueName>),
}

/// The starts of all applications share the batches.
pub struct Starts {
    batches: Batcher<Arc<Start>, BatchOutcome>,
}

impl Starts {
    pub fn spawn(database: &Database) -> Self {
        Self { batches: Batcher::spawn(database.clone(), "start signup", PARALLEL_BATCHES, run_batch) }
    }

    pub async fn run(&self, start: &Arc<Start>) -> Result<Success<Started>> {
        let contention = &start.app.contention;
        let deadline = contention.deadline();
        let mut locked = None;
        loop {
            for queue in WrittenRow::all_of(start).map(WrittenRow::queue) {
                if locked.as_ref() == Some(&queue) || contention.has_queue(&queue) {
                    locked_rows::wait_until_free(start, queue, deadline).await?;
                }
            }
            locked = match self.batches.run(start.clone()).await? {
                BatchOutcome::Committed(Decision::Answered(answer)) => return Ok(answer),
                BatchOutcome::Committed(Decision::Failed(failure)) => return Err(failure),
                BatchOutcome::Committed(Decision::NextBatch) => None,
                BatchOutcome::RolledBack(row) if Instant::now() < deadline => row,
                BatchOutcome::RolledBack(_) => return Err(Failure::Locked),
            };
        }
    }
}

fn run_batch(conn: &mut Connection, starts: &[Arc<Start>]) -> Result<Vec<BatchOutcome>, StoreError> {
    match locks::impatient_transaction(conn, LOCK_WAIT, |conn| decide_all(conn, starts)) {
        Err(StoreError::Locked) => {
            let row = locked_rows::find(conn, starts)?;
            Ok(starts.iter().map(|_| BatchOutcome::RolledBack(row.clone())).collect())
        }
        decisions => Ok(decisions?.into_iter().map(BatchOutcome::Committed).collect()),
    }
}
