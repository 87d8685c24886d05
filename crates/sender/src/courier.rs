//! Carries out what the rules decide about one delivery. No connection is held across a provider call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use onceword_contracts::{
    AppName, AttemptId, LookupOutcome, MessageState, Queue, Reason, RenderedMail, SubmitOutcome,
};
use onceword_domain::doubt::Evidence;
use onceword_domain::message::Transition;
use onceword_domain::transitions::{Choice, Claim, Rules, Step};
use onceword_instruments::trace;
use onceword_providers::{Lookup, Submitted};
use onceword_runtime::Outage;
use onceword_settings::Settings;
use onceword_store::Result;
use onceword_store::messages::SaveOutcome;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use tracing::field::Empty;

use crate::doubting::Doubting;
use crate::fairness::Fairness;
use crate::ledger::{Ledger, Snapshot};
use crate::metrics::Metrics;
use crate::opener::Opener;
use crate::pacer::Place;
use crate::routes::{Offer, Request, Route, Routes, Slot};
use crate::task::Task;

/// A mail that gets no slot in this time goes in line, where it shows as delayed and holds no memory.
const LONGEST_WAIT_FOR_A_SLOT: Duration = Duration::from_secs(2);

/// A first delivery that comes this late has stood behind a backlog. The doorbell keeps the order of arrival, so
/// among several applications such mail moves to the line, which is quicker than sending it and lets them take turns.
const LATE_DELIVERY: Duration = Duration::from_secs(3);

pub struct Courier {
    pub settings: Arc<Settings>,
    pub rules: HashMap<AppName, Rules>,
    pub fairness: [Fairness; Queue::ALL.len()],
    pub ledger: Ledger,
    pub opener: Opener,
    pub routes: Routes,
    pub doubting: Doubting,
    /// Tells each queue's line that this sender has put a mail in it.
    pub joined_line: [Notify; Queue::ALL.len()],
    pub metrics: Metrics,
    pub stopping: CancellationToken,
}

enum Next {
    Done,
    /// The message has changed since the step was planned.
    PlanAgain,
}

impl From<SaveOutcome> for Next {
    fn from(outcome: SaveOutcome) -> Self {
        match outcome {
            SaveOutcome::Saved { .. } => Self::Done,
            SaveOutcome::Outdated => Self::PlanAgain,
        }
    }
}

enum ClaimOutcome {
    Won,
    Lost,
}

impl Courier {
    /// When the service is stopping, a step that has not begun is left for another sender.
    pub async fn deliver(&self, mut task: Task) {
        let mut outage = Outage::default();
        while !self.stopping.is_cancelled() {
            match self.take_step(&mut task).await {
                Ok(Next::Done) => {
                    self.ledger.forget(task.message_id);
                    return task.acknowledge();
                }
                Ok(Next::PlanAgain) => {}
                Err(error) => outage.wait("delivering", &error.into(), &self.stopping).await,
            }
        }
        task.give_back().await;
    }

    /// Mail of an application that the settings lack is held, and needs rules only to wait and to end.
    pub fn rules_for(&self, app: &AppName) -> &Rules {
        self.rules.get(app).unwrap_or_else(|| &self.rules[&AppName::default()])
    }

    async fn take_step(&self, task: &mut Task) -> Result<Next> {
        let Some(mut snapshot) = self.ledger.load(task.message_id).await? else { return Ok(Next::Done) };
        trace::name_app(&tracing::Span::current(), &snapshot.row.app);
        match self.rules_for(&snapshot.row.app).plan(&snapshot.row.message, snapshot.moment()) {
            Step::Nothing => {
                tracing::debug!(message_id = %task.message_id, "nothing to do");
                Ok(Next::Done)
            }
            Step::Write(transition) => self.ledger.save(&mut snapshot, transition).await.map(Next::from),
            Step::Submit { choices } => self.find_slot(snapshot, choices, task).await,
            Step::LookUp { provider } => {
                task.leave_intake();
                // Boxed because it is large and rare, and would else be part of every delivery's task.
                Box::pin(self.look_up(snapshot, &self.routes.all()[provider])).await
            }
        }
    }

