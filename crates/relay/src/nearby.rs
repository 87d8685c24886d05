//! What the relay does for an api in the same process.

use onceword_broker::{Channel, Doorbell};
use onceword_contracts::Queue;
use onceword_runtime::Service;
use onceword_store::messages::NearbyRelay;
use onceword_store::outbox::DueMessage;
use opentelemetry::metrics::Counter;

use crate::envelopes::{envelopes, note_published, published_counter};
use crate::pause::Nudges;

pub struct Nearby {
    service: Service,
    doorbell: Doorbell,
    nudges: Nudges,
    published: Counter<u64>,
}

impl Nearby {
    pub fn new(service: &Service, doorbell: &Doorbell, nudges: &Nudges) -> Self {
        let (service, doorbell, nudges) = (service.clone(), doorbell.clone(), nudges.clone());
        Self { service, doorbell, nudges, published: published_counter() }
    }

    /// A broker's confirmation takes too long to wait for here.
    fn channel(&self, queue: Queue) -> Option<&Channel> {
        self.doorbell.channel(queue).filter(|_| !self.service.stopping.is_cancelled())
    }
}

impl NearbyRelay for Nearby {
    /// Only while the relay has room too, so that new mail cannot starve a backlog in the outbox.
    fn has_room(&self, queue: Queue) -> bool {
        self.channel(queue).is_some_and(|channel| channel.room() > 0)
    }

    fn publish(&self, queue: Queue, due: &[DueMessage]) -> bool {
        let Some(channel) = self.channel(queue) else { return false };
        let (spans, envelopes) = envelopes(&self.doorbell, queue, due);
        channel.publish(&envelopes);
        note_published(&self.published, queue, &spans, due);
        true
    }

    fn nudge(&self, queue: Queue) {
        self.nudges.nudge(queue);
    }
}
