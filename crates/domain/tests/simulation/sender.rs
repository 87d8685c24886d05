//! The steps of the production courier, cut at each point where it waits and may be overtaken or killed.

use std::time::Duration;

use onceword_contracts::{LookupOutcome, MessageState, Reason, SubmitOutcome};
use onceword_domain::message::{Message, Progress, Transition};
use onceword_domain::schedule::{self, Call, Domain, Heard, PATIENCE, Scheduler};
use onceword_domain::transitions::{Case, Claim, Step, Wait};
use rand::RngExt;

use crate::world::{Event, Millis, World, timestamp};

pub struct Sender {
    /// Counts crashes. A task ends with the life that it began in.
    pub life: u32,
    pub scheduler: Scheduler<Box<Task>>,
    pub checked_at: Millis,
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
    avoided: Vec<usize>,
    is_called: bool,
    skew: Millis,
    seen_at: Millis,
}

#[derive(Debug)]
enum Next {
    Plan,
    /// With the news that it records, if any, to be written again after a lost race.
    Save(Transition, Option<News>),
    Ask(Vec<usize>),
    Claim(Call),
    SaveClaim(Transition, Claim, Call),
    Begin {
        claim: Claim,
        call: Call,
        dated_at: Millis,
        was_withdrawn: bool,
    },
    Hear(Claim, Call, SubmitOutcome, bool),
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
    pub fn start_task(&mut self, mail: usize, sender: usize, is_called: bool) {
        let (life, seen, skew) =
            (self.senders[sender].life, self.mails[mail].row.clone(), self.clock() - self.now);
        self.soon(Event::Resume(Box::new(Task {
            mail,
            sender,
            life,
            next: Next::Plan,
            seen,
            avoided: self.senders[sender].scheduler.avoided(self.instant()),
            is_called,
            skew,
            seen_at: self.now,
        })));
    }

