//! One try at sending a mail: wait for a slot, render, call the provider, claim at the last moment, and record.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use onceword_contracts::{AttemptId, MessageState, Reason, RenderedMail, SubmitOutcome};
use onceword_domain::schedule::{Domain, Mail, PATIENCE};
use onceword_domain::transitions::{Claim, Step};
use onceword_instruments::trace;
use onceword_providers::Submitted;
use onceword_runtime::Outage;
use onceword_store::Result;
use onceword_store::messages::SaveOutcome;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use crate::courier::{Courier, Next};
use crate::dispatch::{Answer, Outlet, Slot};
use crate::ledger::Snapshot;
use crate::task::Task;

/// A first delivery that comes this late has stood behind a backlog. The doorbell keeps the order of arrival, so
/// among several applications such mail moves to the line, which is quicker than sending it and lets them take turns.
const LATE_DELIVERY: Duration = Duration::from_secs(3);

impl Courier {
    pub async fn submit(
        &self,
        mut snapshot: Snapshot,
        mut providers: Vec<usize>,
        task: &mut Task,
    ) -> Result<Next> {
        // This release cannot read the kind's name. A sender of a newer release may take the message later.
        let Some(kind) = snapshot.row.kind else {
            return self.hold(snapshot, Reason::PayloadUnreadable).await;
        };
        let Some(&(app, _)) = self.apps.get(&snapshot.row.app) else {
            tracing::error!(
                app = snapshot.row.app.as_str(),
                "a message's application is not in this sender's settings"
            );
            return self.hold(snapshot, Reason::ApplicationUnknown).await;
        };
        let progress = snapshot.row.message.progress.clone();
        let is_first_delivery = progress.state == MessageState::Queued && progress.setbacks == 0;
        if self.apps.len() > 1
            && is_first_delivery
            && snapshot.row.age_seconds() > LATE_DELIVERY.as_secs_f64()
        {
            return self.put_in_line(snapshot, Reason::Backlog).await;
        }
        let model = match self.opener.open(&snapshot.row) {
            Ok(model) => model,
            Err(reason) => return self.hold(snapshot, reason).await,
        };
        // A mail in line whose fallback time has come must not wait for room that newer mail needs.
        let patience = if progress.is_in_line && !task.is_called { Duration::ZERO } else { PATIENCE };
        let waits_until = Instant::now() + patience;
        let since_attempt = progress.attempt_started_at.and_then(|at| (snapshot.now() - at).to_std().ok());
        let refused_at = since_attempt
            .filter(|_| progress.reason == Some(Reason::Deferred))
            .and_then(|since| Instant::now().checked_sub(since));
        while !providers.is_empty() {
            let answer = self.dispatcher.ask(Mail {
                id: task.message_id,
                app,
                queue: kind.queue(),
                domains: [
                    Domain::From(snapshot.row.sender_domain.clone()),
                    Domain::To(model.to.address.domain().into()),
                ],
                created_at: snapshot.row.message.created_at,
                providers: providers.clone(),
                attempts: progress.attempt_number,
                refused_at,
                waits_until,
            });
            if answer.is_empty() {
                task.leave_intake();
            }
            let slot = match self.stopping.run_until_cancelled(answer).await {
                Some(Ok(Answer::Go(slot))) => slot,
                Some(Ok(Answer::JoinLine(reason))) => return self.put_in_line(snapshot, reason).await,
                Some(Ok(Answer::PutOff(reason))) => return self.hold(snapshot, reason).await,
                Some(Err(_)) | None => return Ok(Next::PlanAgain),
            };
            if slot.call().turn > Instant::now() {
                task.leave_intake();
                tokio::time::sleep_until(slot.call().turn.into()).await;
            }
            let mail = match self.opener.render(&snapshot.row.app, &model).await {
                Ok(mail) => mail,
                Err(reason) => return self.hold(snapshot, reason).await,
            };
            let provider = slot.call().provider;
            match self.call(&mut snapshot, slot, mail, task).await? {
                Called::NoConnection => providers.retain(|other| *other != provider),
                Called::Withdrawn => return Ok(Next::PlanAgain),
                Called::Ended(claim, submitted) => {
                    return self.record_call(snapshot, provider, claim, submitted).await;
                }
            }
        }
        self.put_in_line(snapshot, Reason::RateLimited).await
    }

