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

use super::{Drill, Options, Setup};

const SHORTEST_STAGE: Duration = Duration::from_secs(2);
/// More requests make more rounds, and not longer faults.
const MOST_REQUESTS_PER_STAGE: u32 = 40_000;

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
    DatabaseAway,
    DistantDatabase,
    StandbyGone,
    DiskFull,
    IdleCallers,
    ProvidersHang,
    ProvidersThrottle,
    ProvidersFail,
    ProvidersAcceptThenDrop,
    ProvidersRefuseConnections,
    ProvidersRefuseKeys,
    ProvidersRefuseAddresses,
    ProviderRefusesEverything,
    KillInBacklog,
    DomainHangs,
    DomainOverItsLimit,
    ServerHangsAfterTheDot,
    ServerRefusesEverybody,
    ServerAllowsThreeConnections,
    ServerGreetsSlowly,
    ReceiverFails,
    LowTrafficOutage,
    PacedBacklog,
    ClockStepsBack,
}

impl Stage {
    pub fn fits(self, setup: Setup) -> bool {
        use Stage::*;
        match self {
            KillApi | KillRelay | KillSender => setup.shape == Shape::ThreeServices,
            RestartBroker | LoseBrokerNode | BrokerAlarm | SilentBroker | PurgeQueues => {
                setup.shape == Shape::ThreeServices
            }
            KillServe => setup.shape == Shape::OneProcess,
            KillInBacklog | DomainHangs | DomainOverItsLimit | ServerHangsAfterTheDot => setup.speaks_smtp(),
            ServerRefusesEverybody | ServerAllowsThreeConnections | ServerGreetsSlowly => setup.speaks_smtp(),
            LowTrafficOutage => !setup.has_one_server(),
            _ => true,
        }
    }

    fn has_crowd(self) -> bool {
        !matches!(self, Self::LowTrafficOutage | Self::PacedBacklog | Self::ClockStepsBack)
    }
}

pub async fn run(drill: &Drill, options: &Options, seed: u64) -> Result<()> {
    let (mut rng, mut stages) = (StdRng::seed_from_u64(seed), options.stages());
    let crowds_per_round = stages.iter().filter(|stage| stage.has_crowd()).count().max(1) as u32;
    let rounds = options.requests.div_ceil(crowds_per_round * MOST_REQUESTS_PER_STAGE);
    let crowds = rounds * crowds_per_round;
    let mut shares = (0..crowds).map(|number| (options.requests + number) / crowds);
    for round in 1..=rounds {
        stages.shuffle(&mut rng);
        // The clock stays behind, so that comes once, and last.
        stages.sort_by_key(|stage| *stage == Stage::ClockStepsBack);
        for &stage in stages.iter().filter(|stage| round == rounds || **stage != Stage::ClockStepsBack) {
            // A few mails must not meet the backlog of the fault before, and one server must be well again.
            if !stage.has_crowd() || drill.setup.has_one_server() {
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
            Stage::DatabaseAway => self.cut_database_off().await,
            Stage::DistantDatabase => self.move_database_away().await,
            Stage::StandbyGone => self.lose_standby().await,
            Stage::DiskFull => self.fill_disk().await,
            Stage::IdleCallers => self.crowd_with_idle_callers().await,
            Stage::ProvidersHang => {
                self.fail_each("hung on", &taken_or_not(|taken| Fault::Hang { taken })).await
            }
            Stage::ProvidersThrottle => {
                self.fail_each("throttled", &[Fault::Throttle(Duration::from_secs(1))]).await
            }
            Stage::ProvidersFail => {
                drill.second.set_search_failing(true);
                let faults = taken_or_not(|taken| Fault::ServerError { taken });
                self.fail_each("answered 500 to searches and to", &faults).await
            }
            Stage::ProvidersAcceptThenDrop => self.accept_then_drop().await,
            Stage::ProvidersRefuseConnections => drill.record.excusing(self.refuse_connections()).await,
            Stage::ProvidersRefuseKeys => self.fail_each("refused the key of", &[Fault::KeyRefused]).await,
            Stage::ProvidersRefuseAddresses => self.refuse_addresses().await,
            Stage::ProviderRefusesEverything => self.refuse_everything().await,
            Stage::KillInBacklog => self.kill_in_backlog().await,
            Stage::DomainHangs => self.fail_one_domain(true).await,
            Stage::DomainOverItsLimit => self.fail_one_domain(false).await,
            Stage::ServerHangsAfterTheDot => self.hang_after_the_dot().await,
            Stage::ServerRefusesEverybody => self.refuse_everybody().await,
            Stage::ServerAllowsThreeConnections => self.allow_three_connections().await,
            Stage::ServerGreetsSlowly => self.greet_slowly().await,
            Stage::ReceiverFails => self.fail_receiver().await,
            Stage::LowTrafficOutage => drill.fail_under_low_traffic().await,
            Stage::PacedBacklog => drill.pace_a_backlog().await,
            Stage::ClockStepsBack => drill.step_clock_back().await,
        }
    }
}
