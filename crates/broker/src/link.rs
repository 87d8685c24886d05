//! Connections, and the queues that each end declares so that either can start first.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use lapin::options::QueueDeclareOptions;
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::tcp::OwnedTLSConfig;
use lapin::types::{AMQPValue, FieldTable};
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{Channel, Connection, ConnectionProperties, DefaultConnectionBuilder};
use onceword_contracts::{Queue, Secret};

const DEAD_LETTER_QUEUE: &str = "onceword.dead";

/// A broker under a memory or disk alarm stops answering without closing anything.
const DEADLINE: Duration = Duration::from_secs(10);
const HEARTBEAT_SECONDS: u16 = 15;

/// Where the broker is. It has no `Debug`: the URL holds a password.
#[derive(Clone)]
pub struct Broker {
    uri: AMQPUri,
    ca_cert: Option<Secret>,
}

impl Broker {
    pub fn new(url: &Secret, ca_cert: Option<Secret>) -> anyhow::Result<Self> {
        // The parser's own error may quote the URL.
        let mut uri: AMQPUri = url.expose().parse().map_err(|_| {
            anyhow!("the setting broker.url must look like amqp://user:password@host:5672/vhost")
        })?;
        if let Some(pem) = &ca_cert {
            ensure!(
                uri.scheme == AMQPScheme::AMQPS,
                "the setting broker.ca_cert is given, but broker.url does not begin with amqps://"
            );
            ensure!(
                pem.expose().contains("-----BEGIN CERTIFICATE-----"),
                "the setting broker.ca_cert holds no PEM certificate; a path is written {{ file = \"path\" }}"
            );
        }
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        Ok(Self { uri, ca_cert })
    }

    /// Connects just for this. Like each service, it declares the queue if it is missing.
    pub async fn inspect(&self, queue: Queue) -> anyhow::Result<QueueState> {
        let link = self.link("inspector", queue).await?;
        within_deadline(async {
            let state = link.declare_own_queue().await?;
            link.connection.close(REPLY_SUCCESS, "done".into()).await?;
            Ok(state)
        })
        .await
    }

    /// Each link has its own connection, so that a blocked publisher cannot hold up an ack.
    pub(crate) async fn link(&self, role: &str, queue: Queue) -> anyhow::Result<Link> {
        let name = format!("onceword {queue} {role}");
        let cert_chain = self.ca_cert.as_ref().map(|pem| pem.expose().to_owned());
        let builder = DefaultConnectionBuilder::new()?
            .with_uri(self.uri.clone())
            .with_tls_config(OwnedTLSConfig { identity: None, cert_chain })
            .with_properties(ConnectionProperties::default().with_connection_name(name.into()));
        within_deadline(async {
            let connection = builder.connect().await?;
            let link = Link { channel: connection.create_channel().await?, connection, queue };
            link.declare(DEAD_LETTER_QUEUE, &[("x-max-length", AMQPValue::LongInt(10_000))]).await?;
            link.declare_own_queue().await?;
            Ok(link)
        })
        .await
        .context("cannot connect to the broker")
    }
}

#[derive(Debug, Clone, Copy)]
pub struct QueueState {
    /// Deliveries that no consumer has yet.
    pub waiting: u32,
    pub consumers: u32,
}

pub(crate) struct Link {
    pub connection: Connection,
    pub channel: Channel,
    pub queue: Queue,
}

impl Link {
    /// The arguments can never change, as declaring a queue with others fails; operators tune by policy.
    pub async fn declare_own_queue(&self) -> anyhow::Result<QueueState> {
        let arguments = [
            ("x-dead-letter-exchange", text("")),
            ("x-dead-letter-routing-key", text(DEAD_LETTER_QUEUE)),
            // The default differs between versions. What passes the limit is published again by the sweep.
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
