//! One consumer for each queue, and one task for each delivery.

use std::sync::Arc;

use onceword_broker::{Broker, Consumer};
use onceword_contracts::Queue;
use onceword_service::{Need, Outage, Service, trace};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::courier::Courier;
use crate::ledger::Ledger;
use crate::metrics::Metrics;
use crate::opener::Opener;
use crate::routes::Routes;
use crate::rules::Rules;

/// Deliveries of one queue that are being loaded, rendered and claimed. Further ones wait as envelopes, so
/// only a slow provider makes the sender hold many mails and connections.
const INTAKE: usize = 64;

/// Checks the sender's settings and returns its work.
pub async fn prepare(service: Service) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    let Service { settings, database, stopping, readiness } = &service;
    let (broker, metrics) = (settings.broker.broker()?, Metrics::new());
    let routes = Routes::new(&service, metrics.clone()).await?;
    let courier = Arc::new(Courier {
        rules: Rules {
            providers: routes.all().iter().map(|route| route.terms.clone()).collect(),
            retry_base: settings.sender.retry_base,
            retry_cap: settings.sender.retry_cap,
            unresolved_after: settings.sender.unresolved_after,
        },
        ledger: Ledger::new(database, metrics.clone()),
        opener: Opener {
            ring: settings.keys.payload_ring()?,
            templates: Arc::default(),
            database: database.clone(),
        },
        routes,
        metrics,
        stopping: stopping.clone(),
    });
    // Enough to fill every provider's slots, so that a slow one leaves deliveries for the others.
    let prefetch = settings.sender.concurrency.saturating_mul(settings.providers.len() as u16);
    let [signup, recovery] = [Queue::Signup, Queue::Recovery].map(|queue| Lane {
        queue,
        prefetch,
        broker: broker.clone(),
        courier: courier.clone(),
        connected: readiness.need("the broker is unreachable"),
        tasks: TaskTracker::new(),
        room: Arc::new(Semaphore::new(usize::from(prefetch) * 2)),
        intake: Arc::new(Semaphore::new(INTAKE)),
    });
    Ok(async move {
        let (signup, recovery) = tokio::join!(tokio::spawn(signup.run()), tokio::spawn(recovery.run()));
        Ok(signup.and(recovery)?)
    })
}

struct Lane {
    queue: Queue,
    prefetch: u16,
    broker: Broker,
    courier: Arc<Courier>,
    connected: Need,
    tasks: TaskTracker,
    /// Tasks outlive the connection that brought them, so the prefetch alone does not bound them.
    room: Arc<Semaphore>,
    intake: Arc<Semaphore>,
}

impl Lane {
    async fn run(self) {
        let (stopping, mut outage) = (&self.courier.stopping, Outage::default());
        let mut consumer = None;
        while let Some(Err(error)) =
            stopping.run_until_cancelled(self.consume(&mut consumer, &mut outage)).await
        {
            consumer = None;
            self.connected.set(false);
            outage.wait("consuming", &error, stopping).await;
        }
        // Other senders take the waiting mail now, not after this one's slowest call.
        if let Some(consumer) = &mut consumer {
            consumer.unsubscribe().await;
        }
        self.tasks.close();
        self.tasks.wait().await;
        if let Some(consumer) = consumer {
            consumer.close().await;
        }
    }

    /// The consumer is left with the caller, who needs it for the last acks.
    async fn consume(&self, consumer: &mut Option<Consumer>, outage: &mut Outage) -> anyhow::Result<()> {
        let consumer = consumer.insert(Consumer::connect(&self.broker, self.queue, self.prefetch).await?);
        self.connected.set(true);
        outage.end();
        loop {
            let room = self.room.clone().acquire_owned().await?;
            let intake = self.intake.clone().acquire_owned().await?;
            let (envelope, receipt) = consumer.next().await?;
            let Some(envelope) = envelope else {
                tracing::error!(queue = %self.queue, "an unreadable delivery goes to the dead-letter queue");
                self.courier.metrics.dead_letter();
                receipt.dead_letter().await;
                continue;
            };
            let span = trace::process_span(self.queue, envelope.message_id, envelope.traceparent.as_deref());
            let courier = self.courier.clone();
            self.tasks.spawn(async move {
                if courier.deliver(envelope.message_id, intake).instrument(span).await {
                    receipt.ack().await;
                } else {
                    receipt.give_back().await;
                }
                drop(room);
            });
        }
    }
}
