//! Notices that mail which a provider takes no longer arrives, from how little of it is delivered or used.
//!
//! Two expectations must both be missed by far. By *share*, the mail should succeed as often as such mail did before.
//! By *number*, its successes should keep step with those of all other mail. Robots that sign up and never verify
//! lower the share, but not the number.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use chrono::TimeDelta;
use onceword_contracts::{Timestamp, text_enum};

/// A mail is judged by how it stands this long after its request.
pub const HORIZON: TimeDelta = TimeDelta::minutes(5);
/// In minutes that had mail: each length of the present, with that of the past that it is compared with. The shortest
/// that holds enough mail decides.
const WINDOWS: [(i64, i64); 4] = [(1, 60), (5, 60), (30, 360), (180, 1440)];
/// With fewer expected successes, chance could explain their absence.
const ENOUGH: f64 = 20.0;
const FAR_BELOW: f64 = 0.2;

text_enum! {
    pub enum Measure {
        Delivered = "delivered",
        Used = "used",
    }
}

#[derive(Debug, Clone)]
pub struct Count {
    /// The application and kind. Each has a share of its own: nobody uses a notice.
    pub stream: (String, String),
    pub provider: String,
    pub mailbox: String,
    pub sent: i64,
    pub delivered: i64,
    pub used: i64,
}

#[derive(Debug, Clone)]
pub struct Period {
    pub start: Timestamp,
    pub end: Timestamp,
    pub counts: Vec<Count>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub provider: String,
    /// `None` for all of the provider's mail.
    pub mailbox: Option<String>,
    pub measure: Measure,
}

/// Its times are those at which the mail was requested.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trouble {
    pub scope: Scope,
    pub since: Timestamp,
    /// `None` while it lasts.
    pub until: Option<Timestamp>,
}

/// The troubles that have begun or ended. `known` has the oldest first. `read` gives the sums of the last so many
/// minutes with mail before a time.
pub fn review<E>(
    known: &[Trouble],
    now: Timestamp,
    mut read: impl FnMut(Timestamp, i64) -> Result<Option<Period>, E>,
) -> Result<Vec<Trouble>, E> {
    let mut periods = BTreeMap::new();
    let mut period = |end, minutes| {
        if let std::collections::btree_map::Entry::Vacant(place) = periods.entry((end, minutes)) {
            place.insert(read(end, minutes)?.map(Rc::new));
        }
        Ok(periods[&(end, minutes)].clone())
    };
    let Some(longest) = period(now, WINDOWS[WINDOWS.len() - 1].0)? else { return Ok(Vec::new()) };
    let open = known.iter().filter(|trouble| trouble.until.is_none()).map(|trouble| trouble.scope.clone());
    let mut changes = Vec::new();
    for scope in BTreeSet::from_iter(longest.counts.iter().flat_map(Scope::all_of).chain(open)) {
        let last = known.iter().rfind(|trouble| trouble.scope == scope);
        let open = last.filter(|trouble| trouble.until.is_none());
        let mut troubled_since = None;
        for (length, past_length) in WINDOWS {
            // The mail of a trouble that has ended must not raise it again.
            let is_new = |present: &Rc<Period>| Some(present.start) >= last.and_then(|trouble| trouble.until);
            let Some(present) = period(now, length)?.filter(is_new) else { break };
            // Nor may a trouble become what is usual.
            let past_end = open.map_or(present.start, |trouble| trouble.since.min(present.start));
            let Some(past) = period(past_end, past_length)? else { break };
            if let Some(is_troubled) = scope.is_troubled(&present, &past) {
                troubled_since = is_troubled.then_some(present.start);
                break;
            }
        }
        match (open, troubled_since) {
            (None, Some(since)) => changes.push(Trouble { scope, since, until: None }),
            (Some(open), None) => changes.push(Trouble { until: Some(longest.end), ..open.clone() }),
            _ => {}
        }
    }
    Ok(changes)
}

impl Scope {
    fn all_of(count: &Count) -> impl Iterator<Item = Self> {
        [None, Some(&count.mailbox)].into_iter().flat_map(move |mailbox| {
            let scope =
                move |&measure| Self { provider: count.provider.clone(), mailbox: mailbox.cloned(), measure };
            Measure::ALL.iter().map(scope)
        })
    }

    pub fn covers(&self, provider: &str, mailbox: &str) -> bool {
        self.provider == provider && self.mailbox.as_deref().is_none_or(|own| own == mailbox)
    }

    /// `None` if there is too little mail to tell.
    fn is_troubled(&self, present: &Period, past: &Period) -> Option<bool> {
        let (now, before) = (self.sums(present), self.sums(past));
        let expected = |(stream, &(sent, _)): (_, &(f64, f64))| {
            before.by_stream.get(stream).map(|(all, succeeded)| sent * succeeded / all.max(1.0))
        };
        let by_share: f64 = now.by_stream.iter().filter_map(expected).sum();
        let minutes = |period: &Period| (period.end - period.start).num_minutes() as f64;
        let pace = match before.others >= ENOUGH {
            true => now.others / before.others,
            false => minutes(present) / minutes(past),
        };
        let by_number = before.own() * pace;
        match by_share.min(by_number) {
            expected if expected >= ENOUGH => Some(now.own() < expected * FAR_BELOW),
            // Its mail now takes another way.
            _ if by_number >= ENOUGH && by_share < by_number * FAR_BELOW => Some(false),
            _ => None,
        }
    }

    fn sums<'a>(&self, period: &'a Period) -> Sums<'a> {
        let mut sums = Sums::default();
        for count in &period.counts {
            let successes = if self.measure == Measure::Used { count.used } else { count.delivered } as f64;
            if self.covers(&count.provider, &count.mailbox) {
                let own = sums.by_stream.entry(&count.stream).or_default();
                *own = (own.0 + count.sent as f64, own.1 + successes);
            } else {
                sums.others += successes;
            }
        }
        sums
    }
}

#[derive(Default)]
struct Sums<'a> {
    /// Within the scope: the mail that was sent, and that succeeded.
    by_stream: BTreeMap<&'a (String, String), (f64, f64)>,
    /// The successes outside it.
    others: f64,
}

impl Sums<'_> {
    fn own(&self) -> f64 {
        self.by_stream.values().map(|(_, successes)| successes).sum()
    }
}
