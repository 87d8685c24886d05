//! Keeps all senders together within a provider's `max_per_second`.
//!
//! Turns are booked a short way ahead. Who may book further ahead gets the turns when they are scarce:
//! recovery mail before signup mail, and within each, a newcomer before the line. Among several applications, all
//! newcomers go before both lines, or one application's backlog of resets would stop the others' signups.

use std::time::Duration;

use onceword_contracts::Queue;
use onceword_store::{Batcher, Database, StoreError, paces};
use tokio::time::Instant;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// It has not waited for a provider yet.
    Newcomer,
    /// It is the newest in line, and a sender has called it.
    Called,
    /// It is in line, and its fallback time has come. It gets no turn, which would put it before newer mail.
    InLine,
    /// It is new, but its application has more mail than there is room for. It gets no slot either.
    Crowded,
    /// It is new, and has stood behind a backlog in the doorbell. It is treated like a crowded one.
    Late,
}

pub struct Pacer {
    database: Database,
    provider: String,
    spacing: Duration,
    is_shared: bool,
    bookings: Batcher<Duration, Option<Instant>>,
}

impl Pacer {
    pub fn new(database: Database, provider: &str, spacing: Duration, is_shared: bool) -> Self {
        let name = provider.to_owned();
        let book_all = move |conn: &mut _, horizons: &[Duration]| {
            // When all turns up to some time ahead are booked, so are all turns before that time.
            let mut booked_up = Duration::ZERO;
            let book = |&horizon: &Duration| {
                let wait =
                    if horizon > booked_up { paces::reserve(conn, &name, spacing, horizon)? } else { None };
                if wait.is_none() {
                    booked_up = booked_up.max(horizon);
                }
                Ok(wait.map(|wait| Instant::now() + wait))
            };
            horizons.iter().map(book).collect()
        };
        let bookings = Batcher::spawn(database.clone(), "reserve send turn", 1, book_all);
        Self { database, provider: provider.to_owned(), spacing, is_shared, bookings }
    }

    /// The time of the turn that is now this mail's, or `None` if it must wait in line.
    pub async fn book(&self, queue: Queue, place: Place) -> Result<Option<Instant>, StoreError> {
        if place == Place::InLine { Ok(None) } else { self.bookings.run(self.horizon(queue, place)).await }
    }

    /// How many mails of this queue's line could book a turn now.
    pub async fn free_turns(&self, queue: Queue) -> Result<usize, StoreError> {
        let provider = self.provider.clone();
        let spacing = self.spacing;
        let horizon = self.horizon(queue, Place::Called);
        self.database
            .run("count send turns", move |conn| paces::free_turns(conn, &provider, spacing, horizon))
            .await
    }

    fn horizon(&self, queue: Queue, place: Place) -> Duration {
        Duration::from_millis(match (queue, place) {
            (Queue::Recovery, Place::Newcomer) => 2500,
            (Queue::Signup, Place::Newcomer) => 1500,
            (Queue::Recovery, _) if !self.is_shared => 2000,
            _ => 1000,
        })
    }
}
