//! One deployment under measurement, with its load, its provider and the figures noted so far.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use onceword_testkit::{Durability, Scratch, Servers, Service, Stack, StackBuilder, wait_until};

use super::delivered::Delivered;
use super::load::{Load, Pace, Round};
use super::provider::{Provider, Wire};
use super::report::{Figure, Target};
use super::tables;

pub(super) const WARM_UP: Pace = Pace::Sustained { lasting: Duration::from_secs(2) };

pub struct Run {
    pub figures: Vec<Figure>,
    /// Mails a second, which the later phases are compared with.
    pub(super) rate: f64,
    /// The length of a round.
    pub(super) lasting: Duration,
    pub(super) load: Arc<Load>,
    pub stack: Stack,
    /// Has the servers and the binaries.
    pub(super) builder: StackBuilder,
    _logs: Scratch,
}

impl Run {
    /// Measures the floor if asked to, and then the sustained rate of these binaries on a database of their own.
    pub async fn start(binaries: &Path, lasting: Duration, with_floor: bool) -> Result<Self> {
        let servers = Servers::start(Durability::Fsync).await?;
        let builder = Stack::builder().servers(servers).binaries(binaries).without_mailpit();
        let floor = if with_floor { Some(tables::floor(&builder, lasting).await?) } else { None };
        let mut run = Self::open(builder, Wire::Http, lasting).await?;
        run.three_services(floor).await.map(|()| run)
    }

    /// Another deployment on the same servers, with an empty database and its own provider.
    pub(super) async fn beside(
        &self,
        wire: Wire,
        change: impl FnOnce(StackBuilder) -> StackBuilder,
    ) -> Result<Self> {
        Self::open(change(self.builder.clone()), wire, self.lasting).await
    }

    async fn open(builder: StackBuilder, wire: Wire, lasting: Duration) -> Result<Self> {
        let (provider, logs) = (Provider::start().await?, Scratch::new()?);
        let stack = provider.add_to(builder.clone(), wire).logs(logs.path()).start().await?;
        let api_address = stack.replica(Service::Api).url().replace("http://", "");
        let load = Load::new(api_address, vec![stack.api_key().to_owned()], provider)?;
        Ok(Self { figures: Vec::new(), rate: 0.0, lasting, load, stack, builder, _logs: logs })
    }

    /// A whole round, as fast as mail leaves.
    pub(super) fn sustained(&self) -> Pace {
        Pace::Sustained { lasting: self.lasting }
    }

    /// Sends, and waits until every accepted mail has reached the provider and is recorded as sent.
    pub(super) async fn deliver(&self, round: impl Into<Round>) -> Result<Delivered> {
        let delivered = self.load.deliver(round.into()).await?;
        self.wait_until_recorded().await.map(|()| delivered)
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
