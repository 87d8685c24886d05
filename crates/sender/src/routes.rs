//! Finds a submit its slot: the first provider whose gate admits the mail and whose rate has a turn for it.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::ensure;
use onceword_contracts::{Queue, Reason, SubmitOutcome};
use onceword_providers::Provider;
use onceword_runtime::Service;
use onceword_store::StoreError;
use tokio::sync::{Notify, Semaphore};

use crate::circuit::{Admission, Circuit, is_only_busy};
use crate::gate::{Gate, Pass};
use crate::metrics::Metrics;
use crate::pacer::{Pacer, Place};
use onceword_domain::doubt::Trust;
use onceword_domain::transitions::{Choice, ProviderTerms};

/// Searches are rate-limited far below sends.
const LOOKUPS_AT_ONCE: usize = 16;
/// Trying a refused From domain again takes at most one of this many turns from other mail.
const TURNS_PER_DOMAIN_TRY: u32 = 20;

pub struct Route {
    pub terms: ProviderTerms,
    pub provider: Provider,
    pub pacer: Option<Pacer>,
    pub lookups: Semaphore,
    gate: Mutex<Gate>,
}

impl Route {
    pub fn gate(&self) -> MutexGuard<'_, Gate> {
        self.gate.lock().unwrap()
    }
}

/// By priority.
pub struct Routes {
    routes: Vec<Route>,
    /// Wakes the deliveries that found every provider busy.
    freed: [Notify; Queue::ALL.len()],
    /// Wakes each queue's line when a call ends.
    pub call_ended: [Notify; Queue::ALL.len()],
    metrics: Metrics,
}

/// A mail that wants a slot.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub queue: Queue,
    pub domain: &'a str,
    pub place: Place,
    pub choices: &'a [Choice],
}

pub enum Offer<'a> {
    Slot(Slot<'a>),
    /// A provider works, but has all its calls in flight.
    Busy,
    /// No provider can take the mail for at least `wait`.
    NoProvider {
        cause: Reason,
        wait: Duration,
    },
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
            let spacing = settings.max_per_second.map(|rate| Duration::from_secs_f64(rate.recip()));
            let concurrency = provider.most_calls_at_once().min(sender.concurrency.into());
            let circuit = Circuit::new(sender.circuit_threshold, sender.circuit_cooldown, concurrency);
            let domain_pause =
                sender.circuit_cooldown.max(spacing.unwrap_or_default() * TURNS_PER_DOMAIN_TRY);
            let users = service.settings.apps.iter().filter(|app| app.may_use(name));
            metrics.add_provider(name, users.flat_map(|app| app.identity.sender_domains.iter()));
            routes.push(Route {
                terms: ProviderTerms {
                    name: name.clone(),
                    timeout: settings.timeout,
                    reconciliation: provider.reconciliation(),
                    settle_time: provider.settle_time(),
                    on_not_found: settings.on_not_found,
                    fail_over_unknown_after: settings.fail_over_unknown_after,
                },
                provider,
                pacer: spacing.map(|spacing| {
                    Pacer::new(service.database.clone(), name, spacing, service.settings.apps.are_several())
                }),
                lookups: Semaphore::new(LOOKUPS_AT_ONCE),
                gate: Mutex::new(Gate::new(circuit, domain_pause)),
            });
        }
        Ok(Self { routes, freed: Default::default(), call_ended: Default::default(), metrics })
    }

    pub fn all(&self) -> &[Route] {
        &self.routes
    }

    /// Does not wait for a busy provider.
    pub async fn offer(&self, request: Request<'_>) -> Result<Offer<'_>, StoreError> {
        let mut pauses = Vec::new();
        let mut is_busy = false;
        let mut is_out_of_turns = false;
        for &Choice { provider, trust } in request.choices {
            let is_throttled = pauses.iter().any(|&(wait, cause)| is_only_busy(cause, wait));
            if trust >= Trust::Failing && (is_busy || is_out_of_turns || is_throttled) {
                continue;
            }
            let route = &self.routes[provider];
            let admission = route.gate().admit(request.queue, request.domain, trust, Instant::now());
            match admission {
                Admission::Go(pass) => {
                    let mut slot = Slot { routes: self, provider, pass, turn: None, outcome: None };
                    if matches!(request.place, Place::Crowded | Place::Late) {
                        is_out_of_turns = true;
                        continue;
                    }
                    let Some(pacer) = &route.pacer else { return Ok(Offer::Slot(slot)) };
                    slot.turn = pacer.book(request.queue, request.place).await?;
                    if slot.turn.is_some() {
                        return Ok(Offer::Slot(slot));
                    }
                    is_out_of_turns = true;
                }
                Admission::Busy => is_busy = true,
                Admission::Open { cause, wait } => pauses.push((wait, cause)),
            }
        }
        Ok(match pauses.into_iter().min_by_key(|(wait, _)| *wait) {
            _ if is_busy && !is_out_of_turns => Offer::Busy,
            Some((wait, cause)) if !is_out_of_turns => Offer::NoProvider { cause, wait },
            _ if request.place == Place::Late => {
                Offer::NoProvider { cause: Reason::Backlog, wait: Duration::ZERO }
            }
            _ => Offer::NoProvider { cause: Reason::RateLimited, wait: Duration::ZERO },
        })
    }

    /// Like [`Self::offer`], but waits up to `longest` while the providers are busy.
    pub async fn offer_within(
        &self,
        request: Request<'_>,
        longest: Duration,
    ) -> Result<Offer<'_>, StoreError> {
        let deadline = tokio::time::Instant::now() + longest;
        loop {
            let freed = self.freed[request.queue as usize].notified();
            tokio::pin!(freed);
            freed.as_mut().enable();
            let offer = self.offer(request).await?;
            if !matches!(offer, Offer::Busy) || tokio::time::timeout_at(deadline, freed).await.is_err() {
                return Ok(offer);
            }
        }
    }
}

