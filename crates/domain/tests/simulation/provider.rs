//! Providers of each reconciliation kind, and the ways in which their calls go wrong.

use std::time::Duration;

use onceword_contracts::{Feedback, LookupOutcome, Reason, Reconciliation, SubmitOutcome};
use onceword_domain::health::Check;
use onceword_domain::transitions::ProviderTerms;
use onceword_settings::OnNotFound;
use rand::RngExt;
use rand::rngs::SmallRng;

use crate::outage::Trouble;
use crate::world::{Event, Millis, World};

const TIMEOUT: Millis = 4_000;
pub const SETTLE_TIME: Millis = 10_000;
pub const LONG_WINDOW: Duration = Duration::from_hours(24);
/// Short enough to run out within a history.
const SHORT_WINDOW: Duration = Duration::from_secs(25);

#[derive(Debug)]
pub struct Provider {
    pub terms: ProviderTerms,
    pub search_lag: Millis,
    /// Between the turns of `max_per_second`.
    pub spacing: Option<Duration>,
    pub next_turn: Millis,
    has_webhooks: bool,
}

/// A request that reaches a provider which will act on it.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub mail: usize,
    pub provider: usize,
    pub attempt: i32,
    /// When the sender read the clock that dates its attempt.
    pub dated_at: Millis,
    pub arrives_at: Millis,
}

impl Provider {
    pub fn new(number: usize, rng: &mut SmallRng) -> Self {
        let reconciliation = match rng.random_range(0..9) {
            0..2 => Reconciliation::Repeat { window: LONG_WINDOW },
            2 => Reconciliation::Repeat { window: SHORT_WINDOW },
            3..7 => Reconciliation::LookUp,
            7 => Reconciliation::WebhookOnly,
            _ => Reconciliation::Never,
        };
        let on_not_found = if rng.random_bool(0.15) { OnNotFound::Hold } else { OnNotFound::Resubmit };
        let fails_over = on_not_found == OnNotFound::Resubmit && rng.random_bool(0.15);
        let terms = ProviderTerms {
            name: ["first", "second", "third"][number].into(),
            timeout: Duration::from_millis(TIMEOUT.unsigned_abs()),
            reconciliation,
            settle_time: Duration::from_millis(SETTLE_TIME.unsigned_abs()),
            on_not_found,
            fail_over_unknown_after: fails_over.then_some(Duration::from_secs(5)),
        };
        Self {
            terms,
            spacing: rng.random_bool(0.2).then(|| Duration::from_millis(rng.random_range(100..1500))),
            next_turn: 0,
            // Now and then the search is slower than its settle time allows for.
            search_lag: rng.random_range(0..SETTLE_TIME * 5 / 4),
            has_webhooks: match reconciliation {
                Reconciliation::WebhookOnly => true,
                Reconciliation::Never => false,
                _ => rng.random_bool(0.3),
            },
        }
    }
}

impl World<'_> {
    /// What the sender will hear, and after how long.
    pub fn submit(
        &mut self,
        mail: usize,
        provider: usize,
        attempt: i32,
        dated_at: Millis,
    ) -> (SubmitOutcome, Millis) {
        let takes = self.rng.random_range(1..TIMEOUT / 2);
        if let Some(outcome) = self.meet_outage(mail, provider, takes) {
            return (outcome, takes);
        }
        let not_taken = |reason, retry_after| SubmitOutcome::NotTaken { reason, retry_after };
        let is_refused = self.mails[mail].is_refused;
        let (outcome, is_taken) = match self.goes_wrong(1.0).then(|| self.rng.random_range(0..7)) {
            None if is_refused => (SubmitOutcome::Rejected(Reason::InvalidRecipient), false),
            None => (SubmitOutcome::Accepted { provider_message_id: None }, true),
            Some(0) => (not_taken(Reason::ConnectionFailed, None), false),
            Some(1) => (not_taken(Reason::RateLimited, Some(Duration::from_secs(3))), false),
            Some(2) => (SubmitOutcome::AccountRefused(Reason::CredentialsRefused), false),
            Some(3) => (SubmitOutcome::Unknown(Reason::ConnectionLost), true),
            Some(4) => (SubmitOutcome::Unknown(Reason::ServerError), self.rng.random()),
            Some(_) => (SubmitOutcome::Unknown(Reason::Timeout), self.rng.random()),
        };
        let hangs = outcome == SubmitOutcome::Unknown(Reason::Timeout);
        let takes = if hangs { TIMEOUT } else { takes };
        if is_taken && !is_refused {
            let delay = self.rng.random_range(0..takes);
            let call = Call { mail, provider, attempt, dated_at, arrives_at: self.now + delay };
            self.after(delay, Event::Arrive(call));
        }
        (outcome, takes)
    }

    pub fn take_mail(&mut self, call: Call) {
        let provider = &self.providers[call.provider];
        if let Reconciliation::Repeat { window } = provider.terms.reconciliation
            && let Some(first) = self.received_as(call.mail, call.provider, call.attempt)
            && self.now - first.arrives_at < window.as_millis() as Millis
        {
            return self.count("deduplicated");
        }
        self.mails[call.mail].received.push(call);
        if provider.has_webhooks {
            let last = if self.rng.random_bool(0.2) { Feedback::HardBounce } else { Feedback::Delivered };
            // In any order, twice or never, and perhaps before the answer to the submit.
            for feedback in [Feedback::Accepted, last, last] {
                if !self.goes_wrong(0.7) {
                    self.within(0..8_000, Event::Webhook { mail: call.mail, feedback });
                }
            }
        }
    }

    pub fn search(&mut self, mail: usize, provider: usize, attempt: i32) -> LookupOutcome {
        if self.check(provider) != Check::Passed {
            return LookupOutcome::Failed { reason: Reason::ServerError, retry_after: None };
        }
        match self.received_as(mail, provider, attempt) {
            Some(call) if call.arrives_at + self.providers[provider].search_lag <= self.now => {
                LookupOutcome::Found { provider_message_id: None }
            }
            _ => LookupOutcome::NotFound,
        }
    }

    /// How requests that mail nobody fare.
    pub fn check(&mut self, provider: usize) -> Check {
        let hits = |trouble| self.outage.as_ref().is_some_and(|it| it.hits(provider, trouble, self.now));
        if hits(Trouble::Fails) || hits(Trouble::RefusesConnections) || self.goes_wrong(0.25) {
            Check::SubmitFailed
        } else if self.goes_wrong(0.35) {
            Check::SearchFailed
        } else {
            Check::Passed
        }
    }

    fn received_as(&self, mail: usize, provider: usize, attempt: i32) -> Option<&Call> {
        self.mails[mail].received.iter().find(|call| (call.provider, call.attempt) == (provider, attempt))
    }
}
