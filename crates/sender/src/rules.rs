//! The delivery state machine: pure functions from a message and the time to its next write.
//!
//! Every [`Change`] names the revision that it was planned on and is void if another write came first.
//! So nothing here assumes that it is the only sender, or that a delivery comes only once.

use std::time::Duration;

use onceword_contracts::MessageState::*;
use onceword_contracts::{
    AttemptId, Disposition, LookupOutcome, MessageState, Reason, Reconciliation, SubmitOutcome, Timestamp,
};
use onceword_providers::OnNotFound;
use onceword_store::deliveries::{AttemptResult, Change, Delivery, Event, Progress};

/// By how much a lease outlasts the provider's timeout: the time to write the claim and the outcome.
pub const LEASE_MARGIN: Duration = Duration::from_secs(5);

/// What the rules need to know of a provider.
#[derive(Debug, Clone)]
pub struct ProviderTerms {
    pub name: String,
    pub timeout: Duration,
    pub reconciliation: Reconciliation,
    pub settle_time: Duration,
    pub on_not_found: OnNotFound,
}

#[derive(Debug, Clone)]
pub struct Rules {
    /// By priority.
    pub providers: Vec<ProviderTerms>,
    pub retry_base: Duration,
    pub retry_cap: Duration,
    pub unresolved_after: Duration,
}

/// The time, and a random number in `0.0..1.0` that spreads retries.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub now: Timestamp,
    pub jitter: f64,
}

/// Providers are named by their index in [`Rules::providers`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Final, not due, or in another sender's hands.
    Nothing,
    Write(Change),
    /// [`Rules::claim`] it for the first of these that can take it, else [`Rules::hold`] it.
    Submit {
        providers: Vec<usize>,
    },
    /// Search this provider for the current attempt, then [`Rules::record_lookup`].
    LookUp {
        provider: usize,
    },
}

/// The right to make one call to a provider.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub provider: usize,
    pub attempt: AttemptId,
    pub attempt_started_at: Timestamp,
    pub lease_id: i64,
    /// The call may not begin at or after this.
    pub begin_before: Timestamp,
}

impl Claim {
    pub fn is_held(&self, delivery: &Delivery) -> bool {
        delivery.progress.state == Submitting && delivery.progress.lease_id == Some(self.lease_id)
    }

    /// Asked right before the call, as the claim may have taken long to write.
    pub fn may_begin(&self, now: Timestamp) -> bool {
        now < self.begin_before
    }
}

impl Rules {
    pub fn plan(&self, delivery: &Delivery, at: Moment) -> Step {
        let progress = &delivery.progress;
        let is_due = progress.due_at.is_none_or(|due_at| due_at <= at.now);
        match (progress.state, ending(delivery, at.now)) {
            (Queued, Some(ending)) => Step::Write(finish(delivery, ending, None)),
            (Queued, None) if is_due => Step::Submit { providers: self.providers_in_turn(progress) },
            (Submitting, _) if is_due => {
                let attempt = current_attempt(progress, Disposition::Unknown, None);
                Step::Write(self.to_unknown(delivery, Reason::LeaseExpired, Duration::ZERO, attempt, at))
            }
            (Unknown, ending) if is_due => self.plan_reconciling(delivery, ending, at),
            _ => Step::Nothing,
        }
    }

    /// Mail whose outcome is unknown goes to no other provider.
    fn plan_reconciling(&self, delivery: &Delivery, ending: Option<Ending>, at: Moment) -> Step {
        let wait = |reason| Step::Write(self.keep_waiting(delivery, reason, Duration::ZERO, at));
        let Some((provider, terms)) = self.provider_of(&delivery.progress) else {
            return wait(Reason::ProviderRemoved);
        };
        match terms.reconciliation {
            Reconciliation::LookUp => Step::LookUp { provider },
            Reconciliation::Repeat { window } => {
                let forgets_at = delivery.progress.attempt_started_at.unwrap_or(at.now) + window;
                if ending.is_none() && at.now + terms.timeout + LEASE_MARGIN < forgets_at {
                    Step::Submit { providers: vec![provider] }
                } else {
                    Step::Write(give_up(delivery, delivery.progress.reason))
                }
            }
            Reconciliation::WebhookOnly if delivery.withdrawn.is_some() => {
                Step::Write(give_up(delivery, None))
            }
            Reconciliation::WebhookOnly => wait(Reason::AwaitingWebhook),
        }
    }

