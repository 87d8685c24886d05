//! Lets many callers share one round trip and one commit. Unless it is busy, a batch begins at once
//! with what is waiting, so a lone caller loses nothing.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::database::traced;
use crate::{Connection, Database, Result, StoreError};

const MAX_BATCH: usize = 128;
/// A statement and a commit cost PostgreSQL as much as many rows do. So a batch smaller than this does not begin
/// beside a running one, unless that one is slow, as when it waits for a lock.
const SMALL_BATCH: usize = 32;
const SLOW_BATCH: Duration = Duration::from_millis(10);
/// After a batch of this size more callers are surely coming, so the next one waits a moment for them.
const BUSY_BATCH: usize = 12;
const MOMENT: Duration = Duration::from_millis(1);

type Waiting<In, Out> = (In, oneshot::Sender<Result<Out>>);

pub struct Batcher<In, Out> {
    operation: &'static str,
    /// Bounded by the callers, who each limit their own work in flight.
    waiting: mpsc::UnboundedSender<Waiting<In, Out>>,
}

impl<In: Send + 'static, Out: Send + 'static> Batcher<In, Out> {
    /// `work` returns one output for each input, in order. At most `parallel` batches run at once.
    pub fn spawn(
        database: Database,
        operation: &'static str,
        parallel: usize,
        work: impl Fn(&mut Connection, &[In]) -> Result<Vec<Out>> + Send + Sync + 'static,
    ) -> Self {
        let (waiting, mut arrivals) = mpsc::unbounded_channel::<Waiting<In, Out>>();
        let work = Arc::new(work);
        let turns = Arc::new(Semaphore::new(parallel));
        tokio::spawn(async move {
            let mut is_busy = false;
            while let Ok(turn) = turns.clone().acquire_owned().await {
                let mut batch = Vec::new();
                if arrivals.recv_many(&mut batch, MAX_BATCH).await == 0 {
                    return;
                }
                if batch.len() < SMALL_BATCH {
                    _ = tokio::time::timeout(SLOW_BATCH, turns.acquire_many(parallel as u32 - 1)).await;
                }
                if is_busy && batch.len() + arrivals.len() < MAX_BATCH / 2 {
                    tokio::time::sleep(MOMENT).await;
                }
                let room = MAX_BATCH - batch.len();
                batch.extend(std::iter::from_fn(|| arrivals.try_recv().ok()).take(room));
                is_busy = batch.len() >= BUSY_BATCH;
                let database = database.clone();
                let work = work.clone();
                tokio::spawn(async move {
                    let (inputs, callers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
                    match database.run(operation, move |conn| work(conn, &inputs)).await {
                        Ok(outputs) => {
                            callers.into_iter().zip(outputs).for_each(|(to, out)| _ = to.send(Ok(out)))
                        }
                        Err(error) => callers.into_iter().for_each(|to| _ = to.send(Err(error.clone()))),
                    }
                    drop(turn);
                });
            }
        });
        Self { operation, waiting }
    }

    pub async fn run(&self, input: In) -> Result<Out> {
        let (caller, output) = oneshot::channel();
        _ = self.waiting.send((input, caller));
        let stopping = |_| StoreError::Unreachable("the service is stopping".into());
        traced(self.operation, async { output.await.map_err(stopping)? }).await
    }
}
