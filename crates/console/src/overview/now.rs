//! Is mail leaving now? This is read afresh for each page, from the outbox and the newest mail.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use onceword_contracts::Timestamp;
use onceword_domain::health::State;
use onceword_settings::{AppSettings, Settings};
use onceword_store::events::posts;
use onceword_store::health::{self, Record};
use onceword_store::{Connection, Result, outbox, reports, switches};
use serde::Serialize;

use crate::pages::{number, words};

/// A mail that has waited this long is late.
const LATE: TimeDelta = TimeDelta::seconds(30);
/// An older answer says little about a provider now.
const RECENT: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Tone {
    Good,
    Warn,
    Bad,
    Quiet,
}

#[derive(Serialize)]
pub struct Now {
    tone: Tone,
    headline: &'static str,
    detail: String,
    notices: Vec<String>,
    providers: Vec<ProviderState>,
}

#[derive(Serialize)]
struct ProviderState {
    name: String,
    tone: Tone,
    state: &'static str,
    detail: String,
    has_webhook: bool,
    #[serde(skip)]
    accepted_at: Option<Timestamp>,
}

pub fn read(
    conn: &mut Connection,
    settings: &Settings,
    apps: &[&AppSettings],
    now: Timestamp,
) -> Result<Now> {
    let records = health::all(conn)?;
    let usable = BTreeMap::from_iter(
        apps.iter()
            .flat_map(|app| settings.providers_of(app))
            .map(|(name, table)| ((table.priority, name), table)),
    );
    let state = |((_, name), table): ((_, &String), &onceword_settings::ProviderSettings)| {
        provider_state(conn, apps, name, table.has_webhook(), &records, now)
    };
    let providers = usable.into_iter().map(state).collect::<Result<Vec<_>>>()?;
    let mut backlog = outbox::backlog_by_app(conn)?;
    backlog.retain(|backlog| apps.iter().any(|app| app.name == backlog.app));
    let waiting: i64 = backlog.iter().map(|backlog| backlog.waiting).sum();
    let longest_wait = backlog.iter().map(|backlog| now - backlog.oldest).max().unwrap_or_default();
    let idle_for = providers.iter().filter_map(|provider| provider.accepted_at).max().map(|at| now - at);
    let has = |tone| providers.iter().any(|provider| provider.tone == tone);

    // A mail that is put off, as by greylisting or until its outcome is known, does not mean that others are held up.
    let is_stalled = backlog.iter().any(|backlog| now - backlog.first_due_at > LATE)
        && idle_for.is_none_or(|it| it > LATE);

    let (tone, headline) = match idle_for {
        _ if is_stalled || has(Tone::Bad) && !has(Tone::Good) => (Tone::Bad, "Mail is not leaving"),
        _ if longest_wait > LATE => (Tone::Warn, "Some mail is late"),
        Some(idle_for) if idle_for < RECENT => (Tone::Good, "Mail is leaving"),
        _ => (Tone::Quiet, "No mail is late"),
    };
    let backlog = match waiting {
        0 => "Nothing is waiting.".into(),
        1 => format!("One mail has waited for {}.", span(longest_wait)),
        _ => format!("{} mails are waiting, the oldest for {}.", number(waiting), span(longest_wait)),
    };
    let last = idle_for.map(|idle_for| format!(" A provider last took a mail {}.", ago(idle_for)));
    let detail = backlog + &last.unwrap_or_default();
    Ok(Now { tone, headline, detail, notices: notices(conn, apps)?, providers })
}

fn provider_state(
    conn: &mut Connection,
    apps: &[&AppSettings],
    name: &str,
    has_webhook: bool,
    records: &[Record],
    now: Timestamp,
) -> Result<ProviderState> {
    let accepted_at = reports::last_accepted_at(conn, name)?;
    let is_own = |domain: &str| {
        apps.iter().any(|app| app.identity.sender_domains.iter().any(|it| it.as_str() == domain))
    };
    let own =
        records.iter().filter(|it| it.provider == name && it.sender_domain.as_deref().is_none_or(is_own));
    let (tone, state, detail) = match (own.max_by_key(|record| record.account.state), accepted_at) {
        (Some(record @ Record { account, .. }), _) => {
            let code = account.provider_code.as_ref().map(|code| format!(" ({code})")).unwrap_or_default();
            let (tone, state) = match account.state {
                State::Down if record.is_current => (Tone::Bad, "Failing"),
                State::Suspect => (Tone::Warn, "In doubt"),
                _ => (Tone::Warn, "Failed last"),
            };
            (tone, state, format!("{}{code}, {}.", words(account.reason.as_str()), ago(record.age)))
        }
        (None, Some(at)) if now - at < RECENT => {
            (Tone::Good, "Working", format!("It took a mail {}.", ago(now - at)))
        }
        (None, Some(at)) => (Tone::Quiet, "Idle", format!("It last took a mail {}.", ago(now - at))),
        (None, None) => (Tone::Quiet, "Idle", "It was not called for the latest mail.".into()),
    };
    Ok(ProviderState { name: name.to_owned(), tone, state, detail, has_webhook, accepted_at })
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

fn span(time: TimeDelta) -> String {
    let units = [(2 * 86_400, 86_400, "day"), (2 * 3600, 3600, "hour"), (120, 60, "minute")];
    let seconds = time.num_seconds().max(0);
    let (_, size, unit) = units.into_iter().find(|(least, ..)| seconds >= *least).unwrap_or((0, 1, "second"));
    format!("{} {unit}{}", seconds / size, if seconds == 1 { "" } else { "s" })
}
