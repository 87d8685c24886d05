//! One consumer for each queue, and one task for each mail that a consumer or the line hands over.

use std::sync::Arc;

use futures_util::future::{FutureExt, join_all};
use onceword_broker::{Consumer, Doorbell};
use onceword_contracts::Queue;
use onceword_domain::transitions::Rules;
use onceword_instruments::trace;
use onceword_keys::{PayloadRing, held_keys};
use onceword_runtime::{Need, Outage, Service};
use onceword_settings::AppSettings;
use onceword_store::known_keys;
use onceword_store::messages::Shortcut;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::allowlist::Allowlist;
use crate::courier::Courier;
use crate::dispatch::{Dispatcher, usable};
use crate::events::Events;
use crate::ledger::Ledger;
use crate::mailboxes::Mailboxes;
use crate::metrics::Metrics;
use crate::opener::Opener;
use crate::task::{INTAKE, Task};

/// Some hosted brokers close a connection that holds more unacknowledged deliveries.
const MAX_PREFETCH: u16 = 1000;

/// Checks the sender's settings and returns its work.
pub async fn prepare(service: Service) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    let doorbell = Doorbell::between_processes(&service.settings.broker)?;
    prepare_on(service, doorbell, Shortcut::default()).await
}

/// Like [`prepare`], in a process with an api and a relay.
pub async fn prepare_on(
    service: Service,
    doorbell: Doorbell,
    shortcut: Shortcut,
) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    let Service { settings, database, stopping, readiness, .. } = &service;
    let metrics = Metrics::new(settings);
    let dispatcher = Dispatcher::new(&service).await?;
    let ring = Arc::new(PayloadRing::from_settings(&settings.keys)?);
    let held = held_keys::payload(&ring);
    database.require(move |conn| known_keys::check(conn, &held).map(drop));
    let outlets = &dispatcher.outlets;
    let rules_of = |app: &AppSettings| Rules {
        providers: outlets.iter().map(|outlet| outlet.terms.clone()).collect(),
        usable: usable(outlets, app),
        retry_base: settings.sender.retry_base,
        retry_cap: settings.sender.retry_cap,
        unresolved_after: settings.sender.unresolved_after,
    };
    let apps = settings.apps.iter().enumerate().map(|(at, app)| (app.name.clone(), (at, rules_of(app))));
    let allowlist = Allowlist { settings: settings.clone(), ring: ring.clone() };
    let courier = Arc::new(Courier {
        apps: apps.collect(),
        ledger: Ledger::new(&service, shortcut, allowlist, metrics.clone()),
        opener: Opener { ring, templates: Arc::default(), database: database.clone() },
        mailboxes: Mailboxes::new(&service),
        dispatcher: dispatcher.clone(),
        at_work: Default::default(),
        metrics,
        stopping: stopping.clone(),
        exiting: service.exiting.clone(),
    });
    let events = Events::new(&service)?;
    let slots = settings.sender.concurrency.saturating_mul(settings.providers.len() as u16);
    let prefetch = slots.min(MAX_PREFETCH);
    let [signup, recovery] = [Queue::Signup, Queue::Recovery].map(|queue| Lane {
        queue,
        prefetch,
        doorbell: doorbell.clone(),
        courier: courier.clone(),
        connected: readiness.need("the broker is unreachable"),
        tasks: TaskTracker::new(),
        room: Arc::new(Semaphore::new(usize::from(slots) + usize::from(prefetch))),
        intake: Arc::new(Semaphore::new(INTAKE)),
    });
    Ok(async move {
        let scheduling = tokio::spawn(async move {
            // The line is in the database, so it is served during a broker outage too.
            let called = TaskTracker::new();
            let work = async { tokio::join!(dispatcher.run(&courier.metrics), courier.serve_line(&called)) };
            courier.stopping.run_until_cancelled(work).await;
            called.close();
            called.wait().await;
        });
        let lanes = [signup, recovery].map(|lane| tokio::spawn(lane.run()));
        let ended = join_all(lanes.into_iter().chain([scheduling, tokio::spawn(events.run())])).await;
        Ok(ended.into_iter().collect::<Result<(), _>>()?)
    })
}

struct Lane {
    queue: Queue,
    prefetch: u16,
    doorbell: Doorbell,
    courier: Arc<Courier>,
    connected: Need,
    tasks: TaskTracker,
    /// Tasks outlive the connection that brought them, so the prefetch alone does not bound them.
    room: Arc<Semaphore>,
    intake: Arc<Semaphore>,
}

impl Lane {
    async fn run(self) {
        let stopping = &self.courier.stopping;
        let mut outage = Outage::default();
        let mut consumer = None;
        while let Some(Err(error)) =
            stopping.run_until_cancelled(self.consume(&mut consumer, &mut outage)).await
        {
            consumer = None;
            self.connected.set(false);
            outage.wait("consuming", &error, stopping).await;
        }
        // Unsubscribe first, so that other senders get the waiting mail without waiting for our slowest call.
        if let Some(consumer) = &mut consumer {
            consumer.unsubscribe().await;
        }
        self.tasks.close();
        self.tasks.wait().await;
        if let Some(consumer) = consumer {
            consumer.close().await;
        }
    }

    /// The consumer is stored in the caller's variable, because running tasks still need it to acknowledge.
    async fn consume(&self, consumer: &mut Option<Consumer>, outage: &mut Outage) -> anyhow::Result<()> {
        let consumer = consumer.insert(self.doorbell.consumer(self.queue, self.prefetch).await?);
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
            let system = self.doorbell.system();
            let parent = envelope.traceparent.as_deref();
            let span = trace::process_span(system, self.queue, envelope.message_id, parent);
            let task = Task::new(envelope.message_id, intake, Some(receipt));
            self.tasks.spawn(self.courier.clone().deliver(task).instrument(span).map(|()| drop(room)));
        }
    }
}
