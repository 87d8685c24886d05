//! Checks a failing provider with requests that mail nobody, and makes this sender's account of health known: to
//! its metrics and log, and through the database to other senders, `doctor` and the console.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use onceword_contracts::{AttemptId, LookupOutcome, Mailbox, Reason, Reconciliation, Timestamp};
use onceword_domain::health::{Check, Finding, Health, State};
use onceword_domain::schedule::Domain;
use onceword_providers::{Lookup, Provider};
use onceword_runtime::Service;
use onceword_store::health::{self, Record};
use onceword_store::{Database, Result};
use tokio::time::sleep;

use crate::dispatch::{Dispatcher, Outlet, TICK};
use crate::metrics::Metrics;

/// News of an unknown outcome reaches the other senders within twice this time.
const SHARE_EVERY: Duration = Duration::from_millis(400);
/// For a sender whose settings have no `mail.from`. A check mails nobody.
const NOBODY: &str = "nobody@example.com";

pub struct Checks {
    dispatcher: Arc<Dispatcher>,
    database: Database,
    /// The From address of a check, for each provider.
    senders: Vec<Mailbox>,
    metrics: Metrics,
}

impl Checks {
    pub fn new(service: &Service, dispatcher: Arc<Dispatcher>, metrics: Metrics) -> anyhow::Result<Self> {
        let apps = &service.settings.apps;
        let sender_for = |Outlet { terms, .. }: &Outlet| {
            let users = apps.iter().filter(|app| app.may_use(&terms.name));
            metrics.add_provider(&terms.name, users.flat_map(|app| app.identity.sender_domains.iter()));
            let from = apps.user_of(&terms.name, apps.default_app()).mail.from.clone();
            from.map_or_else(|| Mailbox::parse(NOBODY), Ok)
        };
        let senders = dispatcher.outlets.iter().map(sender_for).collect::<std::result::Result<_, _>>()?;
        Ok(Self { dispatcher, database: service.database.clone(), senders, metrics })
    }

    /// Runs until it is dropped.
    pub async fn run(&self) {
        let share = async {
            let mut heard = HashMap::new();
            loop {
                // An error is not logged here, because the tasks that deliver mail already log it.
                _ = self.share(&mut heard).await;
                sleep(SHARE_EVERY).await;
            }
        };
        let watch = async |provider| tokio::join!(self.check(provider), self.report(provider));
        tokio::join!(share, join_all((0..self.senders.len()).map(watch)));
    }

    async fn check(&self, provider: usize) {
        loop {
            sleep(TICK).await;
            if !self.dispatcher.read(|scheduler, _| scheduler.routes[provider].health.needs_check()) {
                continue;
            }
            let began_at = Instant::now();
            let check = check(&self.dispatcher.outlets[provider].provider, &self.senders[provider]).await;
            let cooldown = self.dispatcher.change(|scheduler, now| {
                let limits = scheduler.limits;
                let health = &mut scheduler.routes[provider].health;
                check.inspect(|check| health.note(Finding::Checked(*check), None, began_at, limits, now));
                limits.cooldown
            });
            tokio::time::sleep_until((began_at + cooldown).into()).await;
        }
    }

    /// `heard` has the time of the latest record that was read about each provider.
    async fn share(&self, heard: &mut HashMap<usize, Timestamp>) -> Result<()> {
        let records = self.database.run("read health", health::all).await?;
        for (provider, Outlet { terms, .. }) in self.dispatcher.outlets.iter().enumerate() {
            self.dispatcher.look_at_turns(provider).await?;
            let record_of = |domain: Option<&String>| {
                records.iter().find(|it| it.provider == terms.name && it.sender_domain.as_ref() == domain)
            };
            let is_new = |it: &&Record| {
                heard.insert(provider, it.renewed_at) != Some(it.renewed_at) && it.is_current()
            };
            let unheard = record_of(None).filter(is_new);
            let news = self.dispatcher.change(|scheduler, now| {
                let route = &mut scheduler.routes[provider];
                unheard.inspect(|record| route.health.hear_of(&record.account, scheduler.limits, now));
                let domains = route.domains.iter_mut().filter_map(|(domain, health)| match domain {
                    Domain::From(name) => Some((Some(name.clone()), health)),
                    Domain::To(_) => None,
                });
                let news_of = |(domain, health): (_, &mut Health)| {
                    std::mem::take(&mut health.has_news).then(|| (domain, health.account().cloned()))
                };
                Vec::from_iter(domains.chain([(None, &mut route.health)]).filter_map(news_of))
            });
            for (domain, account) in news {
                if account.is_some() || record_of(domain.as_ref()).is_some() {
                    let name = terms.name.clone();
                    let save =
                        move |conn: &mut _| health::save(conn, &name, domain.as_deref(), account.as_ref());
                    let renewed_at = self.database.run("record health", save).await?;
                    // Its own record is no news to it.
                    heard.extend(renewed_at.map(|at| (provider, at)));
                }
            }
        }
        Ok(())
    }

    async fn report(&self, index: usize) {
        let provider = &self.dispatcher.outlets[index].terms.name;
        let mut was_down = false;
        let mut was_doubted = false;
        let mut were_refused = Vec::new();
        loop {
            sleep(TICK).await;
            let (account, refused) = self.dispatcher.read(|scheduler, _| {
                let route = &scheduler.routes[index];
                let refused = route.domains.iter().filter_map(|(domain, health)| match domain {
                    Domain::From(name) if health.state() == State::Down => Some(name.clone()),
                    _ => None,
                });
                (
                    route.health.account().filter(|it| it.state != State::Working).cloned(),
                    Vec::from_iter(refused),
                )
            });
            let cause = account.as_ref().map(|account| account.reason.as_str());
            let is_down = account.as_ref().is_some_and(|account| account.state == State::Down);
            let is_doubted = account.is_some_and(|account| account.is_risky);
            match (std::mem::replace(&mut was_doubted, is_doubted), is_doubted) {
                (false, true) => tracing::warn!(provider, cause, "provider doubted after an unknown outcome"),
                (true, false) => tracing::info!(provider, "provider trusted again"),
                _ => {}
            }
            match (std::mem::replace(&mut was_down, is_down), is_down) {
                (false, true) => tracing::warn!(provider, cause, "circuit opened"),
                (true, false) => tracing::info!(provider, "circuit closed"),
                _ => {}
            }
            self.metrics.health(provider, is_down, is_doubted);
            for sender_domain in refused.iter().filter(|domain| !were_refused.contains(*domain)) {
                tracing::warn!(provider, sender_domain, "From domain refused: its mail waits");
                self.metrics.domain_refused(provider, sender_domain, true);
            }
            for sender_domain in were_refused.iter().filter(|domain| !refused.contains(domain)) {
                tracing::info!(provider, sender_domain, "From domain accepted again");
                self.metrics.domain_refused(provider, sender_domain, false);
            }
            were_refused = refused;
        }
    }
}

/// A refusal passes the check: it leaves no outcome unknown, and a real mail would only be tried again. `None` if
/// no connection was free for it.
async fn check(provider: &Provider, from: &Mailbox) -> Option<Check> {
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
