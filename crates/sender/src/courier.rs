//! Carries out what the rules decide about one delivery. No connection is held across a provider call.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::future::poll_immediate;
use onceword_contracts::{AttemptId, LookupOutcome, Reason, RenderedMail, SubmitOutcome};
use onceword_providers::Lookup;
use onceword_service::{Outage, trace};
use onceword_store::StoreError;
use onceword_store::deliveries::Change;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use tracing::field::Empty;
use uuid::Uuid;

use crate::ledger::{Ledger, Message};
use crate::metrics::Metrics;
use crate::opener::Opener;
use crate::routes::{Closed, Route, Routes, Slot};
use crate::rules::{Claim, Rules, Step};

/// A delivery that cannot get a slot in this time goes back to the database: the broker cancels a
/// consumer that sits on one.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub struct Courier {
    pub rules: Rules,
    pub ledger: Ledger,
    pub opener: Opener,
    pub routes: Routes,
    pub metrics: Metrics,
    pub stopping: CancellationToken,
}

/// Whether a step was carried out, or lost a race and must be planned again.
type Done = Result<bool, StoreError>;

/// A place among the deliveries being prepared. It is given up before any wait for a provider.
type Intake = Option<OwnedSemaphorePermit>;

enum Turn<'a> {
    Now(Slot<'a>),
    Later(Closed),
    /// The message or the circuit changed during the wait.
    PlanAgain,
}

impl Courier {
    /// Returns `false` when the service is stopping, and the delivery is left for another sender.
    pub async fn deliver(&self, id: Uuid, intake: OwnedSemaphorePermit) -> bool {
        let (mut intake, mut outage) = (Some(intake), Outage::default());
        while !self.stopping.is_cancelled() {
            match self.take_step(id, intake.take()).await {
                Ok(true) => return true,
                Ok(false) => {}
                Err(error) => outage.wait("delivering", &error.into(), &self.stopping).await,
            }
        }
        false
    }

    async fn take_step(&self, id: Uuid, intake: Intake) -> Done {
        let Some(mut message) = self.ledger.load(id).await? else { return Ok(true) };
        match self.rules.plan(&message.row.delivery, message.moment()) {
            Step::Nothing => {
                tracing::debug!(message_id = %id, "nothing to do");
                Ok(true)
            }
            Step::Write(change) => self.ledger.save(&mut message, change).await,
            Step::Submit { providers } => self.submit(message, &providers, intake).await,
            Step::LookUp { provider } => {
                drop(intake);
                // Boxed because it is large and rare, and would else be part of every delivery's task.
                Box::pin(self.look_up(message, &self.routes.all()[provider])).await
            }
        }
    }

    async fn submit(&self, mut message: Message, providers: &[usize], mut intake: Intake) -> Done {
        let turn = tokio::time::timeout(LONGEST_WAIT, async {
            let mut turn = pin!(self.wait_for_turn(&message, providers));
            if let Some(turn) = poll_immediate(&mut turn).await {
                return turn;
            }
            intake = None;
            turn.await
        });
        let mut slot = match self.stopping.run_until_cancelled(turn).await {
            Some(Ok(turn)) => match turn? {
                Turn::Now(slot) => slot,
                Turn::Later(closed) => return self.hold(message, closed.cause, closed.wait).await,
                Turn::PlanAgain => return Ok(false),
            },
            Some(Err(_)) => return self.hold(message, Reason::RateLimited, Duration::ZERO).await,
            None => return Ok(false),
        };
        let mail = match self.opener.render(&message.row).await {
            Ok(mail) => mail,
            Err(reason) => return self.hold(message, reason, Duration::ZERO).await,
        };
        // The wait may have outlasted the mail.
        let at = message.moment();
        if !matches!(self.rules.plan(&message.row.delivery, at), Step::Submit { .. }) {
            return Ok(false);
        }
        let (change, claim) = self.rules.claim(&message.row.delivery, slot.provider, rand::random(), at.now);
        if !self.write_claim(&mut message, change, &claim).await? {
            return Ok(false);
        }
        drop(intake);
        if claim.may_begin(message.now()) {
            slot.outcome = Some(self.call(slot.route(), mail, claim.attempt).await);
        }
        let not_started = SubmitOutcome::NotTaken { reason: Reason::NotStarted, retry_after: None };
        let outcome = slot.outcome.clone().unwrap_or(not_started);
        drop(slot);
        self.record(message, |message| {
            self.rules.record_submit(&message.row.delivery, &claim, &outcome, message.moment())
        })
        .await
    }

