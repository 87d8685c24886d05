//! Keeps a locked row from slowing the requests that do not need it.
//!
//! No transaction waits long for a lock: it rolls back, and is tried again until `database.timeout`.
//! Requests that need the same row queue here, where they hold no connection.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use onceword_settings::Settings;
use tokio::sync::{OwnedMutexGuard, Semaphore};
use tokio::time::{Instant, sleep, timeout_at};

use crate::failure::{Failure, Result};

/// Longer than a healthy transaction holds a row, and short enough for a person not to notice.
pub const LOCK_WAIT: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// What the requests of one queue do, and the hash or id of what they do it to.
pub type QueueName = (&'static str, Vec<u8>);

/// The value says whether an earlier request in the queue has already found the row unlocked.
type RequestQueue = tokio::sync::Mutex<bool>;
type Queues = Arc<Mutex<HashMap<QueueName, Weak<RequestQueue>>>>;

pub struct Contention {
    queues: Queues,
    /// Half of the requests that are admitted at once, so that one queue cannot take every place.
    longest_queue: usize,
    /// A quarter of the pool, so that retries leave the rest to other requests.
    retries: Semaphore,
    patience: Duration,
}

/// The head of a queue. The next request goes when this is dropped.
pub struct QueueHead {
    // Fields are dropped in order, and the place must be the last to let go of the queue.
    pub row_is_free: OwnedMutexGuard<bool>,
    _place: PlaceInQueue,
}

/// The last one to leave a queue removes it.
struct PlaceInQueue {
    queues: Queues,
    name: QueueName,
    queue: Option<Arc<RequestQueue>>,
}

impl Drop for PlaceInQueue {
    fn drop(&mut self) {
        let mut queues = self.queues.lock().unwrap();
        if self.queue.take().and_then(Arc::into_inner).is_some() {
            queues.remove(&self.name);
        }
    }
}

impl Contention {
    pub fn new(settings: &Settings) -> Self {
        Self {
            queues: Queues::default(),
            longest_queue: settings.api.max_in_flight.div_ceil(2),
            retries: Semaphore::new((settings.database.pool_size as usize / 4).max(1)),
            patience: settings.database.timeout,
        }
    }

    /// When a request that starts waiting now gives up.
    pub fn deadline(&self) -> Instant {
        Instant::now() + self.patience
    }

    pub fn has_queue(&self, name: &QueueName) -> bool {
        self.queues.lock().unwrap().contains_key(name)
    }

    /// Waits for the earlier requests of this operation on this subject, which need the same rows.
    pub async fn turn(&self, operation: &'static str, subject: impl AsRef<[u8]>) -> Result<QueueHead> {
        self.turn_before((operation, subject.as_ref().to_vec()), self.deadline()).await
    }

    pub async fn turn_before(&self, name: QueueName, deadline: Instant) -> Result<QueueHead> {
        let (place, queue) = {
            let mut queues = self.queues.lock().unwrap();
            let known = queues.entry(name.clone()).or_default();
            // Each request holds two references to its queue: one in its place, and one for the lock.
            // It takes both before another request can count them.
            if known.strong_count() / 2 >= self.longest_queue {
                return Err(Failure::Locked);
            }
            let queue = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&queue);
            (PlaceInQueue { queues: self.queues.clone(), name, queue: Some(queue.clone()) }, queue)
        };
        let row_is_free = timeout_at(deadline, queue.lock_owned()).await.map_err(|_| Failure::Locked)?;
        Ok(QueueHead { row_is_free, _place: place })
    }

    /// Repeats `attempt` for as long as it meets a lock, but not past `deadline`.
    pub async fn retry<T, Attempt: Future<Output = Result<T>>>(
        &self,
        deadline: Instant,
        attempt: impl Fn() -> Attempt,
    ) -> Result<T> {
        while Instant::now() < deadline {
            let Ok(permit) = timeout_at(deadline, self.retries.acquire()).await else { break };
            match attempt().await {
                Err(Failure::Locked) => drop(permit),
                outcome => return outcome,
            }
            sleep(RETRY_PAUSE).await;
        }
        Err(Failure::Locked)
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::*;

    #[test]
    fn requests_that_race_for_the_last_place_cannot_both_have_it() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (retries, patience) = (Semaphore::new(1), Duration::from_hours(1));
        let contention = Contention { queues: Queues::default(), longest_queue: 2, retries, patience };
        let _head = runtime.block_on(contention.turn("start", "ana")).ok().unwrap();
        let (waiting, crowded) = (Mutex::new(0), Mutex::new(0));
        let racer = || {
            let _timers = runtime.enter();
            for _ in 0..100_000 {
                let mut turn = Box::pin(contention.turn("start", "ana"));
                if turn.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
                    *waiting.lock().unwrap() += 1;
                    std::thread::yield_now();
                    let mut waiting = waiting.lock().unwrap();
                    *crowded.lock().unwrap() += usize::from(*waiting > 1);
                    *waiting -= 1;
                }
            }
        };
        std::thread::scope(|threads| (0..4).for_each(|_| _ = threads.spawn(racer)));
        assert_eq!(*crowded.lock().unwrap(), 0);
    }
}
