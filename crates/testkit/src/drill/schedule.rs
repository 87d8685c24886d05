//! Every fault, once, in a seeded order. Each meets its share of the traffic and the backlog of those
//! before it, and lasts until it is known to have fired.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::Utc;
use futures_util::future::try_join_all;
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{RECOVERY_QUEUE, SIGNUP_QUEUE, Service, wait_for, wait_until};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::{sleep, timeout};

use super::Drill;
use super::audit::FOUND_LATE;
use super::clients::IMPATIENT;

const REQUESTS_PER_SECOND: u32 = 150;
const SHORTEST_STAGE: Duration = Duration::from_secs(2);
/// Of the submits, so that circuits open in some stages and stay closed in others.
const FAILING_SHARE: f64 = 0.5;
/// A sender that never searches must not keep the drill from its audit, which then says so.
const LONGEST_WAIT_FOR_A_SEARCH: Duration = Duration::from_secs(45);

#[derive(Debug, Clone, Copy)]
enum Stage {
    Kill(Service),
    RestartBroker,
    PurgeQueues,
    RestartDatabase,
    ProvidersHang,
    ProvidersThrottle,
    ProvidersFail,
    ProvidersAcceptThenDrop,
    ProvidersRefuseConnections,
    ProvidersRefuseKeys,
    ProvidersRefuseAddresses,
}

const STAGES: [Stage; 13] = [
    Stage::Kill(Service::Api),
    Stage::Kill(Service::Relay),
    Stage::Kill(Service::Sender),
    Stage::RestartBroker,
    Stage::PurgeQueues,
    Stage::RestartDatabase,
    Stage::ProvidersHang,
    Stage::ProvidersThrottle,
    Stage::ProvidersFail,
    Stage::ProvidersAcceptThenDrop,
    Stage::ProvidersRefuseConnections,
    Stage::ProvidersRefuseKeys,
    Stage::ProvidersRefuseAddresses,
];

pub async fn run(drill: &Drill, requests: u32, seed: u64) -> Result<()> {
    let (mut rng, mut stages, count) = (StdRng::seed_from_u64(seed), STAGES, STAGES.len() as u32);
    stages.shuffle(&mut rng);
    for (number, stage) in (0..).zip(stages) {
        let share = (requests + number) / count;
        let time = SHORTEST_STAGE.max(Duration::from_secs(1) * share / REQUESTS_PER_SECOND);
        let (began, calm) = (Instant::now(), time.mul_f64(rng.random_range(0.1..0.4)));
        let crowd = drill.clients.crowd(share, time, rng.random());
        let mut trouble = Trouble { drill, lasts: time / 2, rng: StdRng::seed_from_u64(rng.random()) };
        let strike = async {
            sleep(calm).await;
            let evidence = trouble.strike(stage).await?;
            drill.heal_providers().await;
            Ok(evidence)
        };
        let ((), evidence) = tokio::try_join!(crowd, strike).with_context(|| format!("during {stage:?}"))?;
        println!("{:6.1} s  {evidence}", began.elapsed().as_secs_f64());
    }
    Ok(())
}

struct Trouble<'a> {
    drill: &'a Drill,
    /// At the least.
    lasts: Duration,
    rng: StdRng,
}