    async fn wait_for_turn(&self, message: &Message, providers: &[usize]) -> Result<Turn<'_>, StoreError> {
        let queue = message.row.kind.queue();
        let slot = match self.routes.slot(queue, providers).await {
            Ok(slot) => slot,
            Err(closed) => return Ok(Turn::Later(closed)),
        };
        let Some(pacer) = &slot.route().pacer else { return Ok(Turn::Now(slot)) };
        let paced = pacer.wait_for_turn(queue, || self.is_still_to_submit(message));
        let has_turn = slot.revoked.run_until_cancelled(paced).await.transpose()?;
        Ok(if has_turn == Some(true) { Turn::Now(slot) } else { Turn::PlanAgain })
    }

    async fn is_still_to_submit(&self, message: &Message) -> Result<bool, StoreError> {
        Ok(self.ledger.load(message.row.delivery.id).await?.is_some_and(|current| {
            current.row.delivery.revision == message.row.delivery.revision
                && matches!(self.rules.plan(&current.row.delivery, current.moment()), Step::Submit { .. })
        }))
    }

    /// A claim whose commit was not heard of may still have been written. Abandoned, it would turn into an
    /// unknown outcome for a mail that was never sent, so the message is read until that is clear.
    async fn write_claim(&self, message: &mut Message, change: Change, claim: &Claim) -> Done {
        let mut error = match self.ledger.save(message, change.clone()).await {
            Ok(is_ours) => return Ok(is_ours),
            Err(error) => error,
        };
        let mut outage = Outage::default();
        while !self.stopping.is_cancelled() {
            outage.wait("claiming", &error.clone().into(), &self.stopping).await;
            // Writing it again waits for the first write, if that is still under way.
            let settled = async {
                self.ledger.save(message, change.clone()).await?;
                self.ledger.load(change.id).await
            };
            match settled.await {
                Ok(Some(current)) => {
                    *message = current;
                    return Ok(claim.is_held(&message.row.delivery));
                }
                Ok(None) => return Ok(false),
                Err(again) => error = again,
            }
        }
        Err(error)
    }

    async fn call(&self, route: &Route, mail: RenderedMail, attempt: AttemptId) -> SubmitOutcome {
        let (span, began) = (provider_span("submit", route, attempt), Instant::now());
        let submit = route.provider.submit(&mail, attempt);
        drop(mail);
        let outcome = submit.instrument(span.clone()).await;
        span.record("onceword.outcome", outcome.disposition().as_str());
        if let Some(reason) = outcome.reason() {
            trace::fail(&span, reason.as_str());
        }
        self.metrics.submitted(&route.terms.name, &outcome, began.elapsed());
        outcome
    }

    async fn look_up(&self, message: Message, route: &Route) -> Done {
        let model = match self.opener.open(&message.row) {
            Ok(model) => model,
            Err(reason) => return self.hold(message, reason, Duration::ZERO).await,
        };
        // A short wait only: searches that hang must not use up the deliveries that other mail needs.
        let Ok(turn) = tokio::time::timeout(Duration::from_secs(1), route.lookups.acquire()).await else {
            return self.hold(message, Reason::LookupFailed, Duration::ZERO).await;
        };
        let (searched, began_at) = (message.row.delivery.progress.clone(), message.seen_at());
        let lookup = Lookup {
            attempt: AttemptId { message_id: message.row.delivery.id, number: searched.attempt_number },
            from: &model.from.address,
            to: &model.to.address,
            submitted_at: searched.attempt_started_at.unwrap_or(message.row.created_at),
        };
        let span = provider_span("look up", route, lookup.attempt);
        let outcome = route.provider.look_up(&lookup).instrument(span.clone()).await;
        span.record("onceword.outcome", self.metrics.looked_up(&route.terms.name, &outcome));
        if let LookupOutcome::Failed { reason, .. } = outcome {
            trace::fail(&span, reason.as_str());
        }
        drop((turn, span));
        self.record(message, |message| {
            self.rules.record_lookup(&message.row.delivery, (&searched, began_at), &outcome, message.moment())
        })
        .await
    }

    async fn hold(&self, mut message: Message, reason: Reason, wait: Duration) -> Done {
        let change = self.rules.hold(&message.row.delivery, reason, wait, message.moment());
        self.metrics.held(reason);
        self.ledger.save(&mut message, change).await
    }

    /// Writes what a provider said. Only this task knows it, so it outlasts lost races and outages.
    async fn record(&self, message: Message, change_for: impl Fn(&Message) -> Option<Change>) -> Done {
        let (id, mut known, mut outage) = (message.row.delivery.id, Some(message), Outage::default());
        loop {
            let written = async {
                let current = match known.take() {
                    Some(message) => Some(message),
                    None => self.ledger.load(id).await?,
                };
                match current.and_then(|message| Some((change_for(&message)?, message))) {
                    Some((change, mut message)) => self.ledger.save(&mut message, change).await,
                    None => Ok(true),
                }
            };
            match written.await {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error) if self.stopping.is_cancelled() => return Err(error),
                Err(error) => outage.wait("recording an outcome", &error.into(), &self.stopping).await,
            }
        }
    }
}

fn provider_span(operation: &'static str, route: &Route, attempt: AttemptId) -> tracing::Span {
    tracing::info_span!(
        target: "exported",
        "provider",
        otel.name = format!("{operation} {}", route.terms.name),
        otel.status_code = Empty,
        onceword.provider = route.terms.name,
        onceword.attempt.id = %attempt,
        onceword.outcome = Empty,
        "error.type" = Empty,
    )
}
