//! Keeps all senders together within a provider's `max_per_second`.

use std::time::Duration;

use onceword_contracts::Queue;
use onceword_store::{Database, StoreError, paces};
use tokio::sync::Mutex;

pub struct Pacer {
    database: Database,
    provider: String,
    spacing: Duration,
    /// Each queue holds one turn at a time, so recovery mail is never behind a line of signup mail.
    lines: [Mutex<()>; Queue::ALL.len()],
}

impl Pacer {
    pub fn new(database: Database, provider: &str, max_per_second: f64) -> Self {
        let spacing = Duration::from_secs_f64(max_per_second.recip());
        Self { database, provider: provider.to_owned(), spacing, lines: Default::default() }
    }

    /// Gives up, with `false`, unless the mail `is_wanted` still: duplicates and dead codes in a long line
    /// must not use up the rate.
    pub async fn wait_for_turn<Wanted: Future<Output = Result<bool, StoreError>>>(
        &self,
        queue: Queue,
        is_wanted: impl Fn() -> Wanted,
    ) -> Result<bool, StoreError> {
        let _first_in_line = self.lines[queue as usize].lock().await;
        let spacing = self.spacing;
        // Recovery mail may book further ahead, so it wins when turns are scarce.
        let horizon = Duration::from_secs(if queue == Queue::Recovery { 15 } else { 1 });
        while is_wanted().await? {
            let provider = self.provider.clone();
            let reserve = move |conn: &mut _| paces::reserve(conn, &provider, spacing, horizon);
            match self.database.run("reserve send turn", reserve).await? {
                Some(wait) if wait.is_zero() => return Ok(true),
                Some(wait) => {
                    tokio::time::sleep(wait).await;
                    return Ok(true);
                }
                None => tokio::time::sleep(horizon / 2).await,
            }
        }
        Ok(false)
    }
}
