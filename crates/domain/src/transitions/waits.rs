//! How long a message waits for its next step, and when the waiting ends.

use std::time::Duration;

use onceword_contracts::MessageState::{self, *};
use onceword_contracts::{Reason, Reconciliation, Timestamp};
use onceword_settings::OnNotFound;

use crate::message::{AttemptResult, Message, Progress, TrailEntry, Transition};
use chrono::TimeDelta;

use super::{LONGEST_PAUSE, Moment, Rules, ending, finish, give_up};
use crate::doubt::Trust;

/// The time that a mail needs to arrive and be acted on.
const TIME_TO_USE: TimeDelta = TimeDelta::seconds(30);

impl Rules {
    /// Puts off a step that this sender cannot take now. No attempt is made.
    pub fn hold(&self, message: &Message, reason: Reason, at: Moment) -> Transition {
        match message.progress.state {
            Unknown => self.keep_waiting(message, reason, Duration::ZERO, at),
            _ => self.requeue(message, reason, Duration::ZERO, None, at),
        }
    }

    /// No provider is free, and none will be for `wait`. A sender calls the mail as soon as one is. Its own
    /// time to be tried again is only a fallback, and so is far off.
    pub fn put_in_line(&self, message: &Message, reason: Reason, wait: Duration, at: Moment) -> Transition {
        if message.progress.state == Unknown {
            return self.keep_waiting(message, reason, wait, at);
        }
        let fallback = wait.max(self.retry_cap.mul_f64(1.0 + at.jitter));
        let mut transition = self.requeue(message, reason, fallback, None, at);
        transition.progress.is_in_line = transition.progress.state == Queued;
        // Standing in line is no failure, and must not lengthen the pause after a real one.
        transition.progress.setbacks = message.progress.setbacks.max(1);
        transition
    }

    pub(super) fn requeue(
        &self,
        message: &Message,
        reason: Reason,
        wait: Duration,
        attempt: Option<AttemptResult>,
        at: Moment,
    ) -> Transition {
        if let Some((state, ending_reason)) = ending(message, at.now) {
            let mut transition = finish(
                message,
                (state, if state == Expired { Some(reason) } else { ending_reason }),
                attempt,
            );
            transition.progress.unknown_since = None;
            return transition;
        }
        let mut transition = self.put_off(message, Queued, reason, wait, attempt, at);
        transition.progress.unknown_since = None;
        transition.progress.due_at = transition.progress.due_at.min(Some(message.expires_at));
        transition
    }

    pub(super) fn to_unknown(
        &self,
        message: &Message,
        reason: Reason,
        wait: Duration,
        attempt: Option<AttemptResult>,
        at: Moment,
    ) -> Transition {
        let mut transition = self.put_off(message, Unknown, reason, wait, attempt, at);
        transition.progress.unknown_since.get_or_insert(at.now);
        if let Some(time) = self.failover_time(&transition.progress).filter(|time| *time > at.now) {
            transition.progress.due_at = transition.progress.due_at.min(Some(time));
        }
        transition
    }

    /// An unknown outcome stays unknown, until that has gone on for too long.
    pub(super) fn keep_waiting(
        &self,
        message: &Message,
        reason: Reason,
        wait: Duration,
        at: Moment,
    ) -> Transition {
        if let Some(transition) = self.fail_over(message, reason, None, at) {
            return transition;
        }
        let terms = self.provider_of(&message.progress).map(|(_, terms)| terms);
        let unknown_since = message.progress.unknown_since.unwrap_or(at.now);
        let settled_at = terms.map_or(unknown_since, |terms| terms.settled_at(message, unknown_since));
        // While the mail is still of use, a late answer or a failover can still save it.
        let can_be_saved = ending(message, at.now).is_none()
            && terms.is_some_and(|terms| match terms.reconciliation {
                Reconciliation::Repeat { .. } => true,
                Reconciliation::LookUp => terms.on_not_found == OnNotFound::Resubmit,
                Reconciliation::WebhookOnly | Reconciliation::Never => {
                    let has_other = self.usable_count() > message.progress.ruled_out.len() + 1;
                    has_other && self.failover_time(&message.progress).is_some()
                }
            });
        // Where no news can come, the person should hear at once that they may need a new mail.
        let is_news_possible = terms.is_none_or(|terms| terms.reconciliation != Reconciliation::Never)
            && at.now
                < unknown_since
                    + terms.map_or(Duration::ZERO, |terms| terms.settle_time)
                    + self.unresolved_after;
        if !is_news_possible && !can_be_saved {
            return give_up(message, Some(reason));
        }
        let mut transition = self.to_unknown(message, reason, wait, None, at);
        if reason == Reason::NotFound && at.now < settled_at {
            transition.progress.due_at = transition.progress.due_at.min(Some(settled_at));
        }
        transition
    }

