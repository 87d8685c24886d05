//! Connections, and the queues that each end declares so that either can start first.

use std::time::Duration;

use anyhow::Context;
use lapin::options::QueueDeclareOptions;
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::tcp::OwnedTLSConfig;
use lapin::types::{AMQPValue, FieldTable};
use lapin::uri::AMQPUri;
use lapin::{Channel, Connection, ConnectionProperties};
use onceword_contracts::{Queue, Secret};

use super::nodes::NodeChoice;
use super::socket::Socket;

const DEAD_LETTER_QUEUE: &str = "onceword.dead";

/// A broker behind a broken network stops answering without closing anything.
const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy)]
pub struct QueueState {
    /// Deliveries that no consumer has yet.
    pub waiting: u32,
    pub consumers: u32,
}

pub(crate) struct Link {
    _socket: Socket,
    _turn: NodeChoice,
    pub connection: Connection,
    pub channel: Channel,
    pub queue: Queue,
}

impl Link {
    pub async fn open(
        node: AMQPUri,
        ca_cert: Option<&Secret>,
        role: &str,
        queue: Queue,
        turn: NodeChoice,
    ) -> anyhow::Result<Self> {
        let name = format!("onceword {queue} {role}");
        let properties = ConnectionProperties::default().with_connection_name(name.into());
        let tls = OwnedTLSConfig { identity: None, cert_chain: ca_cert.map(|pem| pem.expose().to_owned()) };
        let socket = Socket::default();
        let connection = socket.connect(node, tls, properties).await?;
        let channel = connection.create_channel().await?;
        let link = Self { _socket: socket, _turn: turn, connection, channel, queue };
        link.declare(DEAD_LETTER_QUEUE, &[("x-max-length", AMQPValue::LongInt(10_000))]).await?;
        link.declare_own_queue().await?;
        Ok(link)
    }

    /// Sends what is pending and says goodbye, unless an alarm keeps the broker from listening.
    pub async fn close(self) {
        if !self.connection.status().blocked() {
            _ = within_deadline(async { Ok(self.connection.close(REPLY_SUCCESS, "done".into()).await?) })
                .await;
        }
    }

    /// The arguments can never change, as declaring a queue with others fails; operators tune by policy.
    pub async fn declare_own_queue(&self) -> anyhow::Result<QueueState> {
        let arguments = [
            ("x-dead-letter-exchange", text("")),
            ("x-dead-letter-routing-key", text(DEAD_LETTER_QUEUE)),
            // RabbitMQ's default limit differs between versions. The relay's sweep publishes again what
            // exceeds it.
            ("x-delivery-limit", AMQPValue::LongInt(20)),
        ];
        self.declare(self.queue.broker_name(), &arguments).await
    }

    async fn declare(&self, name: &str, arguments: &[(&str, AMQPValue)]) -> anyhow::Result<QueueState> {
        let mut table = FieldTable::default();
        table.insert("x-queue-type".into(), text("quorum"));
        for (key, value) in arguments {
            table.insert((*key).into(), value.clone());
        }
        let queue = self.channel.queue_declare(name.into(), QueueDeclareOptions::durable(), table).await?;
        Ok(QueueState { waiting: queue.message_count(), consumers: queue.consumer_count() })
    }
}

fn text(value: &str) -> AMQPValue {
    AMQPValue::LongString(value.into())
}

pub(crate) async fn within_deadline<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::time::timeout(DEADLINE, work).await.ok().context("the broker did not answer in time")?
}
