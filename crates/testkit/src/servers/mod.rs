//! Real servers, each on loopback, with its data in a temporary folder.

mod dnsmasq;
mod mailpit;
mod pgbouncer;
mod postfix;
mod postgres;
mod rabbitmq;
mod rabbitmq_node;
mod tinyproxy;

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio::process::Command;
use tokio::sync::OnceCell;

pub use dnsmasq::Dnsmasq;
pub use mailpit::Mailpit;
pub use pgbouncer::PgBouncer;
pub use postfix::Postfix;
pub(crate) use postgres::with_connection;
pub use postgres::{Durability, Postgres, Role};
pub use rabbitmq::RabbitMq;
pub use tinyproxy::Tinyproxy;

use crate::{CliOutput, Profile, Scratch, isolated, random_key, variable};

const EMPTY_TEMPLATE: &str = "template1";
const MIGRATED_TEMPLATE: &str = "migrated_template";

/// The database and broker under any number of stacks.
#[derive(Debug)]
pub struct Servers {
    pub postgres: Postgres,
    pub rabbitmq: RabbitMq,
    /// Databases and virtual hosts whose stacks are gone. `Drop` cannot wait, so the next stack removes them.
    abandoned: Mutex<Vec<String>>,
    migrated_template: OnceCell<()>,
    _logs: Option<Scratch>,
}

impl Servers {
    /// The servers that all tests of one process share. Never stop them: cut a [`crate::Proxy`] instead.
    pub async fn shared() -> Result<Arc<Self>> {
        static SHARED: OnceCell<Arc<Servers>> = OnceCell::const_new();
        SHARED.get_or_try_init(|| Self::start(Durability::Fast)).await.cloned()
    }

    /// Servers of one's own, which may be stopped and restarted.
    pub async fn start(durability: Durability) -> Result<Arc<Self>> {
        let logs = Scratch::new()?;
        let servers = Self::boot(durability, 1, logs.path()).await?;
        Ok(Arc::new(Self { _logs: Some(logs), ..servers }))
    }

    /// Like [`Self::start`], with logs that outlive the servers.
    pub async fn start_logging_to(durability: Durability, logs: &Path) -> Result<Arc<Self>> {
        Self::boot(durability, 1, logs).await.map(Arc::new)
    }

    /// Like [`Self::start_logging_to`], with a RabbitMQ cluster of three nodes.
    pub async fn start_cluster_logging_to(durability: Durability, logs: &Path) -> Result<Arc<Self>> {
        Self::boot(durability, 3, logs).await.map(Arc::new)
    }

    async fn boot(durability: Durability, broker_nodes: usize, logs: &Path) -> Result<Self> {
        let (postgres, rabbitmq) =
            tokio::try_join!(Postgres::create(durability, logs), RabbitMq::create(broker_nodes, logs))?;
        Ok(Self {
            postgres,
            rabbitmq,
            abandoned: Mutex::default(),
            migrated_template: OnceCell::new(),
            _logs: None,
        })
    }

    /// Makes a database and a virtual host, and gives the name of both.
    pub(crate) async fn add_tenant(&self, is_migrated: bool) -> Result<String> {
        let abandoned = std::mem::take(&mut *self.abandoned.lock().unwrap());
        for name in abandoned {
            tokio::try_join!(self.postgres.drop_database(&name), self.rabbitmq.delete_vhost(&name))?;
        }
        let name = format!("onceword_{}", &random_key()[..8]);
        let template = if is_migrated { self.migrated_template().await? } else { EMPTY_TEMPLATE };
        tokio::try_join!(self.postgres.create_database(&name, template), self.rabbitmq.create_vhost(&name))?;
        Ok(name)
    }

    /// Copying a database takes much less work than migrating one.
    async fn migrated_template(&self) -> Result<&'static str> {
        let migrate = async || {
            self.postgres.create_database(MIGRATED_TEMPLATE, EMPTY_TEMPLATE).await?;
            let url = self.postgres.url(Role::Owner, self.postgres.address(), MIGRATED_TEMPLATE);
            let mut command = Command::from(isolated(&Profile::default().binary("onceword").await?));
            CliOutput::of(command.arg("migrate").env(variable("database.url"), url))
                .await?
                .success()
                .map(drop)
        };
        self.migrated_template.get_or_try_init(migrate).await.map(|()| MIGRATED_TEMPLATE)
    }

    pub(crate) fn abandon_tenant(&self, name: &str) {
        self.abandoned.lock().unwrap().push(name.to_owned());
    }
}
