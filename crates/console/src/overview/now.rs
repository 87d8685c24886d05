//! Is mail leaving now? This is read afresh for each page, from the outbox and the newest mail.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use onceword_contracts::{Reason, Timestamp, text_enum};
use onceword_domain::health::State;
use onceword_explain::describe_trouble;
use onceword_settings::{AppSettings, Settings};
use onceword_store::events::posts;
use onceword_store::health::{self, Record};
use onceword_store::{Connection, Result, outbox, reports, switches, troubles};

use crate::format::{Number, Text, span};

/// A mail that has waited this long is late.
const LATE: TimeDelta = TimeDelta::seconds(30);
/// An older answer says little about a provider now.
const RECENT: TimeDelta = TimeDelta::minutes(15);

text_enum! {
    /// A class of the style sheet.
    pub enum Tone {
        Good = "good",
        Warn = "warn",
        Bad = "bad",
        Quiet = "quiet",
    }
}

pub struct Now {
    pub tone: Tone,
    pub headline: String,
    pub detail: String,
    pub notices: Vec<String>,
    pub providers: Vec<ProviderState>,
}

pub struct ProviderState {
    pub name: String,
    pub tone: Tone,
    pub state: &'static str,
    pub detail: String,
    pub reports_delivery: bool,
    accepted_at: Option<Timestamp>,
}

/// What is known of the chosen applications' mail.
struct Facts<'a> {
    apps: &'a [&'a AppSettings],
    records: Vec<Record>,
    /// Of the oldest mail that waits, if any does.
    longest_wait: Option<TimeDelta>,
    now: Timestamp,
}

pub fn read(
    conn: &mut Connection,
    settings: &Settings,
    apps: &[&AppSettings],
    now: Timestamp,
) -> Result<Now> {
    let mut backlog = outbox::backlog_by_app(conn)?;
    backlog.retain(|backlog| apps.iter().any(|app| app.name == backlog.app));
    let waiting: i64 = backlog.iter().map(|backlog| backlog.waiting).sum();
    let longest_wait = backlog.iter().map(|backlog| now - backlog.oldest).max();
    let mut facts = Facts { apps, records: health::all(conn)?, longest_wait, now };
    facts.records.retain(|record| record.is_current);
    let usable = apps.iter().flat_map(|app| settings.providers_of(app));
    let usable =
        BTreeMap::from_iter(usable.map(|(name, table)| ((table.priority, name), table.reports_delivery())));
    let state =
        |((_, name), reports_delivery): ((_, &String), _)| facts.provider(conn, name, reports_delivery);
    let mut providers = usable.into_iter().map(state).collect::<Result<Vec<_>>>()?;
    let idle_for = providers.iter().filter_map(|provider| provider.accepted_at).max().map(|at| now - at);
    let mut troubles = troubles::open(conn)?;
    troubles.retain(|trouble| providers.iter().any(|provider| provider.name == trouble.scope.provider));
    for provider in providers.iter_mut().filter(|it| it.tone != Tone::Bad) {
        if troubles.iter().any(|trouble| trouble.scope.provider == provider.name) {
            (provider.tone, provider.state) = (Tone::Bad, "Not all arrives");
        }
    }

    // A mail that is put off, as by greylisting or until its outcome is known, does not mean that others are held up.
    let is_stalled = backlog.iter().any(|backlog| now - backlog.first_due_at > LATE)
        && idle_for.is_none_or(|it| it > LATE);
    let is_cut_off = |app: &&&AppSettings| {
        let own = settings.providers_of(app);
        !own.is_empty() && own.iter().all(|(name, _)| facts.faults(name, &[app]).any(is_outage))
    };
    let cut_off = Vec::from_iter(apps.iter().filter(is_cut_off).map(|app| app.name.as_str()));
    let (tone, headline) = match idle_for {
        _ if is_stalled || cut_off.len() == apps.len() => (Tone::Bad, "Mail is not leaving"),
        _ if !cut_off.is_empty() => {
            (Tone::Bad, &*format!("Mail of {} is not leaving", cut_off.join(" and ")))
        }
        _ if !troubles.is_empty() => (Tone::Bad, "Some mail is not arriving"),
        _ if longest_wait > Some(LATE) => (Tone::Warn, "Some mail is late"),
        _ if providers.iter().any(|provider| provider.tone == Tone::Bad) => {
            (Tone::Warn, "A provider is failing")
        }
        Some(idle_for) if idle_for < RECENT => (Tone::Good, "Mail is leaving"),
        _ => (Tone::Quiet, "No mail is late"),
    };
    let waited = span(longest_wait.unwrap_or_default());
    let backlog = match waiting {
        0 => "Nothing is waiting.".into(),
        1 => format!("One mail has waited for {waited}."),
        _ => format!("{} mails are waiting, the oldest for {waited}.", waiting.grouped()),
    };
    let last = idle_for.map(|idle_for| format!(" A provider last took a mail {}.", ago(idle_for)));
    let notices = troubles.iter().map(describe_trouble).chain(notices(conn, apps)?).collect();
    Ok(Now {
        tone,
        headline: headline.into(),
        detail: backlog + &last.unwrap_or_default(),
        notices,
        providers,
    })
}

