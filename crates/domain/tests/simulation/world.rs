//! One history: its setting, its time, its faults, and the relay and broker that carry its mail.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use chrono::DateTime;
use onceword_contracts::{Feedback, Timestamp};
use onceword_domain::health::Limits;
use onceword_domain::schedule::{Route, Scheduler};
use onceword_domain::transitions::{Rules, longest_wait};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::Tally;
use crate::outage::{FLOOD, Outage, Trouble};
use crate::provider::{Call, Provider};
use crate::sender::{Sender, Task};
use crate::store::Mail;

/// True time, from the start of the history. The database's clock may jump; this does not.
pub type Millis = i64;

const HOUR: Millis = 3_600_000;
const RESCUE_AFTER: Millis = 15_000;
pub const LIMITS: Limits = Limits { threshold: 5, cooldown: Duration::from_secs(5) };
pub const APPS: usize = 2;
const RELAY_PAUSE: Millis = 500;
const LONGEST_STALL: Millis = 25_000;
/// Between the requests of a history with an outage.
const REQUEST_PAUSE: Millis = 6_000;
/// Far beyond every wait that the rules can choose here.
const HORIZON: Millis = 900_000;
/// Mail that lives this long outlives the faults, and the recovery from them.
pub const LONG_LIFE: Millis = 600_000;

#[derive(Debug)]
pub enum Event {
    Relay,
    Deliver { mail: usize },
    Resume(Box<Task>),
    Arrive(Call),
    Webhook { mail: usize, feedback: Feedback },
    Withdraw { mail: usize },
    Duplicate { mail: usize },
    Crash { sender: usize },
    Purge,
    Jump(Millis),
}

pub struct World<'a> {
    pub rng: SmallRng,
    pub now: Millis,
    pub rules: Rules,
    pub mails: Vec<Mail>,
    pub providers: Vec<Provider>,
    pub senders: Vec<Sender>,
    /// A history has either this one lasting fault, or many short ones.
    pub outage: Option<Outage>,
    /// When the short faults, and the stalls that they began, are over.
    pub judged_from: Millis,
    /// When the clock last jumped.
    pub jumped_at: Option<Millis>,
    pub is_traced: bool,
    /// Soonest first.
    events: VecDeque<(Millis, Event)>,
    skew: Millis,
    calm_at: Millis,
    /// How likely a step is to go wrong before `calm_at`.
    harshness: f64,
    began: Instant,
    tally: &'a mut Tally,
    breaches: BTreeSet<&'static str>,
}

pub fn timestamp(clock: Millis) -> Timestamp {
    DateTime::from_timestamp_millis(clock).expect("a history is short")
}

impl<'a> World<'a> {
    pub fn new(seed: u64, is_traced: bool, tally: &'a mut Tally) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let providers = Vec::from_iter((0..rng.random_range(1..=3)).map(|n| Provider::new(n, &mut rng)));
        let outage = rng.random_bool(0.1).then(|| Outage::new(providers.len(), &mut rng));
        let (mails, pause) = if outage.is_some() { (1..=6, REQUEST_PAUSE) } else { (1..=2, 0) };
        let calm_at = if outage.is_some() { 0 } else { rng.random_range(1_000..40_000) };
        let mut world = Self {
            rules: Rules {
                usable: (0..providers.len()).collect(),
                providers: providers.iter().map(|provider| provider.terms.clone()).collect(),
                retry_base: Duration::from_secs(1),
                retry_cap: Duration::from_secs(30),
                unresolved_after: Duration::from_secs(20),
            },
            mails: Vec::from_iter(
                (0..rng.random_range(mails))
                    .map(|n: u8| Mail::new(n.into(), Millis::from(n) * pause, &mut rng)),
            ),
            calm_at,
            judged_from: 0,
            outage,
            harshness: rng.random_range(0.1..0.9),
            senders: Vec::new(),
            events: VecDeque::new(),
            began: Instant::now(),
            breaches: BTreeSet::new(),
            jumped_at: None,
            now: 0,
            skew: 0,
            providers,
            is_traced,
            tally,
            rng,
        };
        if world.outage.as_ref().is_some_and(|outage| outage.trouble == Trouble::Flood) {
            world.flood();
        }
        for _ in 0..world.rng.random_range(1..=3) {
            let sender = world.fresh_sender(0);
            world.senders.push(sender);
        }
        if world.outage.is_none() {
            world.plan_faults();
        }
        world
    }

    fn flood(&mut self) {
        self.providers.iter_mut().for_each(|provider| provider.spacing = Some(Duration::from_secs(1)));
        let crowd = (0..FLOOD).map(|n| Mail { app: 0, ..Mail::new(1000 + u128::from(n), 0, &mut self.rng) });
        self.mails.splice(..0, Vec::from_iter(crowd));
    }

    fn plan_faults(&mut self) {
        self.judged_from = self.calm_at + LONGEST_STALL;
        for _ in 0..self.rng.random_range(0..6) {
            let mail = self.rng.random_range(0..self.mails.len());
            let fault = match self.rng.random_range(0..12) {
                0..5 => Event::Crash { sender: self.rng.random_range(0..self.senders.len()) },
                5..8 => Event::Duplicate { mail },
                8..10 => Event::Purge,
                10 => Event::Withdraw { mail },
                _ if self.rng.random_bool(0.2) => Event::Jump(-HOUR),
                _ => Event::Jump(self.rng.random_range(-30_000..60_000)),
            };
            // Most of the work is done early, so most faults come early too.
            let latest = self.rng.random_range(1..self.calm_at);
            self.within(0..latest, fault);
        }
    }

