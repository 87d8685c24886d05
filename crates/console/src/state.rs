//! What every request shares.

use std::sync::Arc;

use onceword_keys::IndexKey;
use onceword_settings::Settings;
use onceword_store::{Connection, Database, last_seen, transaction};
use tokio::sync::Semaphore;

use crate::error::{PageError, Result};
use crate::oidc::Provider;

const RENDERS_AT_ONCE: usize = 2;

pub struct Console {
    pub settings: Arc<Settings>,
    pub index: IndexKey,
    pub oidc: Option<Provider>,
    database: Database,
    renders: Semaphore,
}

impl Console {
    pub fn new(settings: Arc<Settings>, database: Database) -> anyhow::Result<Self> {
        Ok(Self {
            index: IndexKey::from_settings(&settings.keys)?,
            oidc: Provider::new(&settings.console, &settings.outbound)?,
            settings,
            database,
            renders: Semaphore::new(RENDERS_AT_ONCE),
        })
    }

    /// A change and its entry in the log are committed together, or not at all.
    pub async fn transaction<T: Send + 'static>(
        self: &Arc<Self>,
        operation: &'static str,
        work: impl FnOnce(&Self, &mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let console = self.clone();
        let checked = move |conn: &mut Connection| {
            // A restored backup has sessions that were ended.
            last_seen::ensure_unchanged(conn)?;
            work(&console, conn)
        };
        let run = move |conn: &mut Connection| match transaction(conn, checked) {
            // Database errors go through the pool, which replaces its connections if they are dead.
            Err(PageError::Store(error)) => Err(error),
            answer => Ok(answer),
        };
        self.database.run(operation, run).await?
    }

    /// For compiling and rendering templates, which must not hold up other people's pages.
    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let console = self.clone();
        let _turn = self.renders.acquire().await;
        tokio::task::spawn_blocking(move || work(&console))
            .await
            .map_err(|error| PageError::Internal(error.into()))?
    }
}
