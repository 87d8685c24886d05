//! The one place that decides which mail goes to which provider, and when. It does no I/O and reads no clock.
//!
//! A mail that cannot go at once waits here for a moment, and then in the database. Applications take turns. Of
//! each, recovery mail goes first, and then the newest: that person is still looking at the page.

mod route;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use onceword_contracts::{Queue, Reason, SubmitOutcome, Timestamp};
use uuid::Uuid;

use crate::health::Limits;
use crate::transitions::Wait;
use route::Access;
pub use route::Route;

/// A mail that finds no room in this time joins the line in the database, and shows as delayed.
pub const PATIENCE: Duration = Duration::from_secs(2);
/// The most mails of one application and queue that wait here.
const LANE_LENGTH: usize = 256;
pub const QUEUES_BY_URGENCY: [Queue; 2] = [Queue::Recovery, Queue::Signup];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Domain {
    From(String),
    To(String),
}

impl Domain {
    fn sender(&self) -> Option<String> {
        if let Self::From(name) = self { Some(name.clone()) } else { None }
    }
}

/// Applications and providers are named by their index.
#[derive(Debug, Clone)]
pub struct Mail {
    pub id: Uuid,
    pub app: usize,
    pub queue: Queue,
    /// Its From domain, and then its recipient's.
    pub domains: [Domain; 2],
    pub created_at: Timestamp,
    /// Those that it may go to, the preferred one first.
    pub providers: Vec<usize>,
    /// Those that it goes to only while all others are shut to it.
    pub last_resorts: Vec<usize>,
    pub attempts: i32,
    /// When its latest attempt began, if that was refused or deferred.
    pub refused_at: Option<Instant>,
    pub waits_until: Instant,
}

pub type Decision = Result<Call, Wait>;

/// The right to one call. Give it back through [`Scheduler::end`].
#[derive(Debug)]
pub struct Call {
    pub provider: usize,
    /// The call may not begin before this.
    pub turn: Instant,
    mail: Mail,
    began_at: Instant,
    /// The provider has taken other mail since it last refused this one.
    follows_other_mail: bool,
}

/// How a call went, as its adapter saw it.
pub struct Heard<'a> {
    pub outcome: SubmitOutcome,
    /// `false` if the provider failed once it knew the recipient, and only its words say whose fault that is.
    pub is_proven: bool,
    pub code: Option<&'a str>,
}

/// `T` is how the caller finds a mail's task again.
pub struct Scheduler<T> {
    /// By priority.
    pub routes: Vec<Route>,
    pub limits: Limits,
    apps: Vec<App<T>>,
    /// The application whose turn is next comes first.
    turn_order: VecDeque<usize>,
    decisions: Vec<(T, Decision)>,
}

struct App<T> {
    providers: Vec<usize>,
    lanes: [Lane<T>; Queue::ALL.len()],
}

struct Lane<T> {
    /// Oldest first.
    waiting: VecDeque<(Mail, T)>,
    /// When each of its latest mails went.
    went_at: VecDeque<Instant>,
}

impl<T> Scheduler<T> {
    /// `apps` has the providers that each application may use.
    pub fn new(routes: Vec<Route>, apps: Vec<Vec<usize>>, limits: Limits) -> Self {
        let lanes = || std::array::from_fn(|_| Lane { waiting: VecDeque::new(), went_at: VecDeque::new() });
        Self {
            routes,
            limits,
            turn_order: (0..apps.len()).collect(),
            apps: apps.into_iter().map(|providers| App { providers, lanes: lanes() }).collect(),
            decisions: Vec::new(),
        }
    }

    pub fn arrive(&mut self, mail: Mail, task: T, now: Instant) {
        if let Some(wait) = self.dismissal(&mail, now) {
            return self.decisions.push((task, Err(wait)));
        }
        let waiting = &mut self.apps[mail.app].lanes[mail.queue as usize].waiting;
        let place = waiting.partition_point(|(other, _)| other.created_at <= mail.created_at);
        waiting.insert(place, (mail, task));
        let overflow = waiting.drain(..waiting.len().saturating_sub(LANE_LENGTH));
        self.decisions.extend(overflow.map(|(_, task)| (task, Err(Wait::InLine(Reason::RateLimited)))));
    }

    /// Gives the outcome to record for the mail. A refusal that may be of everybody is held against nobody.
    pub fn weigh(&mut self, call: &Call, heard: Heard, now: Instant) -> SubmitOutcome {
        self.routes[call.provider].weigh(call, heard, self.limits, now)
    }

    pub fn end(&mut self, call: Call) {
        self.routes[call.provider].end(&call);
    }

    /// Sends away the mail that has waited for long enough. Call it several times a second.
    pub fn tick(&mut self, now: Instant) {
        self.routes.iter_mut().for_each(|route| route.tidy(now));
        let lanes = self.apps.iter_mut().flat_map(|app| &mut app.lanes);
        for (mail, task) in Vec::from_iter(lanes.flat_map(|lane| lane.waiting.drain(..))) {
            self.arrive(mail, task, now);
        }
    }

    /// Call it after every change.
    pub fn decide(&mut self, now: Instant) -> Vec<(T, Decision)> {
        while let Some((app, queue, place, provider)) = self.next_to_go(now) {
            let lane = &mut self.apps[app].lanes[queue as usize];
            let (mail, task) = lane.waiting.remove(place).expect("it was just found there");
            lane.went_at.push_front(now);
            lane.went_at.truncate(LANE_LENGTH);
            self.turn_order.retain(|other| *other != app);
            self.turn_order.push_back(app);
            let follows_other_mail =
                mail.refused_at.is_some_and(|at| self.routes[provider].health.has_worked_since(at));
            let turn = self.routes[provider].begin(queue, &mail.domains, now);
            self.decisions.push((task, Ok(Call { provider, turn, mail, began_at: now, follows_other_mail })));
        }
        std::mem::take(&mut self.decisions)
    }

