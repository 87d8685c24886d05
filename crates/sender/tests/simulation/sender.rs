//! The steps of the production courier, cut at each point where it waits and may be overtaken or killed.

use std::time::Duration;

use onceword_contracts::{LookupOutcome, MessageState, Queue, Reason, SubmitOutcome};
use onceword_domain::doubt::{Doubt, Evidence, Trust};
use onceword_domain::message::{Message, Progress, Transition};
use onceword_domain::transitions::{Choice, Claim, Moment, Step};
use onceword_sender::circuit::{Admission, is_only_busy};
use onceword_sender::gate::{Gate, Pass};
use rand::RngExt;

use crate::world::{Event, Millis, World, timestamp};

pub struct Sender {
    /// Counts crashes. A task ends with the life that it began in.
    pub life: u32,
    pub gates: Vec<Gate>,
}

/// The work on one delivery.
#[derive(Debug)]
pub struct Task {
    mail: usize,
    sender: usize,
    life: u32,
    next: Next,
    /// The row as last read or written, and by how much the database's clock was then ahead.
    seen: Message,
    doubts: Vec<Doubt>,
    skew: Millis,
    seen_at: Millis,
}

#[derive(Debug)]
enum Next {
    Plan,
    /// With the news that it records, if any, to be written again after a lost race.
    Save(Transition, Option<News>),
    SaveClaim(Transition, Claim, Pass),
    Begin {
        claim: Claim,
        pass: Pass,
        dated_at: Millis,
        was_withdrawn: bool,
    },
    Hear(Claim, Pass, SubmitOutcome),
    Search {
        provider: usize,
        began_at: Millis,
    },
    Record(News),
}

#[derive(Debug)]
enum News {
    Submit(Claim, SubmitOutcome),
    Lookup(Progress, Millis, LookupOutcome),
}