/// The right to one call. Dropping it tells the gate how the call went.
pub struct Slot<'a> {
    routes: &'a Routes,
    pub provider: usize,
    pass: Pass,
    /// At a provider with a rate, the call may not begin before this.
    pub turn: Option<tokio::time::Instant>,
    pub outcome: Option<SubmitOutcome>,
}

impl<'a> Slot<'a> {
    pub fn route(&self) -> &'a Route {
        &self.routes.routes[self.provider]
    }

    /// `false` once the circuit has opened: a call that has not begun by then should not.
    pub fn is_honoured(&self) -> bool {
        self.route().gate().honours(&self.pass)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let Routes { freed, metrics, .. } = self.routes;
        let Pass { queue, domain, .. } = &self.pass;
        let provider = &self.route().terms.name;
        let mut gate = self.route().gate();
        let was_open_for = gate.circuit().cause();
        let was_refused = gate.refuses(domain);
        gate.report(&self.pass, self.outcome.as_ref(), Instant::now());
        self.routes.call_ended[*queue as usize].notify_one();
        let open_for = gate.circuit().cause();
        let is_refused = gate.refuses(domain);
        if is_refused != was_refused {
            metrics.domain_refused(provider, domain, is_refused);
            match is_refused {
                true => {
                    tracing::warn!(provider, sender_domain = domain, "From domain refused: its mail waits")
                }
                false => tracing::info!(provider, sender_domain = domain, "From domain accepted again"),
            }
        }
        if open_for == was_open_for {
            // Wake two: one for this slot, and one in case the success has let the circuit allow one more
            // call.
            freed[*queue as usize].notify_one();
            freed[*queue as usize].notify_one();
            return;
        }
        freed.iter().for_each(Notify::notify_waiters);
        metrics.circuit(provider, open_for);
        match open_for {
            Some(cause) => tracing::warn!(provider, %cause, "circuit opened"),
            None => tracing::info!(provider, "circuit closed"),
        }
    }
}
