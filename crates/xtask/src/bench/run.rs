//! One deployment under measurement, with its load, its provider and the figures noted so far.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use onceword_templates::{Template, all_built_in};
use onceword_testkit::{Durability, Scratch, Servers, Service, Stack, StackBuilder, wait_until};

use super::load::{Load, Pace, Sent};
use super::provider::{Provider, Wire, address};
use super::report::{Figure, Target};
use super::tables::Sample;

pub(super) const LASTING: Duration = Duration::from_secs(10);
pub(super) const SUSTAINED: Pace = Pace::Sustained { lasting: LASTING };
pub(super) const WARM_UP: Pace = Pace::Sustained { lasting: Duration::from_secs(2) };

pub struct Run {
    pub figures: Vec<Figure>,
    /// Mails a second, which the later phases are compared with.
    pub(super) rate: f64,
    pub(super) sample: Sample,
    pub(super) load: Arc<Load>,
    pub stack: Stack,
    /// Has the servers and the binaries.
    builder: StackBuilder,
    _logs: Scratch,
}

impl Run {
    /// Measures the floor, and then the sustained rate of these binaries on a database of their own.
    pub async fn start(binaries: &Path) -> Result<Self> {
        let (servers, logs) = (Servers::start(Durability::Fsync).await?, Scratch::new()?);
        let builder = Stack::builder().servers(servers).binaries(binaries).without_mailpit();

        let alone = builder.clone().logs(logs.path()).replicas(0).replicas_of(Service::Api, 1);
        let alone = alone.start().await?;
        alone.api().start(&address(0)).await?;
        let sample = Sample::read(&alone).await?;
        // Also for the release: the writes that this leaves behind would else slow only one side.
        let floor = sample.floor(&alone, LASTING).await?;
        drop(alone);

        let mut run = Self::open(builder, Wire::Http, sample).await?;
        run.sustained(floor).await.map(|()| run)
    }

    /// Another deployment on the same servers, with an empty database and its own provider.
    pub(super) async fn beside(
        &self,
        wire: Wire,
        change: impl FnOnce(StackBuilder) -> StackBuilder,
    ) -> Result<Self> {
        Self::open(change(self.builder.clone()), wire, self.sample.clone()).await
    }

    async fn open(builder: StackBuilder, wire: Wire, sample: Sample) -> Result<Self> {
        let (provider, logs) = (Provider::start().await?, Scratch::new()?);
        let stack = provider.add_to(builder.clone(), wire).logs(logs.path()).start().await?;
        let load = Load {
            locales: built_in_locales()?,
            api_address: stack.replica(Service::Api).url().replace("http://", ""),
            api_keys: vec![stack.api_key().to_owned()].into(),
            sends_messages: false.into(),
            provider,
            last_number: 0.into(),
        };
        Ok(Self { figures: Vec::new(), rate: 0.0, sample, load: load.into(), stack, builder, _logs: logs })
    }

    /// Sends, and waits until the provider has every mail that got a 202.
    pub(super) async fn deliver(&self, pace: Pace) -> Result<Delivered> {
        let (accepted, shed): (Vec<_>, _) =
            self.load.send(pace).await?.into_iter().partition(|sent| sent.is_accepted);
        let arrivals =
            self.load.provider.collect(&Vec::from_iter(accepted.iter().map(|sent| sent.number))).await?;
        self.wait_until_recorded().await?;
        let began = accepted.iter().map(|sent| sent.due_at).min().context("nothing was accepted")?;
        Ok(Delivered { began, accepted, arrivals, shed })
    }

    /// Reads only the outbox, so that it adds no scan to those counted.
    pub(super) async fn wait_until_recorded(&self) -> Result<()> {
        let is_empty = async || self.stack.database().value("SELECT NOT EXISTS (SELECT FROM outbox)").await;
        wait_until("the outbox to empty", is_empty).await
    }

    pub(super) async fn stop_all(&self) -> Result<()> {
        for replica in self.stack.all_replicas() {
            replica.stop().await?;
        }
        self.wait_until_disconnected().await
    }

    pub(super) async fn wait_until_disconnected(&self) -> Result<()> {
        let none_left = "SELECT count(*) = 0 FROM pg_stat_activity
                         WHERE usename LIKE 'onceword\\_%' AND datname = current_database()";
        wait_until("connections to end", async || self.stack.database().value(none_left).await).await
    }

    pub(super) async fn start_all(&self) -> Result<()> {
        for replica in self.stack.all_replicas() {
            replica.start().await?;
        }
        Ok(())
    }

    pub(super) fn pids(&self) -> Result<Vec<u32>> {
        self.stack.all_replicas().iter().map(|replica| replica.pid()).collect()
    }

    pub(super) fn note(&mut self, name: &str, label: &str, value: f64, target: Option<Target>) {
        eprintln!("    {label}: {value:.2}");
        self.figures.push(Figure { name: name.into(), label: label.into(), value, target });
    }
}

pub(super) struct Delivered {
    pub began: Instant,
    pub accepted: Vec<Sent>,
    /// One for each of `accepted`.
    pub arrivals: Vec<Instant>,
    pub shed: Vec<Sent>,
}

impl Delivered {
    pub(super) fn count(&self) -> usize {
        self.arrivals.len()
    }

    /// The p50 and p99 from when a request was due until the provider had its mail.
    pub(super) fn latency_ms(&self) -> [f64; 2] {
        let took = self.accepted.iter().zip(&self.arrivals).map(|(sent, arrival)| *arrival - sent.due_at);
        percentiles_ms(took.collect())
    }

    /// From the first request to the last mail.
    pub(super) fn rate(&self) -> f64 {
        self.arrivals
            .iter()
            .max()
            .map_or(0.0, |last| self.arrivals.len() as f64 / (*last - self.began).as_secs_f64())
    }
}

pub(super) fn percentiles_ms(mut times: Vec<Duration>) -> [f64; 2] {
    times.sort();
    [50, 99].map(|percent| {
        times.get(times.len() * percent / 100).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
    })
}

fn built_in_locales() -> Result<Vec<String>> {
    let newest = all_built_in().pop().context("no template is built in")?;
    Ok(Template::compile(&newest)?.locales().map(str::to_owned).collect())
}
