//! The limits that apply to each counter of sends.

use std::net::IpAddr;

use onceword_contracts::lookup::QuotaReport;
use onceword_contracts::{Timestamp, text_enum};
use onceword_settings::AppSettings;

text_enum! {
    /// Declared in the order in which counters are locked.
    pub enum Counter {
        AnonymousSignup = "anonymous_signup",
        BackendSignup = "backend_signup",
        ChangeEmail = "change_email",
        ConfirmEmail = "confirm_email",
        Reset = "reset",
        Notice = "notice",
        EmailChangeNotice = "email_change_notice",
        Ip = "ip",
        AllAnonymous = "all_anonymous",
        // These two have no limit. They count the anonymous starts that show a proxy to be set up wrongly.
        UnnamedClient = "unnamed_client",
        UntrustedProxy = "untrusted_proxy",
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

#[derive(Debug, Clone, Copy)]
pub struct Limit {
    pub setting: &'static str,
    pub allowed: u32,
    period: Period,
}

impl Limit {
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

/// `ip` chooses among `signup.ip_overrides`, where the narrowest range wins.
pub fn limits(settings: &AppSettings, counter: Counter, ip: Option<IpAddr>) -> Vec<Limit> {
    let AppSettings { signup, reset, .. } = settings;
    let hourly = |setting, allowed| Limit { setting, allowed, period: Period::Hour };
    match counter {
        Counter::AnonymousSignup | Counter::BackendSignup | Counter::ChangeEmail | Counter::ConfirmEmail => {
            vec![
                hourly("signup.address_sends_per_hour", signup.address_sends_per_hour),
                Limit {
                    setting: "signup.address_sends_per_day",
                    allowed: signup.address_sends_per_day,
                    period: Period::Day,
                },
            ]
        }
        Counter::Reset => vec![hourly("reset.address_sends_per_hour", reset.address_sends_per_hour)],
        Counter::Notice | Counter::EmailChangeNotice => {
            vec![hourly("reset.notice_sends_per_hour", reset.notice_sends_per_hour)]
        }
        Counter::Ip => {
            let covering =
                signup.ip_overrides.iter().filter(|o| ip.is_some_and(|ip| o.network.contains(&ip)));
            let narrowest = covering.max_by_key(|o| o.network.prefix_len());
            let allowed = narrowest.map_or(signup.ip_sends_per_hour, |o| o.sends_per_hour);
            vec![hourly("signup.ip_sends_per_hour", allowed)]
        }
        Counter::AllAnonymous => {
            vec![hourly("signup.anonymous_sends_per_hour", signup.anonymous_sends_per_hour)]
        }
        Counter::UnnamedClient | Counter::UntrustedProxy => Vec::new(),
    }
}

pub fn is_reached(quota: &QuotaReport) -> bool {
    quota.used >= quota.allowed
}
