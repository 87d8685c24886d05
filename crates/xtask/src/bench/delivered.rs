//! What came of one round of load.

use std::time::{Duration, Instant};

pub struct Sent {
    pub number: u64,
    /// When the schedule wanted it sent.
    pub due_at: Instant,
    pub sent_at: Instant,
    pub answered_at: Instant,
    /// Else it got a 503.
    pub is_accepted: bool,
}

pub struct Delivered {
    pub began: Instant,
    pub accepted: Vec<Sent>,
    /// One for each of `accepted`.
    pub arrivals: Vec<Instant>,
    pub shed: Vec<Sent>,
}

impl Delivered {
    pub fn count(&self) -> usize {
        self.arrivals.len()
    }

    /// The p50 and p99 from when a request was due until the provider had its mail.
    pub fn latency_ms(&self) -> [f64; 2] {
        let took = self.accepted.iter().zip(&self.arrivals).map(|(sent, arrival)| *arrival - sent.due_at);
        percentiles_ms(took.collect())
    }

    /// From the first request to the last mail.
    pub fn rate(&self) -> f64 {
        self.arrivals
            .iter()
            .max()
            .map_or(0.0, |last| self.arrivals.len() as f64 / (*last - self.began).as_secs_f64())
    }
}

pub fn percentiles_ms(mut times: Vec<Duration>) -> [f64; 2] {
    times.sort();
    [50, 99].map(|percent| {
        times.get(times.len() * percent / 100).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
    })
}

/// Mails a second out of a backlog, from the first arrival to the last.
pub fn drain_rate(arrivals: &[Instant]) -> f64 {
    let ends = arrivals.iter().min().zip(arrivals.iter().max());
    ends.map_or(0.0, |(first, last)| arrivals.len() as f64 / (*last - *first).as_secs_f64())
}
