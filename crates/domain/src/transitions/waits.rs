//! How long a message waits for its next step, and when the waiting ends.

use std::time::Duration;

use chrono::TimeDelta;
use onceword_contracts::MessageState::{self, *};
use onceword_contracts::{Disposition, Reason, Reconciliation, Timestamp};
use onceword_settings::OnNotFound;

use super::{Case, LEASE_MARGIN, LONGEST_PAUSE, current_attempt, finish};
use crate::message::{AttemptResult, Progress, TrailEntry, Transition};

/// The time that a mail needs to arrive and be acted on.
const TIME_TO_USE: TimeDelta = TimeDelta::seconds(30);

/// A sender that lost the database for a while gets this long to write what it knows, before its mail is given up.
const TIME_TO_REPORT: Duration = Duration::from_secs(30);

/// No sender puts unsent mail off for longer. A time further ahead was set before the clock stepped back.
pub fn longest_wait(retry_cap: Duration) -> Duration {
    retry_cap * 3 + TIME_TO_REPORT
}

/// Why a step cannot be taken now. No attempt is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// No provider is free. A sender calls the mail from the line as soon as one is.
    InLine(Reason),
    /// What holds it up is its own, so it tries again later and blocks nobody in the line.
    Alone(Reason),
}

impl Case<'_> {
    pub(super) fn is_due(self) -> bool {
        let progress = &self.message.progress;
        let Some(due_at) = progress.due_at.filter(|due_at| *due_at > self.now) else { return true };
        let beyond = match progress.state {
            // The api may give a notice a turn that is hours away.
            Queued if progress.reason.is_none() => return false,
            Submitting => self.provider().map_or(LONGEST_PAUSE, |(_, it)| it.timeout + LEASE_MARGIN),
            Unknown => LONGEST_PAUSE,
            _ => Duration::ZERO,
        };
        due_at > self.now + beyond + longest_wait(self.rules.retry_cap)
    }

    /// The lease's id stays, so that its sender can still record what it knows.
    pub(super) fn end_lease(self) -> Transition {
        let attempt = current_attempt(&self.message.progress, Disposition::Unknown);
        let mut transition = self.leave_unknown(Reason::LeaseExpired, Duration::ZERO, attempt);
        if self.provider().is_some_and(|(_, it)| it.reconciliation == Reconciliation::Never) {
            transition.progress.due_at = Some(self.now + TIME_TO_REPORT);
        }
        transition
    }

    pub fn wait(self, wait: Wait) -> Transition {
        let progress = &self.message.progress;
        match wait {
            Wait::InLine(reason) | Wait::Alone(reason) if progress.state == Unknown => {
                self.keep_waiting(reason, Duration::ZERO)
            }
            Wait::Alone(reason) => self.requeue(reason, Duration::ZERO, None),
            Wait::InLine(reason) => {
                // Its own time to be tried again is only a fallback, and so is far off.
                let mut transition =
                    self.requeue(reason, self.rules.retry_cap.mul_f64(1.0 + self.jitter), None);
                transition.progress.is_in_line = transition.progress.state == Queued;
                // Standing in line is no failure, and must not lengthen the pause after a real one.
                transition.progress.setbacks = progress.setbacks.max(1);
                transition
            }
        }
    }

    pub(super) fn requeue(
        self,
        reason: Reason,
        wait: Duration,
        attempt: Option<AttemptResult>,
    ) -> Transition {
        let mut transition = match self.ending() {
            Some((Expired, _)) => finish(self.message, (Expired, Some(reason)), attempt),
            Some(ending) => finish(self.message, ending, attempt),
            None => self.put_off(Queued, reason, wait, attempt),
        };
        transition.progress.unknown_since = None;
        transition.progress.due_at = transition.progress.due_at.min(Some(self.message.expires_at));
        transition
    }

    pub(super) fn leave_unknown(
        self,
        reason: Reason,
        wait: Duration,
        attempt: Option<AttemptResult>,
    ) -> Transition {
        let mut transition = self.put_off(Unknown, reason, wait, attempt);
        let progress = &mut transition.progress;
        progress.unknown_since = Some(progress.unknown_since.map_or(self.now, |it| it.min(self.now)));
        if let Some(time) = self.failover_time(progress).filter(|time| *time > self.now) {
            progress.due_at = progress.due_at.min(Some(time));
        }
        transition
    }

    /// An unknown outcome stays unknown, until that has gone on for too long.
    pub(super) fn keep_waiting(self, reason: Reason, wait: Duration) -> Transition {
        if let Some(transition) = self.fail_over(reason, None) {
            return transition;
        }
        let Self { message, rules, now, .. } = self;
        let terms = self.provider().map(|(_, terms)| terms);
        let unknown_since = message.progress.unknown_since.unwrap_or(now);
        let settled_at = terms.map_or(unknown_since, |terms| terms.settled_at(message, unknown_since));
        // While the mail is still of use, a late answer or a failover can still save it.
        let can_be_saved =
            terms.filter(|_| self.ending().is_none()).is_some_and(|it| match it.reconciliation {
                Reconciliation::Repeat { .. } => true,
                Reconciliation::LookUp => it.on_not_found == OnNotFound::Resubmit,
                Reconciliation::WebhookOnly | Reconciliation::Never => {
                    let has_other = rules.usable.len() > message.progress.ruled_out.len() + 1;
                    has_other && self.failover_time(&message.progress).is_some()
                }
            });
        let news_takes = terms.map_or(Duration::ZERO, |terms| terms.settle_time) + rules.unresolved_after;
        // Where no news can come, the person should hear at once that they may need a new mail.
        let gives_no_news = terms.is_some_and(|terms| terms.reconciliation == Reconciliation::Never);
        if !can_be_saved && (gives_no_news || now >= unknown_since + news_takes) {
            return self.give_up(Some(reason));
        }
        let mut transition = self.leave_unknown(reason, wait, None);
        if reason == Reason::NotFound && now < settled_at {
            transition.progress.due_at = transition.progress.due_at.min(Some(settled_at));
        }
        transition
    }

    /// Sends a mail on to the other providers, if its outcome could not be looked into for
    /// `fail_over_unknown_after`. `reason` is why the latest try to find out failed.
    pub(super) fn fail_over(self, reason: Reason, attempt: Option<AttemptResult>) -> Option<Transition> {
        use Reason::{KeyMissing, NotFound, NotStarted, PayloadUnreadable, RenderFailed};
        let is_our_own =
            matches!(reason, NotFound | NotStarted | KeyMissing | PayloadUnreadable | RenderFailed);
        if is_our_own || self.now < self.failover_time(&self.message.progress)? || self.ending().is_some() {
            return None;
        }
        let mut moved = self.message.clone();
        moved.progress.ruled_out.extend(moved.progress.provider.clone());
        moved.progress.has_failed_over = true;
        moved.progress.setbacks = 0;
        let moved = Case { message: &moved, ..self };
        let has_standby = moved.choices().iter().any(|provider| !self.avoided.contains(provider));
        has_standby.then(|| moved.requeue(Reason::FailedOver, Duration::ZERO, attempt))
    }

    fn failover_time(self, progress: &Progress) -> Option<Timestamp> {
        let (_, terms) = self.provider().filter(|_| !progress.has_failed_over)?;
        Some(progress.unknown_since.max(progress.searched_at)? + terms.fail_over_unknown_after?)
    }

    fn put_off(
        self,
        state: MessageState,
        reason: Reason,
        wait: Duration,
        attempt: Option<AttemptResult>,
    ) -> Transition {
        let before = &self.message.progress;
        let backoff = self.rules.retry_base.saturating_mul(1 << before.setbacks.clamp(0, 20));
        // Mail that is known not to be sent comes back sooner: somebody is certainly waiting for it.
        let shortest = backoff.min(self.rules.retry_cap) / if state == Queued { 4 } else { 2 };
        // The jitter comes on top of a provider's wait too, so that a backlog does not return all at once.
        let pause = wait.min(LONGEST_PAUSE).max(shortest) + shortest.mul_f64(self.jitter);
        let progress = Progress {
            state,
            reason: Some(reason),
            due_at: Some(self.now + pause),
            setbacks: before.setbacks.saturating_add(1),
            lease_id: before.lease_id.filter(|_| state == Unknown),
            is_in_line: false,
            ..before.clone()
        };
        let is_news = attempt.is_some() || before.reason != progress.reason;
        self.message.transition(progress, is_news.then_some(TrailEntry { reason: Some(reason), attempt }))
    }

    /// Takes a mail out of the competition for scarce turns once it would arrive too late to be used.
    pub(super) fn leave_to_expire(self) -> Option<Transition> {
        let Self { message, now, .. } = self;
        let needed = TIME_TO_USE.min((message.expires_at - message.created_at) / 4);
        (message.progress.reason == Some(Reason::RateLimited) && message.expires_at - now < needed).then(
            || {
                let due_at = Some(message.expires_at);
                message.transition(Progress { due_at, is_in_line: false, ..message.progress.clone() }, None)
            },
        )
    }
}
