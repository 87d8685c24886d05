//! Checks of each provider: what it answers now, and what it has lately answered to the senders.

use anyhow::{anyhow, bail};
use onceword_contracts::{Mailbox, Queue, Reason};
use onceword_domain::health::State;
use onceword_explain::{describe_trouble, show_time};
use onceword_providers::{Provider, WebhookReceiver};
use onceword_settings::{AppSettings, ProviderKind, ProviderSettings, Settings};
use onceword_store::health::{self, Record};
use onceword_store::{Connection, outbox, troubles};

use super::{Findings, Outcome, Status, ok, test_mail};
use crate::operator::block_on;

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
    // A database that cannot be read has failed another check.
    let troubles = conn.as_mut().and_then(|conn| troubles::open(conn).ok()).unwrap_or_default();
    if !troubles.is_empty() {
        findings
            .add("arrival", Err(anyhow!(Vec::from_iter(troubles.iter().map(describe_trouble)).join(" "))));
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
        for record in health::all(conn)?.iter().filter(|record| record.provider == name) {
            warnings.push(describe(record)?);
        }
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

/// Fails if the senders have paused the provider.
fn describe(record: &Record) -> anyhow::Result<String> {
    let account = &record.account;
    let code = with_code(account.provider_code.as_deref());
    let when_and_why = format!("at {} with {}{code}", show_time(record.renewed_at), account.reason);
    Ok(match (&record.sender_domain, account.state) {
        (Some(domain), _) => format!("it refused the From domain {domain} {when_and_why}"),
        // A rate limit is no fault.
        (None, State::Down) if record.is_current && account.reason != Reason::RateLimited => {
            bail!(
                "the senders hold it to be down, last seen {when_and_why}; --send-to prints its whole answer"
            )
        }
        (None, State::Suspect) => {
            format!("it is doubted after calls that got no answer, last seen {when_and_why}")
        }
        (None, _) => format!("a sender's last call failed {when_and_why}, perhaps only for its recipient"),
    })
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