    async fn call(
        &self,
        snapshot: &mut Snapshot,
        slot: Slot,
        mail: RenderedMail,
        task: &mut Task,
    ) -> Result<Called> {
        let outlet = &self.dispatcher.outlets[slot.call().provider];
        if outlet.provider.most_calls_at_once().is_some() {
            task.leave_intake();
        }
        let attempt = snapshot.row.message.next_attempt();
        let mut claimed = None;
        let mut began = Instant::now();
        let is_claiming = AtomicBool::new(false);
        let may_hand_over = async {
            is_claiming.store(true, Ordering::Relaxed);
            let claim = claimed.insert(self.claim(snapshot, &slot).await);
            let Ok(Some(claim)) = claim else { return false };
            // If this sender dies now, the lease brings the message back. So acknowledge before the provider
            // answers: a slow one then uses up none of the broker's prefetch.
            task.leave_intake();
            task.acknowledge();
            began = Instant::now();
            claim.may_begin(&snapshot.row.message, snapshot.now())
        };
        let span = provider_span("submit", outlet, attempt);
        let submit =
            outlet.provider.submit_if(&mail, attempt, Box::pin(may_hand_over.instrument(Span::current())));
        drop(mail);
        let stopped_in_time = async {
            self.stopping.cancelled().await;
            if is_claiming.load(Ordering::Relaxed) {
                std::future::pending().await
            }
        };
        let mut submitted = tokio::select! {
            submitted = submit.instrument(span.clone()) => submitted,
            () = stopped_in_time => return Ok(Called::Withdrawn),
        };
        let has_started = submitted.outcome.reason() != Some(Reason::NotStarted);
        let claim = match claimed.transpose()? {
            Some(None) => return Ok(Called::Withdrawn),
            None if !has_started => return Ok(Called::NoConnection),
            claim => claim.flatten(),
        };
        if has_started {
            submitted.outcome = slot.finish(&submitted);
            self.metrics.submitted(&outlet.terms.name, &submitted.outcome, began.elapsed());
            report(&submitted, outlet, attempt, &span);
        }
        Ok(Called::Ended(claim, submitted))
    }

    /// `None` if the mail should no longer go, or another write came first.
    ///
    /// If the database's answer is lost, the claim may have been written all the same. Giving up would later
    /// turn a mail that was never sent into an unknown outcome. So this retries until it knows who holds the claim.
    async fn claim(&self, snapshot: &mut Snapshot, slot: &Slot) -> Result<Option<Claim>> {
        let rules = self.rules(snapshot);
        let at = snapshot.moment();
        if !matches!(rules.plan(&snapshot.row.message, at), Step::Submit { .. }) || !slot.is_honoured() {
            return Ok(None);
        }
        let (transition, claim) =
            rules.claim(&snapshot.row.message, slot.call().provider, rand::random(), at.now);
        let mut error = match self.ledger.save(snapshot, transition.clone()).await {
            Ok(outcome) => return Ok((outcome != SaveOutcome::Outdated).then_some(claim)),
            Err(error) => error,
        };
        let mut outage = Outage::default();
        while !self.stopping.is_cancelled() {
            outage.wait("claiming", &error.clone().into(), &self.stopping).await;
            // Writing it again waits for the first write, if that is still under way.
            let settled = async {
                self.ledger.save(snapshot, transition.clone()).await?;
                self.load(transition.id).await
            };
            match settled.await {
                Ok(Some(current)) if claim.is_held(&current.row.message) => {
                    *snapshot = current;
                    return Ok(Some(claim));
                }
                Ok(_) => return Ok(None),
                Err(again) => error = again,
            }
        }
        Err(error)
    }

    async fn record_call(
        &self,
        snapshot: Snapshot,
        provider: usize,
        claim: Option<Claim>,
        Submitted { outcome, reply, .. }: Submitted,
    ) -> Result<Next> {
        // A lost suppression costs only one more refusal, so it does not hold up the outcome.
        if let SubmitOutcome::Rejected(reason) = outcome
            && let Err(error) = self.ledger.suppress_after(reason, &snapshot).await
        {
            tracing::warn!(%error, "cannot suppress an address that has no mailbox");
        }
        let answer = (&outcome, reply.as_ref().map(|reply| &reply.code));
        let revision = snapshot.row.message.revision;
        self.record(snapshot, |current| {
            let message = &current.row.message;
            match &claim {
                Some(claim) => self.rules(current).record_submit(message, claim, answer, current.moment()),
                None if message.revision != revision => None,
                None => self.rules(current).record_unclaimed(message, provider, answer, current.moment()),
            }
        })
        .await
    }
}

enum Called {
    /// The provider has heard nothing of the mail.
    NoConnection,
    /// It was not claimed after all.
    Withdrawn,
    /// A call that failed early has no claim.
    Ended(Option<Claim>, Submitted),
}

fn report(
    Submitted { outcome, reply, advice, .. }: &Submitted,
    outlet: &Outlet,
    attempt: AttemptId,
    span: &Span,
) {
    let provider = &outlet.terms.name;
    let provider_code = reply.as_ref().map(|reply| reply.code.as_str());
    span.record("onceword.outcome", outcome.disposition().as_str())
        .record("onceword.provider_code", provider_code);
    if let Some(reason) = outcome.reason() {
        trace::fail(span, reason.as_str());
    }
    let message_id = attempt.message_id;
    let advice = advice.as_deref();
    if let SubmitOutcome::Rejected(reason) | SubmitOutcome::AccountRefused(reason) = outcome
        && !reason.blames_recipient()
    {
        tracing::warn!(%message_id, provider, %reason, provider_code, advice, "a provider refused a mail");
    } else if advice.is_some() {
        tracing::warn!(%message_id, provider, provider_code, advice, "a call to a provider failed");
    }
}

pub fn provider_span(operation: &'static str, outlet: &Outlet, attempt: AttemptId) -> Span {
    tracing::info_span!(
        target: "exported",
        "provider",
        otel.name = format!("{operation} {}", outlet.terms.name),
        otel.status_code = Empty,
        onceword.provider = outlet.terms.name,
        onceword.attempt.id = %attempt,
        onceword.outcome = Empty,
        onceword.provider_code = Empty,
        "error.type" = Empty,
    )
}
