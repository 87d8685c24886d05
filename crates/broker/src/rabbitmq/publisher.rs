use std::time::Duration;

use anyhow::ensure;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::{BasicProperties, Channel, Confirmation, Event};
use onceword_contracts::{Envelope, Queue};
use tokio::sync::Mutex;

use super::link::{Link, within_deadline};
use super::{Broker, QueueState};

const PERSISTENT: u8 = 2;
const ALARM_POLL: Duration = Duration::from_millis(50);

/// RabbitMQ is short of memory or disk, and has stopped reading from publishers. It holds the broker's reason.
#[derive(Debug, Clone, thiserror::Error)]
#[error("RabbitMQ has raised an alarm ({0}) and blocks all publishers")]
pub struct Alarm(String);

/// A call that meets an alarm fails at once, with an [`Alarm`].
pub struct Publisher {
    link: Link,
    /// A channel can have confirms or transactions, not both.
    probes: Channel,
    events: Mutex<BoxStream<'static, Event>>,
}

impl Publisher {
    pub async fn connect(broker: &Broker, queue: Queue) -> anyhow::Result<Self> {
        Self::on(broker.link("publisher", queue).await?).await
    }

    pub(crate) async fn on(link: Link) -> anyhow::Result<Self> {
        let events = Mutex::new(link.connection.events_listener().boxed());
        within_deadline(async {
            link.channel.confirm_select(ConfirmSelectOptions::default()).await?;
            let probes = link.connection.create_channel().await?;
            probes.tx_select().await?;
            Ok(Self { link, probes, events })
        })
        .await
    }

    pub fn is_connected(&self) -> bool {
        self.link.channel.status().connected() && self.link.connection.status().connected()
    }

    /// Succeeds once the queue has stored every envelope. A returned message can be attached to any
    /// confirm, so one failure fails the batch.
    pub async fn publish(&self, envelopes: &[Envelope]) -> anyhow::Result<()> {
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
        let properties = BasicProperties::default()
            .with_delivery_mode(PERSISTENT)
            .with_content_type("application/json".into());
        let publish = async |envelope: &Envelope| {
            let queue = self.link.queue.broker_name().into();
            let body = serde_json::to_vec(envelope)?;
            let confirm =
                self.link.channel.basic_publish("".into(), queue, options, &body, properties.clone()).await?;
            ensure!(
                matches!(confirm.await?, Confirmation::Ack(None)),
                "the broker refused or returned a message"
            );
            Ok(())
        };
        self.ask(futures_util::future::try_join_all(envelopes.iter().map(publish))).await.map(drop)
    }

    /// Finds out whether publishing is allowed now. RabbitMQ tells only a connection that publishes about an
    /// alarm, so this publishes to no queue and rolls back, which does not count as an unroutable message.
    pub async fn probe(&self) -> anyhow::Result<()> {
        self.ask(async {
            let options = BasicPublishOptions::default();
            let properties = BasicProperties::default();
            self.probes.basic_publish("".into(), "".into(), options, b"probe", properties).await?;
            Ok(self.probes.tx_rollback().await?)
        })
        .await
    }

    /// Declares the queue again if it was deleted.
    pub async fn queue_state(&self) -> anyhow::Result<QueueState> {
        self.ask(self.link.declare_own_queue()).await
    }

    /// Returns when the alarm or the connection has ended. The broker's heartbeats go on during an alarm, so a
    /// link that falls silent ends this too.
    pub async fn wait_out_alarm(&self) {
        while self.link.connection.status().blocked() && self.is_connected() {
            tokio::time::sleep(ALARM_POLL).await;
        }
    }

    pub async fn close(self) {
        self.link.close().await;
    }

    async fn ask<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        tokio::select! {
            biased;
            Some(alarm) = self.next_alarm() => Err(alarm.into()),
            answer = within_deadline(work) => answer,
        }
    }

    async fn next_alarm(&self) -> Option<Alarm> {
        let mut events = self.events.lock().await;
        loop {
            if let Event::ConnectionBlocked(reason) = events.next().await? {
                return Some(Alarm(reason));
            }
        }
    }
}