    /// Records the attempt before the call. For an unknown outcome it is the same attempt again.
    pub fn claim(
        &self,
        delivery: &Delivery,
        provider: usize,
        lease_id: i64,
        now: Timestamp,
    ) -> (Change, Claim) {
        let (terms, mut progress) = (&self.providers[provider], delivery.progress.clone());
        if progress.state == Queued {
            progress.attempt_number += 1;
            progress.provider = Some(terms.name.clone());
            progress.attempt_started_at = Some(now);
        }
        progress.state = Submitting;
        progress.lease_id = Some(lease_id);
        progress.due_at = Some(now + terms.timeout + LEASE_MARGIN);
        let claim = Claim {
            provider,
            attempt: AttemptId { message_id: delivery.id, number: progress.attempt_number },
            attempt_started_at: progress.attempt_started_at.unwrap_or(now),
            lease_id,
            begin_before: delivery.expires_at.min(now + LEASE_MARGIN),
        };
        (Change { id: delivery.id, revision: delivery.revision, progress, event: None }, claim)
    }

    /// `None` when the message has moved on, and the outcome adds nothing.
    pub fn record_submit(
        &self,
        delivery: &Delivery,
        claim: &Claim,
        outcome: &SubmitOutcome,
        at: Moment,
    ) -> Option<Change> {
        let attempt = |disposition, provider_message_id| AttemptResult {
            number: claim.attempt.number,
            provider: self.providers[claim.provider].name.clone(),
            started_at: Some(claim.attempt_started_at),
            disposition,
            provider_message_id,
        };
        let (reason, retry_after) = match *outcome {
            // Proof counts even after the lease is lost.
            SubmitOutcome::Accepted { ref provider_message_id } => {
                let attempt = attempt(Disposition::Accepted, provider_message_id.clone());
                let is_news = delivery.progress.state.yields_to(Accepted);
                return is_news.then(|| finish(delivery, (Accepted, None), Some(attempt)));
            }
            SubmitOutcome::NotTaken { reason, retry_after } => (reason, retry_after.unwrap_or_default()),
            SubmitOutcome::Rejected(reason)
            | SubmitOutcome::AccountRefused(reason)
            | SubmitOutcome::Unknown(reason) => (reason, Duration::ZERO),
        };
        if !claim.is_held(delivery) {
            return None;
        }
        // An error on a repeat says nothing about the first try.
        let is_repeat = delivery.progress.unknown_since.is_some();
        let disposition = if is_repeat { Disposition::Unknown } else { outcome.disposition() };
        let attempt = Some(attempt(disposition, None));
        Some(match disposition {
            Disposition::Unknown => self.to_unknown(delivery, reason, retry_after, attempt, at),
            Disposition::Rejected => finish(delivery, (Rejected, Some(reason)), attempt),
            _ => {
                // One provider's wait does not bind the next; its circuit keeps it.
                let wait = if self.providers.len() > 1 { Duration::ZERO } else { retry_after };
                self.requeue(delivery, reason, wait, attempt, at)
            }
        })
    }

    /// `searched` is the message as it was when the search began, at `began_at`.
    pub fn record_lookup(
        &self,
        delivery: &Delivery,
        (searched, began_at): (&Progress, Timestamp),
        outcome: &LookupOutcome,
        at: Moment,
    ) -> Option<Change> {
        let progress = &delivery.progress;
        let is_same_doubt = progress.state == Unknown && progress.attempt_number == searched.attempt_number;
        match outcome {
            LookupOutcome::Found { provider_message_id } => progress.state.yields_to(Accepted).then(|| {
                let attempt = current_attempt(searched, Disposition::Accepted, provider_message_id.clone());
                finish(delivery, (Accepted, Some(Reason::Reconciled)), attempt)
            }),
            _ if !is_same_doubt => None,
            LookupOutcome::Failed { retry_after, .. } => {
                Some(self.keep_waiting(delivery, Reason::LookupFailed, retry_after.unwrap_or_default(), at))
            }
            LookupOutcome::NotFound => {
                let (_, terms) = self.provider_of(progress)?;
                let is_settled = began_at >= progress.unknown_since? + terms.settle_time;
                Some(if is_settled && terms.on_not_found == OnNotFound::Resubmit {
                    let attempt = current_attempt(progress, Disposition::NotTaken, None);
                    self.requeue(delivery, Reason::NotFound, Duration::ZERO, attempt, at)
                } else {
                    self.keep_waiting(delivery, Reason::NotFound, Duration::ZERO, at)
                })
            }
        }
    }

    /// Puts off a step that cannot be taken now, for at least `wait`. No attempt is made.
    pub fn hold(&self, delivery: &Delivery, reason: Reason, wait: Duration, at: Moment) -> Change {
        match delivery.progress.state {
            Unknown => self.keep_waiting(delivery, reason, wait, at),
            _ => self.requeue(delivery, reason, wait, None, at),
        }
    }

    fn requeue(
        &self,
        delivery: &Delivery,
        reason: Reason,
        wait: Duration,
        attempt: Option<AttemptResult>,
        at: Moment,
    ) -> Change {
        let mut change = self.put_off(delivery, Queued, reason, wait, attempt, at);
        change.progress.unknown_since = None;
        change.progress.due_at = change.progress.due_at.min(Some(delivery.expires_at));
        if let Some((state, ending_reason)) = ending(delivery, at.now) {
            let attempt = change.event.and_then(|event| event.attempt);
            let final_reason = if state == Expired { Some(reason) } else { ending_reason };
            return finish(delivery, (state, final_reason), attempt);
        }
        change
    }

