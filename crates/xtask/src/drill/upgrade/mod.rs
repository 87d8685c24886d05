//! `scripts/check-release upgrade`: a rolling upgrade from the release, a rollback, the upgrade again and
//! `migrate --finish`, all under the drill's clients and judged by its audit.

mod crossing;
mod handover;

use std::cell::Cell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use onceword_settings::ProviderKind;
use onceword_testkit::{Durability, Profile, Replica, Servers, Service, Shape};
use serde_json::Value;
use tokio::time::sleep;

use super::events::Backend;
use super::{Drill, Providers, Setup, audit};
use crate::local::Local;
use crate::release::Release;

/// How long the load meets each mix of releases.
const DWELL: Duration = Duration::from_secs(3);
/// Readers are never older than writers. A rollback takes the reverse order.
const UPGRADE_ORDER: [Service; 3] = [Service::Sender, Service::Relay, Service::Api];

#[derive(clap::Args)]
pub struct Options {
    /// Requests a second, at most
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    #[command(flatten)]
    release: Release,
}

struct Version {
    name: &'static str,
    binaries: PathBuf,
}

struct Rollout<'a> {
    drill: &'a Drill,
    backend: &'a Backend,
    began: Instant,
}

pub async fn run(options: Options) -> Result<()> {
    let old = Version { name: "the release", binaries: options.release.binaries().await? };
    let new = Version { name: "the working tree", binaries: Profile::default().built_folder().await? };
    let local = Local::claim(&Local::dev_folder().join("upgrade")).await?;
    println!(
        "Two of each service, at {} requests a second. Logs are in {}.",
        options.rate,
        local.logs().display()
    );
    let servers = Servers::start_logging_to(Durability::Fsync, &local.logs()).await?;
    let providers = Providers::Two(ProviderKind::Postmark);
    let setup = Setup { shape: Shape::ThreeServices, providers, has_short_waits: true };
    let drill = Drill::start(&local, setup, servers, Some(&old.binaries), Some(Backend::start()?)).await?;
    let backend = drill.backend.as_ref().context("events are off")?;

    let (rollout, is_over) = (Rollout { drill: &drill, backend, began: Instant::now() }, Cell::new(false));
    let load = async {
        while !is_over.get() {
            drill.clients.crowd(options.rate * 2, Duration::from_secs(2), rand::random()).await?;
        }
        anyhow::Ok(())
    };
    let steps = async {
        sleep(DWELL).await;
        rollout.deploy(&new, UPGRADE_ORDER).await.context("during the upgrade")?;
        rollout.deploy(&old, UPGRADE_ORDER.into_iter().rev()).await.context("during the rollback")?;
        rollout.deploy(&new, UPGRADE_ORDER).await.context("during the second upgrade")?;
        rollout.finish(&new).await?;
        is_over.set(true);
        Ok(())
    };
    let all = async {
        tokio::try_join!(load, steps)?;
        drill.drain().await
    };
    backend.beside(&drill, all).await?;

    drill.stack.all_replicas().iter().try_for_each(|replica| replica.ensure_running())?;
    let breaches = audit::run(&drill, false).await?;
    ensure!(breaches == 0, "the upgrade and rollback had {breaches} breaches");
    println!("No breach.");
    Ok(())
}

impl Rollout<'_> {
    /// A rollback needs no `migrate`, but the Helm chart runs it before every change of image.
    async fn deploy(&self, version: &Version, order: impl IntoIterator<Item = Service>) -> Result<()> {
        self.cli(version, &["migrate"]).await?;
        self.tell(&format!("`migrate` of {}", version.name));
        sleep(DWELL).await;
        for service in order {
            let replicas = self.drill.stack.replicas(service);
            let [first, second] = [&*replicas[0], &*replicas[1]];
            if service == Service::Sender {
                self.hand_over_senders([first, second], version).await?;
                continue;
            }
            self.replace(first, version).await?;
            if service == Service::Api {
                self.cross_releases([first, second]).await?;
            }
            self.replace(second, version).await?;
        }
        self.check_commands(version).await
    }

    async fn finish(&self, version: &Version) -> Result<()> {
        self.cli(version, &["migrate", "--finish"]).await?;
        self.tell("`migrate --finish`");
        sleep(DWELL).await;
        self.check_commands(version).await
    }

    async fn replace(&self, replica: &Replica, version: &Version) -> Result<()> {
        let (service, stopped) = (replica.service().name(), replica.stop().await?);
        ensure!(stopped.success(), "the {service} did not stop cleanly: {stopped}");
        replica.run_from(&version.binaries).start().await?;
        self.tell(&format!("one more {service} runs {}", version.name));
        sleep(DWELL).await;
        Ok(())
    }

    /// On rows that both releases have written.
    async fn check_commands(&self, version: &Version) -> Result<()> {
        self.cli(version, &["doctor"]).await?;
        let promises = self.drill.clients.promises();
        for promise in promises.iter().step_by(promises.len().div_ceil(8)) {
            let report = self.cli(version, &["explain", &promise.address, "--json"]).await?;
            let has_mail = serde_json::from_str::<Value>(&report)?["messages"][0].is_object();
            ensure!(has_mail, "`explain` found no mail for {}: {report}", promise.address);
        }
        self.tell(&format!("`doctor` and `explain` of {}", version.name));
        Ok(())
    }

    async fn cli(&self, version: &Version, arguments: &[&str]) -> Result<String> {
        let output = self.drill.stack.cli_from(&version.binaries, arguments).await?;
        output.success().with_context(|| format!("`{}` of {}", arguments.join(" "), version.name))
    }

    fn tell(&self, step: &str) {
        println!("{:6.1} s  {step}", self.began.elapsed().as_secs_f64());
    }
}