    /// Sends a mail on to the other providers, if its outcome could not be looked into for
    /// `fail_over_unknown_after`. `reason` is why the latest try to find out failed.
    pub(super) fn fail_over(
        &self,
        message: &Message,
        reason: Reason,
        attempt: Option<AttemptResult>,
        at: Moment,
    ) -> Option<Transition> {
        use Reason::{KeyMissing, NotFound, NotStarted, PayloadUnreadable, RenderFailed};
        let blames_provider =
            !matches!(reason, NotFound | NotStarted | KeyMissing | PayloadUnreadable | RenderFailed);
        if !blames_provider
            || at.now < self.failover_time(&message.progress)?
            || ending(message, at.now).is_some()
        {
            return None;
        }
        let mut moved = message.clone();
        moved.progress.ruled_out.extend(message.progress.provider.clone());
        (moved.progress.has_failed_over, moved.progress.setbacks) = (true, 0);
        let has_standby = self.choices(&moved, at).iter().any(|choice| choice.trust < Trust::Failing);
        has_standby.then(|| self.requeue(&moved, Reason::FailedOver, Duration::ZERO, attempt, at))
    }

    fn failover_time(&self, progress: &Progress) -> Option<Timestamp> {
        let (_, terms) = self.provider_of(progress).filter(|_| !progress.has_failed_over)?;
        Some(progress.unknown_since.max(progress.searched_at)? + terms.fail_over_unknown_after?)
    }

    fn put_off(
        &self,
        message: &Message,
        state: MessageState,
        reason: Reason,
        wait: Duration,
        attempt: Option<AttemptResult>,
        at: Moment,
    ) -> Transition {
        let before = &message.progress;
        let backoff = self.retry_base.saturating_mul(1 << before.setbacks.clamp(0, 20)).min(self.retry_cap);
        // Mail that is known not to be sent comes back sooner: somebody is certainly waiting for it.
        let shortest = backoff / if state == Queued { 4 } else { 2 };
        // The jitter comes on top of a provider's wait too, so that a backlog does not return all at once.
        let pause = wait.min(LONGEST_PAUSE).max(shortest) + shortest.mul_f64(at.jitter);
        let progress = Progress {
            state,
            reason: Some(reason),
            due_at: Some(at.now + pause),
            setbacks: before.setbacks.saturating_add(1),
            lease_id: None,
            is_in_line: false,
            ..before.clone()
        };
        let is_news = attempt.is_some() || before.reason != progress.reason;
        let event = is_news.then_some(TrailEntry { reason: Some(reason), attempt });
        message.transition(progress, event)
    }
}

/// Takes a mail out of the competition for scarce turns once it would arrive too late to be used.
pub(super) fn leave_to_expire(message: &Message, now: Timestamp) -> Option<Transition> {
    let needed = TIME_TO_USE.min((message.expires_at - message.created_at) / 4);
    let is_too_late =
        message.progress.reason == Some(Reason::RateLimited) && message.expires_at - now < needed;
    is_too_late.then(|| {
        let progress =
            Progress { due_at: Some(message.expires_at), is_in_line: false, ..message.progress.clone() };
        message.transition(progress, None)
    })
}
