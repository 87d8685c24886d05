//! Every fault, once in each round, in a seeded order. Each meets its share of the traffic and the backlog
//! of those before it, and lasts until it is known to have fired.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{Service, Shape};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;

use super::{Drill, Options};

const SHORTEST_STAGE: Duration = Duration::from_secs(2);
/// More requests make more rounds, and not longer faults.
const MOST_REQUESTS_PER_STAGE: u32 = 12_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Stage {
    KillApi,
    KillRelay,
    KillSender,
    KillServe,
    RestartBroker,
    LoseBrokerNode,
    BrokerAlarm,
    SilentBroker,
    PurgeQueues,
    RestartDatabase,
    ReadOnlyDatabase,
    SilentDatabase,
    ProvidersHang,
    ProvidersThrottle,
    ProvidersFail,
    ProvidersAcceptThenDrop,
    ProvidersRefuseConnections,
    ProvidersRefuseKeys,
    ProvidersRefuseAddresses,
    ProviderRefusesEverything,
    ReceiverFails,
    LowTrafficOutage,
    PacedBacklog,
}

impl Stage {
    pub fn fits(self, shape: Shape) -> bool {
        use Stage::*;
        match self {
            KillApi | KillRelay | KillSender => shape == Shape::ThreeServices,
            RestartBroker | LoseBrokerNode | BrokerAlarm | SilentBroker | PurgeQueues => {
                shape == Shape::ThreeServices
            }
            KillServe => shape == Shape::OneProcess,
            _ => true,
        }
    }

    fn has_crowd(self) -> bool {
        !matches!(self, Self::LowTrafficOutage | Self::PacedBacklog)
    }
}

pub async fn run(drill: &Drill, options: &Options, seed: u64) -> Result<()> {
    let (mut rng, mut stages) = (StdRng::seed_from_u64(seed), options.stages());
    let crowds_per_round = stages.iter().filter(|stage| stage.has_crowd()).count().max(1) as u32;
    let rounds = options.requests.div_ceil(crowds_per_round * MOST_REQUESTS_PER_STAGE);
    let crowds = rounds * crowds_per_round;
    let mut shares = (0..crowds).map(|number| (options.requests + number) / crowds);
    for _ in 0..rounds {
        stages.shuffle(&mut rng);
        for &stage in &stages {
            // Its few mails must not meet the backlog of the fault before.
            if stage == Stage::LowTrafficOutage {
                drill.drain().await?;
            }
            let share = stage.has_crowd().then(|| shares.next()).flatten().unwrap_or_default();
            let time = SHORTEST_STAGE.max(Duration::from_secs(1) * share / options.rate);
            let (began, calm) = (Instant::now(), time.mul_f64(rng.random_range(0.1..0.4)));
            let crowd = drill.clients.crowd(share, time, rng.random());
            let mut trouble = Trouble { drill, lasts: time / 2, rng: StdRng::seed_from_u64(rng.random()) };
            let strike = async {
                sleep(calm).await;
                let evidence = trouble.strike(stage).await?;
                drill.heal_providers().await;
                Ok(evidence)
            };
            let ((), evidence) =
                tokio::try_join!(crowd, strike).with_context(|| format!("during {stage:?}"))?;
            println!("{:6.1} s  {evidence}", began.elapsed().as_secs_f64());
        }
    }
    Ok(())
}

pub struct Trouble<'a> {
    pub drill: &'a Drill,
    /// At the least.
    pub lasts: Duration,
    pub rng: StdRng,
}

impl Trouble<'_> {
    /// Says what it did.
    async fn strike(&mut self, stage: Stage) -> Result<String> {
        let taken_or_not = |fault: fn(bool) -> Fault| [fault(true), fault(false)];
        let drill = self.drill;
        match stage {
            Stage::KillApi => self.kill(Service::Api).await,
            Stage::KillRelay => self.kill(Service::Relay).await,
            Stage::KillSender => self.kill(Service::Sender).await,
            Stage::KillServe => self.kill_serve().await,
            Stage::RestartBroker => self.restart_broker().await,
            Stage::LoseBrokerNode => self.lose_broker_node().await,
            Stage::BrokerAlarm => self.raise_broker_alarm().await,
            Stage::SilentBroker => self.silence("broker", drill.stack.broker_links()).await,
            Stage::PurgeQueues => self.purge().await,
            Stage::RestartDatabase => self.restart_database().await,
            Stage::ReadOnlyDatabase => self.make_database_read_only().await,
            Stage::SilentDatabase => {
                self.silence("database", std::slice::from_ref(drill.stack.database_link())).await
            }
            Stage::ProvidersHang => {
                self.fail_both("hung on", &taken_or_not(|taken| Fault::Hang { taken })).await
            }
            Stage::ProvidersThrottle => {
                self.fail_both("throttled", &[Fault::Throttle(Duration::from_secs(1))]).await
            }
            Stage::ProvidersFail => {
                drill.second.set_search_failing(true);
                let faults = taken_or_not(|taken| Fault::ServerError { taken });
                self.fail_both("answered 500 to searches and to", &faults).await
            }
            Stage::ProvidersAcceptThenDrop => self.accept_then_drop().await,
            Stage::ProvidersRefuseConnections => drill.record.excusing(self.refuse_connections()).await,
            Stage::ProvidersRefuseKeys => self.fail_both("refused the key of", &[Fault::KeyRefused]).await,
            Stage::ProvidersRefuseAddresses => self.refuse_addresses().await,
            Stage::ProviderRefusesEverything => self.refuse_everything().await,
            Stage::ReceiverFails => self.fail_receiver().await,
            Stage::LowTrafficOutage => drill.fail_under_low_traffic().await,
            Stage::PacedBacklog => drill.pace_a_backlog().await,
        }
    }
}
