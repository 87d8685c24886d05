//! Every way in which a message moves: pure functions from a message and the time to its next write.
//!
//! A sender asks a [`Case`], a webhook [`record_feedback`], a dead code or link [`withdraw`], and a restored
//! database [`end_after_restore`]. Each gives a [`Transition`] for `onceword_store::messages::save`. That
//! names the revision that it was planned on, and is void if another write came first. So nothing here
//! assumes that it is the only writer, or that the broker delivers a message only once.

mod feedback;
mod outcomes;
mod waits;
mod withdrawal;

use std::time::Duration;

use onceword_contracts::MessageState::*;
use onceword_contracts::{AttemptId, Disposition, MessageState, Reason, Reconciliation, Timestamp};
use onceword_settings::OnNotFound;

use crate::message::{AttemptResult, Message, Progress, TrailEntry, Transition};

pub use feedback::{Report, record_feedback};
pub use waits::{Wait, longest_wait};
pub use withdrawal::{end_after_restore, withdraw, withhold};

/// By how much a lease outlasts the provider's timeout: the time to write the claim and the outcome.
pub const LEASE_MARGIN: Duration = Duration::from_secs(5);

/// A provider's `Retry-After` stops all mail to it, so a wild value is not taken at its word.
pub const LONGEST_PAUSE: Duration = Duration::from_mins(5);

/// What the rules need to know of a provider.
#[derive(Debug, Clone)]
pub struct ProviderTerms {
    pub name: String,
    pub timeout: Duration,
    pub reconciliation: Reconciliation,
    pub settle_time: Duration,
    pub on_not_found: OnNotFound,
    pub fail_over_unknown_after: Option<Duration>,
}

impl ProviderTerms {
    /// From when a search that finds nothing is believed. Waiting for longer than half of the mail's life would lose
    /// a mail that the provider never took.
    fn settled_at(&self, message: &Message, unknown_since: Timestamp) -> Timestamp {
        let half_life = (message.expires_at - message.created_at) / 2;
        (unknown_since + self.settle_time).min(unknown_since + half_life)
    }
}

/// For the mail of one application.
#[derive(Debug, Clone)]
pub struct Rules {
    /// By priority.
    pub providers: Vec<ProviderTerms>,
    /// Those of them that this application may use. An attempt at another is still looked into.
    pub usable: Vec<usize>,
    pub retry_base: Duration,
    pub retry_cap: Duration,
    pub unresolved_after: Duration,
}

/// One message at one moment: all that decides its next move.
#[derive(Debug, Clone, Copy)]
pub struct Case<'a> {
    pub rules: &'a Rules,
    pub message: &'a Message,
    pub now: Timestamp,
    /// A random number in `0.0..1.0` that spreads retries.
    pub jitter: f64,
    /// The providers that no mail should fail over to.
    pub avoided: &'a [usize],
}

/// Providers are named by their index in [`Rules::providers`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "a step is matched at once, and never stored")]
pub enum Step {
    /// Final, not due, or in another sender's hands.
    Nothing,
    Write(Transition),
    /// The scheduler picks one of these, of which the first is preferred. Then comes [`Case::claim`].
    Submit {
        providers: Vec<usize>,
    },
    /// Search this provider for the current attempt, then [`Case::record_lookup`].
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
    /// The provider may have this attempt from an earlier call.
    pub is_repeat: bool,
    /// The call may not begin at or after this.
    pub begin_before: Timestamp,
}

impl Claim {
    /// It stays so after the lease has run out, until somebody has settled or repeated the attempt.
    pub fn is_held(&self, message: &Message) -> bool {
        message.progress.state.is_open() && message.progress.lease_id == Some(self.lease_id)
    }

    /// Asked right before the mail is handed over, as the claim may have taken long to write.
    pub fn may_begin(&self, message: &Message, now: Timestamp) -> bool {
        message.progress.state == Submitting && now < self.begin_before
    }
}

impl<'a> Case<'a> {
    pub fn plan(self) -> Step {
        let progress = &self.message.progress;
        match (progress.state, self.ending()) {
            (Queued, Some(ending)) => Step::Write(finish(self.message, ending, None)),
            (Queued, None) if self.is_due() || progress.is_in_line => self.plan_submit(),
            (Submitting, _) if self.is_due() => Step::Write(self.end_lease()),
            (Unknown, _) if self.is_due() => self.plan_reconciling(),
            _ => Step::Nothing,
        }
    }

    fn plan_submit(self) -> Step {
        let providers = self.choices();
        if providers.is_empty() {
            // The providers that had not refused it were removed from the settings.
            return Step::Write(finish(self.message, (Rejected, Some(Reason::ProviderRemoved)), None));
        }
        self.leave_to_expire().map_or(Step::Submit { providers }, Step::Write)
    }