    /// Gives the promises that were broken.
    pub fn run(mut self) -> BTreeSet<&'static str> {
        if self.is_traced {
            println!("{:#?}\n{:#?}\n{:?}", self.providers, self.mails, self.outage);
            println!("The short faults end at {}.", self.calm_at);
        }
        self.after(0, Event::Relay);
        while let Some((at, event)) =
            self.events.pop_front().filter(|(at, _)| *at < HORIZON - self.skew.min(0))
        {
            self.now = at;
            if self.is_traced && !matches!(event, Event::Relay) {
                println!("{at:7} {event:?}");
            }
            self.handle(event);
        }
        self.audit();
        self.breaches
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Relay => self.relay(),
            // A purge may have taken it.
            Event::Deliver { mail } if self.mails[mail].in_queue == 0 => {}
            Event::Deliver { mail } => {
                self.mails[mail].in_queue -= 1;
                let sender = self.rng.random_range(0..self.senders.len());
                self.start_task(mail, sender, false);
            }
            Event::Resume(task) => self.resume(task),
            Event::Arrive(call) => self.take_mail(call),
            Event::Webhook { mail, feedback } => self.record_feedback(mail, feedback),
            Event::Withdraw { mail } => self.withdraw(mail),
            Event::Duplicate { mail } => self.enqueue(mail),
            Event::Crash { sender } => {
                let fresh = self.fresh_sender(self.senders[sender].life + 1);
                let mut dead = std::mem::replace(&mut self.senders[sender], fresh).scheduler;
                // The broker delivers again what waited in it.
                let later = self.instant() + Duration::from_hours(1);
                dead.tick(later);
                dead.decide(later).into_iter().for_each(|(task, _)| self.resume(task));
            }
            Event::Purge => self.mails.iter_mut().for_each(|mail| mail.in_queue = 0),
            Event::Jump(by) => {
                (self.skew, self.jumped_at) = (self.skew + by, Some(self.now));
                // A small step back cannot be told from a wait, and puts off every time that is written down.
                self.judged_from += -by.min(0) * Millis::from(by > -HOUR);
                self.count("clock jump");
            }
        }
    }

    fn relay(&mut self) {
        let (clock, mut has_work) = (self.clock(), false);
        for mail in 0..self.mails.len() {
            let Mail { outbox: Some(row), in_queue, .. } = &mut self.mails[mail] else { continue };
            has_work = true;
            let is_from_before_a_step = match row.published_at {
                Some(at) => at > clock + 5_000,
                None => row.due_at > clock + longest_wait(self.rules.retry_cap).as_millis() as Millis,
            };
            if is_from_before_a_step {
                (row.due_at, row.published_at) = (clock, None);
            }
            let is_due = row.published_at.is_none() && row.due_at <= clock;
            let is_rescued = *in_queue == 0 && row.published_at.is_some_and(|at| at + RESCUE_AFTER <= clock);
            if !is_due && !is_rescued {
                continue;
            }
            row.published_at = Some(clock);
            if is_rescued {
                self.count("rescued");
            }
            // A relay may die between marking the row and publishing it.
            if !self.goes_wrong(0.1) {
                self.enqueue(mail);
            }
        }
        if has_work {
            self.judge_waits(RELAY_PAUSE);
            let first = self.rng.random_range(0..self.senders.len());
            (first..self.senders.len()).chain(0..first).for_each(|sender| self.run_background(sender));
            self.after(RELAY_PAUSE, Event::Relay);
        }
    }

    /// Each delivery has its own delay, so they overtake each other.
    pub fn enqueue(&mut self, mail: usize) {
        self.mails[mail].in_queue += 1;
        self.soon(Event::Deliver { mail });
    }

    fn fresh_sender(&self, life: u32) -> Sender {
        let routes =
            self.providers.iter().map(|provider| Route::new(8, provider.spacing, self.instant())).collect();
        let apps = vec![self.rules.usable.clone(); APPS];
        Sender { life, scheduler: Scheduler::new(routes, apps, LIMITS), checked_at: 0 }
    }

    /// The database's.
    pub fn clock(&self) -> Millis {
        self.now + self.skew
    }

    pub fn instant(&self) -> Instant {
        self.began + Duration::from_millis(self.now.unsigned_abs())
    }

    /// `weight` is the chance in the harshest history.
    pub fn goes_wrong(&mut self, weight: f64) -> bool {
        self.now < self.calm_at && self.rng.random_bool(self.harshness * weight)
    }

    /// After one hop, which now and then stalls for longer than a lease.
    pub fn soon(&mut self, event: Event) {
        let longest = if self.goes_wrong(0.15) { LONGEST_STALL } else { 100 };
        self.within(0..longest, event);
    }

    pub fn within(&mut self, delay: Range<Millis>, event: Event) {
        let delay = self.rng.random_range(delay);
        self.after(delay, event);
    }

    pub fn after(&mut self, delay: Millis, event: Event) {
        let at = self.now + delay;
        self.events.insert(self.events.partition_point(|(other, _)| *other <= at), (at, event));
    }

    pub fn require(&mut self, holds: bool, breach: &'static str) {
        if !holds && self.breaches.insert(breach) && self.is_traced {
            println!("{:7} BREACH: {breach}", self.now);
        }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }
}
