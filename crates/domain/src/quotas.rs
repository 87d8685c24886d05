//! The limits that apply to each counter of sends.

use std::borrow::Cow;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use onceword_contracts::lookup::QuotaReport;
use onceword_contracts::{MailKind, Timestamp, UnknownName};
use onceword_settings::AppSettings;

/// Declared in the order in which counters are locked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    AnonymousSignup,
    BackendSignup,
    ChangeEmail,
    ConfirmEmail,
    Reset,
    Notice,
    EmailChangeNotice,
    Ip,
    AllAnonymous,
    // These two have no limit. They count the anonymous starts that show a proxy to be set up wrongly.
    UnnamedClient,
    UntrustedProxy,
    /// Of any kind that has no counter above.
    Kind(MailKind),
}

const NAMES: [(Counter, &str); 11] = [
    (Counter::AnonymousSignup, "anonymous_signup"),
    (Counter::BackendSignup, "backend_signup"),
    (Counter::ChangeEmail, "change_email"),
    (Counter::ConfirmEmail, "confirm_email"),
    (Counter::Reset, "reset"),
    (Counter::Notice, "notice"),
    (Counter::EmailChangeNotice, "email_change_notice"),
    (Counter::Ip, "ip"),
    (Counter::AllAnonymous, "all_anonymous"),
    (Counter::UnnamedClient, "unnamed_client"),
    (Counter::UntrustedProxy, "untrusted_proxy"),
];
/// Keeps an operator's kind called `reset` or `ip` from sharing a counter.
const KIND_PREFIX: &str = "kind.";

impl Counter {
    /// For a kind that is not one of Onceword's own codes.
    pub fn of(kind: MailKind) -> Self {
        match kind {
            MailKind::PASSWORD_RESET => Self::Reset,
            MailKind::PASSWORD_CHANGED => Self::Notice,
            MailKind::EMAIL_CHANGED => Self::EmailChangeNotice,
            other => Self::Kind(other),
        }
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kind(kind) => write!(f, "{KIND_PREFIX}{kind}"),
            _ => f.write_str(NAMES.iter().find(|(counter, _)| counter == self).ok_or(fmt::Error)?.1),
        }
    }
}

impl FromStr for Counter {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        let named = NAMES.iter().find(|(_, name)| *name == text).map(|(counter, _)| *counter);
        let of_kind = || text.strip_prefix(KIND_PREFIX)?.parse().ok().map(Self::Kind);
        named.or_else(of_kind).ok_or(UnknownName { expected: &["a counter"] })
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Usage {
    pub hour_sends: i32,
    /// Those of the sends that went to an address with a `+tag`.
    pub hour_tagged: i32,
    pub hour_ends_at: Timestamp,
    pub day_sends: i32,
    pub day_tagged: i32,
    pub day_ends_at: Timestamp,
}

#[derive(Debug, Clone, Copy)]
enum Period {
    Hour,
    Day,
}

#[derive(Debug, Clone)]
pub struct Limit {
    pub setting: Cow<'static, str>,
    pub allowed: u32,
    period: Period,
}

impl Limit {
    pub fn of_kind(kind: MailKind, allowed: u32) -> Self {
        Self { setting: format!("kinds.{kind}.sends_per_hour").into(), allowed, period: Period::Hour }
    }

    /// The sends in the running window and its end, if one is running. Those to a `+tag` do not count against the
    /// address without one, whose owner may never see them.
    pub fn window(&self, usage: &Usage, is_tagged: bool, now: Timestamp) -> Option<(u32, Timestamp)> {
        let (sends, tagged, ends_at) = match self.period {
            Period::Hour => (usage.hour_sends, usage.hour_tagged, usage.hour_ends_at),
            Period::Day => (usage.day_sends, usage.day_tagged, usage.day_ends_at),
        };
        let sends = if is_tagged { sends } else { sends - tagged };
        (sends > 0 && now < ends_at).then_some((sends.unsigned_abs(), ends_at))
    }
}

/// `ip` is given for a network's counter. A [`Counter::Kind`] for which the settings say nothing gets no limit here:
/// its template has one.
pub fn limits(settings: &AppSettings, counter: Counter, ip: Option<IpAddr>) -> Vec<Limit> {
    let AppSettings { signup, reset, .. } = settings;
    let hourly =
        |setting: &'static str, allowed| Limit { setting: setting.into(), allowed, period: Period::Hour };
    let of_kind = |kind| settings.kind(kind).sends_per_hour.map(|allowed| Limit::of_kind(kind, allowed));
    let of_notice =
        |kind| of_kind(kind).unwrap_or(hourly("reset.notice_sends_per_hour", reset.notice_sends_per_hour));
    if let Some(ip) = ip {
        let covering = signup.ip_overrides.iter().filter(|range| range.network.contains(&ip));
        let narrowest = covering.max_by_key(|range| range.network.prefix_len());
        let allowed = narrowest.map_or(signup.ip_sends_per_hour, |range| range.sends_per_hour);
        return vec![hourly("signup.ip_sends_per_hour", allowed)];
    }
    match counter {
        Counter::AnonymousSignup | Counter::BackendSignup | Counter::ChangeEmail | Counter::ConfirmEmail => {
            vec![
                hourly("signup.address_sends_per_hour", signup.address_sends_per_hour),
                Limit {
                    period: Period::Day,
                    ..hourly("signup.address_sends_per_day", signup.address_sends_per_day)
                },
            ]
        }
        Counter::Reset => {
            let otherwise = hourly("reset.address_sends_per_hour", reset.address_sends_per_hour);
            vec![of_kind(MailKind::PASSWORD_RESET).unwrap_or(otherwise)]
        }
        Counter::Notice => vec![of_notice(MailKind::PASSWORD_CHANGED)],
        Counter::EmailChangeNotice => vec![of_notice(MailKind::EMAIL_CHANGED)],
        Counter::Kind(kind) => Vec::from_iter(of_kind(kind)),
        Counter::AllAnonymous => {
            vec![hourly("signup.anonymous_sends_per_hour", signup.anonymous_sends_per_hour)]
        }
        Counter::Ip | Counter::UnnamedClient | Counter::UntrustedProxy => Vec::new(),
    }
}

pub fn is_reached(quota: &QuotaReport) -> bool {
    quota.used >= quota.allowed
}
