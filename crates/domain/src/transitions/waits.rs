//! How long a message waits for its next step, and when the waiting ends.

use std::time::Duration;

use onceword_contracts::MessageState::{self, *};
use onceword_contracts::{Disposition, Reason, Reconciliation, Timestamp};
use onceword_settings::OnNotFound;

use crate::message::{AttemptResult, Message, Progress, TrailEntry, Transition};
use chrono::TimeDelta;

use super::{LEASE_MARGIN, LONGEST_PAUSE, Moment, Rules, current_attempt, ending, finish, give_up};

/// The time that a mail needs to arrive and be acted on.
const TIME_TO_USE: TimeDelta = TimeDelta::seconds(30);

/// A sender that lost the database for a while gets this long to write what it knows, before its mail is given up.
const TIME_TO_REPORT: Duration = Duration::from_secs(30);

/// No sender puts unsent mail off for longer. A time further ahead was set before the clock stepped back.
pub fn longest_wait(retry_cap: Duration) -> Duration {
    retry_cap * 3 + TIME_TO_REPORT
}

impl Rules {
    pub(super) fn is_due(&self, progress: &Progress, now: Timestamp) -> bool {
        let Some(due_at) = progress.due_at.filter(|due_at| *due_at > now) else { return true };
        let beyond = match progress.state {
            // The api may give a notice a turn that is hours away.
            Queued if progress.reason.is_none() => return false,
            Submitting => {
                self.provider_of(progress).map_or(LONGEST_PAUSE, |(_, it)| it.timeout + LEASE_MARGIN)
            }
            Unknown => LONGEST_PAUSE,
            _ => Duration::ZERO,
        };
        due_at > now + beyond + longest_wait(self.retry_cap)
    }

    /// The lease's id stays, so that its sender can still record what it knows.
    pub(super) fn end_lease(&self, message: &Message, at: Moment) -> Transition {
        let attempt = current_attempt(&message.progress, Disposition::Unknown, None);
        let mut transition = self.to_unknown(message, Reason::LeaseExpired, Duration::ZERO, attempt, at);
        if self
            .provider_of(&message.progress)
            .is_some_and(|(_, it)| it.reconciliation == Reconciliation::Never)
        {
            transition.progress.due_at = Some(at.now + TIME_TO_REPORT);
        }
        transition
    }

    /// Puts off a step that this sender cannot take now. No attempt is made.
    pub fn hold(&self, message: &Message, reason: Reason, at: Moment) -> Transition {
        match message.progress.state {
            Unknown => self.keep_waiting(message, reason, Duration::ZERO, at),
            _ => self.requeue(message, reason, Duration::ZERO, None, at),
        }
    }

    /// No provider is free. A sender calls the mail as soon as one is. Its own time to be tried again is only a
    /// fallback, and so is far off.
    pub fn put_in_line(&self, message: &Message, reason: Reason, at: Moment) -> Transition {
        if message.progress.state == Unknown {
            return self.hold(message, reason, at);
        }
        let fallback = self.retry_cap.mul_f64(1.0 + at.jitter);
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
        transition.progress.unknown_since =
            Some(message.progress.unknown_since.map_or(at.now, |it| it.min(at.now)));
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
                    let has_other = self.usable().count() > message.progress.ruled_out.len() + 1;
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
        let has_standby = self.choices(&moved.progress).iter().any(|provider| !at.avoided.contains(provider));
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
            lease_id: before.lease_id.filter(|_| state == Unknown),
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