impl World<'_> {
    pub fn start_task(&mut self, mail: usize, sender: usize) {
        let (life, seen, skew) =
            (self.senders[sender].life, self.mails[mail].row.clone(), self.clock() - self.now);
        self.soon(Event::Resume(Box::new(Task {
            mail,
            sender,
            life,
            next: Next::Plan,
            seen,
            doubts: self.doubts.clone(),
            skew,
            seen_at: self.now,
        })));
    }

    pub fn resume(&mut self, mut task: Box<Task>) {
        if task.life != self.senders[task.sender].life {
            // The broker delivers again what was not acknowledged, and a written claim is.
            if matches!(task.next, Next::Plan | Next::Save(_, None) | Next::SaveClaim(..)) {
                self.enqueue(task.mail);
            }
            return;
        }
        let next = match std::mem::replace(&mut task.next, Next::Plan) {
            Next::Plan => self.plan(&task),
            Next::Save(transition, news) => (!self.save(task.mail, transition)).then(|| {
                self.load(&mut task);
                news.map_or(Next::Plan, Next::Record)
            }),
            Next::SaveClaim(transition, claim, pass) => {
                Some(self.save_claim(&mut task, transition, claim, pass))
            }
            Next::Begin { claim, pass, .. } if !claim.may_begin(self.moment(&task).now) => {
                self.report(&task, &claim, pass, None);
                let outcome = SubmitOutcome::NotTaken { reason: Reason::NotStarted, retry_after: None };
                Some(Next::Record(News::Submit(claim, outcome)))
            }
            Next::Begin { claim, pass, dated_at, was_withdrawn } => {
                self.require(
                    !was_withdrawn,
                    "a submit began for a secret that was replaced before the claim",
                );
                // No sender can know of a jump since the claim was written.
                let clock = self.now + task.skew;
                self.require(clock < self.mails[task.mail].expires_at, "a submit began at or after expiry");
                let (outcome, takes) = self.submit(task.mail, claim.provider, claim.attempt.number, dated_at);
                task.next = Next::Hear(claim, pass, outcome);
                return self.after(takes, Event::Resume(task));
            }
            Next::Hear(claim, pass, outcome) => {
                self.report(&task, &claim, pass, Some(&outcome));
                let (provider, began_at) = (claim.provider, timestamp(task.seen_at + task.skew));
                let name = &self.rules.providers[provider].name;
                if let Some(evidence) = Evidence::of_submit(&outcome, began_at, &task.doubts, name) {
                    self.weigh(provider, evidence);
                }
                self.record(&task, News::Submit(claim, outcome))
            }
            Next::Search { provider, began_at } => {
                let outcome = self.search(task.mail, provider, task.seen.progress.attempt_number);
                Some(Next::Record(News::Lookup(task.seen.progress.clone(), began_at, outcome)))
            }
            Next::Record(news) => self.record(&task, news),
        };
        if let Some(next) = next {
            task.next = next;
            self.soon(Event::Resume(task));
        }
    }

    fn plan(&mut self, task: &Task) -> Option<Next> {
        let at = self.moment(task);
        match self.rules.plan(&task.seen, at) {
            Step::Nothing => None,
            Step::Write(transition) => Some(Next::Save(transition, None)),
            Step::LookUp { provider } => Some(Next::Search { provider, began_at: self.now + task.skew }),
            Step::Submit { choices } => Some(self.choose_provider(task, &choices, at)),
        }
    }

    fn choose_provider(&mut self, task: &Task, choices: &[Choice], at: Moment) -> Next {
        let (instant, domain, mut pauses, mut is_busy) =
            (self.instant(), self.mails[task.mail].domain, Vec::new(), false);
        for &Choice { provider, trust } in choices {
            if trust >= Trust::Failing
                && (is_busy || pauses.iter().any(|&(wait, cause)| is_only_busy(cause, wait)))
            {
                continue;
            }
            match self.senders[task.sender].gates[provider].admit(Queue::Signup, domain, trust, instant) {
                Admission::Go(pass) => {
                    let (transition, claim) =
                        self.rules.claim(&task.seen, provider, self.rng.random(), at.now);
                    return Next::SaveClaim(transition, claim, pass);
                }
                Admission::Open { cause, wait } => pauses.push((wait, cause)),
                Admission::Busy => is_busy = true,
            }
        }
        self.count("put in line");
        let (wait, cause) =
            pauses.into_iter().min().filter(|_| !is_busy).unwrap_or((Duration::ZERO, Reason::RateLimited));
        Next::Save(self.rules.put_in_line(&task.seen, cause, wait, at), None)
    }

    fn save_claim(&mut self, task: &mut Task, transition: Transition, claim: Claim, pass: Pass) -> Next {
        let is_ours = self.save(task.mail, transition);
        if is_ours && task.seen.progress.state == MessageState::Queued {
            self.mails[task.mail].attempt_dated_at = task.seen_at;
        }
        let dated_at = self.mails[task.mail].attempt_dated_at;
        self.load(task);
        if !is_ours {
            self.report(task, &claim, pass, None);
            return Next::Plan;
        }
        Next::Begin { claim, pass, dated_at, was_withdrawn: task.seen.withdrawn.is_some() }
    }

    fn record(&mut self, task: &Task, news: News) -> Option<Next> {
        let at = self.moment(task);
        let transition = match &news {
            News::Submit(claim, outcome) => self.rules.record_submit(&task.seen, claim, (outcome, None), at),
            News::Lookup(searched, began_at, outcome) => {
                self.rules.record_lookup(&task.seen, (searched, timestamp(*began_at)), outcome, at)
            }
        };
        Some(Next::Save(transition?, Some(news)))
    }

    fn report(&mut self, task: &Task, claim: &Claim, pass: Pass, outcome: Option<&SubmitOutcome>) {
        let instant = self.instant();
        self.senders[task.sender].gates[claim.provider].report(&pass, outcome, instant);
    }

    fn load(&self, task: &mut Task) {
        (task.seen, task.skew, task.seen_at) =
            (self.mails[task.mail].row.clone(), self.clock() - self.now, self.now);
        task.doubts.clone_from(&self.doubts);
    }

    fn moment<'t>(&mut self, task: &'t Task) -> Moment<'t> {
        Moment { now: timestamp(self.now + task.skew), jitter: self.rng.random(), doubts: &task.doubts }
    }
}
