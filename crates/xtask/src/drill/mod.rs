//! Real processes under a seeded schedule of faults, judged by what the providers received.

mod audit;
mod clients;
mod database_faults;
mod events;
mod failover;
mod lateness;
mod provider_faults;
mod quiet_faults;
mod schedule;
mod server_faults;
mod silent_drop;
mod smtp_faults;
pub mod upgrade;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use onceword_settings::ProviderKind;
use onceword_testkit::{Durability, FakeProvider, Profile, Servers, Service, Shape, Stack, StackBuilder};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::local::Local;
use clients::Clients;
use events::Backend;
use lateness::Record;
use schedule::Stage;

const SEARCH_LAG: Duration = Duration::from_secs(2);
/// Well above the lag, so that the search catches up in time even when the machine stalls.
const SETTLE_TIME: Duration = Duration::from_secs(8);
/// Several times the longest wait that the default settings allow.
const STALLED_AFTER: Duration = Duration::from_mins(2);

const SHORT_WAITS: [(&str, &str); 4] = [
    ("relay.rescue_after", "5s"),
    ("sender.retry_base", "500ms"),
    ("sender.retry_cap", "4s"),
    ("sender.circuit_cooldown", "2s"),
];
const SHORT_TIMEOUT: &str = "3s";
const FOR_CLIENTS: [(&str, &str); 3] =
    [("signup.resend_cooldown", "0s"), ("signup.code_ttl", "30m"), ("reset.link_url", clients::RESET_PAGE)];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Providers {
    /// One that deduplicates, and one of this kind.
    Two(ProviderKind),
    OneSmtpServer,
}

#[derive(Clone, Copy)]
struct Setup {
    shape: Shape,
    providers: Providers,
    has_short_waits: bool,
}

impl Setup {
    fn speaks_smtp(self) -> bool {
        matches!(self.providers, Providers::OneSmtpServer | Providers::Two(ProviderKind::Smtp))
    }

    fn has_one_server(self) -> bool {
        self.providers == Providers::OneSmtpServer
    }

    fn provider_names(self) -> &'static [&'static str] {
        if self.has_one_server() { &["second"] } else { &["deduplicating", "second"] }
    }
}

#[derive(clap::Args)]
pub struct Options {
    /// Signup, resend and reset requests. Some faults add a few, to be sure that they fire
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..=2_000_000))]
    requests: u32,
    /// Decides the requests, the order of the faults and their timing [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Requests a second, at most
    #[arg(long, default_value_t = 150, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// Run only these faults, separated by commas
    #[arg(long, value_name = "FAULT", value_delimiter = ',')]
    only: Vec<Stage>,
    /// Make the second provider an SMTP server
    #[arg(long)]
    smtp: bool,
    /// Drill the four binaries in this folder, such as those of another release, with events off
    #[arg(long, value_name = "FOLDER")]
    binaries: Option<PathBuf>,
    /// Drill two copies of `onceword serve` on PostgreSQL alone, in place of the three services
    #[arg(long)]
    one_process: bool,
    /// Drill one `onceword serve` whose only provider is an SMTP server
    #[arg(long, conflicts_with_all = ["smtp", "one_process"])]
    one_server: bool,
    /// Shorten the services' waits and timeouts, so that a small drill ends soon
    #[arg(long)]
    short_waits: bool,
    /// In place of all other faults, let a provider drop one mailbox host's mail, and watch the shipped alert
    #[arg(long, conflicts_with_all = ["only", "smtp", "binaries", "one_process", "one_server"])]
    silent_drop: bool,
}

impl Options {
    fn stages(&self) -> Vec<Stage> {
        let stages = if self.only.is_empty() { Stage::value_variants() } else { &self.only };
        let can_fire = |stage: &Stage| *stage != Stage::ReceiverFails || self.binaries.is_none();
        stages.iter().copied().filter(|stage| stage.fits(self.setup())).filter(can_fire).collect()
    }

    fn setup(&self) -> Setup {
        let second = if self.smtp { ProviderKind::Smtp } else { ProviderKind::Postmark };
        Setup {
            shape: if self.one_process || self.one_server { Shape::OneProcess } else { Shape::ThreeServices },
            providers: if self.one_server { Providers::OneSmtpServer } else { Providers::Two(second) },
            has_short_waits: self.short_waits,
        }
    }
}

struct Drill {
    clients: Clients,
    stack: Stack,
    /// Speaks as Resend. One server does without it.
    deduplicating: FakeProvider,
    /// Speaks as Postmark, with a search that lags; or SMTP.
    second: FakeProvider,
    setup: Setup,
    /// `None` with `--binaries`, which may be those of a release without events.
    backend: Option<Backend>,
    record: Record,
    /// Those that a fault has seen for itself. The audit finds the rest.
    breaches: Mutex<Vec<&'static str>>,
}