impl Trouble<'_> {
    /// Says what it did.
    async fn strike(&mut self, stage: Stage) -> Result<String> {
        let both = |fault: fn(bool) -> Fault| [fault(true), fault(false)];
        let (did, submits) = match stage {
            Stage::Kill(service) => return self.kill(service).await,
            Stage::RestartBroker => return self.restart_broker().await,
            Stage::PurgeQueues => return self.purge().await,
            Stage::RestartDatabase => return self.restart_database().await,
            Stage::ProvidersRefuseConnections => return self.refuse_connections().await,
            Stage::ProvidersRefuseAddresses => return self.refuse_addresses().await,
            Stage::ProvidersHang => ("hung on", self.fail(&both(|taken| Fault::Hang { taken })).await?),
            Stage::ProvidersThrottle => {
                ("throttled", self.fail(&[Fault::Throttle(Duration::from_secs(1))]).await?)
            }
            Stage::ProvidersRefuseKeys => ("refused the key of", self.fail(&[Fault::KeyRefused]).await?),
            Stage::ProvidersFail => {
                self.drill.searchable.set_search_failing(true);
                (
                    "answered 500 to searches and to",
                    self.fail(&both(|taken| Fault::ServerError { taken })).await?,
                )
            }
            Stage::ProvidersAcceptThenDrop => {
                let submits = self.fail(&[Fault::AcceptThenDrop]).await?;
                let has_lagged = format!("SELECT ({FOUND_LATE}) > 0");
                let lag = self.until_true("a search to lag", &has_lagged);
                timeout(LONGEST_WAIT_FOR_A_SEARCH, lag).await.unwrap_or(Ok(()))?;
                ("took the mail, then dropped the connection of", submits)
            }
        };
        Ok(format!("the providers {did} {submits} submits"))
    }

    /// Goes on until each fault has met, at each provider, a mail that will still be wanted afterwards.
    /// Says how many submits failed.
    async fn fail(&mut self, faults: &[Fault]) -> Result<usize> {
        let (failed, unmet) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let chance = FAILING_SHARE / faults.len() as f64;
        for provider in self.drill.providers() {
            for fault in faults {
                let (failed, unmet, mut is_met) = (failed.clone(), unmet.clone(), false);
                let mut rng = StdRng::seed_from_u64(self.rng.random());
                unmet.fetch_add(1, Relaxed);
                let applies = move |to: &str| {
                    let is_first = !is_met && !to.starts_with(IMPATIENT);
                    let applies = is_first || rng.random_bool(chance);
                    is_met |= is_first;
                    failed.fetch_add(applies.into(), Relaxed);
                    unmet.fetch_sub(is_first.into(), Relaxed);
                    applies
                };
                provider.fail_when(applies, fault.clone());
            }
        }
        sleep(self.lasts).await;
        let total = async || Ok((unmet.load(Relaxed) == 0).then(|| failed.load(Relaxed)));
        self.drill.clients.trickle_until("both providers to fail", total).await
    }

    async fn kill(&mut self, service: Service) -> Result<String> {
        if service == Service::Sender {
            self.drill
                .providers()
                .iter()
                .for_each(|provider| provider.fail_all(Fault::Delay(Duration::from_secs(2))));
        }
        for (replica, preferred) in self.drill.stack.replicas(service).iter().zip(self.drill.providers()) {
            // So that it dies at work: a sender, with mail that is taken and not yet answered for.
            let before = preferred.received_count();
            let is_at_work = async || Ok((preferred.received_count() > before).then_some(()));
            self.drill.clients.trickle_until("mail to be on its way", is_at_work).await?;
            replica.kill()?;
            sleep(self.lasts.mul_f64(self.rng.random_range(0.0..0.5))).await;
            replica.start().await?;
        }
        Ok(format!("kill -9 of each {}", service.name()))
    }

    /// Mail that expires or is replaced meanwhile must not leave afterwards.
    async fn restart_broker(&mut self) -> Result<String> {
        let (rabbitmq, is_crash) = (&self.drill.stack.servers().rabbitmq, self.rng.random());
        if is_crash {
            rabbitmq.kill().await?
        } else {
            rabbitmq.stop().await?
        }
        try_join_all((0..5).map(|_| self.drill.clients.sign_up_and_resend())).await?;
        let expires_at = wait_for("short-lived mail to be accepted", async || {
            let asks = (0..10).map(|_| self.drill.clients.ask_briefly(Duration::from_secs(2)));
            Ok(try_join_all(asks).await?.into_iter().flatten().max())
        })
        .await?;
        sleep((expires_at - Utc::now()).to_std().unwrap_or_default()).await;
        rabbitmq.start().await?;
        self.wait_until_ready().await?;
        Ok(format!("the broker was {} and started again", ending(is_crash)))
    }

    /// Senders keep a queue empty, so they are stopped while it fills.
    async fn purge(&mut self) -> Result<String> {
        let (senders, broker) = (self.drill.stack.replicas(Service::Sender), self.drill.stack.broker());
        try_join_all(senders.iter().map(|sender| sender.stop())).await?;
        sleep(self.lasts).await;
        let purge = async || {
            let lost = broker.purge(SIGNUP_QUEUE).await? + broker.purge(RECOVERY_QUEUE).await?;
            Ok((lost > 0).then_some(lost))
        };
        let lost = self.drill.clients.trickle_until("a queue to fill", purge).await?;
        try_join_all(senders.iter().map(|sender| sender.start())).await?;
        Ok(format!("a purge lost {lost} deliveries"))
    }

    async fn restart_database(&mut self) -> Result<String> {
        let (postgres, is_crash) = (&self.drill.stack.servers().postgres, self.rng.random());
        let (clients, retries) = (&self.drill.clients, || self.drill.clients.retries.load(Relaxed));
        // So that the senders learn of outcomes that they cannot write.
        self.fail(&[Fault::Delay(Duration::from_secs(1))]).await?;
        let retries_before = retries();
        if is_crash {
            postgres.kill().await?
        } else {
            postgres.stop().await?
        }
        let restart = async {
            wait_until("a client to be turned away", async || Ok(retries() > retries_before)).await?;
            sleep(self.lasts).await;
            postgres.start().await
        };
        tokio::try_join!(clients.sign_up("extra"), restart)?;
        self.wait_until_ready().await?;
        Ok(format!("the database was {} and started again", ending(is_crash)))
    }

    async fn refuse_connections(&mut self) -> Result<String> {
        for provider in self.drill.providers() {
            provider.refuse_connections().await;
        }
        let both_failed = format!(
            "SELECT count(DISTINCT provider) = 2 FROM message_events
             WHERE reason = 'connection_failed' AND at > '{}'",
            Utc::now()
        );
        sleep(self.lasts).await;
        self.until_true("both providers to refuse a connection", &both_failed).await?;
        Ok("both providers refused connections".into())
    }

    async fn refuse_addresses(&mut self) -> Result<String> {
        const REFUSED: &str = "refused";
        const AT_LEAST: usize = 20;
        let refusals = Arc::new(AtomicUsize::new(0));
        for provider in self.drill.providers() {
            let refusals = refusals.clone();
            let applies = move |to: &str| {
                refusals.fetch_add(to.starts_with(REFUSED).into(), Relaxed);
                to.starts_with(REFUSED)
            };
            provider.fail_when(applies, Fault::RecipientRefused);
        }
        try_join_all((0..AT_LEAST).map(|_| self.drill.clients.sign_up(REFUSED))).await?;
        wait_until("the addresses to be refused", async || Ok(refusals.load(Relaxed) >= AT_LEAST)).await?;
        Ok(format!("the providers refused the address of {} submits", refusals.load(Relaxed)))
    }

    async fn until_true(&self, what: &str, query: &str) -> Result<()> {
        let holds = async || Ok(self.drill.stack.database().value::<bool>(query).await?.then_some(()));
        self.drill.clients.trickle_until(what, holds).await
    }

    async fn wait_until_ready(&self) -> Result<()> {
        let replicas = self.drill.stack.all_replicas();
        try_join_all(replicas.iter().map(|replica| replica.wait_until_ready())).await.map(drop)
    }
}

fn ending(is_crash: bool) -> &'static str {
    if is_crash { "killed" } else { "stopped" }
}
