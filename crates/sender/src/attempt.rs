//! One try at sending a mail: wait for a slot, render, call the provider, claim at the last moment, and record.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use onceword_contracts::{AttemptId, MailModel, MessageState, Reason, SubmitOutcome};
use onceword_domain::schedule::{Call, Domain, Mail, PATIENCE};
use onceword_domain::transitions::{Case, Claim, Step, Wait};
use onceword_instruments::trace;
use onceword_providers::Submitted;
use onceword_store::Result;
use tracing::field::Empty;
use tracing::{Instrument, Span, error, warn};

use crate::courier::{Courier, Next};
use crate::dispatch::{Outlet, Slot};
use crate::ledger::Snapshot;
use crate::task::Task;

impl Courier {
    pub async fn submit(&self, snapshot: Snapshot, providers: Vec<usize>, task: &mut Task) -> Result<Next> {
        let (mail, model) = match self.describe(&snapshot, providers, task) {
            Ok(described) => described,
            Err(wait) => return self.wait(snapshot, wait).await,
        };
        let answer = self.dispatcher.ask(mail);
        if answer.is_empty() {
            task.leave_intake();
        }
        match self.stopping.run_until_cancelled(answer).await {
            Some(Ok(Ok(slot))) => self.call(snapshot, slot, model, task).await,
            Some(Ok(Err(wait))) => self.wait(snapshot, wait).await,
            Some(Err(_)) | None => Ok(Next::PlanAgain),
        }
    }

    /// What the scheduler needs to know of the mail, and its content.
    fn describe(
        &self,
        snapshot: &Snapshot,
        mut providers: Vec<usize>,
        task: &Task,
    ) -> Result<(Mail, MailModel), Wait> {
        let Snapshot { row, .. } = snapshot;
        let progress = &row.message.progress;
        // This release cannot read the kind's name. A sender of a newer release may take the message later.
        let kind = row.kind.ok_or(Wait::Alone(Reason::PayloadUnreadable))?;
        let Some(&(app, _)) = self.apps.get(&row.app) else {
            error!(app = row.app.as_str(), "a message's application is not in this sender's settings");
            return Err(Wait::Alone(Reason::ApplicationUnknown));
        };
        // The doorbell keeps the order of arrival. So mail that has stood behind a backlog there moves to the line,
        // which is quicker than sending it and lets the applications take turns.
        let is_first_delivery = progress.state == MessageState::Queued && progress.setbacks == 0;
        if self.apps.len() > 1 && is_first_delivery && row.age_seconds() > PATIENCE.as_secs_f64() {
            return Err(Wait::InLine(Reason::Backlog));
        }
        providers.retain(|provider| !task.passed_over.contains(provider));
        if providers.is_empty() {
            return Err(Wait::InLine(Reason::RateLimited));
        }
        let model = self.opener.open(row).map_err(Wait::Alone)?;
        let outlets = &self.dispatcher.outlets;
        // The person has asked again, so this mail should not take the way on which the last may have been lost.
        if let Some(tried) = snapshot.tried_before.as_ref().filter(|_| progress.attempt_number == 0) {
            providers.sort_by_key(|&provider| outlets[provider].terms.name == *tried);
        }
        let host = self.mailboxes.host_of(task.message_id, model.to.address.domain());
        let last_resorts =
            providers.iter().copied().filter(|&it| outlets[it].avoided_mailboxes.contains(&host));
        let now = Instant::now();
        let deferred_at = progress.attempt_started_at.filter(|_| progress.reason == Some(Reason::Deferred));
        let mail = Mail {
            id: task.message_id,
            app,
            queue: kind.queue(),
            domains: [Domain::From(row.sender_domain.clone()), Domain::To(model.to.address.domain().into())],
            created_at: row.message.created_at,
            last_resorts: last_resorts.collect(),
            providers,
            attempts: progress.attempt_number,
            refused_at: deferred_at.and_then(|at| now.checked_sub((snapshot.now() - at).to_std().ok()?)),
            // A mail in line whose fallback time has come must not wait for room that newer mail needs.
            waits_until: if progress.is_in_line && !task.is_called { now } else { now + PATIENCE },
        };
        Ok((mail, model))
    }

