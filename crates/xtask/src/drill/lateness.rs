//! Judges how long each mail waited while a provider would have taken it.

use std::ops::Range;
use std::sync::Mutex;

use chrono::{TimeDelta, Utc};
use onceword_contracts::Timestamp;

/// A mail that waits longer, while a usable provider has a free turn, is late.
pub const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(30);

/// What the drill did, as far as it decides whether a wait counts.
#[derive(Default)]
pub struct Record {
    excuses: Mutex<Vec<Excuse>>,
    /// When the second provider was known to fail while the other stood by.
    known_failing: Mutex<Vec<Range<Timestamp>>>,
}

/// A time in which mail that was asked for before `asked_before` could not leave.
struct Excuse {
    during: Range<Timestamp>,
    asked_before: Timestamp,
}

impl Record {
    /// Runs `outage`, during which the drill keeps all mail from leaving.
    pub async fn excusing<T>(&self, outage: impl Future<Output = T>) -> T {
        let began = Utc::now();
        let result = outage.await;
        self.excuse(began, Timestamp::MAX_UTC);
        result
    }

    /// From `since` until now.
    pub fn excuse(&self, since: Timestamp, asked_before: Timestamp) {
        self.excuses.lock().unwrap().push(Excuse { during: since..Utc::now(), asked_before });
    }

    /// From `since` until now.
    pub fn note_known_failing(&self, since: Timestamp) {
        self.known_failing.lock().unwrap().push(since..Utc::now());
    }

    pub fn was_known_failing(&self, at: Timestamp) -> bool {
        self.known_failing.lock().unwrap().iter().any(|time| time.contains(&at))
    }

    /// How much of `wait` has no excuse. The drill has one fault at a time, so excuses do not overlap.
    pub fn unexcused(&self, asked_at: Timestamp, wait: Range<Timestamp>) -> TimeDelta {
        let excuses = self.excuses.lock().unwrap();
        let overlaps = excuses.iter().filter(|excuse| asked_at < excuse.asked_before).map(
            |Excuse { during, .. }| {
                (during.end.min(wait.end) - during.start.max(wait.start)).max(TimeDelta::zero())
            },
        );
        wait.end - wait.start - overlaps.sum::<TimeDelta>()
    }
}
