//! Holds what the clients were promised against what the providers saw. Onceword's tables only say which
//! message a signup's code is, what state it ended in, whether it was claimed when it was replaced, and
//! when it was stored, lost its lease or was queued again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use onceword_contracts::{MessageState, Timestamp};
use onceword_testkit::fake_provider::{Answered, Fault, SeenSubmit};
use serde::Deserialize;
use uuid::Uuid;

use super::clients::{Promise, Subject, UNREACHABLE};
use super::lateness::{LONGEST_WAIT, Record};
use super::quiet_faults::CLOCK_STEP;
use super::{Drill, SETTLE_TIME};

const MESSAGES: &str = "
    SELECT id, signup_id, state, rank() OVER (PARTITION BY signup_id ORDER BY id) AS generation,
        EXISTS (
            SELECT FROM message_events e
            WHERE message_id = m.id AND e.reason = 'replaced' AND e.state = 'submitting'
        ) AS was_claimed_when_replaced, created_at,
        ARRAY(
            SELECT attempt_started_at FROM message_events e
            WHERE message_id = m.id AND e.reason = 'lease_expired' AND e.attempt_started_at IS NOT NULL
        ) AS lost_leases,
        ARRAY(
            SELECT at FROM message_events e WHERE message_id = m.id AND e.reason = 'not_found' AND e.state = 'queued'
        ) AS queued_again
    FROM messages m";

/// Messages that a search missed, and that a later one found.
pub const FOUND_LATE: &str = "
    SELECT FROM messages m WHERE reason = 'reconciled'
        AND EXISTS (SELECT FROM message_events e WHERE message_id = m.id AND e.reason = 'not_found')";

#[derive(Deserialize)]
struct Message {
    id: Uuid,
    signup_id: Option<Uuid>,
    generation: u64,
    state: MessageState,
    was_claimed_when_replaced: bool,
    created_at: Timestamp,
    /// When each attempt began whose sender never wrote its outcome.
    lost_leases: Vec<Timestamp>,
    /// When a search showed that the provider lacked it.
    queued_again: Vec<Timestamp>,
}

/// One accepted request, and all that came of it.
struct Case {
    promise: Promise,
    message: Option<Message>,
    /// Copies at the promised address.
    received: usize,
    /// At the provider that deduplicates, and at the other.
    submits: [Vec<SeenSubmit>; 2],
    second_speaks_smtp: bool,
}

impl Case {
    /// When each submit came whose sender cannot have known whether it was taken, at each provider.
    fn doubts(&self) -> [Vec<Timestamp>; 2] {
        use Fault::{AcceptThenDrop, Answer, Hang, ServerError};
        let at = |submits: &[SeenSubmit], is_smtp: bool| {
            let leaves_doubt = |submit: &&SeenSubmit| match submit.answered {
                Answered::Fault(Hang { .. } | ServerError { taken: true } | AcceptThenDrop) => true,
                Answered::Fault(ServerError { taken: false } | Answer { status: 500.., .. }) => !is_smtp,
                _ => false,
            };
            submits.iter().filter(leaves_doubt).map(|submit| submit.at).collect()
        };
        [at(&self.submits[0], false), at(&self.submits[1], self.second_speaks_smtp)]
    }

    /// An SMTP server that has seen the closing dot may have the mail. If its answer is not heard, nobody can know.
    fn may_be_unresolved(&self) -> bool {
        self.second_speaks_smtp && (!self.doubts()[1].is_empty() || self.submits[1].iter().any(|it| it.taken))
    }

    fn state(&self) -> Option<MessageState> {
        self.message.as_ref().map(|message| message.state)
    }

    fn is_lost(&self) -> bool {
        let refusal = Answered::Fault(Fault::RecipientRefused);
        let was_refused = self.submits.iter().flatten().any(|submit| submit.answered == refusal);
        let Promise { expires_at, replaced_at, .. } = &self.promise;
        let is_wanted = replaced_at.is_none() && expires_at.is_none();
        self.received == 0 && is_wanted && !was_refused && !self.may_be_unresolved()
    }

    fn is_misreported(&self) -> bool {
        match self.state() {
            Some(MessageState::Accepted) => self.received == 0,
            Some(MessageState::Expired | MessageState::Rejected) => self.received > 0,
            _ => false,
        }
    }

    fn was_submitted_expired(&self) -> bool {
        self.promise
            .expires_at
            .is_some_and(|end| self.submits.iter().flatten().any(|submit| submit.at >= end))
    }

    /// A claim that was written before the replacement still has its one call.
    fn was_submitted_replaced(&self) -> bool {
        let allowed = self.message.as_ref().is_some_and(|message| message.was_claimed_when_replaced);
        self.promise.replaced_at.is_some_and(|end| {
            self.submits.iter().flatten().filter(|submit| submit.at > end).count() > usize::from(allowed)
        })
    }

