//! What the relay does for an api in the same process.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use onceword_broker::{Channel, Doorbell};
use onceword_contracts::Queue;
use onceword_runtime::Service;
use onceword_store::messages::NearbyRelay;
use onceword_store::outbox::DueMessage;
use opentelemetry::metrics::Counter;

use crate::envelopes::{envelopes, note_published, published_counter};
use crate::pause::Nudges;

/// What the relay's lanes and [`Nearby`] tell each other.
#[derive(Clone, Default)]
pub struct Signals {
    pub nudges: Nudges,
    /// By queue: the lane may have left due mail in the outbox.
    pub is_behind: Arc<[AtomicBool; Queue::ALL.len()]>,
}

pub struct Nearby {
    service: Service,
    doorbell: Doorbell,
    signals: Signals,
    published: Counter<u64>,
}

impl Nearby {
    pub fn new(service: &Service, doorbell: &Doorbell, signals: &Signals) -> Self {
        let (service, doorbell, signals) = (service.clone(), doorbell.clone(), signals.clone());
        Self { service, doorbell, signals, published: published_counter() }
    }

    /// A broker's confirmation takes too long to wait for here.
    fn channel(&self, queue: Queue) -> Option<&Channel> {
        self.doorbell.channel(queue).filter(|_| !self.service.stopping.is_cancelled())
    }
}

impl NearbyRelay for Nearby {
    /// New mail must not overtake a backlog, which is closer to expiry.
    fn has_room(&self, queue: Queue) -> bool {
        !self.signals.is_behind[queue as usize].load(Relaxed)
            && self.channel(queue).is_some_and(|it| it.room() > 0)
    }

    fn publish(&self, queue: Queue, due: &[DueMessage]) -> bool {
        let Some(channel) = self.channel(queue) else { return false };
        let (spans, envelopes) = envelopes(&self.doorbell, queue, due);
        channel.publish(&envelopes);
        note_published(&self.published, queue, &spans, due);
        true
    }

    fn nudge(&self, queue: Queue) {
        self.signals.nudges.nudge(queue);
    }
}
