use std::sync::Arc;

use anyhow::Context;
use futures_util::StreamExt;
use lapin::Acker;
use lapin::message::Delivery;
use lapin::options::{BasicCancelOptions, BasicConsumeOptions, BasicQosOptions, BasicRejectOptions};
use lapin::types::FieldTable;
use onceword_contracts::{Envelope, Queue};
use tokio_util::task::AbortOnDropHandle;

use super::Broker;
use super::acknowledgements::Acknowledgements;
use super::link::{Link, within_deadline};

pub struct Consumer {
    link: Link,
    deliveries: lapin::Consumer,
    acknowledgements: Arc<Acknowledgements>,
    _sending: AbortOnDropHandle<()>,
}

/// Settles one delivery. On a link that has died this does nothing, and the broker delivers again.
pub struct Receipt {
    tag: u64,
    acker: Acker,
    acknowledgements: Arc<Acknowledgements>,
}

impl Receipt {
    fn new(delivery: Delivery, acknowledgements: &Arc<Acknowledgements>) -> Self {
        acknowledgements.delivered(delivery.delivery_tag);
        Self { tag: delivery.delivery_tag, acker: delivery.acker, acknowledgements: acknowledgements.clone() }
    }

    pub fn ack(self) {
        self.acknowledgements.done(self.tag);
    }

    pub async fn give_back(self) {
        self.reject(BasicRejectOptions { requeue: true }).await;
    }

    pub async fn dead_letter(self) {
        self.reject(BasicRejectOptions { requeue: false }).await;
    }

    async fn reject(self, options: BasicRejectOptions) {
        _ = self.acker.reject(options).await;
        self.acknowledgements.rejected(self.tag);
    }
}

impl Consumer {
    pub async fn connect(broker: &Broker, queue: Queue, prefetch: u16) -> anyhow::Result<Self> {
        let link = broker.link("consumer", queue).await?;
        let subscribe = async {
            link.channel.basic_qos(prefetch, BasicQosOptions::default()).await?;
            let queue = queue.broker_name().into();
            let options = BasicConsumeOptions::default();
            Ok(link.channel.basic_consume(queue, "".into(), options, FieldTable::default()).await?)
        };
        let deliveries = within_deadline(subscribe).await?;
        let acknowledgements = Arc::new(Acknowledgements::new(link.channel.clone(), prefetch));
        let shared = acknowledgements.clone();
        let sending = tokio::spawn(async move { shared.keep_sending().await });
        Ok(Self { link, deliveries, acknowledgements, _sending: AbortOnDropHandle::new(sending) })
    }

    /// The envelope is `None` when it cannot be read. An error ends this consumer.
    pub async fn next(&mut self) -> anyhow::Result<(Option<Envelope>, Receipt)> {
        let delivery = self.deliveries.next().await.context("the broker ended the subscription")??;
        let envelope = serde_json::from_slice::<Envelope>(&delivery.data).ok();
        let receipt = Receipt::new(delivery, &self.acknowledgements);
        Ok((envelope.filter(|envelope| envelope.version == Envelope::VERSION), receipt))
    }

    /// Takes no more deliveries, and gives back those not yet read. Receipts still work.
    pub async fn unsubscribe(&mut self) {
        let cancel = async {
            self.link.channel.basic_cancel(self.deliveries.tag(), BasicCancelOptions::default()).await?;
            while let Some(delivery) = self.deliveries.next().await {
                Receipt::new(delivery?, &self.acknowledgements).give_back().await;
            }
            Ok(())
        };
        // If this fails, closing the connection gives the deliveries back a little later.
        _ = within_deadline(cancel).await;
    }

    /// Sends the pending acks and gives back what was not settled.
    pub async fn close(self) {
        _ = within_deadline(async {
            self.acknowledgements.send_all().await;
            Ok(())
        })
        .await;
        self.link.close().await;
    }
}
