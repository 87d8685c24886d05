//! Writes what a provider or a returned mail reports.

use std::collections::{BTreeMap, HashMap, HashSet};

use onceword_contracts::lookup::MessageReport;
use onceword_contracts::{Disposition, Feedback};
use onceword_domain::message::{AttemptResult, Transition};
use onceword_domain::suppression_after;
use onceword_domain::transitions::{self, Report};
use onceword_keys::IndexKey;
use onceword_providers::ProviderEvent;
use onceword_settings::Settings;
use onceword_store::messages::{self, Loaded};
use onceword_store::{Connection, Result, reports, suppressions};

/// Call it in a transaction. `index` is the deployment's own. Without `provider`, an event may be about any one's mail.
///
/// Returns the events that were not known before, each with its message as it was. Only those suppress an address, so a
/// report that comes again cannot bring back a suppression that an operator has lifted.
pub fn record_feedback(
    conn: &mut Connection,
    settings: &Settings,
    index: &IndexKey,
    provider: Option<&str>,
    mut events: Vec<ProviderEvent>,
) -> Result<Vec<(Feedback, Loaded)>> {
    let mut news = Vec::new();
    // An event depends on the earlier ones of its message. So each round takes one of every message.
    while !events.is_empty() {
        let mut ids = HashSet::new();
        let round = Vec::from_iter(events.extract_if(.., |event| ids.insert(event.attempt.message_id)));
        news.extend(record_round(conn, index, provider, round)?);
    }
    let mut suppressed = BTreeMap::new();
    for (feedback, loaded) in &news {
        let (_, reason) = feedback.state();
        if let Some(suppression) = reason
            .and_then(|reason| suppression_after(reason, loaded.kind, loaded.now, &settings.suppression))
        {
            suppressed.insert(
                (&loaded.recipient_hash, suppression.blocks_recovery, suppression.expires_at),
                suppression,
            );
        }
    }
    // In key order and after all messages, so that two posts cannot deadlock.
    for ((recipient_hash, ..), suppression) in &suppressed {
        suppressions::add(conn, recipient_hash, suppression)?;
    }
    Ok(news)
}

/// The events are of different messages.
fn record_round(
    conn: &mut Connection,
    index: &IndexKey,
    provider: Option<&str>,
    events: Vec<ProviderEvent>,
) -> Result<Vec<(Feedback, Loaded)>> {
    let ids = Vec::from_iter(events.iter().map(|event| event.attempt.message_id));
    let mut locked =
        HashMap::<_, _>::from_iter(messages::lock(conn, &ids)?.into_iter().map(|it| (it.message.id, it)));
    let reports =
        HashMap::<_, _>::from_iter(reports::of_ids(conn, ids)?.into_iter().map(|it| (it.message_id, it)));
    let weigh = |event: ProviderEvent| {
        let (id, feedback) = (event.attempt.message_id, event.feedback);
        let loaded = locked.remove(&id)?;
        Some((transition(index, provider, event, &loaded, reports.get(&id)?)?, (feedback, loaded)))
    };
    let (transitions, news): (Vec<_>, Vec<_>) = events.into_iter().filter_map(weigh).unzip();
    messages::save(conn, &transitions).map(|_| news)
}

/// `None` if the event is no news, or not about an attempt with this provider and recipient.
fn transition(
    index: &IndexKey,
    provider: Option<&str>,
    event: ProviderEvent,
    loaded: &Loaded,
    report: &MessageReport,
) -> Option<Transition> {
    let number = event.attempt.number;
    let is_recipient = |address| index.for_app(&loaded.app).recipient(address) == loaded.recipient_hash;
    if event.claimed_recipients.as_ref().is_some_and(|claimed| !claimed.iter().any(is_recipient)) {
        return None;
    }
    let mut attempts = report.attempts.iter().filter(|it| provider.is_none_or(|name| it.provider == name));
    let attempt = attempts.find(|it| it.number == number)?;
    let (_, reported) = event.feedback.state();
    let is_reason_on_record = report.events.iter().any(|earlier| earlier.reason == reported);
    let attempt = AttemptResult {
        number,
        provider: attempt.provider.clone(),
        started_at: Some(attempt.started_at),
        disposition: Disposition::Accepted,
        provider_message_id: event.provider_message_id,
        provider_code: event.provider_code,
    };
    let report = Report { feedback: event.feedback, attempt: Some(attempt), is_reason_on_record };
    transitions::record_feedback(&loaded.message, report)
}