    /// How many turns to book at this provider, and how far ahead the first may be.
    pub fn turns_wanted(&self, provider: usize, now: Instant) -> Option<(u32, Duration)> {
        let route = &self.routes[provider];
        let pace = route.pace.as_ref()?;
        let waiting = self.apps.iter().flat_map(|app| &app.lanes).flat_map(|lane| &lane.waiting);
        let needy = waiting.filter(|(mail, _)| self.way(mail, now) == (provider, Access::NeedsTurn));
        let needy = Vec::from_iter(needy.map(|(mail, _)| (self.horizon(mail.app, mail.queue), mail.queue)));
        let &(horizon, queue) = needy.iter().max_by_key(|(horizon, _)| *horizon)?;
        let unbooked = (now + horizon).saturating_duration_since(pace.next_free.max(now));
        let in_reach = unbooked.div_duration_f64(pace.spacing) as usize + 1;
        Some((needy.len().min(in_reach).min(route.room(queue)) as u32, horizon))
    }

    /// `count` turns are now this sender's, from `first` on. With none, `first` is the next that is free.
    pub fn note_turns(&mut self, provider: usize, first: Instant, count: u32) {
        if let Some(pace) = &mut self.routes[provider].pace {
            pace.turns.extend((0..count).map(|number| first + pace.spacing * number));
            pace.next_free = first + pace.spacing * count;
        }
    }

    /// How many of its newest mails to fetch from an application's line, and from which From domains none.
    ///
    /// It keeps about a second's supply at hand. So after an outage the flow doubles with each fetch, and does not
    /// come as a flood.
    pub fn wanted_from_line(&self, app: usize, queue: Queue, now: Instant) -> Option<(usize, Vec<String>)> {
        let App { providers, lanes } = &self.apps[app];
        let lane = &lanes[queue as usize];
        let supply = 2 + lane.went_at.partition_point(|at| *at + PATIENCE / 2 > now);
        let mut free = Vec::from_iter(providers.iter().map(|&it| &self.routes[it]));
        free.retain(|route| route.is_free_soon(self.horizon(app, queue), now));
        let known = free.first().filter(|_| lane.waiting.len() <= supply / 2)?.domains.keys();
        let refused = known.filter(|domain| free.iter().all(|route| route.shuts_out(domain, now)));
        Some((supply.min(LANE_LENGTH) - lane.waiting.len(), refused.filter_map(Domain::sender).collect()))
    }

    /// The providers that cannot be relied on now.
    pub fn avoided(&self, now: Instant) -> Vec<usize> {
        (0..self.routes.len()).filter(|&provider| self.routes[provider].health.is_avoided(now)).collect()
    }

    /// How far ahead a turn may be booked. Mail that would go first here looks further, and so comes before other
    /// senders' mail too.
    fn horizon(&self, app: usize, queue: Queue) -> Duration {
        let has_had_its_turn = self.turn_order.back() == Some(&app);
        let rank = 2 * u32::from(!has_had_its_turn) + u32::from(queue == Queue::Recovery);
        PATIENCE / 2 + PATIENCE / 7 * rank
    }

    /// The application, queue, place in its lane, and provider.
    fn next_to_go(&self, now: Instant) -> Option<(usize, Queue, usize, usize)> {
        let mut lanes = self.turn_order.iter().flat_map(|&app| QUEUES_BY_URGENCY.map(|queue| (app, queue)));
        lanes.find_map(|(app, queue)| {
            let waiting = &self.apps[app].lanes[queue as usize].waiting;
            let is_free = |route: &Route| route.access(queue, &[], Duration::ZERO, now) == Access::Free;
            if waiting.is_empty() || !self.routes.iter().any(is_free) {
                return None;
            }
            waiting.iter().enumerate().rev().find_map(|(place, (mail, _))| match self.way(mail, now) {
                (provider, Access::Free) => Some((app, queue, place, provider)),
                _ => None,
            })
        })
    }

    /// The best provider for the mail. An avoided one is used only if all others are shut to it.
    fn way(&self, mail: &Mail, now: Instant) -> (usize, Access) {
        let horizon = self.horizon(mail.app, mail.queue);
        let access = |route: &Route| route.access(mail.queue, route.in_the_way(mail), horizon, now);
        let rank = |&(provider, access): &(usize, Access)| {
            let is_shut = matches!(access, Access::Shut(_));
            let is_avoided = self.routes[provider].health.is_avoided(now);
            (is_shut, mail.last_resorts.contains(&provider), is_avoided, matches!(access, Access::Full(_)))
        };
        mail.providers
            .iter()
            .map(|&it| (it, access(&self.routes[it])))
            .min_by_key(rank)
            .expect("a mail that is to be submitted has a provider")
    }

    /// `None` if the mail may go, or may wait here.
    fn dismissal(&self, mail: &Mail, now: Instant) -> Option<Wait> {
        let stops_its_line = |&provider: &usize| self.routes[provider].shuts_out(&mail.domains[0], now);
        match self.way(mail, now).1 {
            Access::Shut(reason) if self.apps[mail.app].providers.iter().all(stops_its_line) => {
                Some(Wait::InLine(reason))
            }
            Access::Shut(reason) => Some(Wait::Alone(reason)),
            Access::Full(reason) if now >= mail.waits_until => Some(Wait::InLine(reason)),
            Access::NeedsTurn if now >= mail.waits_until => Some(Wait::InLine(Reason::RateLimited)),
            _ => None,
        }
    }
}