/// A provider that is only busy takes mail again within seconds.
fn is_outage(record: &Record) -> bool {
    record.account.state == State::Down && record.account.reason != Reason::RateLimited
}

impl Facts<'_> {
    /// Of the provider as a whole, and of these applications' From domains there.
    fn faults<'a>(&'a self, provider: &str, apps: &[&AppSettings]) -> impl Iterator<Item = &'a Record> {
        let is_own = |domain: &str| {
            apps.iter().any(|app| app.identity.sender_domains.iter().any(|it| it.as_str() == domain))
        };
        self.records
            .iter()
            .filter(move |it| it.provider == provider && it.sender_domain.as_deref().is_none_or(is_own))
    }

    fn provider(&self, conn: &mut Connection, name: &str, reports_delivery: bool) -> Result<ProviderState> {
        let Self { apps, longest_wait, now, .. } = *self;
        let accepted_at =
            reports::last_accepted_at(conn, name, &Vec::from_iter(apps.iter().map(|app| &app.name)))?;
        let passed_at = health::idle_checks(conn, name)?.passed_at.filter(|at| Some(*at) > accepted_at);
        // The senders hold the failure of a single mail against nobody, so it shows only while mail waits.
        let fault = self.faults(name, apps).max_by_key(|record| record.account.state);
        let fault = fault.filter(|record| record.account.state != State::Working || longest_wait.is_some());
        let (tone, state, detail) = match (fault, passed_at, accepted_at) {
            (Some(record @ Record { account, .. }), ..) => {
                let code =
                    account.provider_code.as_ref().map(|code| format!(" ({code})")).unwrap_or_default();
                let (tone, state) = match account.state {
                    _ if is_outage(record) => (Tone::Bad, "Failing"),
                    State::Down => (Tone::Warn, "Busy"),
                    _ if longest_wait > Some(LATE) && accepted_at < Some(now - LATE) => {
                        (Tone::Bad, "Failing")
                    }
                    State::Suspect => (Tone::Warn, "In doubt"),
                    State::Working => (Tone::Warn, "Last call failed"),
                };
                (tone, state, format!("{}{code}, {}.", account.reason.as_str().words(), ago(record.age)))
            }
            (_, Some(at), _) if now - at < RECENT => {
                (Tone::Good, "Working", format!("It passed a check {}.", ago(now - at)))
            }
            (.., Some(at)) if now - at < RECENT => {
                (Tone::Good, "Working", format!("It took a mail {}.", ago(now - at)))
            }
            (.., Some(at)) => (Tone::Quiet, "Idle", format!("It last took a mail {}.", ago(now - at))),
            (.., None) => (Tone::Quiet, "Idle", "It has taken none of the latest mail.".into()),
        };
        Ok(ProviderState { name: name.to_owned(), tone, state, detail, reports_delivery, accepted_at })
    }
}

/// What keeps mail or events back besides the providers.
fn notices(conn: &mut Connection, apps: &[&AppSettings]) -> Result<Vec<String>> {
    let switches = switches::all(conn)?;
    let webhooks = posts::health(conn)?;
    let mut notices = Vec::new();
    for AppSettings { name, events, .. } in apps {
        let switches = switches.get(name).copied().unwrap_or_default();
        notices.extend(
            switches.signups_paused.then(|| format!("An operator has paused the signups of {name}.")),
        );
        notices.extend(
            switches.resends_paused.then(|| format!("An operator has paused the resends of {name}.")),
        );
        let webhook = webhooks.iter().find(|webhook| webhook.app == *name && events.webhook_url.is_some());
        let failure = webhook.and_then(|webhook| webhook.failure.as_ref());
        notices
            .extend(failure.map(|failure| format!("Events do not reach the webhook of {name}: {failure}.")));
    }
    Ok(notices)
}

fn ago(time: TimeDelta) -> String {
    if time < TimeDelta::seconds(2) { "just now".into() } else { format!("{} ago", span(time)) }
}
