//! Requests that arrive together share a transaction, so that a commit and its few statements are paid once for
//! all of them. Each is still decided on its own, and one that needs a locked row waits outside the batches.

mod locked_rows;

use std::sync::Arc;

use onceword_store::messages::COMMAND_ID_CONSTRAINT;
use onceword_store::{Batcher, Callers, Connection, Database, StoreError, locks};
use tokio::time::Instant;

pub use self::locked_rows::WrittenRow;
use crate::app::App;
use crate::contention::{LOCK_WAIT, QueueName};
use crate::failure::{Failure, Result};
use crate::writes::MailWrites;

/// A request that can share its transaction.
pub trait Batched: Sized + Send + Sync + 'static {
    type Answer: Send + 'static;

    fn app(&self) -> &Arc<App>;

    fn rows(&self) -> impl Iterator<Item = WrittenRow<'_>>;

    /// One decision for each request, in order. It runs in the transaction, and leaves what concerns mail to `mail`.
    fn decide_all<'a>(
        conn: &mut Connection,
        batch: &'a [Arc<Self>],
        mail: &mut MailWrites<'a>,
    ) -> Result<Vec<Decision<Self::Answer>>, StoreError>;
}

pub enum Decision<Answer> {
    Answered(Answer),
    Failed(Failure),
    /// It depends on an earlier request in this batch. The next batch can see what became of that one.
    NextBatch,
}

impl<Answer> Decision<Answer> {
    /// Most failures concern only their own request. A database error ends the whole batch's transaction.
    pub fn of(result: Result<Answer>) -> Result<Self, StoreError> {
        match result {
            Ok(answer) => Ok(Self::Answered(answer)),
            Err(Failure::Store(error)) => Err(error),
            Err(Failure::Locked) => Err(StoreError::Locked),
            Err(failure) => Ok(Self::Failed(failure)),
        }
    }
}

enum BatchOutcome<Answer> {
    Committed(Decision<Answer>),
    /// The batch met a lock: on this row, if it was found.
    RolledBack(Option<QueueName>),
}

/// The requests of all applications share the batches.
pub struct Batches<Request: Batched>(Batcher<Arc<Request>, BatchOutcome<Request::Answer>>);

impl<Request: Batched> Batches<Request> {
    pub fn spawn(database: &Database, operation: &'static str) -> Self {
        Self(Batcher::spawn(database.clone(), operation, Callers::Requests, run_batch))
    }

    pub async fn run(&self, request: &Arc<Request>) -> Result<Request::Answer> {
        let contention = &request.app().contention;
        let deadline = contention.deadline();
        let mut locked = None;
        loop {
            for queue in request.rows().map(WrittenRow::queue) {
                if locked.as_ref() == Some(&queue) || contention.has_queue(&queue) {
                    locked_rows::wait_until_free(request, queue, deadline).await?;
                }
            }
            locked = match self.0.run(request.clone()).await? {
                BatchOutcome::Committed(Decision::Answered(answer)) => return Ok(answer),
                BatchOutcome::Committed(Decision::Failed(failure)) => return Err(failure),
                BatchOutcome::Committed(Decision::NextBatch) => None,
                BatchOutcome::RolledBack(row) if Instant::now() < deadline => row,
                BatchOutcome::RolledBack(_) => return Err(Failure::Locked),
            };
        }
    }
}

fn run_batch<Request: Batched>(
    conn: &mut Connection,
    batch: &[Arc<Request>],
) -> Result<Vec<BatchOutcome<Request::Answer>>, StoreError> {
    let mut outgoing = batch[0].app().shortcut.outgoing();
    let decisions = locks::impatient_transaction(conn, LOCK_WAIT, |conn| {
        let mut mail = MailWrites::default();
        let decisions = Request::decide_all(conn, batch, &mut mail)?;
        mail.write(conn, &mut outgoing).map(|()| decisions)
    });
    match decisions {
        // A command of the same id has committed since the check. The next try refuses this one.
        Err(StoreError::Duplicate(name)) if name == COMMAND_ID_CONSTRAINT => {
            Ok(batch.iter().map(|_| BatchOutcome::RolledBack(None)).collect())
        }
        Err(StoreError::Locked) => {
            let row = locked_rows::find(conn, batch.iter().flat_map(|request| request.rows()))?;
            Ok(batch.iter().map(|_| BatchOutcome::RolledBack(row.clone())).collect())
        }
        decisions => {
            outgoing.publish(conn, decisions.is_ok());
            Ok(decisions?.into_iter().map(BatchOutcome::Committed).collect())
        }
    }
}
