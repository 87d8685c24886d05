//! Whether one queue can be published to, as readiness and the metrics show it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use onceword_broker::Alarm;
use onceword_contracts::Queue;
use onceword_instruments::metrics::{self, Gauge, label};
use onceword_runtime::{Need, Readiness};

/// A broker may let a relay in and still refuse its mail. After a failed publish, only a confirmed one
/// shows that it works again, or this long without another failure: other relays may have taken the mail.
const DOUBT_FOR: Duration = Duration::from_secs(30);

pub struct Standing {
    queue: Queue,
    need: Need,
    publish_failed_at: Cell<Option<Instant>>,
    up: Gauge,
    alarm: Gauge,
}

impl Standing {
    pub fn new(readiness: &Readiness, queue: Queue) -> Self {
        let standing = Self {
            queue,
            need: readiness.need("the broker is unreachable"),
            publish_failed_at: Cell::default(),
            up: metrics::gauge("broker_up", "0 while the relay cannot publish to the queue"),
            alarm: metrics::gauge("broker_alarm", "1 while a memory or disk alarm blocks the relay"),
        };
        standing.record(false, false);
        standing
    }

    pub fn probe_passed(&self) {
        if self.publish_failed_at.get().is_none_or(|at| at.elapsed() > DOUBT_FOR) {
            self.publish_confirmed();
        } else {
            self.record(false, false);
        }
    }

    pub fn publish_confirmed(&self) {
        self.publish_failed_at.set(None);
        self.need.set(true);
        self.record(true, false);
    }

    pub fn publish_failed(&self, error: &anyhow::Error) {
        if !error.is::<Alarm>() {
            self.publish_failed_at.set(Some(Instant::now()));
        }
        self.link_failed(error);
    }

    pub fn link_failed(&self, error: &anyhow::Error) {
        self.need.fail(format!("cannot publish to {}: {error:#}", self.queue.broker_name()));
        self.record(false, error.is::<Alarm>());
    }

    pub fn unreachable(&self) {
        self.need.set(false);
        self.record(false, false);
    }

    fn record(&self, is_up: bool, has_alarm: bool) {
        let labels = [label("queue", self.queue.as_str())];
        self.up.record(is_up.into(), &labels);
        self.alarm.record(has_alarm.into(), &labels);
    }
}
