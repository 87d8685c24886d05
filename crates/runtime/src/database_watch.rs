//! Asks once a second whether the database is still the one that the services left, and still fits the settings.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use onceword_contracts::Timestamp;
use onceword_store::last_seen::{self, Change};
use onceword_store::{Connection, PoolOptions, Result, StoreError, disk, transaction};
use tokio::sync::mpsc;

use crate::{InForce, Service};

const INTERVAL: Duration = Duration::from_secs(1);
/// Requests wait for the clean-up, so a database that has just come back is asked sooner.
const INTERVAL_AFTER_FAILURE: Duration = Duration::from_millis(200);
/// For one statement of a clean-up in a large database.
const PATIENCE: Duration = Duration::from_hours(1);

type Work = dyn Fn(&mut Connection, Change) -> Result<String> + Send + Sync;

/// Set by the part of the process that can clean up after a restore. A process without one waits for another.
#[derive(Clone, Default)]
pub struct CleanUp(Arc<OnceLock<Box<Work>>>);

impl CleanUp {
    /// `work` runs in a transaction, and says what it did.
    pub fn set(&self, work: impl Fn(&mut Connection, Change) -> Result<String> + Send + Sync + 'static) {
        _ = self.0.set(Box::new(work));
    }

    /// `None` if there was nothing to do, as when another process came first.
    fn run(&self, options: &PoolOptions, remembered: Option<Timestamp>) -> Result<Option<String>> {
        let work = self.0.get().ok_or(StoreError::NotCleanedUp)?;
        transaction(&mut onceword_store::connect(options, PATIENCE)?, |conn| {
            last_seen::lock(conn)?;
            let Some(change) = last_seen::change(conn, remembered)? else { return Ok(None) };
            last_seen::accept(conn, remembered)?;
            work(conn, change).map(Some)
        })
    }
}

/// Rings `misfits` while the settings in force do not fit the database.
pub(crate) async fn run(in_force: InForce<Service>, misfits: mpsc::Sender<()>) {
    let mut remembered = None;
    let mut last_warning = None;
    loop {
        let pause = match step(&in_force.get(), &mut remembered).await {
            Ok(()) => {
                last_warning = None;
                INTERVAL
            }
            Err(StoreError::WrongSettings(_)) => {
                _ = misfits.try_send(());
                INTERVAL
            }
            // Other loops report an outage.
            Err(
                StoreError::Unreachable(_)
                | StoreError::ReadOnly(_)
                | StoreError::NoStandby
                | StoreError::NotMigrated,
            ) => INTERVAL_AFTER_FAILURE,
            Err(error) => {
                let warning = error.to_string();
                if last_warning.replace(warning.clone()).as_ref() != Some(&warning) {
                    tracing::warn!(error = warning, "cannot confirm the database yet");
                }
                INTERVAL_AFTER_FAILURE
            }
        };
        tokio::time::sleep(pause).await;
    }
}

/// `remembered` is the database's own record of when it was last seen. If that goes back, commits were lost.
async fn step(service: &Service, remembered: &mut Option<Timestamp>) -> Result<()> {
    service.database.check_requirements().await?;
    let earlier = *remembered;
    let renew = move |conn: &mut _| disk::tell_if_full(conn).and_then(|()| last_seen::renew(conn, earlier));
    if let Some(at) = service.database.run("note running", renew).await? {
        *remembered = Some(at);
        return Ok(());
    }
    let clean_up = service.clean_up.clone();
    let options = service.database.options().clone();
    let cleaning = tokio::task::spawn_blocking(move || clean_up.run(&options, earlier));
    if let Some(done) = cleaning.await.map_err(|_| StoreError::Failed("the clean-up panicked".into()))?? {
        tracing::warn!(
            "this database is not the one that the services left. {done} Run `onceword doctor` for what is left to check."
        );
    }
    Ok(())
}
