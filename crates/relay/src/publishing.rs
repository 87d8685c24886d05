//! Moves one queue's outbox rows to the doorbell.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::ensure;
use onceword_broker::{Alarm, Doorbell, Publisher};
use onceword_contracts::Queue;
use onceword_domain::transitions::longest_wait;
use onceword_instruments::metrics;
use onceword_instruments::trace;
use onceword_runtime::{Need, Outage, Service};
use onceword_store::{StoreError, outbox};
use opentelemetry::metrics::Counter;

use crate::envelopes::{count, envelopes, note_published, published_counter};
use crate::nearby::Signals;
use crate::standing::Standing;

/// With no mail to publish, only a probe finds an alarm or a silent link.
const PROBE_EVERY: Duration = Duration::from_secs(2);

pub struct Lane {
    service: Service,
    doorbell: Doorbell,
    signals: Signals,
    queue: Queue,
    standing: Standing,
    /// Unmet while the database answers but fails the relay's statements, as when a grant is missing.
    outbox: Need,
    published: Counter<u64>,
    rescued: Counter<u64>,
}

impl Lane {
    pub fn new(service: &Service, doorbell: &Doorbell, signals: &Signals, queue: Queue) -> Self {
        let lane = Self {
            service: service.clone(),
            doorbell: doorbell.clone(),
            signals: signals.clone(),
            queue,
            standing: Standing::new(&service.readiness, queue),
            outbox: service.readiness.need("the outbox cannot be read"),
            published: published_counter(),
            rescued: metrics::counter(
                "outbox_rescued",
                "Messages published again because their delivery was gone",
            ),
        };
        count(&lane.published, queue, 0);
        count(&lane.rescued, queue, 0);
        lane
    }

    pub async fn run(self) {
        let stopping = &self.service.stopping;
        let mut outage = Outage::default();
        while let Some(connected) = stopping.run_until_cancelled(self.doorbell.publisher(self.queue)).await {
            let publisher = match connected {
                Ok(publisher) => publisher,
                Err(error) => {
                    self.standing.unreachable();
                    outage.wait("publishing", &error, stopping).await;
                    continue;
                }
            };
            let Err(error) = self.relay(&publisher, &mut outage).await else {
                return publisher.close().await;
            };
            self.standing.link_failed(&error);
            // A new connection would be blocked too, and would cost the broker more memory.
            if error.is::<Alarm>() {
                tracing::warn!(queue = %self.queue, %error, "waiting for the alarm to end");
                stopping.run_until_cancelled(publisher.wait_out_alarm()).await;
                stopping.run_until_cancelled(publisher.close()).await;
            } else {
                drop(publisher);
                outage.wait("publishing", &error, stopping).await;
            }
        }
    }

    /// Returns when the service stops, or when the broker fails. It waits out a database outage by itself.
    async fn relay(&self, publisher: &Publisher, outage: &mut Outage) -> anyhow::Result<()> {
        let Service { stopping, settings, .. } = &self.service;
        let sweep_every = (settings.relay.rescue_after / 3).min(Duration::from_secs(5));
        let mut worked_at = Instant::now();
        let mut swept_at = Instant::now();
        let mut probe_at = Instant::now();
        while !stopping.is_cancelled() {
            ensure!(publisher.is_connected(), "the connection to the broker was lost");
            if Instant::now() >= probe_at {
                publisher.probe().await?;
                self.standing.probe_passed();
                probe_at = Instant::now() + PROBE_EVERY;
            }
            let step = async {
                if swept_at.elapsed() >= sweep_every {
                    swept_at = Instant::now();
                    self.rescue(publisher).await?;
                }
                self.publish_due(publisher).await
            };
            let stepped = step.await;
            match stepped.as_ref().err().and_then(anyhow::Error::downcast_ref) {
                Some(error @ StoreError::Failed(_)) => {
                    self.outbox
                        .fail(format!("the outbox cannot be read ({error}); has `onceword migrate` run?"));
                }
                // An outage needs no note here, because `/readyz` checks the database directly.
                _ => self.outbox.set(true),
            }
            match stepped {
                Ok(published) => {
                    outage.end();
                    if published > 0 {
                        worked_at = Instant::now();
                        probe_at = worked_at + PROBE_EVERY;
                        self.standing.publish_confirmed();
                    }
                    if published < settings.relay.batch_size as usize {
                        self.signals.nudges.pause(self.queue, published, worked_at.elapsed()).await;
                    }
                }
                Err(error) if error.is::<StoreError>() => {
                    outage.wait("reading the outbox", &error, stopping).await;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn publish_due(&self, publisher: &Publisher) -> anyhow::Result<usize> {
        let database = &self.service.database;
        let queue = self.queue;
        let limit = publisher.room_for(self.service.settings.relay.batch_size);
        let is_behind = &self.signals.is_behind[queue as usize];
        if limit == 0 {
            is_behind.store(true, Relaxed);
            return Ok(0);
        }
        let due = database.run("claim outbox", move |conn| outbox::claim(conn, queue, limit)).await?;
        is_behind.store(due.len() == limit as usize, Relaxed);
        let (spans, envelopes) = envelopes(&self.doorbell, queue, &due);
        if let Err(error) = publisher.publish(&envelopes).await {
            self.standing.publish_failed(&error);
            spans.iter().for_each(|span| trace::fail(span, "not_confirmed"));
            let ids = due.iter().map(|row| row.message_id).collect();
            // If this fails too, the rescue sweep publishes these rows again.
            _ = database.run("unclaim outbox", move |conn| outbox::unclaim(conn, ids)).await;
            return Err(error);
        }
        note_published(&self.published, queue, &spans, &due);
        Ok(due.len())
    }

    async fn rescue(&self, publisher: &Publisher) -> anyhow::Result<()> {
        let database = &self.service.database;
        let queue = self.queue;
        let after = self.service.settings.relay.rescue_after;
        let longest = longest_wait(self.service.settings.sender.retry_cap);
        database.run("undo clock step", move |conn| outbox::undo_clock_step(conn, queue, longest)).await?;
        let measured_at = database.run("read clock", onceword_store::now).await?;
        let depth = publisher.depth().await?;
        let rescued = database
            .run("rescue outbox", move |conn| outbox::rescue(conn, queue, depth, measured_at, after))
            .await?;
        if rescued > 0 {
            tracing::info!(%queue, rescued, "publishing again what has left the queue unfinished");
            count(&self.rescued, queue, rescued);
        }
        Ok(())
    }
}
