//! When new mail avoids a provider, and when it returns.
//!
//! A mail whose outcome is unknown is tied to its provider for minutes. So one unknown outcome is enough
//! to send new mail elsewhere, and requests that mail nobody are used to see the provider recover.

use std::time::Duration;

use chrono::TimeDelta;
use onceword_contracts::{Reason, SubmitOutcome, Timestamp};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Doubt {
    pub provider: String,
    /// Why the latest unknown outcome was unknown.
    pub reason: Option<Reason>,
    pub since: Timestamp,
    /// The time of the latest unknown outcome.
    pub renewed_at: Timestamp,
    /// The doubt lasts at least until then, even if the provider passes its checks.
    pub rest_until: Timestamp,
    /// A call that began during the doubt had an unknown outcome too.
    pub has_failed_again: bool,
    /// The latest check, which submits an empty mail, got no proper answer.
    pub is_down: bool,
    /// The latest check could not search the provider's sent mail.
    pub cannot_search: bool,
    pub has_failed_check: bool,
    /// The row stays for a while after this, so that a provider that fails again soon is recognised.
    pub lifted_at: Option<Timestamp>,
}

/// Checks can pass while real mail fails, and a provider can come and go. So after a relapse it rests this
/// many times as long as the doubt before had lasted.
const RELAPSE_FACTOR: i32 = 4;
const LONGEST_REST: TimeDelta = TimeDelta::hours(1);
/// A doubt is forgotten when the provider accepts a mail this long after it was lifted.
const PROBATION: TimeDelta = TimeDelta::minutes(1);
/// A check can also fail while real mail would pass, so even a provider that is down gets a mail this often.
const TRIAL_PAUSE: TimeDelta = TimeDelta::minutes(1);

/// The best comes first. All but a trusted provider get one mail at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    Trusted,
    /// It gets mail that has waited in vain for a trusted provider.
    Doubted,
    /// It has failed again, or a check fails. It gets mail only while no better provider works.
    Failing,
    /// Even an empty submit fails, so mail waits. It holds the cause of the doubt.
    Down(Reason),
}

impl Trust {
    pub fn of(doubts: &[Doubt], provider: &str, now: Timestamp) -> Self {
        match active(doubts, provider) {
            None => Self::Trusted,
            Some(doubt) if doubt.is_down && now < doubt.renewed_at + TRIAL_PAUSE => {
                Self::Down(doubt.reason.unwrap_or(Reason::ProviderUnavailable))
            }
            Some(doubt) if doubt.is_down || doubt.cannot_search || doubt.has_failed_again => Self::Failing,
            Some(_) => Self::Doubted,
        }
    }
}

pub fn active<'a>(doubts: &'a [Doubt], provider: &str) -> Option<&'a Doubt> {
    doubts.iter().find(|doubt| doubt.provider == provider && doubt.lifted_at.is_none())
}

/// What requests that mail nobody have shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Check {
    Passed,
    SearchFailed,
    SubmitFailed,
}

/// How a call to a provider ended, and when it began.
#[derive(Debug, Clone, Copy)]
pub struct Evidence {
    pub began_at: Timestamp,
    pub finding: Finding,
}

#[derive(Debug, Clone, Copy)]
pub enum Finding {
    Unknown(Reason),
    Accepted,
    Checked { check: Check, has_unknown_mail: bool },
}

impl Evidence {
    /// What a submit adds to `doubts`, which were read before it began.
    pub fn of_submit(
        outcome: &SubmitOutcome,
        began_at: Timestamp,
        doubts: &[Doubt],
        provider: &str,
    ) -> Option<Self> {
        let is_news = |doubt: &Doubt| {
            doubt.provider == provider && doubt.lifted_at.is_none_or(|at| began_at >= at + PROBATION)
        };
        let finding = match *outcome {
            SubmitOutcome::Unknown(reason) => Finding::Unknown(reason),
            // A silent SMTP server takes no mail, but would cost each new one its whole wait.
            SubmitOutcome::NotTaken { reason: Reason::Timeout, .. } => Finding::Unknown(Reason::Timeout),
            SubmitOutcome::Accepted { .. } if doubts.iter().any(is_news) => Finding::Accepted,
            _ => return None,
        };
        Some(Self { began_at, finding })
    }

