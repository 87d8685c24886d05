//! Counts sends against their quotas, exactly, for one request or a batch.

use std::net::IpAddr;

use onceword_contracts::{Address, MailKind, Timestamp};
use onceword_domain::quotas::{Counter, Limit, limits};
use onceword_store::quotas::{self, CounterId, SendsByCounter, UsageByCounter, whole_application};
use onceword_store::{Connection, Result};
use serde::{Deserialize, Serialize};

use crate::app::App;

/// The counters that one send counts against.
#[derive(Clone, Default)]
pub struct Quotas(Vec<Quota>);

#[derive(Clone)]
struct Quota {
    id: CounterId,
    limits: Vec<Limit>,
    /// It is a mailbox's counter, and the send is to one of its `+tags`.
    is_tagged: bool,
}

/// A cooldown or quota that forbids a send for now. Of two, the one that lasts longer is greater.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Wait {
    pub until: Timestamp,
    pub setting: String,
    /// The setting's value. A stored refusal may lack it.
    pub value: Option<String>,
}

impl Wait {
    /// Such as `signup.address_sends_per_hour (5)`.
    pub fn limit(&self) -> String {
        self.value.as_ref().map_or(self.setting.clone(), |value| format!("{} ({value})", self.setting))
    }

    /// Rounded up, so that a caller who waits this long is not early.
    pub fn seconds(&self, now: Timestamp) -> u32 {
        (self.until - now).as_seconds_f64().ceil() as u32
    }
}

pub enum QuotaOutcome {
    /// `next_wait` is what the next send would have to wait for.
    Counted {
        next_wait: Option<Wait>,
    },
    Refused(Wait),
}

impl QuotaOutcome {
    pub fn refusal(&self) -> Option<Wait> {
        if let Self::Refused(wait) = self { Some(wait.clone()) } else { None }
    }
}

impl Quotas {
    pub fn of_address(app: &App, counter: Counter, address: &Address) -> Self {
        if app.settings.is_test_recipient(address) {
            return Self::default();
        }
        let id = CounterId { counter, subject: app.index.mailbox(address) };
        Self(vec![Quota { id, limits: limits(&app.settings, counter, None), is_tagged: address.has_tag() }])
    }

    /// One mail an hour that this network asks for.
    pub fn of_address_and_network(app: &App, kind: MailKind, address: &Address, ip: IpAddr) -> Self {
        let id =
            CounterId { counter: Counter::of(kind), subject: app.index.mailbox_and_network(address, ip) };
        Self(vec![Quota { id, limits: vec![Limit::of_kind(kind, 1)], is_tagged: false }])
    }

    pub fn and_network(mut self, app: &App, counter: Counter, ip: Option<IpAddr>) -> Self {
        let id = ip.map(|ip| CounterId { counter, subject: app.index.network(ip) });
        self.0.extend(id.map(|id| Quota {
            id,
            limits: limits(&app.settings, counter, ip),
            is_tagged: false,
        }));
        self
    }

    pub fn and_application(mut self, app: &App, counter: Option<Counter>) -> Self {
        self.0.extend(counter.map(|counter| Quota {
            id: CounterId { counter, subject: whole_application(&app.name) },
            limits: limits(&app.settings, counter, None),
            is_tagged: false,
        }));
        self
    }

    /// A copy that has this limit wherever the settings gave none.
    pub fn or_limit(&self, limit: impl Fn() -> Limit) -> Self {
        let mut copy = self.clone();
        copy.0
            .iter_mut()
            .filter(|quota| quota.limits.is_empty())
            .for_each(|quota| quota.limits.push(limit()));
        copy
    }

    pub fn take(&self, conn: &mut Connection, now: Timestamp) -> Result<QuotaOutcome> {
        Ok(take_each(conn, &[self], now)?.remove(0))
    }

    /// What a send would have to wait for now. It counts nothing.
    pub fn peek(&self, conn: &mut Connection, now: Timestamp) -> Result<Option<Wait>> {
        Ok(self.wait(&read(conn, [self])?, now))
    }

    pub fn ids(&self) -> impl Iterator<Item = &CounterId> {
        self.0.iter().map(|quota| &quota.id)
    }

    pub fn wait(&self, usages: &UsageByCounter, now: Timestamp) -> Option<Wait> {
        let reached = |quota: &Quota, limit: &Limit| {
            let usage = usages.get(&quota.id)?;
            let (used, until) = limit.window(usage, quota.is_tagged, now).unwrap_or((0, usage.hour_ends_at));
            (used >= limit.allowed).then(|| Wait {
                until,
                setting: limit.setting.to_string(),
                value: Some(limit.allowed.to_string()),
            })
        };
        self.0
            .iter()
            .flat_map(|quota| quota.limits.iter().filter_map(move |limit| reached(quota, limit)))
            .max()
    }

    fn count(&self, usages: &mut UsageByCounter, sends: i32) {
        for quota in &self.0 {
            let Some(usage) = usages.get_mut(&quota.id) else { continue };
            let tagged = if quota.is_tagged { sends } else { 0 };
            usage.hour_sends += sends;
            usage.hour_tagged += tagged;
            usage.day_sends += sends;
            usage.day_tagged += tagged;
        }
    }
}

/// Without a lock.
pub fn read<'a>(
    conn: &mut Connection,
    requests: impl IntoIterator<Item = &'a Quotas>,
) -> Result<UsageByCounter> {
    quotas::read(conn, &Vec::from_iter(requests.into_iter().flat_map(Quotas::ids).map(|id| &id.subject[..])))
}

/// Counts all at once, then decides in order and refunds the refused. The counters stay locked.
pub fn take_each(conn: &mut Connection, requests: &[&Quotas], now: Timestamp) -> Result<Vec<QuotaOutcome>> {
    let mut usages = quotas::add(conn, &tally(requests.iter().copied()), now)?;
    requests.iter().for_each(|request| request.count(&mut usages, -1));
    let decide = |request: &&Quotas| match request.wait(&usages, now) {
        Some(wait) => QuotaOutcome::Refused(wait),
        None => {
            request.count(&mut usages, 1);
            QuotaOutcome::Counted { next_wait: request.wait(&usages, now) }
        }
    };
    let outcomes: Vec<QuotaOutcome> = requests.iter().map(decide).collect();
    let refused =
        requests.iter().zip(&outcomes).filter(|(_, outcome)| matches!(outcome, QuotaOutcome::Refused(_)));
    refund_each(conn, refused.map(|(request, _)| *request))?;
    Ok(outcomes)
}

/// Takes back sends that were counted in this transaction. Costs nothing if there is none.
pub fn refund_each<'a>(conn: &mut Connection, requests: impl IntoIterator<Item = &'a Quotas>) -> Result<()> {
    let sends = tally(requests.into_iter());
    if sends.is_empty() { Ok(()) } else { quotas::refund(conn, &sends) }
}

fn tally<'a>(requests: impl Iterator<Item = &'a Quotas>) -> SendsByCounter<'a> {
    let mut sends = SendsByCounter::new();
    for quota in requests.flat_map(|request| &request.0) {
        let sends = sends.entry(&quota.id).or_default();
        sends.all += 1;
        sends.tagged += i32::from(quota.is_tagged);
    }
    sends
}
