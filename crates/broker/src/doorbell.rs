//! The only choice that differs between a deployment with RabbitMQ and one without.

use std::sync::Arc;

use onceword_contracts::{Envelope, Queue};
use onceword_settings::BrokerSettings;

use crate::channel::Channel;
use crate::{Broker, Consumer, Publisher, channel, rabbitmq};

#[derive(Clone)]
pub enum Doorbell {
    Broker(Broker),
    InProcess([Arc<Channel>; Queue::ALL.len()]),
}

impl Doorbell {
    /// For a relay or a sender in a process of its own.
    pub fn between_processes(settings: &BrokerSettings) -> anyhow::Result<Self> {
        anyhow::ensure!(
            settings.url.is_some(),
            "the setting broker.url is required; to do without RabbitMQ, run `onceword serve`"
        );
        Broker::from_settings(settings).map(Self::Broker)
    }

    /// For a relay and a sender in the same process: the broker if one is set, and else channels.
    pub fn within_process(settings: &BrokerSettings) -> anyhow::Result<Self> {
        match settings.is_set() {
            true => Broker::from_settings(settings).map(Self::Broker),
            false => Ok(Self::InProcess(Default::default())),
        }
    }

    /// `None` for a broker.
    pub fn channel(&self, queue: Queue) -> Option<&Channel> {
        match self {
            Self::Broker(_) => None,
            Self::InProcess(channels) => Some(&channels[queue as usize]),
        }
    }

    /// What spans call it, as their `messaging.system`.
    pub fn system(&self) -> &'static str {
        match self {
            Self::Broker(_) => "rabbitmq",
            Self::InProcess(_) => "in_process",
        }
    }

    pub async fn publisher(&self, queue: Queue) -> anyhow::Result<Publisher> {
        Ok(match self {
            Self::Broker(broker) => {
                Publisher::Broker(rabbitmq::Publisher::connect(broker, queue).await?.into())
            }
            Self::InProcess(channels) => Publisher::InProcess(channels[queue as usize].clone()),
        })
    }

    pub async fn consumer(&self, queue: Queue, prefetch: u16) -> anyhow::Result<Consumer> {
        Ok(match self {
            Self::Broker(broker) => {
                Consumer::Broker(rabbitmq::Consumer::connect(broker, queue, prefetch).await?.into())
            }
            Self::InProcess(channels) => {
                Consumer::InProcess(channel::Consumer::new(channels[queue as usize].clone(), prefetch))
            }
        })
    }

    /// Takes out the deliveries that would end with this process. A broker keeps its own.
    pub fn take_undelivered(&self) -> Vec<Envelope> {
        match self {
            Self::Broker(_) => Vec::new(),
            Self::InProcess(channels) => channels.iter().flat_map(|channel| channel.take_all()).collect(),
        }
    }
}
