//! What a provider's answer to a submit or a search does to a message.

use std::time::Duration;

use onceword_contracts::MessageState::*;
use onceword_contracts::{Disposition, LookupOutcome, ProviderCode, Reason, SubmitOutcome, Timestamp};
use onceword_settings::OnNotFound;

use crate::message::{AttemptResult, Message, Progress, Transition};

use super::{Case, Claim, current_attempt, finish};

/// How a call went, and the provider's code for it.
type Answer<'a> = (&'a SubmitOutcome, Option<&'a ProviderCode>);

impl Case<'_> {
    /// `None` when the message has moved on, and the outcome adds nothing.
    pub fn record_submit(self, claim: &Claim, (outcome, code): Answer) -> Option<Transition> {
        let attempt = AttemptResult {
            number: claim.attempt.number,
            provider: self.rules.providers[claim.provider].name.clone(),
            started_at: Some(claim.attempt_started_at),
            disposition: outcome.disposition(),
            provider_message_id: None,
            provider_code: code.cloned(),
        };
        let (reason, retry_after) = match *outcome {
            // This proves that the mail was sent, so it is recorded even if the lease has run out.
            SubmitOutcome::Accepted { ref provider_message_id } => {
                return self.record_acceptance(None, attempt, provider_message_id);
            }
            _ if !claim.is_held(self.message) => return None,
            SubmitOutcome::NotTaken { reason, retry_after } => (reason, retry_after.unwrap_or_default()),
            _ => (outcome.reason()?, Duration::ZERO),
        };
        let mut message = self.message.clone();
        message.progress.lease_id = None;
        message.progress.unknown_since.take_if(|_| !claim.is_repeat);
        let case = Case { message: &message, ..self };
        Some(match attempt.disposition {
            // An error on a repeat says nothing about the first try.
            _ if claim.is_repeat => {
                let attempt = Some(AttemptResult { disposition: Disposition::Unknown, ..attempt });
                let failover = case.fail_over(reason, attempt.clone());
                failover.unwrap_or_else(|| case.leave_unknown(reason, retry_after, attempt))
            }
            Disposition::Unknown => case.leave_unknown(reason, retry_after, Some(attempt)),
            Disposition::Rejected => case.record_refusal(reason, attempt),
            _ => {
                // Another provider can take the mail at once. The scheduler keeps to its `Retry-After`.
                let wait = if self.rules.usable.len() > 1 { Duration::ZERO } else { retry_after };
                let mut transition = case.requeue(reason, wait, Some(attempt));
                // Only this sender has heard of the long wait. In line, the mail goes as soon as any other does.
                let progress = &mut transition.progress;
                progress.is_in_line = progress.state == Queued && wait > self.rules.retry_cap;
                transition
            }
        })
    }

    /// For a call that failed before it came to its claim, so that the attempt is not on record yet.
    pub fn record_unclaimed(self, provider: usize, answer: Answer) -> Option<Transition> {
        let (Transition { progress, .. }, claim) = self.claim(provider, 0);
        Case { message: &Message { progress, ..self.message.clone() }, ..self }.record_submit(&claim, answer)
    }

    fn record_acceptance(
        self,
        reason: Option<Reason>,
        attempt: AttemptResult,
        id: &Option<String>,
    ) -> Option<Transition> {
        let attempt = AttemptResult { provider_message_id: id.clone(), ..attempt };
        let is_news = self.message.progress.state.yields_to(Accepted);
        is_news.then(|| finish(self.message, (Accepted, reason), Some(attempt)))
    }

    /// A refusal that does not blame the recipient may be the provider's own fault, so the others get the mail.
    fn record_refusal(self, reason: Reason, attempt: AttemptResult) -> Transition {
        let mut refused = self.message.clone();
        refused.progress.ruled_out.push(attempt.provider.clone());
        let refused = Case { message: &refused, ..self };
        if reason.blames_recipient() || refused.choices().is_empty() {
            return finish(self.message, (Rejected, Some(reason)), Some(attempt));
        }
        refused.requeue(reason, Duration::ZERO, Some(attempt))
    }

    /// `searched` is the message as it was when the search began, at `began_at`.
    pub fn record_lookup(
        self,
        searched: &Progress,
        began_at: Timestamp,
        outcome: &LookupOutcome,
    ) -> Option<Transition> {
        let progress = &self.message.progress;
        match outcome {
            LookupOutcome::Found { provider_message_id } => {
                let attempt = current_attempt(searched, Disposition::Accepted)?;
                self.record_acceptance(Some(Reason::Reconciled), attempt, provider_message_id)
            }
            _ if progress.state != Unknown || progress.attempt_number != searched.attempt_number => None,
            LookupOutcome::Failed { retry_after, .. } => {
                Some(self.keep_waiting(Reason::LookupFailed, retry_after.unwrap_or_default()))
            }
            LookupOutcome::NotFound => {
                let (_, terms) = self.provider()?;
                let is_settled = began_at >= terms.settled_at(self.message, progress.unknown_since?);
                if is_settled && terms.on_not_found == OnNotFound::Resubmit {
                    let attempt = current_attempt(progress, Disposition::NotTaken);
                    return Some(self.requeue(Reason::NotFound, Duration::ZERO, attempt));
                }
                let mut message = self.message.clone();
                message.progress.searched_at = Some(self.now);
                Some(Case { message: &message, ..self }.keep_waiting(Reason::NotFound, Duration::ZERO))
            }
        }
    }
}
