use anyhow::ensure;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::{BasicProperties, Confirmation};
use onceword_contracts::{Envelope, Queue};

use crate::link::{Broker, Link, within_deadline};

const PERSISTENT: u8 = 2;

pub struct Publisher(Link);

impl Publisher {
    pub async fn connect(broker: &Broker, queue: Queue) -> anyhow::Result<Self> {
        let link = broker.link("publisher", queue).await?;
        within_deadline(async { Ok(link.channel.confirm_select(ConfirmSelectOptions::default()).await?) })
            .await?;
        Ok(Self(link))
    }

    pub fn is_connected(&self) -> bool {
        self.0.channel.status().connected()
    }

    /// Succeeds once the queue has stored every envelope. A returned message can be attached to any
    /// confirm, so one failure fails the batch.
    pub async fn publish(&self, envelopes: &[Envelope]) -> anyhow::Result<()> {
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
        let properties = BasicProperties::default()
            .with_delivery_mode(PERSISTENT)
            .with_content_type("application/json".into());
        let publish = async |envelope: &Envelope| {
            let (queue, body) = (self.0.queue.broker_name().into(), serde_json::to_vec(envelope)?);
            let confirm =
                self.0.channel.basic_publish("".into(), queue, options, &body, properties.clone()).await?;
            ensure!(
                matches!(confirm.await?, Confirmation::Ack(None)),
                "the broker refused or returned a message"
            );
            Ok(())
        };
        let all = futures_util::future::try_join_all(envelopes.iter().map(publish));
        within_deadline(all).await.map(drop)
    }

    /// Deliveries that wait for a consumer. Declares the queue again if it was deleted.
    pub async fn depth(&self) -> anyhow::Result<u32> {
        Ok(within_deadline(self.0.declare_own_queue()).await?.waiting)
    }
}