pub async fn run(options: Options) -> Result<()> {
    let setup = options.setup();
    let misfit = options.only.iter().find(|stage| !stage.fits(setup));
    if let Some(fault) = misfit.and_then(Stage::to_possible_value) {
        bail!("the fault {} cannot happen to these services and providers", fault.get_name());
    }
    let lacks_events = options.binaries.is_some() && options.only.contains(&Stage::ReceiverFails);
    ensure!(!lacks_events, "the fault receiver-fails needs events, which --binaries turns off");
    let seed = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
    let mut rng = StdRng::seed_from_u64(seed);
    let local = Local::claim(&Local::dev_folder().join("drill")).await?;
    if options.silent_drop {
        return silent_drop::run(&local, rng).await;
    }
    println!("Drill of {} requests, seed {seed}. Logs are in {}.", options.requests, local.logs().display());
    Profile::default().binary("onceword").await?;
    let servers = match options.stages().contains(&Stage::LoseBrokerNode) {
        true => Servers::start_cluster_logging_to(Durability::Fsync, &local.logs()).await?,
        false => Servers::start_logging_to(Durability::Fsync, &local.logs()).await?,
    };
    let binaries = options.binaries.as_deref();
    let backend = binaries.is_none().then(Backend::start).transpose()?;
    let drill = Drill::start(&local, setup, servers, binaries, backend).await?;
    if setup.shape == Shape::OneProcess {
        drill.stack.servers().rabbitmq.kill().await?;
    }
    drill.providers().into_iter().for_each(FakeProvider::keep_only_digests);
    let began = Instant::now();

    let is_whole = options.only.is_empty();
    let faults = async {
        if !setup.has_one_server() {
            if is_whole {
                failover::run(&drill, failover::Outage::RefusingConnections).await?;
                failover::run(&drill, failover::Outage::Hanging).await?;
            }
            drill.share_traffic().await?;
        }
        schedule::run(&drill, &options, rng.random()).await?;

        let healed = Instant::now();
        drill.drain().await?;
        println!("Waited {:.1?} for the backlog; {:.0?} in all.", healed.elapsed(), began.elapsed());
        Ok(())
    };
    match &drill.backend {
        Some(backend) => backend.beside(&drill, faults).await?,
        None => faults.await?,
    }
    drill.stack.all_replicas().iter().try_for_each(|replica| replica.ensure_running())?;
    for replica in drill.stack.all_replicas() {
        let has_panicked = BufReader::new(File::open(replica.log_file())?)
            .lines()
            .any(|it| it.is_ok_and(|it| it.contains(" panicked at ")));
        drill.require(!has_panicked, "a task of a service panicked");
    }
    let breaches = audit::run(&drill, is_whole).await?;
    ensure!(breaches == 0, "the drill with seed {seed} found {breaches} breaches");
    println!("No breach.");
    Ok(())
}

impl Drill {
    async fn start(
        local: &Local,
        setup: Setup,
        servers: Arc<Servers>,
        binaries: Option<&Path>,
        backend: Option<Backend>,
    ) -> Result<Self> {
        let second = if let Providers::Two(kind) = setup.providers { kind } else { ProviderKind::Smtp };
        let deduplicating = FakeProvider::start(ProviderKind::Resend).await;
        let second = FakeProvider::start(second).await;
        let builder = binaries
            .into_iter()
            .fold(Stack::builder(), StackBuilder::binaries)
            .servers(servers)
            .shape(setup.shape)
            .with_proxies()
            .logs(&local.logs());
        let set = |builder: StackBuilder, (name, value)| builder.set(name, value);
        let mut builder = FOR_CLIENTS.into_iter().fold(builder, set);
        if !setup.has_one_server() {
            builder = builder.replicas(2).provider("deduplicating", &deduplicating);
        }
        builder = builder.provider("second", &second);
        if !setup.speaks_smtp() {
            builder = builder.set("providers.second.settle_time", format!("{SETTLE_TIME:?}"));
        }
        if setup.has_short_waits {
            builder = SHORT_WAITS.into_iter().fold(builder, set);
            for name in setup.provider_names() {
                builder = builder.set(&format!("providers.{name}.timeout"), SHORT_TIMEOUT);
            }
        }
        let stack = backend.iter().fold(builder, |builder, backend| backend.set_in(builder)).start().await?;
        let clients = Clients::new(stack.api());
        let (record, breaches) = Default::default();
        let drill = Self { clients, stack, deduplicating, second, setup, backend, record, breaches };
        drill.heal_providers().await;
        Ok(drill)
    }

    /// Those in use.
    fn providers(&self) -> Vec<&FakeProvider> {
        let first = (!self.setup.has_one_server()).then_some(&self.deduplicating);
        first.into_iter().chain([&self.second]).collect()
    }

    fn require(&self, holds: bool, breach: &'static str) {
        self.breaches.lock().unwrap().extend((!holds).then_some(breach));
    }

    /// For an outage that a second copy or provider makes up for.
    async fn excusing_one_server<T>(&self, outage: impl Future<Output = T>) -> T {
        if self.setup.has_one_server() { self.record.excusing(outage).await } else { outage.await }
    }

    async fn heal_providers(&self) {
        for provider in self.providers() {
            provider.heal();
            provider.listen().await;
        }
        self.second.set_search_lag(SEARCH_LAG);
    }

    /// Makes the second sender prefer the second provider, so that every fault meets mail at both.
    async fn share_traffic(&self) -> Result<()> {
        self.stack.replicas(Service::Sender)[1].set("providers.second.priority", 0).restart().await
    }

    async fn drain(&self) -> Result<()> {
        wait_for_none(async || self.stack.database().value("SELECT count(*) FROM outbox").await).await
    }
}

/// Ends when none is left, or when their number has stopped falling. The audit counts the rest.
async fn wait_for_none(mut count: impl AsyncFnMut() -> Result<u64>) -> Result<()> {
    let (mut fewest, mut fell_at) = (u64::MAX, Instant::now());
    while fewest > 0 && fell_at.elapsed() < STALLED_AFTER {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let left = count().await?;
        if left < fewest {
            (fewest, fell_at) = (left, Instant::now());
        }
    }
    Ok(())
}