    /// How long it waited while a provider would have taken it. A wait ends when a provider takes the mail or
    /// refuses its address, when it is no longer wanted, or when its own attempt has an unknown outcome. That
    /// last is no excuse if the provider was known to fail.
    fn waited(&self, record: &Record) -> TimeDelta {
        let counts = |_: &&Message| !self.promise.address.starts_with(UNREACHABLE);
        let Some(message) = self.message.as_ref().filter(counts) else { return TimeDelta::zero() };
        let [deduplicating, second] = self.doubts();
        let refusal = Answered::Fault(Fault::RecipientRefused);
        let decided =
            self.submits.iter().flatten().filter(|submit| submit.taken || submit.answered == refusal);
        let unknown =
            deduplicating.into_iter().chain(second.into_iter().filter(|at| !record.was_known_failing(*at)));
        let unanswered = message.lost_leases.iter().copied();
        let ends = Vec::from_iter(decided.map(|submit| submit.at).chain(unknown).chain(unanswered));
        let given_up_at = self.promise.replaced_at.or(self.promise.expires_at).unwrap_or_else(Utc::now);
        let (mut waited, mut counted_until) = (TimeDelta::zero(), message.created_at);
        for &queued_at in [message.created_at].iter().chain(&message.queued_again) {
            let end =
                ends.iter().filter(|end| **end >= queued_at).fold(given_up_at, |first, end| first.min(*end));
            let start = queued_at.max(counted_until);
            counted_until = end.max(start);
            waited += record.unexcused(message.created_at, start..counted_until);
        }
        waited
    }

    /// The provider that deduplicates never says that it lacks a mail, so a doubt there is never let go.
    /// Nor does SMTP. A search's word counts only after its settle time.
    fn moved_while_unknown(&self) -> bool {
        let ([deduplicating, second], [doubts_at_first, doubts_at_second]) = (&self.submits, self.doubts());
        let left_first = doubts_at_first.iter().any(|&doubt| second.iter().any(|next| next.at > doubt));
        let left_second = doubts_at_second.iter().any(|&doubt| match self.second_speaks_smtp {
            true => self.submits.iter().flatten().any(|next| next.at > doubt),
            false => deduplicating.iter().any(|next| next.at > doubt && next.at < doubt + SETTLE_TIME),
        });
        left_first || left_second
    }
}

/// Prints the counts, and gives the number of breaches. Only a whole drill must have tried every recovery.
pub async fn run(drill: &Drill, is_whole: bool) -> Result<usize> {
    let (cases, unasked) = gather(drill).await?;
    let received: usize = drill.providers().iter().map(|provider| provider.received_count()).sum();
    describe(drill, &cases);
    let untried = if is_whole { count_recoveries(drill).await? } else { 0 };
    let of_events = match &drill.backend {
        Some(backend) => backend.audit(drill).await?,
        None => Vec::new(),
    };

    println!("\nBreaches");
    let mut total = 0;
    let mut report = |name: &str, count: usize, example: Option<&Case>| {
        let example = example.map(|case| format!("  (such as {:?})", case.promise.subject));
        println!("{count:7}  {name}{}", example.unwrap_or_default());
        total += count;
    };
    let mut check = |name, is_breach: &dyn Fn(&Case) -> bool| {
        let breaches = Vec::from_iter(cases.iter().filter(|case| is_breach(case)));
        report(name, breaches.len(), breaches.first().copied());
    };
    check("accepted requests without a final state", &|case| case.state().is_none_or(MessageState::is_open));
    check("unresolved", &|case| case.state() == Some(MessageState::Unresolved) && !case.may_be_unresolved());
    check("mails lost", &Case::is_lost);
    check("mails late", &|case| case.waited(&drill.record) > LONGEST_WAIT);
    check("submitted after expiry", &Case::was_submitted_expired);
    check("submitted though replaced before the claim", &Case::was_submitted_replaced);
    check("moved to another provider while unknown", &Case::moved_while_unknown);
    check("final states that the providers contradict", &Case::is_misreported);
    // Whatever is not the first copy of a promised mail, so a retry that made a second message counts too.
    let duplicates = received - cases.iter().filter(|case| case.received > 0).count();
    report("duplicates", duplicates, cases.iter().find(|case| case.received > 1));
    report("messages beyond the accepted requests", unasked, None);
    of_events.into_iter().for_each(|(breach, count)| report(breach, count, None));
    drill.breaches.lock().unwrap().iter().for_each(|breach| report(breach, 1, None));
    report("kinds of recovery that never happened", untried, None);
    Ok(total)
}

