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
/// So many successes, at half of the usual share, show that mail arrives.
const A_FEW: f64 = 3.0;
/// A scope that has had no mail for so many minutes is in no trouble.
const UNUSED_FOR: f64 = 30.0;
/// The minutes around the same time of the day before.
const LIKE_HOUR: i64 = 60;
const DAY: TimeDelta = TimeDelta::days(1);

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
        for (length, past_length) in WINDOWS {
            // Mail from before a trouble must not end it, nor its own mail raise it again.
            let changed_at = last.map(|trouble| trouble.until.unwrap_or(trouble.since));
            let is_new = |present: &Rc<Period>| Some(present.start) >= changed_at;
            let Some(present) = period(now, length)?.filter(is_new) else { break };
            // Nor may a trouble become what is usual.
            let past_end = open.map_or(present.start, |trouble| trouble.since.min(present.start));
            let past = period(past_end, past_length)?;
            let around_then = present.end - DAY + TimeDelta::minutes(LIKE_HOUR / 2);
            let day_before =
                period(around_then, length.max(LIKE_HOUR))?.filter(|it| around_then - it.end < DAY / 4);
            // With its past deleted, nothing could ever show that a trouble has ended.
            let is_troubled =
                past.map_or(Some(false), |past| scope.is_troubled(&present, &past, day_before.as_deref()));
            match (is_troubled, open) {
                (None, _) => continue,
                (Some(true), None) => changes.push(Trouble { scope, since: present.start, until: None }),
                (Some(false), Some(open)) => {
                    changes.push(Trouble { until: Some(present.end), ..open.clone() })
                }
                _ => {}
            }
            break;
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
    fn is_troubled(&self, present: &Period, past: &Period, day_before: Option<&Period>) -> Option<bool> {
        let (now, before) = (self.sums(present), self.sums(past));
        let expected = |(stream, &(sent, _)): (_, &(f64, f64))| {
            before.by_stream.get(stream).map(|(all, succeeded)| sent * succeeded / all.max(1.0))
        };
        let by_share: f64 = now.by_stream.iter().filter_map(expected).sum();
        let minutes = |period: &Period| (period.end - period.start).num_minutes() as f64;
        let by_clock = |period: &Period| self.sums(period).own() * minutes(present) / minutes(period);
        let by_number = match before.others >= ENOUGH {
            true => before.own() * now.others / before.others,
            // With no other mail to keep step with, only the day before can tell that people are asleep.
            false => day_before.into_iter().map(by_clock).fold(by_clock(past), f64::min),
        };
        match by_share.min(by_number) {
            expected if expected >= ENOUGH => Some(now.own() < expected * FAR_BELOW),
            _ if now.own() >= A_FEW.max(by_share / 2.0) => Some(false),
            // Its mail now takes another way.
            _ if by_number.min(now.others) >= ENOUGH && by_share < by_number * FAR_BELOW => Some(false),
            _ => (now.by_stream.is_empty() && minutes(present) >= UNUSED_FOR).then_some(false),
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
