//! Lets many callers share one round trip and one commit. A batch begins at once with what is waiting, unless the
//! batcher is busy, so a lone caller loses nothing.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::database::traced;
use crate::{Connection, Database, Result, StoreError};

const MAX_BATCH: usize = 128;
/// While one waits for the server, the next is being prepared.
const PARALLEL_BATCHES: usize = 2;
/// A statement and a commit cost PostgreSQL as much as many rows do. So a batch begins beside a running one only once
/// it is as large, and at least this large.
const SMALL_BATCH: usize = 16;
/// That no longer holds when the running batch takes this long, as when it waits for a lock.
const SLOW_BATCH: Duration = Duration::from_millis(10);
/// After a batch of this size, more work is surely coming.
const BUSY_BATCH: usize = 12;
const MOMENT: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callers {
    /// They may be few, and each sends its next request only after the answer. Waiting for more would slow them all.
    Requests,
    /// While they keep it busy, a batch waits a moment for more of them.
    Background,
}

type Answer<Out> = oneshot::Sender<Result<Out>>;

pub struct Batcher<In, Out> {
    operation: &'static str,
    /// Bounded by the callers, who each limit their own work in flight.
    waiting: mpsc::UnboundedSender<(In, Answer<Out>)>,
}

impl<In: Send + 'static, Out: Send + 'static> Batcher<In, Out> {
    /// `work` returns one output for each input, in order.
    pub fn spawn(
        database: Database,
        operation: &'static str,
        callers: Callers,
        work: impl Fn(&mut Connection, &[In]) -> Result<Vec<Out>> + Send + Sync + 'static,
    ) -> Self {
        let (waiting, mut arrivals) = mpsc::unbounded_channel();
        let work = Arc::new(work);
        let turns = Arc::new(Semaphore::new(PARALLEL_BATCHES));
        tokio::spawn(async move {
            let mut last_size = 0;
            while let Ok(turn) = turns.clone().acquire_owned().await {
                let mut batch = Vec::new();
                if !fill(&mut batch, &mut arrivals, 1).await {
                    return;
                }
                let none_running = turns.acquire_many(PARALLEL_BATCHES as u32 - 1);
                tokio::select! {
                    biased;
                    _ = tokio::time::timeout(SLOW_BATCH, none_running) => {}
                    _ = fill(&mut batch, &mut arrivals, last_size.max(SMALL_BATCH)) => {}
                }
                let is_busy = callers == Callers::Background && last_size >= BUSY_BATCH;
                if is_busy && batch.len() + arrivals.len() < MAX_BATCH / 2 {
                    tokio::time::sleep(MOMENT).await;
                }
                let room = MAX_BATCH - batch.len();
                batch.extend(std::iter::from_fn(|| arrivals.try_recv().ok()).take(room));
                last_size = batch.len();
                let (inputs, answers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
                let work = work.clone();
                let work = move |conn: &mut Connection| work(conn, &inputs);
                tokio::spawn(run(database.clone(), operation, work, answers, turn));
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

/// Waits until the batch has this size. `false` if no more can come.
async fn fill<T>(batch: &mut Vec<T>, arrivals: &mut mpsc::UnboundedReceiver<T>, size: usize) -> bool {
    while batch.len() < size {
        if arrivals.recv_many(batch, MAX_BATCH - batch.len()).await == 0 {
            return false;
        }
    }
    true
}

/// The thread that did the work answers, so that no caller waits for a busy runtime to pass that on.
async fn run<Out: Send + 'static>(
    database: Database,
    operation: &'static str,
    work: impl FnOnce(&mut Connection) -> Result<Vec<Out>> + Send + 'static,
    answers: Vec<Answer<Out>>,
    turn: OwnedSemaphorePermit,
) {
    let unanswered = Arc::new(Mutex::new(Some((answers, turn))));
    let for_thread = unanswered.clone();
    let work_and_answer = move |conn: &mut Connection| {
        let outputs = work(conn)?;
        if let Some((answers, _turn)) = for_thread.lock().unwrap().take() {
            answers.into_iter().zip(outputs).for_each(|(answer, output)| _ = answer.send(Ok(output)));
        }
        Ok(())
    };
    if let Err(error) = database.run(operation, work_and_answer).await
        && let Some((answers, _turn)) = unanswered.lock().unwrap().take()
    {
        answers.into_iter().for_each(|answer| _ = answer.send(Err(error.clone())));
    }
}
