//! One provider as one sender knows it: its health, its calls in flight and its turns.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, Instant};

use onceword_contracts::SubmitOutcome::{self, Accepted, AccountRefused, NotTaken, Rejected, Unknown};
use onceword_contracts::{Queue, Reason};

use super::{Call, Domain, Heard, Mail, PATIENCE};
use crate::health::{Finding, Health, Limits, State, Witness};
use crate::transitions::LONGEST_PAUSE;

/// A provider whose `Retry-After` is at most this long is only busy, and is worth waiting for.
const BRIEF_PAUSE: Duration = Duration::from_secs(10);
/// With no other mail to compare it with, a refusal is believed at this attempt, after about 25 s.
const ATTEMPTS_TO_BELIEVE: i32 = 7;

#[derive(Debug)]
pub struct Route {
    pub health: Health,
    /// Recipient domains are kept only while they have calls or faults.
    pub domains: HashMap<Domain, Health>,
    /// Calls in flight for both queues together.
    pub most_calls: usize,
    pub pace: Option<Pace>,
    /// Each queue has its own share, so a signup backlog cannot take every call.
    most_calls_per_queue: usize,
    calls: [usize; Queue::ALL.len()],
}

/// All senders book their turns from one evenly spaced sequence, which keeps them within `max_per_second`.
#[derive(Debug)]
pub struct Pace {
    pub spacing: Duration,
    /// Booked by this sender, and not yet given to a mail.
    pub turns: VecDeque<Instant>,
    /// The first turn that nobody had booked when this sender last looked.
    pub next_free: Instant,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Free,
    /// It is free once a turn has been booked.
    NeedsTurn,
    /// It works, and has no room now.
    Full(Reason),
    Shut(Reason),
}

impl Route {
    pub fn new(most_calls_per_queue: usize, spacing: Option<Duration>, now: Instant) -> Self {
        Self {
            health: Health::default(),
            domains: HashMap::new(),
            most_calls: usize::MAX,
            pace: spacing.map(|spacing| Pace { spacing, turns: VecDeque::new(), next_free: now }),
            most_calls_per_queue,
            calls: Default::default(),
        }
    }

    pub(super) fn room(&self, queue: Queue) -> usize {
        let own = self.most_calls_per_queue.saturating_sub(self.calls[queue as usize]);
        own.min(self.most_calls.saturating_sub(self.calls.iter().sum()))
    }

    /// For a mail of this queue that touches these domains, and may book a turn `horizon` ahead.
    pub(super) fn access(&self, queue: Queue, domains: &[Domain], horizon: Duration, now: Instant) -> Access {
        if let Some((reason, _)) = domains.iter().find_map(|domain| self.domains.get(domain)?.obstacle(now)) {
            return Access::Shut(reason);
        }
        let full = Access::Full(Reason::RateLimited);
        match (self.health.obstacle(now), self.pace.as_ref().filter(|pace| pace.turns.is_empty())) {
            (Some((Reason::RateLimited, wait)), _) if wait <= BRIEF_PAUSE => full,
            (Some((reason, _)), _) if self.health.state() == State::Down => Access::Shut(reason),
            (Some((reason, _)), _) => Access::Full(reason),
            _ if self.room(queue) == 0 => full,
            (_, Some(pace)) if pace.next_free > now + horizon => full,
            (_, Some(_)) => Access::NeedsTurn,
            _ => Access::Free,
        }
    }

