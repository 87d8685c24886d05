//! How many posts one application's webhook is sent, and when a failed one is made again.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use onceword_contracts::AppName;
use onceword_providers::{EventWebhook, PostFailure};
use onceword_store::events::posts::{Post, Room};
use tokio::sync::Semaphore;

const MAX_IN_FLIGHT: i32 = 32;
/// The most posts that are claimed beyond those in flight.
const MAX_SUPPLY: i32 = 1024;
const LONGEST_WAIT_FOR_A_PLACE: Duration = Duration::from_secs(1);
/// After this many failures in a row, each failure pauses the receiver, so that a dead one costs little.
const FAILURES_BEFORE_PAUSE: u32 = 8;
const PAUSE: Duration = Duration::from_secs(1);
/// The time to find a place and to record an outcome, beyond the post's own timeout.
const LEASE_MARGIN: Duration = Duration::from_secs(10);

/// After the first failure, the second, and so on. The last one repeats.
const WAIT_SECONDS: [u64; 8] = [5, 30, 120, 300, 900, 1800, 3600, 7200];
const RETRY_FOR: Duration = Duration::from_hours(24);

pub struct Made {
    pub result: Result<(), PostFailure>,
    /// Whether the post before it arrived.
    pub was_working: bool,
}

pub struct Receiver {
    entrance: Arc<Entrance>,
    timeout: Duration,
    /// The posts that are claimed and have not ended.
    held: i32,
    /// [`Standing::stops`] before the last claim.
    stops_seen: u32,
}

/// Where claimed posts wait for a place.
struct Entrance {
    webhook: EventWebhook,
    places: Semaphore,
    standing: Mutex<Standing>,
}

#[derive(Default)]
struct Standing {
    arrived_since_claim: i32,
    failures_in_a_row: u32,
    paused_at: Option<Instant>,
    /// How often it was to get no further post. Each time, the posts that wait for a place are given back.
    stops: u32,
}

impl Standing {
    fn note(&mut self, result: Result<(), PostFailure>) -> Made {
        let was_working = self.failures_in_a_row == 0;
        self.arrived_since_claim += i32::from(result.is_ok());
        self.failures_in_a_row = if result.is_ok() { 0 } else { self.failures_in_a_row.saturating_add(1) };
        self.paused_at = (self.failures_in_a_row >= FAILURES_BEFORE_PAUSE).then(Instant::now);
        let asks_to_stop =
            matches!(result, Err(PostFailure::Gone | PostFailure::Status { retry_after: Some(_), .. }));
        self.stops = self.stops.wrapping_add((asks_to_stop || self.paused_at.is_some()).into());
        Made { result, was_working }
    }
}

impl Receiver {
    pub fn new(webhook: EventWebhook, timeout: Duration) -> Self {
        let places = Semaphore::new(MAX_IN_FLIGHT as usize);
        let entrance = Arc::new(Entrance { webhook, places, standing: Mutex::default() });
        Self { entrance, timeout, held: 0, stops_seen: 0 }
    }

    /// `None` while it is to get no further post. A quick receiver gets a supply, so that it does not wait for the
    /// database after every few posts.
    pub fn room(&mut self, app: &AppName) -> Option<Room> {
        let mut standing = self.entrance.standing.lock().unwrap();
        self.stops_seen = standing.stops;
        let supply = MAX_SUPPLY.min(2 * std::mem::take(&mut standing.arrived_since_claim));
        let size = MAX_IN_FLIGHT + supply - self.held;
        let is_open = size > 0 && standing.paused_at.is_none_or(|at| at.elapsed() >= PAUSE);
        is_open.then(|| Room { app: app.clone(), size, lease: self.timeout + LEASE_MARGIN })
    }

    /// The post may be given back without being made. Call [`Self::end`] either way.
    pub fn begin(&mut self, post: Post) -> impl Future<Output = (Post, Option<Made>)> + use<> {
        self.held += 1;
        let (entrance, stops) = (self.entrance.clone(), self.stops_seen);
        async move {
            let place = tokio::time::timeout(LONGEST_WAIT_FOR_A_PLACE, entrance.places.acquire()).await;
            if !matches!(place, Ok(Ok(_))) || entrance.standing.lock().unwrap().stops != stops {
                return (post, None);
            }
            let result = entrance.webhook.post(&post.event).await;
            (post, Some(entrance.standing.lock().unwrap().note(result)))
        }
    }

    pub fn end(&mut self) {
        self.held -= 1;
    }

    /// Gives back the posts that wait for a place.
    pub fn close(&self) {
        self.entrance.places.close();
    }
}

/// The wait after `posts` failed ones, or `None` to give up. `jitter` is in `0.0..1.0`. An event that waited long
/// for its first post, as while no sender ran, still gets all the quick retries.
pub fn wait_after(posts: i32, age: Duration, jitter: f64) -> Option<Duration> {
    let step = usize::try_from(posts - 1).unwrap_or_default();
    let seconds = WAIT_SECONDS[step.min(WAIT_SECONDS.len() - 1)];
    (age < RETRY_FOR || step < WAIT_SECONDS.len())
        .then(|| Duration::from_secs(seconds).mul_f64(1.0 + jitter / 5.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn posts_go_on_for_a_day_at_growing_intervals_and_then_end() {
        let (mut age, mut waits) = (Duration::ZERO, Vec::new());
        while let Some(wait) = wait_after(waits.len() as i32 + 1, age, 0.5) {
            age += wait;
            waits.push(wait);
        }
        assert!(waits.is_sorted() && waits[0] < Duration::from_secs(10) && waits.len() < 25, "{waits:?}");
        assert!((RETRY_FOR..RETRY_FOR + Duration::from_hours(3)).contains(&age), "{age:?}");
    }
}
