//! Checks of each provider: what it answers now, and what it has lately answered to the senders.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{anyhow, bail};
use onceword_contracts::lookup::EventReport;
use onceword_contracts::{Disposition, Mailbox, Queue, Reason};
use onceword_explain::reports::is_about_provider;
use onceword_explain::show_time;
use onceword_providers::{Provider, WebhookReceiver};
use onceword_settings::{AppSettings, ProviderKind, ProviderSettings, Settings};
use onceword_store::reports::{self, ProviderAnswer};
use onceword_store::{Connection, doubts, outbox};

use super::{Findings, Outcome, Status, ok, test_mail};
use crate::operator::block_on;

/// This many failed calls in a row, the last of them recent, point to the provider and not to one mail.
const MANY_FAILURES: usize = 3;
const RECENT: Duration = Duration::from_mins(5);

pub fn check(
    settings: &Settings,
    app: &AppSettings,
    mut conn: Option<Connection>,
    send_to: Option<&Mailbox>,
    findings: &mut Findings,
) {
    if settings.providers.is_empty() {
        findings.add("providers", Err(anyhow!("there is no table providers.NAME, so nothing can be sent")));
    }
    for (name, table) in &settings.providers {
        let user = settings.apps.user_of(name, app);
        findings.add(format!("providers.{name}"), block_on(provider(user, conn.as_mut(), name, table)));
        if let Some(to) = send_to.filter(|_| app.may_use(name)) {
            findings.add(format!("test mail via {name}"), block_on(test_mail::send(app, name, table, to)));
        }
    }
    if let Some(outcome) = conn.as_mut().and_then(|conn| held_mail(conn).transpose()) {
        findings.add("held mail", outcome);
    }
}

async fn provider(
    app: &AppSettings,
    conn: Option<&mut Connection>,
    name: &str,
    table: &ProviderSettings,
) -> Outcome {
    let hears_webhooks = WebhookReceiver::new(name, table)?.is_some();
    let provider = Provider::new(name, table).await?;
    let probed = provider.probe(app.sender()?).await;
    let code = with_code(probed.reply.as_ref().map(|reply| reply.code.as_str()));
    if let Err(reason) = probed.result {
        let advice = probed.advice.map(|advice| format!(": {advice}")).unwrap_or_default();
        bail!("a request that mails nobody ended with {reason}{code}{advice}");
    }
    let mut warnings = Vec::from_iter(probed.advice.map(|advice| format!("{advice}{code}")));
    let is_wordless = probed.reply.is_some_and(|reply| !reply.body.expose().contains(char::is_alphabetic));
    if is_wordless && table.kind != ProviderKind::Http {
        warnings.push(format!("refuses an empty request without saying why{code}; try --send-to"));
    }
    // The senders may hold another key than this command does, and a real mail meets more rules.
    if let Some(conn) = conn {
        let answers = reports::latest_answers(conn, name)?;
        warnings.extend(failed_calls(&answers, conn)?);
        warnings.extend(refused_domains(&answers));
        let doubt = doubts::all(conn)?.into_iter().find(|it| it.provider == name && it.lifted_at.is_none());
        warnings
            .extend(doubt.map(|doubt| {
                format!("it is doubted since an unknown outcome at {}", show_time(doubt.since))
            }));
    }
    if !hears_webhooks && table.kind.has_webhooks() {
        warnings.push("has no webhook credentials, so bounces go unseen".into());
    }
    let works = "it answers, and does not refuse the credentials";
    if warnings.is_empty() {
        ok(works)
    } else {
        Ok((Status::Warning, format!("{works}, but {}", warnings.join("; "))))
    }
}

/// Describes the latest calls if they failed, and fails if call after call has.
fn failed_calls(answers: &[ProviderAnswer], conn: &mut Connection) -> anyhow::Result<Option<String>> {
    let about_provider = answers.iter().map(|answer| &answer.event).filter(|event| is_about_provider(event));
    let failed =
        Vec::from_iter(about_provider.take_while(|event| event.disposition != Some(Disposition::Accepted)));
    let Some(last) = failed.first() else { return Ok(None) };
    // A refused key may have been replaced since, and a rate limit is no fault.
    let is_fault = |event: &&&EventReport| {
        matches!(event.disposition, Some(Disposition::Rejected | Disposition::Unknown))
    };
    let faults = failed.iter().take_while(is_fault).count();
    if faults >= MANY_FAILURES && onceword_store::now(conn)? < last.at + RECENT {
        bail!(
            "the senders' last {faults} calls failed, the latest {}; --send-to prints its whole answer",
            when_and_why(last)
        );
    }
    Ok(Some(format!("a sender's last call failed {}", when_and_why(last))))
}

fn refused_domains(answers: &[ProviderAnswer]) -> impl Iterator<Item = String> {
    let mut seen = HashSet::new();
    let latest = answers.iter().filter(move |answer| seen.insert(&answer.sender_domain));
    latest.filter(|answer| answer.event.reason == Some(Reason::SenderNotVerified)).map(|answer| {
        format!("it refused the From domain {} {}", answer.sender_domain, when_and_why(&answer.event))
    })
}

fn when_and_why(event: &EventReport) -> String {
    let reason = event.reason.map_or("no known reason", Reason::as_str);
    let code = event.provider_code.as_deref();
    format!("at {} with {reason}{}", show_time(event.at), with_code(code))
}

fn with_code(code: Option<&str>) -> String {
    code.map(|code| format!(" (provider_code {code})")).unwrap_or_default()
}

/// `None` when senders have put off no mail.
fn held_mail(conn: &mut Connection) -> anyhow::Result<Option<(Status, String)>> {
    let mut groups = Vec::new();
    for &queue in Queue::ALL {
        groups.extend(outbox::held(conn, queue)?.into_iter().map(|held| {
            let reason = held.reason.map_or("no known reason", Reason::as_str);
            format!("{} in the {queue} queue, {} with {reason}", held.messages, held.state)
        }));
    }
    Ok((!groups.is_empty()).then(|| (Status::Warning, groups.join("; "))))
}
