//! Which providers a queued mail may go to, and in which order.

use std::time::Duration;

use onceword_contracts::{Reason, Timestamp};

use crate::doubt::{Doubt, Trust, active};
use crate::message::Message;

use super::{Moment, Rules};

/// For this long a mail waits for a trusted provider. After that, a doubted one is the smaller risk.
const PATIENCE: Duration = Duration::from_secs(10);
/// A mail that has failed this often tries a doubted provider before the one that failed it last.
const MANY_ATTEMPTS: i32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Choice {
    pub provider: usize,
    pub trust: Trust,
}

impl Choice {
    /// For a mail that can go nowhere else.
    pub(super) fn only(provider: usize) -> Self {
        Self { provider, trust: Trust::Trusted }
    }
}

impl Rules {
    /// Trusted providers by priority, then doubted ones. A provider that has just failed this mail comes
    /// last among its kind.
    pub(super) fn choices(&self, message: &Message, at: Moment) -> Vec<Choice> {
        let progress = &message.progress;
        let last = self.provider_of(progress).map(|(last, _)| last);
        let mut choices = Vec::from_iter(self.with_trust(at.doubts, at.now));
        let up_to_last = choices.partition_point(|choice| Some(choice.provider) <= last);
        choices.rotate_left(up_to_last);
        choices.retain(|choice| !progress.ruled_out.contains(&self.providers[choice.provider].name));
        if at.now < message.created_at + PATIENCE && choices.iter().any(|it| it.trust == Trust::Trusted) {
            choices.retain(|choice| choice.trust == Trust::Trusted);
        }
        choices.sort_by_key(|choice| {
            let is_throttled = progress.reason == Some(Reason::RateLimited);
            let keeps_failing =
                !is_throttled && Some(choice.provider) == last && progress.attempt_number >= MANY_ATTEMPTS;
            let doubt = active(at.doubts, &self.providers[choice.provider].name);
            (keeps_failing, choice.trust, doubt.map(|doubt| doubt.renewed_at))
        });
        choices
    }

    /// The providers for which to call mail from the line, each with the age that a mail needs to go there.
    /// `is_working` says whether a provider takes mail now or in a moment.
    pub fn line_calls(
        &self,
        doubts: &[Doubt],
        now: Timestamp,
        is_working: impl Fn(usize) -> bool,
    ) -> Vec<(Choice, Duration)> {
        let trusted = || self.with_trust(doubts, now).filter(|choice| choice.trust == Trust::Trusted);
        let patience = if trusted().next().is_some() { PATIENCE } else { Duration::ZERO };
        let has_standby = trusted().any(|choice| is_working(choice.provider));
        let age = |choice: Choice| match choice.trust {
            Trust::Trusted => Some((choice, Duration::ZERO)),
            Trust::Doubted => Some((choice, patience)),
            Trust::Failing if !has_standby => Some((choice, patience)),
            Trust::Failing | Trust::Down(_) => None,
        };
        self.with_trust(doubts, now).filter_map(age).collect()
    }

    pub(super) fn usable_count(&self) -> usize {
        self.providers.len() - self.barred.len()
    }

    /// Every provider that the application may use, by priority.
    fn with_trust(&self, doubts: &[Doubt], now: Timestamp) -> impl Iterator<Item = Choice> {
        let usable =
            self.providers.iter().enumerate().filter(|(provider, _)| !self.barred.contains(provider));
        usable.map(move |(provider, terms)| {
            // With nowhere else to go, mail has reason to wait only for a provider that is down.
            if self.usable_count() == 1 && !active(doubts, &terms.name).is_some_and(|doubt| doubt.is_down) {
                return Choice::only(provider);
            }
            Choice { provider, trust: Trust::of(doubts, &terms.name, now) }
        })
    }
}