    /// The doubt about `provider` after this evidence. No check lifts a new one within `cooldown`.
    pub fn weigh(
        self,
        provider: &str,
        before: Option<Doubt>,
        cooldown: Duration,
        now: Timestamp,
    ) -> Option<Doubt> {
        match (self.finding, before) {
            (_, Some(doubt)) if doubt.lifted_at.is_none() => Some(self.update(doubt, now)),
            (Finding::Unknown(reason), earlier) => {
                let lasted =
                    earlier.and_then(|doubt| Some(doubt.lifted_at? - doubt.since)).unwrap_or_default();
                Some(Doubt {
                    provider: provider.to_owned(),
                    reason: Some(reason),
                    since: now,
                    renewed_at: now,
                    rest_until: (now + cooldown).max(now + LONGEST_REST.min(lasted * RELAPSE_FACTOR)),
                    ..Doubt::default()
                })
            }
            (Finding::Accepted, lifted) => {
                lifted.filter(|doubt| doubt.lifted_at > Some(self.began_at - PROBATION))
            }
            (Finding::Checked { .. }, lifted) => lifted,
        }
    }

    fn update(self, mut doubt: Doubt, now: Timestamp) -> Doubt {
        let has_recovered = match self.finding {
            Finding::Unknown(reason) => {
                doubt.has_failed_again |= self.began_at > doubt.since;
                (doubt.reason, doubt.renewed_at) = (Some(reason), now);
                false
            }
            Finding::Accepted => true,
            Finding::Checked { check, has_unknown_mail } => {
                (doubt.is_down, doubt.cannot_search) =
                    (check == Check::SubmitFailed, check == Check::SearchFailed);
                doubt.has_failed_check |= check != Check::Passed;
                // A check that never failed may be unable to see the fault. Then it lifts the doubt only once
                // no mail is left unknown at this provider.
                check == Check::Passed
                    && (doubt.has_failed_check || !has_unknown_mail)
                    && now >= doubt.rest_until
            }
        };
        doubt.lifted_at = (has_recovered && self.began_at >= doubt.renewed_at).then_some(now);
        doubt
    }
}

#[cfg(test)]
mod tests {
    use super::Check::*;
    use super::*;

    const UNKNOWN: Finding = Finding::Unknown(Reason::ServerError);

    fn checked(check: Check, has_unknown_mail: bool) -> Finding {
        Finding::Checked { check, has_unknown_mail }
    }

    /// Each call begins at its second and takes half of one.
    fn trust_after(history: &[(i64, Finding)]) -> Trust {
        let (mut doubt, mut now) = (None, Timestamp::UNIX_EPOCH);
        for &(second, finding) in history {
            let began_at = Timestamp::UNIX_EPOCH + TimeDelta::seconds(second);
            now = began_at + TimeDelta::milliseconds(500);
            doubt = Evidence { began_at, finding }.weigh("main", doubt, Duration::from_secs(5), now);
        }
        Trust::of(doubt.as_slice(), "main", now)
    }

    #[test]
    fn a_check_lifts_a_doubt_only_if_it_saw_the_fault_or_no_mail_is_left_unknown() {
        assert_eq!(
            trust_after(&[(0, UNKNOWN), (1, checked(SearchFailed, true)), (6, checked(Passed, true))]),
            Trust::Trusted
        );
        assert_eq!(trust_after(&[(0, UNKNOWN), (60, checked(Passed, true))]), Trust::Doubted);
        assert_eq!(trust_after(&[(0, UNKNOWN), (4, checked(Passed, false))]), Trust::Doubted);
        assert_eq!(trust_after(&[(0, UNKNOWN), (5, checked(Passed, false))]), Trust::Trusted);
    }

    #[test]
    fn more_bad_news_lowers_the_trust_but_never_ends_all_trials() {
        assert_eq!(trust_after(&[(0, UNKNOWN), (1, UNKNOWN)]), Trust::Failing);
        assert_eq!(trust_after(&[(0, UNKNOWN), (1, checked(SearchFailed, true))]), Trust::Failing);
        assert_eq!(
            trust_after(&[(0, UNKNOWN), (59, checked(SubmitFailed, true))]),
            Trust::Down(Reason::ServerError)
        );
        assert_eq!(trust_after(&[(0, UNKNOWN), (60, checked(SubmitFailed, true))]), Trust::Failing);
    }

    #[test]
    fn a_relapse_rests_longer_unless_the_provider_has_worked_for_a_while() {
        let after_relapse = |accepted_at, checked_at| {
            let settled = checked(Passed, false);
            trust_after(&[
                (0, UNKNOWN),
                (100, settled),
                (accepted_at, Finding::Accepted),
                (200, UNKNOWN),
                (checked_at, settled),
            ])
        };
        assert_eq!([after_relapse(110, 599), after_relapse(110, 600)], [Trust::Doubted, Trust::Trusted]);
        assert_eq!(after_relapse(170, 205), Trust::Trusted);
    }

    #[test]
    fn a_call_that_began_before_the_doubt_changes_nothing() {
        for finding in [Finding::Accepted, UNKNOWN] {
            assert_eq!(trust_after(&[(10, UNKNOWN), (10, finding)]), Trust::Doubted);
        }
        assert_eq!(trust_after(&[(10, UNKNOWN), (11, Finding::Accepted)]), Trust::Trusted);
    }
}
