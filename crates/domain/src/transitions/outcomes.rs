//! What a provider's answer to a submit or a search does to a message.

use std::time::Duration;

use onceword_contracts::MessageState::*;
use onceword_contracts::{Disposition, LookupOutcome, ProviderCode, Reason, SubmitOutcome, Timestamp};
use onceword_settings::OnNotFound;

use crate::message::{AttemptResult, Message, Progress, Transition};

use super::{Claim, Moment, Rules, current_attempt, finish};

impl Rules {
    /// `None` when the message has moved on, and the outcome adds nothing.
    pub fn record_submit(
        &self,
        message: &Message,
        claim: &Claim,
        (outcome, code): (&SubmitOutcome, Option<&ProviderCode>),
        at: Moment,
    ) -> Option<Transition> {
        let attempt = |disposition, provider_message_id| AttemptResult {
            number: claim.attempt.number,
            provider: self.providers[claim.provider].name.clone(),
            started_at: Some(claim.attempt_started_at),
            disposition,
            provider_message_id,
            provider_code: code.cloned(),
        };
        let (reason, retry_after) = match *outcome {
            // An acceptance is recorded even if the lease has run out, because it proves that the mail was
            // sent.
            SubmitOutcome::Accepted { ref provider_message_id } => {
                let attempt = attempt(Disposition::Accepted, provider_message_id.clone());
                let is_news = message.progress.state.yields_to(Accepted);
                return is_news.then(|| finish(message, (Accepted, None), Some(attempt)));
            }
            SubmitOutcome::NotTaken { reason, retry_after } => (reason, retry_after.unwrap_or_default()),
            SubmitOutcome::Rejected(reason)
            | SubmitOutcome::AccountRefused(reason)
            | SubmitOutcome::Unknown(reason) => (reason, Duration::ZERO),
        };
        if !claim.is_held(message) {
            return None;
        }
        let mut message = message.clone();
        message.progress.lease_id = None;
        message.progress.unknown_since.take_if(|_| !claim.is_repeat);
        let message = &message;
        // An error on a repeat says nothing about the first try.
        if claim.is_repeat {
            let attempt = Some(attempt(Disposition::Unknown, None));
            let failover = self.fail_over(message, reason, attempt.clone(), at);
            return failover.or_else(|| Some(self.to_unknown(message, reason, retry_after, attempt, at)));
        }
        let attempt = attempt(outcome.disposition(), None);
        Some(match attempt.disposition {
            Disposition::Unknown => self.to_unknown(message, reason, retry_after, Some(attempt), at),
            Disposition::Rejected => self.record_refusal(message, reason, attempt, at),
            _ => {
                // Another provider can take the mail at once. The scheduler keeps to its `Retry-After`.
                let wait = if self.usable().count() > 1 { Duration::ZERO } else { retry_after };
                let mut transition = self.requeue(message, reason, wait, Some(attempt), at);
                // Only this sender has heard of the long wait. In line, the mail goes as soon as any other
                // mail does.
                transition.progress.is_in_line = transition.progress.state == Queued && wait > self.retry_cap;
                transition
            }
        })
    }

    /// For a call that failed before it came to its claim, so that the attempt is not on record yet.
    pub fn record_unclaimed(
        &self,
        message: &Message,
        provider: usize,
        answer: (&SubmitOutcome, Option<&ProviderCode>),
        at: Moment,
    ) -> Option<Transition> {
        let (Transition { progress, .. }, claim) = self.claim(message, provider, 0, at.now);
        self.record_submit(&Message { progress, ..message.clone() }, &claim, answer, at)
    }

    /// A refusal that does not blame the recipient may be the provider's own fault, so the others get the mail.
    fn record_refusal(
        &self,
        message: &Message,
        reason: Reason,
        attempt: AttemptResult,
        at: Moment,
    ) -> Transition {
        let mut refused = message.clone();
        refused.progress.ruled_out.push(attempt.provider.clone());
        if reason.blames_recipient() || self.choices(&refused.progress).is_empty() {
            finish(message, (Rejected, Some(reason)), Some(attempt))
        } else {
            self.requeue(&refused, reason, Duration::ZERO, Some(attempt), at)
        }
    }

    /// `searched` is the message as it was when the search began, at `began_at`.
    pub fn record_lookup(
        &self,
        message: &Message,
        (searched, began_at): (&Progress, Timestamp),
        outcome: &LookupOutcome,
        at: Moment,
    ) -> Option<Transition> {
        let progress = &message.progress;
        let is_same_doubt = progress.state == Unknown && progress.attempt_number == searched.attempt_number;
        match outcome {
            LookupOutcome::Found { provider_message_id } => progress.state.yields_to(Accepted).then(|| {
                let attempt = current_attempt(searched, Disposition::Accepted, provider_message_id.clone());
                finish(message, (Accepted, Some(Reason::Reconciled)), attempt)
            }),
            _ if !is_same_doubt => None,
            LookupOutcome::Failed { retry_after, .. } => {
                Some(self.keep_waiting(message, Reason::LookupFailed, retry_after.unwrap_or_default(), at))
            }
            LookupOutcome::NotFound => {
                let (_, terms) = self.provider_of(progress)?;
                let is_settled = began_at >= terms.settled_at(message, progress.unknown_since?);
                Some(if is_settled && terms.on_not_found == OnNotFound::Resubmit {
                    let attempt = current_attempt(progress, Disposition::NotTaken, None);
                    self.requeue(message, Reason::NotFound, Duration::ZERO, attempt, at)
                } else {
                    let mut searched = message.clone();
                    searched.progress.searched_at = Some(at.now);
                    self.keep_waiting(&searched, Reason::NotFound, Duration::ZERO, at)
                })
            }
        }
    }
}