    /// Those of the mail's domains that may hold it up. A stranger can cause refusals at any recipient domain, and they
    /// cost little. So only a domain that hangs holds up a first attempt.
    pub(super) fn in_the_way<'m>(&self, mail: &'m Mail) -> &'m [Domain] {
        let account = self.domains.get(&mail.domains[1]).and_then(Health::account);
        let hangs = account.is_some_and(|it| it.reason == Reason::RecipientDomainFailing);
        if hangs || mail.attempts > 0 { &mail.domains } else { &mail.domains[..1] }
    }

    /// Whether it is worth fetching mail for it from the line.
    pub(super) fn is_free_soon(&self, horizon: Duration, now: Instant) -> bool {
        let has_turn = |pace: &Pace| pace.next_free <= now + horizon + PATIENCE / 4;
        self.health.obstacle(now).is_none() && self.pace.as_ref().is_none_or(has_turn)
    }

    pub(super) fn shuts_out(&self, domain: &Domain, now: Instant) -> bool {
        let access = self.access(Queue::Signup, std::slice::from_ref(domain), Duration::ZERO, now);
        matches!(access, Access::Shut(_))
    }

    /// The scopes whose health is made known: each From domain, and as `None` the provider itself.
    pub fn shared_scopes(&mut self) -> impl Iterator<Item = (Option<String>, &mut Health)> {
        let domains = self.domains.iter_mut().filter_map(|(it, health)| Some((Some(it.sender()?), health)));
        domains.chain([(None, &mut self.health)])
    }

    /// Gives the time of the call's turn.
    pub(super) fn begin(&mut self, queue: Queue, domains: &[Domain], now: Instant) -> Instant {
        self.calls[queue as usize] += 1;
        self.health.begin(now);
        domains.iter().for_each(|domain| self.domains.entry(domain.clone()).or_default().begin(now));
        self.pace.as_mut().and_then(|pace| pace.turns.pop_front()).unwrap_or(now)
    }

    /// `false` once a fault has made the call unwise.
    pub fn honours(&self, call: &Call) -> bool {
        let domains = call.mail.domains.iter().filter_map(|domain| self.domains.get(domain));
        domains.chain([&self.health]).all(|health| health.honours(call.began_at))
    }

    pub(super) fn end(&mut self, call: &Call) {
        self.calls[call.mail.queue as usize] -= 1;
        self.health.end(call.began_at);
        for domain in &call.mail.domains {
            self.domains.get_mut(domain).into_iter().for_each(|health| health.end(call.began_at));
        }
    }

    /// Drops stale turns, and the recipient domains that there is no need to remember.
    pub(super) fn tidy(&mut self, now: Instant) {
        self.pace.iter_mut().for_each(|pace| pace.turns.retain(|turn| *turn + PATIENCE > now));
        let long_ago = now.checked_sub(LONGEST_PAUSE).unwrap_or(now);
        self.domains
            .retain(|domain, health| matches!(domain, Domain::From(_)) || !health.is_quiet_since(long_ago));
    }

    /// Holds a call's outcome against the scopes that it is evidence of. Gives the outcome to record for the mail.
    pub(super) fn weigh(&mut self, call: &Call, heard: Heard, limits: Limits, now: Instant) -> SubmitOutcome {
        let Heard { outcome, is_proven, code } = heard;
        let mail = &call.mail;
        let [from, to] = &mail.domains;
        match outcome {
            Rejected(_) if is_proven || !self.health.has_only_witness(mail.id) => {}
            Rejected(_) if call.follows_other_mail => return outcome,
            Rejected(_) if mail.attempts + 1 < ATTEMPTS_TO_BELIEVE => {}
            // That is too little to suppress the address on.
            Rejected(Reason::HardBounce) => return Rejected(Reason::InvalidRecipient),
            Rejected(_) => return outcome,
            _ => {}
        }
        let spacing = self.pace.as_ref().map_or(Duration::ZERO, |pace| pace.spacing);
        let mut note = |scope: Option<&Domain>, finding| {
            let health = scope.map_or(&mut self.health, |it| self.domains.entry(it.clone()).or_default());
            health.note(finding, code, call.began_at..now, limits);
            health.state()
        };
        // Mail that fails for its own sake comes back again and again, so all retries count as one domain.
        let domain = Some(to).filter(|_| mail.attempts == 0);
        let of_domain =
            Witness { mail: mail.id, group: BuildHasherDefault::<DefaultHasher>::new().hash_one(domain) };
        let alone = Witness { mail: mail.id, group: mail.id.as_u64_pair().1 };
        let not_taken = |reason| NotTaken { reason, retry_after: None };
        let (scope, finding) = match outcome {
            Accepted { .. } => {
                note(Some(from), Finding::Worked);
                note(Some(to), Finding::Worked);
                (None, Finding::Worked)
            }
            _ if !is_proven => {
                let (own_reason, for_everybody) = match outcome.reason() {
                    Some(reason @ Reason::RecipientDomainFailing) => (reason, not_taken(Reason::Timeout)),
                    Some(reason @ Reason::RelayDenied) => (reason, outcome),
                    Some(Reason::Deferred) => (Reason::Deferred, not_taken(Reason::ProviderUnavailable)),
                    _ if !matches!(outcome, Rejected(_)) => (Reason::Deferred, outcome),
                    _ => (Reason::Deferred, AccountRefused(Reason::AccountBlocked)),
                };
                note(Some(to), Finding::FailedFor(own_reason, alone));
                let reason = for_everybody.reason().unwrap_or(own_reason);
                let scope = Some(from).filter(|_| reason == Reason::SenderNotVerified);
                let is_down = note(scope, Finding::FailedFor(reason, of_domain)) == State::Down;
                return if is_down { for_everybody } else { not_taken(own_reason) };
            }
            NotTaken { reason: Reason::Deferred | Reason::NotStarted, .. } => return outcome,
            Rejected(reason) if reason.blames_recipient() => return outcome,
            Rejected(reason) => (None, Finding::FailedFor(reason, alone)),
            AccountRefused(reason @ Reason::SenderNotVerified) => {
                // Trying it again takes at most one turn in twenty from other mail.
                (Some(from), Finding::Refused(reason, Some(limits.cooldown.max(spacing * 20))))
            }
            AccountRefused(reason) => (None, Finding::Refused(reason, None)),
            NotTaken { reason, retry_after } if retry_after.is_some() || reason == Reason::RateLimited => {
                (None, Finding::Refused(reason, retry_after.map(|wait| wait.min(LONGEST_PAUSE))))
            }
            // A silent server takes no mail, but would cost each new one its whole wait.
            Unknown(reason) | NotTaken { reason: reason @ Reason::Timeout, .. } => {
                (None, Finding::Unclear(reason))
            }
            NotTaken { reason, .. } => (None, Finding::Failed(reason)),
        };
        note(scope, finding);
        outcome
    }
}