    /// Submits the mail once it has a slot and a turn, or puts it in line.
    async fn find_slot(&self, mut snapshot: Snapshot, choices: Vec<Choice>, task: &mut Task) -> Result<Next> {
        // This release does not know the kind. A sender of a newer release may take the message later.
        let Some(kind) = snapshot.row.kind else {
            return self.hold(snapshot, Reason::PayloadUnreadable).await;
        };
        if !self.rules.contains_key(&snapshot.row.app) {
            tracing::error!(
                app = snapshot.row.app.as_str(),
                "a message's application is not in this sender's settings"
            );
            return self.hold(snapshot, Reason::ApplicationUnknown).await;
        }
        let place = self.place_of(&snapshot, kind.queue(), task);
        let request =
            Request { queue: kind.queue(), domain: &snapshot.row.sender_domain, place, choices: &choices };
        let mut offer = self.routes.offer(request).await?;
        let mut has_waited = false;
        if matches!(offer, Offer::Busy) && place == Place::Newcomer {
            task.leave_intake();
            let waiting = self.routes.offer_within(request, LONGEST_WAIT_FOR_A_SLOT);
            let Some(later) = self.stopping.run_until_cancelled(waiting).await else {
                return Ok(Next::PlanAgain);
            };
            (offer, has_waited) = (later?, true);
        }
        let slot = match offer {
            Offer::Slot(slot) => slot,
            Offer::Busy => {
                return self.put_in_line(snapshot, (Reason::RateLimited, Duration::ZERO), task).await;
            }
            Offer::NoProvider { cause, wait } => {
                return self.put_in_line(snapshot, (cause, wait), task).await;
            }
        };
        if let Some(turn) = slot.turn.filter(|turn| *turn > tokio::time::Instant::now()) {
            task.leave_intake();
            tokio::time::sleep_until(turn).await;
            has_waited = true;
        }
        if has_waited {
            let Some(current) = self.ledger.load(task.message_id).await? else { return Ok(Next::Done) };
            snapshot = current;
        }
        self.submit(snapshot, choices, slot, task).await
    }

    fn place_of(&self, snapshot: &Snapshot, queue: Queue, task: &Task) -> Place {
        let row = &snapshot.row;
        let progress = &snapshot.row.message.progress;
        if progress.is_in_line {
            return if task.is_called { Place::Called } else { Place::InLine };
        }
        if !self.settings.apps.are_several() || progress.state != MessageState::Queued {
            Place::Newcomer
        } else if self.fairness[queue as usize].is_crowded(&row.app) {
            Place::Crowded
        } else if progress.setbacks == 0 && row.age_seconds() > LATE_DELIVERY.as_secs_f64() {
            Place::Late
        } else {
            Place::Newcomer
        }
    }

