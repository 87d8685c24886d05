//! Checks each event webhook by its settings and by what the senders recorded. It posts nothing.

use std::time::Duration;

use anyhow::ensure;
use onceword_providers::{EventWebhook, PostFailure};
use onceword_settings::{AppSettings, Apps};
use onceword_store::Connection;
use onceword_store::events::posts;

use super::{Findings, Outcome, Status, ok};

/// As in the alert `OncewordEventWebhookDelayed`.
const PATIENCE: Duration = Duration::from_mins(5);

pub fn check(apps: &Apps, mut conn: Option<&mut Connection>, findings: &mut Findings) {
    for app in apps.iter().filter(|app| app.events.webhook_url.is_some()) {
        findings.add(app.path("events"), webhook(app, conn.as_deref_mut()));
    }
}

fn webhook(app: &AppSettings, conn: Option<&mut Connection>) -> Outcome {
    EventWebhook::new(app)?;
    let Some(conn) = conn else { return Ok((Status::Skipped, "needs a migrated database".into())) };
    let warn = |detail: &str| Ok((Status::Warning, detail.into()));
    let Some(health) = posts::health(conn)?.into_iter().find(|health| health.app == app.name) else {
        return warn("no sender knows of the webhook; start the senders with these settings");
    };
    ensure!(!health.is_gone, PostFailure::Gone);
    let delay = humantime::format_duration(Duration::from_secs(health.delay().as_secs()));
    let trouble = match &health.failure {
        Some(failure) => format!("every post to the webhook has failed for {delay}: {failure}"),
        None => format!("an event has waited {delay} for its post; the receiver is slow, or no sender runs"),
    };
    ensure!(health.delay() <= PATIENCE, trouble);
    match (&health.failure, health.next_post_in()) {
        (Some(_), _) => warn(&trouble),
        (None, Some(wait)) => {
            let wait = humantime::format_duration(Duration::from_secs(wait.as_secs()));
            ok(format!(
                "the last post arrived, but some events have not yet; their next try is within {wait}"
            ))
        }
        (None, None) => ok("the webhook's secret is well formed, and no post is failing or overdue"),
    }
}