    fn to_unknown(
        &self,
        delivery: &Delivery,
        reason: Reason,
        wait: Duration,
        attempt: Option<AttemptResult>,
        at: Moment,
    ) -> Change {
        let mut change = self.put_off(delivery, Unknown, reason, wait, attempt, at);
        change.progress.unknown_since.get_or_insert(at.now);
        change
    }

    /// An unknown outcome stays unknown, until that has gone on for too long.
    fn keep_waiting(&self, delivery: &Delivery, reason: Reason, wait: Duration, at: Moment) -> Change {
        let terms = self.provider_of(&delivery.progress).map(|(_, terms)| terms);
        let settled_at = delivery.progress.unknown_since.unwrap_or(at.now)
            + terms.map_or(Duration::ZERO, |terms| terms.settle_time);
        // While the mail is still of use, a late answer can still save it.
        let can_be_saved = ending(delivery, at.now).is_none()
            && terms.is_some_and(|terms| match terms.reconciliation {
                Reconciliation::Repeat { .. } => true,
                Reconciliation::LookUp => terms.on_not_found == OnNotFound::Resubmit,
                Reconciliation::WebhookOnly => false,
            });
        if at.now >= settled_at + self.unresolved_after && !can_be_saved {
            return give_up(delivery, Some(reason));
        }
        let mut change = self.put_off(delivery, Unknown, reason, wait, None, at);
        if reason == Reason::NotFound && at.now < settled_at {
            change.progress.due_at = change.progress.due_at.min(Some(settled_at));
        }
        change
    }

    fn put_off(
        &self,
        delivery: &Delivery,
        state: MessageState,
        reason: Reason,
        wait: Duration,
        attempt: Option<AttemptResult>,
        at: Moment,
    ) -> Change {
        let before = &delivery.progress;
        let backoff =
            self.retry_base.saturating_mul(1 << before.setbacks.clamp(0, 20)).min(self.retry_cap) / 2;
        // The jitter comes on top of a provider's wait too, so that a backlog does not return all at once.
        let pause = wait.min(Duration::from_hours(24)).max(backoff) + backoff.mul_f64(at.jitter);
        let progress = Progress {
            state,
            reason: Some(reason),
            due_at: Some(at.now + pause),
            setbacks: before.setbacks.saturating_add(1),
            lease_id: None,
            ..before.clone()
        };
        let is_news = attempt.is_some() || before.reason != progress.reason;
        let event = is_news.then_some(Event { reason: Some(reason), attempt });
        Change { id: delivery.id, revision: delivery.revision, progress, event }
    }

    fn provider_of(&self, progress: &Progress) -> Option<(usize, &ProviderTerms)> {
        self.providers.iter().enumerate().find(|(_, terms)| Some(&terms.name) == progress.provider.as_ref())
    }

    /// By priority, but a provider that has just failed this message comes last.
    fn providers_in_turn(&self, progress: &Progress) -> Vec<usize> {
        let mut providers = Vec::from_iter(0..self.providers.len());
        providers.rotate_left(self.provider_of(progress).map_or(0, |(failed, _)| failed + 1));
        providers
    }
}

type Ending = (MessageState, Option<Reason>);

/// Why no submit may begin, as the final state of a message that no provider has.
fn ending(delivery: &Delivery, now: Timestamp) -> Option<Ending> {
    if delivery.withdrawn.is_some() {
        Some((Superseded, delivery.withdrawn))
    } else if now >= delivery.expires_at {
        // The last reason says what kept it.
        Some((Expired, delivery.progress.reason))
    } else {
        delivery.suppression.map(|reason| (Suppressed, Some(reason)))
    }
}

/// Ends a message whose attempt stays unknown. Nobody waits for one whose secret is dead, so that is no
/// case for an operator. A webhook can still settle either.
fn give_up(delivery: &Delivery, reason: Option<Reason>) -> Change {
    let ending = delivery.withdrawn.map_or((Unresolved, reason), |why| (Superseded, Some(why)));
    finish(delivery, ending, None)
}

fn finish(delivery: &Delivery, (state, reason): Ending, attempt: Option<AttemptResult>) -> Change {
    let progress = Progress { state, reason, due_at: None, lease_id: None, ..delivery.progress.clone() };
    Change { id: delivery.id, revision: delivery.revision, progress, event: Some(Event { reason, attempt }) }
}

fn current_attempt(
    progress: &Progress,
    disposition: Disposition,
    provider_message_id: Option<String>,
) -> Option<AttemptResult> {
    Some(AttemptResult {
        number: progress.attempt_number,
        provider: progress.provider.clone()?,
        started_at: progress.attempt_started_at,
        disposition,
        provider_message_id,
    })
}
