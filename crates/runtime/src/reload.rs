//! Keeps the work going, and puts new settings in force: on SIGHUP, and when a file that they name changes.
//!
//! New settings get new work, prepared as at a start. Only when that has passed is the old work stopped, and it then
//! finishes what it has in flight beside the new. So a mistake changes nothing.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use onceword_settings::{Settings, SettingsFile, changed_files};
use onceword_store::StoreError;
use tokio::signal::unix::Signal;
use tokio::sync::mpsc;

use crate::settings_report::Report;
use crate::{InForce, Service, database_watch};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Plan<'a, Prepare> {
    pub file: &'a SettingsFile,
    pub operator_listen: fn(&Settings) -> SocketAddr,
    pub exports_telemetry: bool,
    pub prepare: Prepare,
}

impl<Work, Prepare: AsyncFn(Service) -> anyhow::Result<Work>> Plan<'_, Prepare> {
    /// Boxed, because copies of it would fill the stack.
    pub async fn work_of(&self, service: &Service) -> anyhow::Result<Pin<Box<Work>>> {
        service.settings.staging_notices().iter().for_each(|notice| tracing::warn!("{notice}"));
        service.is_as_at_start("operator_listen", (self.operator_listen)(&service.settings));
        service.is_as_at_start("telemetry", &service.settings.telemetry);
        if self.exports_telemetry {
            service.is_as_at_start("outbound.proxy, for OTLP", service.settings.outbound.proxy_url().ok());
        }
        Box::pin((self.prepare)(service.clone())).await.map(Box::pin)
    }
}

/// Returns when all work has ended. The first error ends it as SIGTERM would.
pub(crate) async fn work<Work: Future<Output = anyhow::Result<()>>>(
    plan: Plan<'_, impl AsyncFn(Service) -> anyhow::Result<Work>>,
    in_force: InForce<Service>,
    first: Pin<Box<Work>>,
    hangups: Signal,
) -> anyhow::Result<()> {
    let exiting = in_force.get().exiting.clone();
    let (started, mut starting) = mpsc::unbounded_channel();
    let reloader =
        Reloader { plan, in_force, started, report: Report::new(), wanted: None, has_new_secrets: false };
    let reloading = async {
        let misfit = exiting.run_until_cancelled(reloader.run(hangups)).await;
        exiting.cancel();
        misfit.map_or(Ok(()), |misfit| Err(misfit.into()))
    };
    let working = async {
        let mut works = FuturesUnordered::from_iter([first]);
        let mut outcome = Ok(());
        loop {
            tokio::select! {
                Some(work) = starting.recv() => works.push(work),
                Some(worked) = works.next() => if worked.is_err() {
                    exiting.cancel();
                    outcome = outcome.and(worked);
                },
                else => return outcome,
            }
        }
    };
    let (fits, worked): (anyhow::Result<()>, _) = tokio::join!(reloading, working);
    fits.and(worked).inspect(|()| tracing::info!("stopped"))
}

struct Reloader<'a, Prepare, Work> {
    plan: Plan<'a, Prepare>,
    in_force: InForce<Service>,
    started: mpsc::UnboundedSender<Pin<Box<Work>>>,
    report: Report,
    /// Settings that were read and refused. The file of a secret that they name may yet arrive.
    wanted: Option<Arc<Settings>>,
    has_new_secrets: bool,
}

impl<Work, Prepare: AsyncFn(Service) -> anyhow::Result<Work>> Reloader<'_, Prepare, Work> {
    /// Returns only if the settings no longer fit the database.
    async fn run(mut self, mut hangups: Signal) -> StoreError {
        self.report.in_force(&self.in_force.get());
        let (misfits, mut misfit) = mpsc::channel(1);
        tokio::spawn(database_watch::run(self.in_force.clone(), misfits));
        let mut pauses = ExponentialBuilder::new().without_max_times().build();
        let mut retry_at = None;
        loop {
            let (is_asked, is_misfit) = tokio::select! {
                _ = hangups.recv() => (true, false),
                // A new key may be in its file, and not noticed yet.
                Some(()) = misfit.recv() => (false, true),
                () = tokio::time::sleep(LOOK_EVERY) => {
                    let changed = tokio::task::spawn_blocking(changed_files).await.unwrap_or_default();
                    if changed.is_empty() && retry_at.is_none_or(|at| Instant::now() < at) {
                        continue;
                    }
                    let (own, others): (Vec<_>, Vec<_>) = changed.iter().partition(|it| *it == self.plan.file.path());
                    self.has_new_secrets |= !others.is_empty();
                    (!own.is_empty(), false)
                }
            };
            self.has_new_secrets |= is_misfit;
            let errors = self.reload(is_asked).await;
            errors.iter().take(1).for_each(|error| self.report.refused(error));
            if errors
                .iter()
                .filter_map(anyhow::Error::downcast_ref)
                .any(|it| !matches!(it, StoreError::WrongSettings(_)))
            {
                retry_at = pauses.next().map(|pause| Instant::now() + pause);
            } else {
                (retry_at, pauses) = (None, ExponentialBuilder::new().without_max_times().build());
            }
            if is_misfit
                && let Err(misfit @ StoreError::WrongSettings(_)) =
                    self.in_force.get().database.check_requirements().await
            {
                return misfit;
            }
        }
    }

    /// Reads the settings file only when asked to, as somebody may be in the middle of editing it.
    async fn reload(&mut self, is_asked: bool) -> Vec<anyhow::Error> {
        let mut errors = Vec::new();
        if is_asked {
            (self.report.last_refusal, self.report.is_file_refused) = (None, true);
            self.wanted = self.plan.file.load().map(Arc::new).map_err(|error| errors.push(error)).ok();
        }
        if let Some(wanted) = self.wanted.clone() {
            errors.extend(self.switch_to(wanted).await.err());
        }
        // A mistake in the settings must not hold up a renewed certificate.
        if self.has_new_secrets {
            errors.extend(self.switch_to(self.in_force.get().settings.clone()).await.err());
        }
        errors
    }

    async fn switch_to(&mut self, settings: Arc<Settings>) -> anyhow::Result<()> {
        let old = self.in_force.get();
        let new = old.next(settings)?;
        let work = self.plan.work_of(&new).await?;
        new.database.check_requirements().await?;
        _ = self.started.send(work);
        old.stopping.cancel();
        self.has_new_secrets = false;
        self.report.is_file_refused &= self.wanted.take_if(|it| Arc::ptr_eq(it, &new.settings)).is_none();
        self.report.reloaded(&new);
        self.in_force.replace(new);
        Ok(())
    }
}