    async fn call(
        &self,
        mut snapshot: Snapshot,
        slot: Slot,
        model: MailModel,
        task: &mut Task,
    ) -> Result<Next> {
        let &Call { provider, turn, .. } = slot.call();
        let outlet = &self.dispatcher.outlets[provider];
        if turn > Instant::now() {
            task.leave_intake();
            tokio::time::sleep_until(turn.into()).await;
        }
        let mail = match self.opener.render(&snapshot.row.app, &model).await {
            Ok(mail) => mail,
            Err(reason) => return self.wait(snapshot, Wait::Alone(reason)).await,
        };
        if outlet.provider.most_calls_at_once().is_some() {
            task.leave_intake();
        }
        let attempt = snapshot.row.message.next_attempt();
        let mut claimed = None;
        let mut began = Instant::now();
        let is_claiming = AtomicBool::new(false);
        let may_hand_over = async {
            is_claiming.store(true, Ordering::Relaxed);
            let claim = claimed.insert(self.claim(&mut snapshot, &slot).await);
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
        drop((mail, model));
        let stopped_in_time = async {
            self.stopping.cancelled().await;
            if is_claiming.load(Ordering::Relaxed) {
                std::future::pending().await
            }
        };
        let mut submitted = tokio::select! {
            submitted = submit.instrument(span.clone()) => submitted,
            () = stopped_in_time => return Ok(Next::PlanAgain),
        };
        let has_started = submitted.outcome.reason() != Some(Reason::NotStarted);
        let claim = match claimed.transpose()? {
            Some(None) => return Ok(Next::PlanAgain),
            None if !has_started => {
                task.passed_over.push(provider);
                return Ok(Next::PlanAgain);
            }
            claim => claim.flatten(),
        };
        if has_started {
            submitted.outcome = slot.finish(&submitted);
            self.metrics.submitted(&outlet.terms.name, &submitted.outcome, began.elapsed());
            report(&submitted, &outlet.terms.name, attempt, &span);
        }
        let Submitted { outcome, reply, .. } = submitted;
        // A lost suppression costs only one more refusal, so it does not hold up the outcome.
        if let SubmitOutcome::Rejected(reason) = outcome
            && let Err(error) = self.ledger.suppress_after(reason, &snapshot).await
        {
            warn!(%error, "cannot suppress an address that has no mailbox");
        }
        let answer = (&outcome, reply.as_ref().map(|reply| &reply.code));
        let revision = snapshot.row.message.revision;
        // A call that failed early has no claim.
        let write = |case: Case| match &claim {
            Some(claim) => case.record_submit(claim, answer),
            None => case.record_unclaimed(provider, answer).filter(|_| case.message.revision == revision),
        };
        self.record(&mut snapshot, write).await.map(|()| Next::Done)
    }

    /// `None` if the mail should no longer go, or another write came first.
    ///
    /// If the database's answer is lost, the claim may have been written all the same. Giving up would later
    /// turn a mail that was never sent into an unknown outcome. So this retries until it knows who holds the claim.
    async fn claim(&self, snapshot: &mut Snapshot, slot: &Slot) -> Result<Option<Claim>> {
        let case = self.case(snapshot);
        if !matches!(case.plan(), Step::Submit { .. }) || !slot.is_honoured() {
            return Ok(None);
        }
        let (transition, claim) = case.claim(slot.call().provider, rand::random());
        // Writing it again waits for the first write, if that is still under way.
        let write = |case: Case| (case.message.revision == transition.revision).then(|| transition.clone());
        self.record(snapshot, write).await?;
        Ok(claim.is_held(&snapshot.row.message).then_some(claim))
    }
}

fn report(
    Submitted { outcome, reply, advice, .. }: &Submitted,
    provider: &str,
    attempt: AttemptId,
    span: &Span,
) {
    let provider_code = reply.as_ref().map(|reply| reply.code.as_str());
    span.record("onceword.outcome", outcome.disposition().as_str());
    span.record("onceword.provider_code", provider_code);
    if let Some(reason) = outcome.reason() {
        trace::fail(span, reason.as_str());
    }
    let message_id = attempt.message_id;
    let advice = advice.as_deref();
    if let SubmitOutcome::Rejected(reason) | SubmitOutcome::AccountRefused(reason) = outcome
        && !reason.blames_recipient()
    {
        warn!(%message_id, provider, %reason, provider_code, advice, "a provider refused a mail");
    } else if advice.is_some() {
        warn!(%message_id, provider, provider_code, advice, "a call to a provider failed");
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
