//! The doorbell of one queue, between a relay and a sender in the same process.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use onceword_contracts::Envelope;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// Small, so that a backlog stays in the outbox. There other copies can take it, and a crash does not delay it.
const CAPACITY: usize = 256;

/// Has one consumer.
#[derive(Default)]
pub struct Channel {
    waiting: Mutex<VecDeque<Envelope>>,
    arrived: Notify,
}

impl Channel {
    pub fn depth(&self) -> usize {
        self.waiting.lock().unwrap().len()
    }

    /// None until half is free, because a few large claims cost the database less than many small ones.
    pub fn room(&self) -> usize {
        Some(CAPACITY.saturating_sub(self.depth())).filter(|room| *room >= CAPACITY / 2).unwrap_or(0)
    }

    pub fn publish(&self, envelopes: &[Envelope]) {
        self.waiting.lock().unwrap().extend(envelopes.iter().cloned());
        self.arrived.notify_one();
    }

    pub fn take_all(&self) -> VecDeque<Envelope> {
        std::mem::take(&mut self.waiting.lock().unwrap())
    }

    async fn next(&self) -> Envelope {
        loop {
            if let Some(envelope) = self.waiting.lock().unwrap().pop_front() {
                return envelope;
            }
            self.arrived.notified().await;
        }
    }
}

pub struct Consumer {
    channel: Arc<Channel>,
    /// One permit for each delivery that may be unsettled at a time, as with a broker's prefetch.
    prefetch: Arc<Semaphore>,
}

/// Dropping it acknowledges the delivery.
pub struct Receipt {
    channel: Arc<Channel>,
    envelope: Envelope,
    _unsettled: OwnedSemaphorePermit,
}

impl Consumer {
    pub fn new(channel: Arc<Channel>, prefetch: u16) -> Self {
        Self { channel, prefetch: Arc::new(Semaphore::new(prefetch.into())) }
    }

    pub async fn next(&self) -> anyhow::Result<(Envelope, Receipt)> {
        let unsettled = self.prefetch.clone().acquire_owned().await?;
        let envelope = self.channel.next().await;
        Ok((envelope.clone(), Receipt { channel: self.channel.clone(), envelope, _unsettled: unsettled }))
    }
}

impl Receipt {
    pub fn give_back(self) {
        self.channel.publish(&[self.envelope]);
    }
}
