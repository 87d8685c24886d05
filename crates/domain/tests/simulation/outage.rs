//! A lasting fault of one provider under low traffic, and the judge of how long mail waits.

use std::time::Duration;

use onceword_contracts::{MessageState, Reason, SubmitOutcome};
use rand::RngExt;
use rand::rngs::SmallRng;

use crate::store::Mail;
use crate::world::{Millis, World};

/// A mail that waits longer, while a provider would take it, is late.
const LONGEST_WAIT: Millis = 30_000;
/// How long a `Retry-After` of an hour is taken at its word.
const LONGEST_PAUSE: Millis = 300_000;
/// The time for news of an unknown outcome to be written, and for calls planned before it to begin.
const NEWS_TAKES: Millis = 1_000;
pub const DEAD_DOMAIN: &str = "dead.example";
/// In a flood, application 0 asks for this many mails at once, and each provider takes one a second.
pub const FLOOD: u8 = 120;
pub const UNVERIFIED_DOMAIN: &str = "unverified.example";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    /// 502 to every request.
    Fails,
    /// 502 to submits, while searches and checks pass.
    FailsSubmits,
    RefusesConnections,
    RefusesEveryMail,
    RefusesDomain,
    /// One 429 that asks for an hour.
    Throttles,
    /// Naming a recipient at one domain hangs.
    DomainHangs,
    /// "No such user" to everybody, once it has the mail.
    DeniesEveryMailbox,
    Flood,
}

#[derive(Debug)]
pub struct Outage {
    pub provider: usize,
    pub trouble: Trouble,
    until: Millis,
    /// When a sender first heard of it.
    noticed_at: Option<Millis>,
}

impl Outage {
    pub fn new(providers: usize, rng: &mut SmallRng) -> Self {
        use Trouble::*;
        let all = [
            Fails,
            FailsSubmits,
            RefusesConnections,
            RefusesEveryMail,
            RefusesDomain,
            Throttles,
            DomainHangs,
            DeniesEveryMailbox,
        ];
        Self {
            provider: if rng.random_bool(0.8) { 0 } else { rng.random_range(0..providers) },
            trouble: if rng.random_bool(0.02) { Flood } else { all[rng.random_range(0..all.len())] },
            until: rng.random_range(1_000..120_000),
            noticed_at: None,
        }
    }

    pub fn hits(&self, provider: usize, trouble: Trouble, now: Millis) -> bool {
        (self.provider, self.trouble) == (provider, trouble) && now < self.until
    }

    /// Whether an adapter could not tell whose fault this outcome is.
    pub fn is_unproven(&self, outcome: &SubmitOutcome) -> bool {
        matches!(outcome.reason(), Some(Reason::RecipientDomainFailing | Reason::HardBounce))
    }

    fn stops(&self, mail: &Mail, provider: usize, now: Millis) -> bool {
        if self.trouble == Trouble::Flood {
            return mail.app == 0;
        }
        provider == self.provider
            && match self.trouble {
                Trouble::Throttles => self.noticed_at.is_some_and(|at| now < at + LONGEST_PAUSE),
                Trouble::RefusesDomain => now < self.until && mail.domain == UNVERIFIED_DOMAIN,
                Trouble::DomainHangs => now < self.until && mail.recipient_domain == DEAD_DOMAIN,
                _ => now < self.until,
            }
    }
}

impl World<'_> {
    /// What the outage makes of a submit that is answered after `takes`, if it meets that submit.
    pub fn meet_outage(&mut self, mail: usize, provider: usize, takes: Millis) -> Option<SubmitOutcome> {
        let (now, has_standby) = (self.now, self.providers.len() > 1);
        let (outage, mail) = (self.outage.as_mut()?, &mut self.mails[mail]);
        let not_taken = |reason, retry_after| SubmitOutcome::NotTaken { reason, retry_after };
        let outcome = match outage.trouble {
            Trouble::Throttles if provider == outage.provider && outage.noticed_at.is_none() => {
                not_taken(Reason::RateLimited, Some(Duration::from_hours(1)))
            }
            Trouble::Throttles | Trouble::Flood => return None,
            _ if !outage.stops(mail, provider, now) => return None,
            Trouble::Fails | Trouble::FailsSubmits => SubmitOutcome::Unknown(Reason::ServerError),
            Trouble::RefusesConnections => not_taken(Reason::ConnectionFailed, None),
            Trouble::RefusesEveryMail => SubmitOutcome::Rejected(Reason::InvalidMessage),
            Trouble::DomainHangs => not_taken(Reason::RecipientDomainFailing, None),
            Trouble::DeniesEveryMailbox => SubmitOutcome::Rejected(Reason::HardBounce),
            Trouble::RefusesDomain => SubmitOutcome::AccountRefused(Reason::SenderNotVerified),
        };
        let is_known = outage.noticed_at.is_some_and(|at| at + NEWS_TAKES < now);
        let is_repeat = mail.row.progress.unknown_since.is_some();
        mail.was_probe |= outage.trouble == Trouble::Fails && is_known && has_standby && !is_repeat;
        mail.is_refused |= outage.trouble == Trouble::RefusesEveryMail && !has_standby;
        // A refusal that a sender has nothing to compare with is believed in the end.
        mail.is_refused |=
            outage.trouble == Trouble::DeniesEveryMailbox && mail.row.progress.attempt_number >= 7;
        outage.noticed_at = Some(outage.noticed_at.unwrap_or(Millis::MAX).min(now + takes));
        Some(outcome)
    }

    /// Adds `passed` to the wait of each mail that some provider would take now. An unknown outcome excuses
    /// a wait, unless the mail was sent to a provider that was known to fail while another stood by.
    pub fn judge_waits(&mut self, passed: Millis) {
        let (now, mut is_late) = (self.now, false);
        for mail in self.mails.iter_mut().filter(|mail| mail.asked_at.max(self.judged_from) < now) {
            let state = mail.row.progress.state;
            let is_usable = |provider| !self.outage.as_ref().is_some_and(|it| it.stops(mail, provider, now));
            if (state == MessageState::Queued || state.is_open() && mail.was_probe)
                && (0..self.providers.len()).any(is_usable)
            {
                mail.waited += passed;
                is_late |= mail.waited > LONGEST_WAIT;
            }
        }
        self.require(!is_late, "a mail waited over 30 s while a provider would have taken it");
    }
}
