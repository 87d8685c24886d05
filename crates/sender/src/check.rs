//! Checks a failing provider with requests that mail nobody, and makes this sender's account of health known: to
//! its metrics and log, and through the database to other senders, `doctor` and the console.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use onceword_contracts::{AttemptId, LookupOutcome, Reason, Reconciliation};
use onceword_domain::health::{Check, Finding, State};
use onceword_providers::Lookup;
use onceword_store::{Result, health};
use tokio::time::sleep;
use tracing::{info, warn};

use crate::dispatch::{Dispatcher, Outlet, ROUND, TICK};
use crate::metrics::Metrics;

impl Dispatcher {
    pub async fn keep_checking(self: &Arc<Self>, provider: usize) {
        let cooldown = self.read(|scheduler, _| scheduler.limits.cooldown);
        loop {
            sleep(TICK).await;
            if !self.read(|scheduler, _| scheduler.routes[provider].health.needs_check()) {
                continue;
            }
            let began_at = Instant::now();
            if let Some(check) = check(&self.outlets[provider]).await {
                self.change(|scheduler, now| {
                    let health = &mut scheduler.routes[provider].health;
                    health.note(Finding::Checked(check), None, began_at..now, scheduler.limits);
                });
            }
            tokio::time::sleep_until((began_at + cooldown).into()).await;
        }
    }

    pub async fn keep_sharing(self: &Arc<Self>) {
        loop {
            // An error is not logged here, because the tasks that deliver mail already log it.
            _ = self.share().await;
            sleep(ROUND).await;
        }
    }

    async fn share(self: &Arc<Self>) -> Result<()> {
        let records = self.database.run("read health", health::all).await?;
        for (provider, Outlet { terms, .. }) in self.outlets.iter().enumerate() {
            let record_of = |domain: &Option<String>| {
                records.iter().find(|it| it.provider == terms.name && it.sender_domain == *domain)
            };
            let news = self.change(|scheduler, now| {
                let route = &mut scheduler.routes[provider];
                if let Some(record) = record_of(&None).filter(|it| it.is_current) {
                    route.health.hear_of(&record.account, scheduler.limits, now);
                }
                let scopes =
                    route.shared_scopes().filter_map(|(name, it)| it.take_news().then_some((name, it)));
                Vec::from_iter(scopes.map(|(name, health)| (name, health.account().cloned())))
            });
            let differs =
                |(domain, account): &(_, Option<_>)| account.is_some() || record_of(domain).is_some();
            for (domain, account) in news.into_iter().filter(differs) {
                let name = terms.name.clone();
                let save = move |conn: &mut _| health::save(conn, &name, domain.as_deref(), account.as_ref());
                self.database.run("record health", save).await?;
            }
        }
        Ok(())
    }

    /// It does not wait for the database, so metrics and the log stay true while that is away.
    pub async fn keep_reporting(self: &Arc<Self>, index: usize, metrics: &Metrics) {
        use Trouble::{Doubted, Down, Refuses};
        let provider = &self.outlets[index].terms.name;
        let mut before = HashSet::new();
        loop {
            sleep(TICK).await;
            let mut troubles = HashSet::new();
            let cause = self.change(|scheduler, _| {
                let route = &mut scheduler.routes[index];
                let down = route.shared_scopes().filter(|(_, health)| health.state() == State::Down);
                troubles.extend(down.map(|(domain, _)| domain.map_or(Down, Refuses)));
                let account = route.health.account().filter(|it| it.state != State::Working)?;
                troubles.extend(account.is_risky.then_some(Doubted));
                Some(account.reason.as_str())
            });
            metrics.health(provider, troubles.contains(&Down), troubles.contains(&Doubted));
            for trouble in troubles.symmetric_difference(&before) {
                match (trouble, troubles.contains(trouble)) {
                    (Doubted, true) => warn!(provider, cause, "provider doubted after an unknown outcome"),
                    (Doubted, false) => info!(provider, "provider trusted again"),
                    (Down, true) => warn!(provider, cause, "circuit opened"),
                    (Down, false) => info!(provider, "circuit closed"),
                    (Refuses(sender_domain), is_refused) => {
                        metrics.domain_refused(provider, sender_domain, is_refused);
                        match is_refused {
                            true => warn!(provider, sender_domain, "From domain refused: its mail waits"),
                            false => info!(provider, sender_domain, "From domain accepted again"),
                        }
                    }
                }
            }
            before = troubles;
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Trouble {
    Doubted,
    Down,
    /// This From domain.
    Refuses(String),
}

/// A refusal passes the check: it leaves no outcome unknown, and a real mail would only be tried again. `None` if
/// no connection was free for it.
async fn check(Outlet { provider, from, .. }: &Outlet) -> Option<Check> {
    use Reason::{ConnectionFailed, ConnectionLost, ProviderUnavailable, ServerError, Timeout};
    let is_outage = |reason| {
        matches!(reason, ConnectionFailed | ConnectionLost | ProviderUnavailable | ServerError | Timeout)
    };
    Some(match provider.probe(from).await.result {
        Err(Reason::NotStarted) => return None,
        Err(Reason::UnreadableAnswer | Reason::StillProcessing | Reason::RecipientDomainFailing) => {
            Check::SubmitFailed
        }
        Err(reason) if is_outage(reason) => Check::SubmitFailed,
        _ if provider.reconciliation() != Reconciliation::LookUp => Check::Passed,
        _ => {
            let attempt = AttemptId { message_id: Default::default(), number: 0 };
            let address = &from.address;
            let lookup = Lookup { attempt, from: address, to: address, submitted_at: chrono::Utc::now() };
            match provider.look_up(&lookup).await {
                LookupOutcome::Failed { reason, .. } if is_outage(reason) => Check::SearchFailed,
                _ => Check::Passed,
            }
        }
    })
}