/// Also gives the number of messages that belong to no promise.
async fn gather(drill: &Drill) -> Result<(Vec<Case>, usize)> {
    let mut messages = HashMap::new();
    for row in drill.stack.database().rows(MESSAGES).await? {
        let message: Message = serde_json::from_value(row)?;
        let subject = match message.signup_id {
            Some(signup_id) => Subject::Code { signup_id, generation: message.generation },
            None => Subject::Reset { message_id: message.id },
        };
        messages.insert(subject, message);
    }
    let mut submits: HashMap<Uuid, [Vec<SeenSubmit>; 2]> = HashMap::new();
    for (index, provider) in [&drill.deduplicating, &drill.second].into_iter().enumerate() {
        for submit in provider.submits() {
            submits.entry(submit.attempt.message_id).or_default()[index].push(submit);
        }
    }
    let cases = Vec::from_iter(drill.clients.promises().into_iter().map(|promise| {
        let mut message = messages.remove(&promise.subject);
        if let Some(message) = message.as_mut().filter(|it| it.created_at < promise.asked_at - CLOCK_STEP / 2)
        {
            message.created_at += CLOCK_STEP;
        }
        let id = message.as_ref().map(|message| message.id);
        let inbox = drill.providers().into_iter().flat_map(|provider| provider.received_by(&promise.address));
        let received = inbox.filter(|mail| Some(mail.attempt.message_id) == id).count();
        let submits = id.and_then(|id| submits.remove(&id)).unwrap_or_default();
        Case { promise, message, received, submits, second_speaks_smtp: drill.setup.speaks_smtp() }
    }));
    Ok((cases, messages.len()))
}

fn line(count: usize, name: &str) {
    println!("{count:7}  {name}");
}

fn describe(drill: &Drill, cases: &[Case]) {
    println!("\nClients");
    line(cases.len(), "requests accepted");
    line(drill.clients.retries.load(Relaxed), "retries after no answer, a 408 or a 503");
    line(drill.clients.replays.load(Relaxed), "answers that were replays");

    println!("\nProviders");
    let second = if drill.setup.speaks_smtp() { "speaks SMTP" } else { "has a lagging search" };
    for (provider, name) in drill.providers().into_iter().rev().zip([second, "deduplicates"]) {
        let submits = provider.submits();
        let repeats =
            submits.len() - HashSet::<_>::from_iter(submits.iter().map(|submit| submit.attempt)).len();
        let text = format!("received by the one that {name} ({} submits, {repeats} repeats)", submits.len());
        line(provider.received_count(), &text);
    }

    println!("\nMessages");
    let mut states = BTreeMap::new();
    for state in cases.iter().filter_map(Case::state) {
        *states.entry(state.as_str()).or_default() += 1;
    }
    states.into_iter().for_each(|(state, count)| line(count, state));
    if drill.setup.speaks_smtp() {
        let dropped = cases.iter().filter(|case| case.received == 0 && case.may_be_unresolved());
        line(dropped.count(), "were dropped by the server after their closing dot, without an answer");
    }
    let longest = cases.iter().map(|case| case.waited(&drill.record)).max().unwrap_or_default();
    println!("The longest wait while a provider was usable: {:.1} s.", longest.as_seconds_f64());
}

/// Prints how many messages took each way back from a fault, and gives the number of ways that none took.
async fn count_recoveries(drill: &Drill) -> Result<usize> {
    println!("\nRecoveries");
    let events =
        |condition| format!("SELECT count(DISTINCT message_id) FROM message_events WHERE {condition}");
    let mut untried = 0;
    let mut ways = vec![
        (events("state = 'unknown'"), "were unknown for a time"),
        (events("reason = 'lease_expired'"), "outlived a lease"),
    ];
    if drill.setup.speaks_smtp() {
        ways.push((events("state = 'unresolved'"), "were not sent again after SMTP gave no answer"));
    } else {
        ways.extend([
            (events("reason = 'reconciled'"), "were found by a search"),
            (format!("SELECT count(*) FROM ({FOUND_LATE}) late"), "of those only after a search had lagged"),
            (events("reason = 'not_found' AND state = 'queued'"), "were not found, and queued again"),
        ]);
    }
    for (query, name) in ways {
        let count = drill.stack.database().value(&query).await?;
        line(count, name);
        untried += usize::from(count == 0);
    }
    if drill.setup.has_one_server() {
        return Ok(untried);
    }
    let repeats = drill.deduplicating.submits().into_iter().filter(|s| s.answered == Answered::Deduplicated);
    let count = HashSet::<_>::from_iter(repeats.map(|submit| submit.attempt)).len();
    line(count, "were repeated, and deduplicated");
    Ok(untried + usize::from(count == 0))
}