    async fn submit(
        &self,
        mut snapshot: Snapshot,
        choices: Vec<Choice>,
        mut slot: Slot<'_>,
        task: &mut Task,
    ) -> Result<Next> {
        let mail = self.opener.render(&snapshot.row).await;
        // Plan again: while we waited, the mail may have expired, or the provider may have become doubtful.
        let at = snapshot.moment();
        if self.rules_for(&snapshot.row.app).plan(&snapshot.row.message, at) != (Step::Submit { choices })
            || !slot.is_honoured()
        {
            return Ok(Next::PlanAgain);
        }
        let mail = match mail {
            Ok(mail) => mail,
            Err(reason) => return self.hold(snapshot, reason).await,
        };
        let (transition, claim) = self.rules_for(&snapshot.row.app).claim(
            &snapshot.row.message,
            slot.provider,
            rand::random(),
            at.now,
        );
        if let ClaimOutcome::Lost = self.write_claim(&mut snapshot, transition, &claim).await? {
            return Ok(Next::PlanAgain);
        }
        // If this sender dies now, the lease brings the message back. So acknowledge before the call: a slow
        // provider then uses up none of the broker's prefetch.
        task.leave_intake();
        task.acknowledge();
        let mut submitted =
            Submitted::from(SubmitOutcome::NotTaken { reason: Reason::NotStarted, retry_after: None });
        if claim.may_begin(snapshot.now()) {
            submitted = self.call(slot.route(), mail, claim.attempt).await;
            slot.outcome = Some(submitted.outcome.clone());
            self.share_evidence(&snapshot, slot.route(), &submitted.outcome).await;
        }
        drop(slot);
        // A lost suppression costs only one more refusal, so it does not hold up the outcome.
        if let SubmitOutcome::Rejected(reason) = submitted.outcome
            && let Err(error) = self.ledger.suppress_after(reason, &snapshot).await
        {
            tracing::warn!(%error, "cannot suppress an address that has no mailbox");
        }
        let outcome = submitted.outcome;
        let code = submitted.reply.map(|reply| reply.code);
        self.record(snapshot, |snapshot| {
            self.rules_for(&snapshot.row.app).record_submit(
                &snapshot.row.message,
                &claim,
                (&outcome, code.as_ref()),
                snapshot.moment(),
            )
        })
        .await
    }

    /// `snapshot` is as its claim left it.
    async fn share_evidence(&self, snapshot: &Snapshot, route: &Route, outcome: &SubmitOutcome) {
        let provider = &route.terms.name;
        if let Some(evidence) = Evidence::of_submit(outcome, snapshot.seen_at(), &snapshot.doubts, provider)
            && let Err(error) = self.doubting.record(provider, evidence).await
        {
            tracing::warn!(%error, provider, "cannot tell the other senders how a call went");
        }
    }

    /// If the database's answer is lost, the claim may have been written all the same. Giving up would later
    /// turn a mail that was never sent into an unknown outcome. So this retries until it knows who holds the
    /// claim.
    async fn write_claim(
        &self,
        snapshot: &mut Snapshot,
        transition: Transition,
        claim: &Claim,
    ) -> Result<ClaimOutcome> {
        let mut error = match self.ledger.save(snapshot, transition.clone()).await {
            Ok(SaveOutcome::Saved { .. }) => return Ok(ClaimOutcome::Won),
            Ok(SaveOutcome::Outdated) => return Ok(ClaimOutcome::Lost),
            Err(error) => error,
        };
        let mut outage = Outage::default();
        while !self.stopping.is_cancelled() {
            outage.wait("claiming", &error.clone().into(), &self.stopping).await;
            // Writing it again waits for the first write, if that is still under way.
            let settled = async {
                self.ledger.save(snapshot, transition.clone()).await?;
                self.ledger.load(transition.id).await
            };
            match settled.await {
                Ok(Some(current)) if claim.is_held(&current.row.message) => {
                    *snapshot = current;
                    return Ok(ClaimOutcome::Won);
                }
                Ok(_) => return Ok(ClaimOutcome::Lost),
                Err(again) => error = again,
            }
        }
        Err(error)
    }

    async fn call(&self, route: &Route, mail: RenderedMail, attempt: AttemptId) -> Submitted {
        let span = provider_span("submit", route, attempt);
        let began = Instant::now();
        let submit = route.provider.submit(&mail, attempt);
        drop(mail);
        let submitted = submit.instrument(span.clone()).await;
        let provider = &route.terms.name;
        let outcome = &submitted.outcome;
        let provider_code = submitted.reply.as_ref().map(|reply| reply.code.as_str());
        span.record("onceword.outcome", outcome.disposition().as_str())
            .record("onceword.provider_code", provider_code);
        if let Some(reason) = outcome.reason() {
            trace::fail(&span, reason.as_str());
        }
        let message_id = attempt.message_id;
        let advice = submitted.advice.as_deref();
        if let SubmitOutcome::Rejected(reason) | SubmitOutcome::AccountRefused(reason) = outcome
            && !reason.blames_recipient()
        {
            tracing::warn!(%message_id, provider, %reason, provider_code, advice, "a provider refused a mail");
        } else if advice.is_some() {
            tracing::warn!(%message_id, provider, provider_code, advice, "a call to a provider failed");
        }
        self.metrics.submitted(provider, outcome, began.elapsed());
        submitted
    }