    pub fn resume(&mut self, mut task: Box<Task>) {
        if task.life != self.senders[task.sender].life {
            // The broker delivers again what was not acknowledged, and a written claim is.
            if matches!(
                task.next,
                Next::Plan | Next::Save(_, None) | Next::Ask(_) | Next::Claim(_) | Next::SaveClaim(..)
            ) {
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
            Next::Ask(providers) => return self.ask(task, providers),
            Next::Claim(call) => Some(self.claim(&mut task, call)),
            Next::SaveClaim(transition, claim, call) => {
                Some(self.save_claim(&mut task, transition, claim, call))
            }
            Next::Begin { claim, call, .. } if !claim.may_begin(&task.seen, self.case(&task).now) => {
                self.end(&task, call);
                let outcome = SubmitOutcome::NotTaken { reason: Reason::NotStarted, retry_after: None };
                Some(Next::Record(News::Submit(claim, outcome)))
            }
            Next::Begin { claim, call, dated_at, was_withdrawn } => {
                self.require(
                    !was_withdrawn,
                    "a submit began for a secret that was replaced before the claim",
                );
                // No sender can know of a jump since the claim was written.
                let clock = self.now + task.skew;
                self.require(clock < self.mails[task.mail].expires_at, "a submit began at or after expiry");
                let (outcome, takes) = self.submit(task.mail, claim.provider, claim.attempt.number, dated_at);
                let is_proven = !self.outage.as_ref().is_some_and(|outage| outage.is_unproven(&outcome));
                task.next = Next::Hear(claim, call, outcome, is_proven);
                return self.after(takes, Event::Resume(task));
            }
            Next::Hear(claim, call, outcome, is_proven) => {
                let now = self.instant();
                let outcome = self.senders[task.sender].scheduler.weigh(
                    &call,
                    Heard { outcome, is_proven, code: None },
                    now,
                );
                self.end(&task, call);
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
        match self.case(task).plan() {
            Step::Nothing => None,
            Step::Write(transition) => Some(Next::Save(transition, None)),
            Step::LookUp { provider } => Some(Next::Search { provider, began_at: self.now + task.skew }),
            Step::Submit { providers } => Some(Next::Ask(providers)),
        }
    }

    fn ask(&mut self, task: Box<Task>, providers: Vec<usize>) {
        let now = self.instant();
        let mail = &self.mails[task.mail];
        let progress = &task.seen.progress;
        let since_attempt =
            progress.attempt_started_at.and_then(|at| (timestamp(self.now + task.skew) - at).to_std().ok());
        let mail = schedule::Mail {
            id: task.seen.id,
            app: mail.app,
            queue: mail.queue,
            domains: [Domain::From(mail.domain.into()), Domain::To(mail.recipient_domain.into())],
            created_at: task.seen.created_at,
            providers,
            last_resorts: Vec::new(),
            attempts: progress.attempt_number,
            refused_at: since_attempt
                .filter(|_| progress.reason == Some(Reason::Deferred))
                .and_then(|since| now.checked_sub(since)),
            waits_until: now + if progress.is_in_line && !task.is_called { Duration::ZERO } else { PATIENCE },
        };
        let sender = task.sender;
        self.senders[sender].scheduler.arrive(mail, task, now);
        self.carry_out(sender);
    }

    pub fn carry_out(&mut self, sender: usize) {
        self.book_turns(sender);
        let now = self.instant();
        for (mut task, decision) in self.senders[sender].scheduler.decide(now) {
            task.next = match decision {
                Ok(call) => {
                    let wait = call.turn.saturating_duration_since(now).as_millis() as Millis;
                    task.next = Next::Claim(call);
                    self.after(wait, Event::Resume(task));
                    continue;
                }
                Err(wait) => {
                    self.count(if matches!(wait, Wait::InLine(_)) { "put in line" } else { "put off" });
                    Next::Save(self.case(&task).wait(wait), None)
                }
            };
            self.soon(Event::Resume(task));
        }
    }

    fn claim(&mut self, task: &mut Task, call: Call) -> Next {
        let is_honoured = self.senders[task.sender].scheduler.routes[call.provider].honours(&call);
        if !is_honoured || !matches!(self.case(task).plan(), Step::Submit { .. }) {
            self.end(task, call);
            self.load(task);
            return Next::Plan;
        }
        let lease_id = self.rng.random();
        let (transition, claim) = self.case(task).claim(call.provider, lease_id);
        Next::SaveClaim(transition, claim, call)
    }

    fn save_claim(&mut self, task: &mut Task, transition: Transition, claim: Claim, call: Call) -> Next {
        let is_ours = self.save(task.mail, transition);
        if is_ours && task.seen.progress.state == MessageState::Queued {
            self.mails[task.mail].attempt_dated_at = task.seen_at;
        }
        let dated_at = self.mails[task.mail].attempt_dated_at;
        self.load(task);
        if !is_ours {
            self.end(task, call);
            return Next::Plan;
        }
        Next::Begin { claim, call, dated_at, was_withdrawn: task.seen.withdrawn.is_some() }
    }

    fn record(&mut self, task: &Task, news: News) -> Option<Next> {
        let transition = match &news {
            News::Submit(claim, outcome) => self.case(task).record_submit(claim, (outcome, None)),
            News::Lookup(searched, began_at, outcome) => {
                self.case(task).record_lookup(searched, timestamp(*began_at), outcome)
            }
        };
        Some(Next::Save(transition?, Some(news)))
    }

    fn end(&mut self, task: &Task, call: Call) {
        self.senders[task.sender].scheduler.end(call);
        self.carry_out(task.sender);
    }

    fn load(&self, task: &mut Task) {
        (task.seen, task.skew, task.seen_at) =
            (self.mails[task.mail].row.clone(), self.clock() - self.now, self.now);
        task.avoided = self.senders[task.sender].scheduler.avoided(self.instant());
    }

    fn case<'t>(&'t mut self, task: &'t Task) -> Case<'t> {
        let (now, jitter) = (timestamp(self.now + task.skew), self.rng.random());
        Case { rules: &self.rules, message: &task.seen, now, jitter, avoided: &task.avoided }
    }
}
