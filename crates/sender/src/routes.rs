//! Chooses the provider for a submit. Each queue has its own slots at each provider, so neither a
//! signup backlog nor a slow provider can take them all.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::ensure;
use onceword_contracts::{Queue, Reason, SubmitOutcome};
use onceword_providers::Provider;
use onceword_service::Service;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::circuit::{Admission, Circuit, Ticket};
use crate::metrics::Metrics;
use crate::pacer::Pacer;
use crate::rules::ProviderTerms;

/// Searches are rate-limited far below sends.
const LOOKUPS_AT_ONCE: usize = 16;

pub struct Route {
    pub terms: ProviderTerms,
    pub provider: Provider,
    pub pacer: Option<Pacer>,
    pub lookups: Semaphore,
    traffic: Mutex<Traffic>,
}

struct Traffic {
    circuit: Circuit,
    in_flight: [usize; Queue::ALL.len()],
    /// Cancelled and replaced each time the circuit opens.
    opened: CancellationToken,
}

/// By priority.
pub struct Routes {
    routes: Vec<Route>,
    /// Wakes the deliveries that found every provider busy.
    freed: [Notify; Queue::ALL.len()],
    metrics: Metrics,
}

/// No provider can be called now.
pub struct Closed {
    pub cause: Reason,
    pub wait: Duration,
}

impl Routes {
    pub async fn new(service: &Service, metrics: Metrics) -> anyhow::Result<Self> {
        let sender = &service.settings.sender;
        let mut tables = Vec::from_iter(&service.settings.providers);
        ensure!(!tables.is_empty(), "a table providers.NAME is required: the sender has nowhere to send");
        tables.sort_by_key(|(_, settings)| settings.priority);
        let mut routes = Vec::new();
        for (name, settings) in tables {
            let provider = Provider::new(name, settings).await?;
            // More slots than the rate can serve within a timeout would only hold mail back from other providers.
            let served =
                settings.max_per_second.map_or(f64::MAX, |rate| rate * settings.timeout.as_secs_f64());
            let concurrency = served.ceil().min(sender.concurrency.into()) as usize;
            let circuit = Circuit::new(sender.circuit_threshold, sender.circuit_cooldown, concurrency);
            metrics.add_provider(name);
            routes.push(Route {
                terms: ProviderTerms {
                    name: name.clone(),
                    timeout: settings.timeout,
                    reconciliation: provider.reconciliation(),
                    settle_time: provider.settle_time(),
                    on_not_found: settings.on_not_found,
                },
                provider,
                pacer: settings.max_per_second.map(|rate| Pacer::new(service.database.clone(), name, rate)),
                lookups: Semaphore::new(LOOKUPS_AT_ONCE),
                traffic: Mutex::new(Traffic {
                    circuit,
                    in_flight: Default::default(),
                    opened: Default::default(),
                }),
            });
        }
        Ok(Self { routes, freed: Default::default(), metrics })
    }

    pub fn all(&self) -> &[Route] {
        &self.routes
    }

    /// A slot at the first of `providers` that has one. Waits while those that work are busy.
    pub async fn slot(&self, queue: Queue, providers: &[usize]) -> Result<Slot<'_>, Closed> {
        loop {
            let freed = self.freed[queue as usize].notified();
            tokio::pin!(freed);
            freed.as_mut().enable();
            let (mut closed, mut is_busy) = (Vec::new(), false);
            for &provider in providers {
                let mut traffic = self.routes[provider].traffic.lock().unwrap();
                let in_flight = traffic.in_flight[queue as usize];
                match traffic.circuit.admit(in_flight, Instant::now()) {
                    Admission::Go(ticket) => {
                        traffic.in_flight[queue as usize] += 1;
                        let revoked = traffic.opened.clone();
                        return Ok(Slot { routes: self, provider, queue, ticket, revoked, outcome: None });
                    }
                    Admission::Busy => is_busy = true,
                    Admission::Open { cause, wait } => closed.push(Closed { cause, wait }),
                }
            }
            match closed.into_iter().min_by_key(|closed| closed.wait) {
                Some(closed) if !is_busy => return Err(closed),
                // No slot is freed when a circuit's pause ends.
                Some(closed) if !closed.wait.is_zero() => _ = tokio::time::timeout(closed.wait, freed).await,
                _ => freed.await,
            }
        }
    }
}

/// The right to one call. Dropping it tells the circuit how the call went.
pub struct Slot<'a> {
    routes: &'a Routes,
    pub provider: usize,
    queue: Queue,
    ticket: Ticket,
    /// Cancelled when the circuit opens: a call that has not begun by then should not.
    pub revoked: CancellationToken,
    pub outcome: Option<SubmitOutcome>,
}

impl<'a> Slot<'a> {
    pub fn route(&self) -> &'a Route {
        &self.routes.routes[self.provider]
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let (route, freed) = (self.route(), &self.routes.freed);
        let mut traffic = route.traffic.lock().unwrap();
        let (before, was_honoured) = (traffic.circuit.cause(), traffic.circuit.honours(self.ticket));
        traffic.in_flight[self.queue as usize] -= 1;
        traffic.circuit.report(self.ticket, self.outcome.as_ref(), Instant::now());
        if was_honoured && !traffic.circuit.honours(self.ticket) {
            std::mem::take(&mut traffic.opened).cancel();
        }
        let after = traffic.circuit.cause();
        if before == after {
            // One for this slot, and one for the slot by which the window may have grown.
            freed[self.queue as usize].notify_one();
            freed[self.queue as usize].notify_one();
            return;
        }
        freed.iter().for_each(Notify::notify_waiters);
        let provider = &route.terms.name;
        self.routes.metrics.circuit(provider, after);
        match after {
            Some(cause) => tracing::warn!(provider, %cause, "circuit opened"),
            None => tracing::info!(provider, "circuit closed"),
        }
    }
}