    async fn look_up(&self, snapshot: Snapshot, route: &Route) -> Result<Next> {
        let model = match self.opener.open(&snapshot.row) {
            Ok(model) => model,
            Err(reason) => return self.hold(snapshot, reason).await,
        };
        // Wait only briefly, so that searches which hang do not hold the deliveries that other mail needs.
        let Ok(turn) = tokio::time::timeout(Duration::from_secs(1), route.lookups.acquire()).await else {
            return self.hold(snapshot, Reason::LookupFailed).await;
        };
        let searched = snapshot.row.message.progress.clone();
        let began_at = snapshot.seen_at();
        let lookup = Lookup {
            attempt: AttemptId { message_id: snapshot.row.message.id, number: searched.attempt_number },
            from: &model.from.address,
            to: &model.to.address,
            submitted_at: searched.attempt_started_at.unwrap_or(snapshot.row.message.created_at),
        };
        let span = provider_span("look up", route, lookup.attempt);
        let outcome = route.provider.look_up(&lookup).instrument(span.clone()).await;
        span.record("onceword.outcome", self.metrics.looked_up(&route.terms.name, &outcome));
        if let LookupOutcome::Failed { reason, .. } = outcome {
            trace::fail(&span, reason.as_str());
        }
        drop((turn, span));
        self.record(snapshot, |snapshot| {
            self.rules_for(&snapshot.row.app).record_lookup(
                &snapshot.row.message,
                (&searched, began_at),
                &outcome,
                snapshot.moment(),
            )
        })
        .await
    }

    async fn hold(&self, mut snapshot: Snapshot, reason: Reason) -> Result<Next> {
        let transition =
            self.rules_for(&snapshot.row.app).hold(&snapshot.row.message, reason, snapshot.moment());
        self.metrics.held(reason);
        self.ledger.save(&mut snapshot, transition).await.map(Next::from)
    }

    async fn put_in_line(
        &self,
        mut snapshot: Snapshot,
        (reason, wait): (Reason, Duration),
        task: &mut Task,
    ) -> Result<Next> {
        let transition = self.rules_for(&snapshot.row.app).put_in_line(
            &snapshot.row.message,
            reason,
            wait,
            snapshot.moment(),
        );
        self.metrics.held(reason);
        let outcome = self.ledger.save(&mut snapshot, transition).await?;
        task.report_back_in_line();
        if let Some(queue) = snapshot.row.kind.map(|kind| kind.queue() as usize) {
            if reason == Reason::RateLimited {
                self.fairness[queue].found_no_room(&snapshot.row.app);
            }
            self.joined_line[queue].notify_one();
        }
        Ok(outcome.into())
    }

    /// Writes what a provider said. No other task has heard it, so this one keeps trying until it is written,
    /// also after a lost race or during a database outage.
    async fn record(
        &self,
        snapshot: Snapshot,
        transition_for: impl Fn(&Snapshot) -> Option<Transition>,
    ) -> Result<Next> {
        let id = snapshot.row.message.id;
        let mut known = Some(snapshot);
        let mut outage = Outage::default();
        loop {
            let written = async {
                let current = match known.take() {
                    Some(snapshot) => Some(snapshot),
                    None => self.ledger.load(id).await?,
                };
                match current.and_then(|snapshot| Some((transition_for(&snapshot)?, snapshot))) {
                    Some((transition, mut snapshot)) => {
                        self.ledger.save(&mut snapshot, transition).await.map(Next::from)
                    }
                    None => Ok(Next::Done),
                }
            };
            match written.await {
                Ok(Next::Done) => return Ok(Next::Done),
                Ok(Next::PlanAgain) => {}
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
        onceword.provider_code = Empty,
        "error.type" = Empty,
    )
}
