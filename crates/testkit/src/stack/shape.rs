//! Three services on RabbitMQ, or copies of `onceword serve` on PostgreSQL alone.

use std::env;
use std::sync::Arc;

use anyhow::Result;

use super::{Replica, Service, Stack};
use crate::Role;

/// Lets the same tests run against either shape.
const VARIABLE: &str = "ONCEWORD_TEST_SHAPE";

const HOLD_OUTBOX: &str = "
    CREATE FUNCTION keep_unpublished() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        NEW.published_at := NULL;
        RETURN CASE WHEN TG_OP = 'INSERT' THEN NEW END;
    END $$;
    CREATE TRIGGER held BEFORE INSERT OR UPDATE ON outbox
        FOR EACH ROW WHEN (NEW.published_at IS NOT NULL) EXECUTE FUNCTION keep_unpublished()";
/// `DROP TRIGGER` takes a weak lock before its strong one, so two at once would deadlock.
const RELEASE_OUTBOX: &str = "LOCK TABLE outbox; DROP TRIGGER IF EXISTS held ON outbox";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    ThreeServices,
    /// Each copy stands for a replica of every service, and there are as many as there would be apis. A stack
    /// that is to have no sender gets an outbox that cannot be published, until [`Stack::add`] adds one.
    OneProcess,
}

impl Default for Shape {
    fn default() -> Self {
        match env::var(VARIABLE).unwrap_or_default().as_str() {
            "" | "three-services" => Self::ThreeServices,
            "one-process" => Self::OneProcess,
            other => panic!("{VARIABLE} is {other}, and not three-services or one-process"),
        }
    }
}

impl Stack {
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// One more copy of `onceword serve`, not yet started, in a stack of either shape. It logs in as the
    /// database's owner, and has no broker.
    pub async fn prepare_serve(&self) -> Result<Arc<Replica>> {
        let binary = self.binary("onceword").await?;
        let mut replicas = self.replicas.lock().unwrap();
        let number = replicas.iter().filter(|replica| replica.shape() == Shape::OneProcess).count() + 1;
        let log = self.logs.join(format!("serve-{number}.log"));
        let variables = self.variables(self.folder(), Role::Owner, None);
        let replica = Arc::new(Replica::new(Service::Api, Shape::OneProcess, binary, log, variables)?);
        replicas.push(replica.clone());
        Ok(replica)
    }

    pub(super) async fn hold_outbox(&self) -> Result<()> {
        self.database.execute(HOLD_OUTBOX).await
    }

    pub(super) async fn release_outbox(&self) -> Result<()> {
        self.database.execute(RELEASE_OUTBOX).await
    }
}
