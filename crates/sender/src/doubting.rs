//! Shares doubts about providers with all senders, and checks a doubted provider until it recovers.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use onceword_contracts::{AttemptId, LookupOutcome, Mailbox, Reason, Reconciliation, Timestamp};
use onceword_domain::doubt::{Check, Evidence, Finding, active};
use onceword_providers::Lookup;
use onceword_runtime::Service;
use onceword_store::{Batcher, Connection, Database, Result, doubts};

use crate::metrics::Metrics;
use crate::routes::Route;

/// How often a sender looks for a doubt that another has raised or lifted.
const WATCH_PAUSE: Duration = Duration::from_secs(1);
/// For a sender whose settings have no `mail.from`. A check mails nobody.
const NOBODY: &str = "nobody@example.com";

pub struct Doubting {
    database: Database,
    writes: Batcher<(String, Evidence), ()>,
    /// The From address of a check, by provider.
    senders: HashMap<String, Mailbox>,
    cooldown: Duration,
    metrics: Metrics,
}

impl Doubting {
    pub fn new(service: &Service, metrics: Metrics) -> anyhow::Result<Self> {
        let database = service.database.clone();
        let cooldown = service.settings.sender.circuit_cooldown;
        let write = move |conn: &mut _, news: &[(String, Evidence)]| {
            for same in news.chunk_by(|one, other| one.0 == other.0) {
                onceword_store::transaction(conn, |conn| weigh(conn, same, cooldown))?;
            }
            Ok(vec![(); news.len()])
        };
        let sender_for = |provider: &String| {
            let apps = &service.settings.apps;
            let from = apps
                .user_of(provider, apps.default_app())
                .mail
                .from
                .clone()
                .map_or_else(|| Mailbox::parse(NOBODY), Ok)?;
            anyhow::Ok((provider.clone(), from))
        };
        Ok(Self {
            writes: Batcher::spawn(database.clone(), "record doubt", 1, write),
            senders: service.settings.providers.keys().map(sender_for).collect::<anyhow::Result<_>>()?,
            database,
            cooldown,
            metrics,
        })
    }

    pub async fn record(&self, provider: &str, evidence: Evidence) -> Result<()> {
        self.writes.run((provider.to_owned(), evidence)).await
    }

    /// Runs until it is dropped.
    pub async fn watch(&self, route: &Route) {
        let mut checked_at = None;
        loop {
            // An error is not logged here, because the tasks that deliver mail already log it.
            _ = self.look(route, &mut checked_at).await;
            tokio::time::sleep(WATCH_PAUSE.min(self.cooldown)).await;
        }
    }

    async fn look(&self, route: &Route, checked_at: &mut Option<Instant>) -> Result<()> {
        let name = route.terms.name.clone();
        let is_doubted = active(&self.database.run("read doubts", doubts::all).await?, &name).is_some();
        self.metrics.doubted(&name, is_doubted);
        if !is_doubted || checked_at.is_some_and(|at| at.elapsed() < self.cooldown) {
            return Ok(());
        }
        *checked_at = Some(Instant::now());
        let read =
            move |conn: &mut _| Ok((onceword_store::now(conn)?, doubts::has_unknown_mail(conn, &name)?));
        let (began_at, has_unknown_mail) = self.database.run("find unknown mail", read).await?;
        let finding = Finding::Checked { check: self.check(route, began_at).await, has_unknown_mail };
        self.record(&route.terms.name, Evidence { began_at, finding }).await
    }

    /// A refusal passes the check: it leaves no outcome unknown, and a real mail would only be tried again.
    async fn check(&self, route: &Route, now: Timestamp) -> Check {
        let provider = &route.provider;
        let from = &self.senders[&route.terms.name];
        use Reason::{ConnectionFailed, ConnectionLost, ProviderUnavailable, ServerError, Timeout};
        let is_outage = |reason| {
            matches!(reason, ConnectionFailed | ConnectionLost | ProviderUnavailable | ServerError | Timeout)
        };
        match provider.probe(from).await.result {
            Err(Reason::UnreadableAnswer | Reason::StillProcessing) => Check::SubmitFailed,
            Err(reason) if is_outage(reason) => Check::SubmitFailed,
            _ if provider.reconciliation() != Reconciliation::LookUp => Check::Passed,
            _ => {
                let attempt = AttemptId { message_id: Default::default(), number: 0 };
                let address = &from.address;
                let search = provider
                    .look_up(&Lookup { attempt, from: address, to: address, submitted_at: now })
                    .await;
                match search {
                    LookupOutcome::Failed { reason, .. } if is_outage(reason) => Check::SearchFailed,
                    _ => Check::Passed,
                }
            }
        }
    }
}

/// All of `news` is about one provider.
fn weigh(conn: &mut Connection, news: &[(String, Evidence)], cooldown: Duration) -> Result<()> {
    let provider = &news[0].0;
    let before = doubts::lock(conn, provider)?;
    let now = onceword_store::now(conn)?;
    let after = news
        .iter()
        .fold(before.clone(), |doubt, (_, evidence)| evidence.weigh(provider, doubt, cooldown, now));
    match &after {
        _ if after == before => {}
        Some(doubt) => doubts::save(conn, doubt)?,
        None => doubts::delete(conn, provider)?,
    }
    match (active(before.as_slice(), provider), active(after.as_slice(), provider)) {
        (None, Some(doubt)) => {
            let cause = doubt.reason.map(Reason::as_str);
            tracing::warn!(provider, cause, "provider doubted after an unknown outcome");
        }
        (Some(_), None) => tracing::info!(provider, "provider trusted again"),
        _ => {}
    }
    Ok(())
}