    /// Mail whose outcome is unknown goes to no other provider, unless `fail_over_unknown_after` is set.
    fn plan_reconciling(self) -> Step {
        let progress = &self.message.progress;
        let wait = |reason| Step::Write(self.keep_waiting(reason, Duration::ZERO));
        let Some((provider, terms)) = self.provider() else { return wait(Reason::ProviderRemoved) };
        match terms.reconciliation {
            Reconciliation::LookUp => Step::LookUp { provider },
            Reconciliation::Repeat { window } => {
                let forgets_at = progress.attempt_started_at.unwrap_or(self.now) + window;
                if self.ending().is_none() && self.now + terms.timeout + LEASE_MARGIN < forgets_at {
                    Step::Submit { providers: vec![provider] }
                } else {
                    Step::Write(self.give_up(progress.reason))
                }
            }
            Reconciliation::WebhookOnly if self.message.withdrawn.is_some() => {
                Step::Write(self.give_up(None))
            }
            Reconciliation::WebhookOnly => wait(Reason::AwaitingWebhook),
            Reconciliation::Never => wait(progress.reason.unwrap_or(Reason::Unrecognised)),
        }
    }

    /// Records the attempt before the call. For an unknown outcome it is the same attempt again.
    pub fn claim(self, provider: usize, lease_id: i64) -> (Transition, Claim) {
        let Self { message, now, .. } = self;
        let terms = &self.rules.providers[provider];
        let mut progress = message.progress.clone();
        progress.attempt_number = message.next_attempt().number;
        if progress.state == Queued {
            progress.provider = Some(terms.name.clone());
            progress.attempt_started_at = Some(now);
            progress.searched_at = None;
        }
        progress.state = Submitting;
        progress.is_in_line = false;
        progress.lease_id = Some(lease_id);
        progress.due_at = Some(now + terms.timeout + LEASE_MARGIN);
        let claim = Claim {
            provider,
            attempt: message.next_attempt(),
            attempt_started_at: progress.attempt_started_at.unwrap_or(now),
            lease_id,
            is_repeat: message.progress.state != Queued,
            begin_before: message.expires_at.min(now + LEASE_MARGIN),
        };
        (message.transition(progress, None), claim)
    }

    /// The providers that the mail may still go to. The one that has just failed it comes last.
    fn choices(self) -> Vec<usize> {
        let last = self.provider().map(|(last, _)| last);
        let mut choices = self.rules.usable.clone();
        choices.rotate_left(self.rules.usable.partition_point(|provider| Some(*provider) <= last));
        choices.retain(|&it| !self.message.progress.ruled_out.contains(&self.rules.providers[it].name));
        choices
    }

    /// Of its latest attempt.
    fn provider(self) -> Option<(usize, &'a ProviderTerms)> {
        let name = self.message.progress.provider.as_ref()?;
        self.rules.providers.iter().enumerate().find(|(_, terms)| terms.name == *name)
    }

    /// Why no submit may begin, as the final state of a message that no provider has.
    fn ending(self) -> Option<FinalState> {
        match self.message.withdrawn {
            Some(reason) => Some((Superseded, Some(reason))),
            // Keep the last reason, which says why it was not sent in time.
            None if self.now >= self.message.expires_at => Some((Expired, self.message.progress.reason)),
            None => self.message.suppression.map(|reason| (Suppressed, Some(reason))),
        }
    }

    /// Ends a message whose attempt stays unknown. If its code or link is dead, nobody waits for it, so it ends
    /// as superseded and needs no operator. A webhook can still settle it later.
    fn give_up(self, reason: Option<Reason>) -> Transition {
        let ending = self.message.withdrawn.map_or((Unresolved, reason), |why| (Superseded, Some(why)));
        finish(self.message, ending, None)
    }
}

type FinalState = (MessageState, Option<Reason>);

fn finish(message: &Message, (state, reason): FinalState, attempt: Option<AttemptResult>) -> Transition {
    // After a failover, the first provider may still have sent it.
    let may_be_sent = message.progress.has_failed_over && matches!(state, Expired | Rejected | Suppressed);
    let state = if may_be_sent { Unresolved } else { state };
    let progress = Progress {
        state,
        reason,
        due_at: None,
        lease_id: None,
        is_in_line: false,
        ..message.progress.clone()
    };
    message.transition(progress, Some(TrailEntry { reason, attempt }))
}

fn current_attempt(progress: &Progress, disposition: Disposition) -> Option<AttemptResult> {
    Some(AttemptResult {
        number: progress.attempt_number,
        provider: progress.provider.clone()?,
        started_at: progress.attempt_started_at,
        disposition,
        provider_message_id: None,
        provider_code: None,
    })
}
