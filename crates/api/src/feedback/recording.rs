//! Writes what a provider or a returned mail reports.

use std::collections::BTreeMap;

use onceword_contracts::{Disposition, Feedback};
use onceword_domain::message::AttemptResult;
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
    events: Vec<ProviderEvent>,
) -> Result<Vec<(Feedback, Loaded)>> {
    let mut news = Vec::new();
    let mut suppressed = BTreeMap::new();
    for event in events {
        let feedback = event.feedback;
        let Some(loaded) = record(conn, index, provider, event)? else { continue };
        let (_, reason) = feedback.state();
        if let Some(suppression) = reason
            .and_then(|reason| suppression_after(reason, loaded.kind, loaded.now, &settings.suppression))
        {
            suppressed.insert(
                (loaded.recipient_hash.clone(), suppression.blocks_recovery, suppression.expires_at),
                suppression,
            );
        }
        news.push((feedback, loaded));
    }
    // In key order and after all messages, so that two posts cannot deadlock.
    for ((recipient_hash, ..), suppression) in &suppressed {
        suppressions::add(conn, recipient_hash, suppression)?;
    }
    Ok(news)
}

/// `None` if the event is no news, or not about an attempt with this provider and recipient.
fn record(
    conn: &mut Connection,
    index: &IndexKey,
    provider: Option<&str>,
    event: ProviderEvent,
) -> Result<Option<Loaded>> {
    let id = event.attempt.message_id;
    let number = event.attempt.number;
    let Some(loaded) = messages::lock(conn, id)? else { return Ok(None) };
    let is_recipient = |address| index.for_app(&loaded.app).recipient(address) == loaded.recipient_hash;
    if event.claimed_recipients.as_ref().is_some_and(|claimed| !claimed.iter().any(is_recipient)) {
        return Ok(None);
    }
    let Some(report) = reports::message(conn, &loaded.app, id)? else { return Ok(None) };
    let mut attempts = report.attempts.iter().filter(|it| provider.is_none_or(|name| it.provider == name));
    let Some(attempt) = attempts.find(|it| it.number == number) else { return Ok(None) };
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
    let Some(transition) = transitions::record_feedback(&loaded.message, report) else { return Ok(None) };
    messages::save(conn, &[transition])?;
    Ok(Some(loaded))
}
