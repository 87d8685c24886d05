//! The life of a service process.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use onceword_store::{Database, PoolOptions};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::logs::Logs;
use crate::telemetry::Telemetry;
use crate::{CleanUp, Readiness, database_watch, health};
use onceword_settings::{Settings, SettingsFile};

#[derive(clap::Parser)]
#[command(version)]
struct Arguments {
    #[command(flatten)]
    settings: SettingsFile,
    /// Check the settings and secrets that this service needs, and exit
    #[arg(long)]
    check: bool,
}

#[derive(Clone)]
pub struct Service {
    pub settings: Arc<Settings>,
    pub database: Database,
    pub readiness: Readiness,
    pub clean_up: CleanUp,
    /// Cancelled on SIGTERM or SIGINT: finish what is in flight, and take nothing new.
    pub stopping: CancellationToken,
}

impl Service {
    /// For a part of the process whose faults must not turn requests away. `/readyz` only mentions them.
    pub fn in_background(&self) -> Self {
        Self { readiness: self.readiness.in_background(), ..self.clone() }
    }
}

/// `prepare` checks what the service needs without connecting to anything, and returns its work.
pub fn run<Work: Future<Output = anyhow::Result<()>>>(
    name: &'static str,
    about: &'static str,
    operator_listen: fn(&Settings) -> SocketAddr,
    prepare: impl AsyncFnOnce(Service) -> anyhow::Result<Work>,
) -> ! {
    let matches = Arguments::command().name(name).about(about).get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    run_with(name, &arguments.settings, arguments.check, operator_listen, prepare)
}

/// Like [`run`], for a program that reads its own arguments. With `only_checks`, it exits after `prepare`.
pub fn run_with<Work: Future<Output = anyhow::Result<()>>>(
    name: &'static str,
    settings: &SettingsFile,
    only_checks: bool,
    operator_listen: fn(&Settings) -> SocketAddr,
    prepare: impl AsyncFnOnce(Service) -> anyhow::Result<Work>,
) -> ! {
    limit_heaps();
    let logs = Logs::start(name);
    let outcome = (|| {
        let settings = Arc::new(settings.load()?);
        install_tls();
        allow_more_connections();
        // Its exporters block, so it is built and shut down outside the runtime.
        let telemetry = Telemetry::start(&logs, &settings.telemetry)?;
        settings.staging_notices().iter().for_each(|notice| tracing::warn!("{notice}"));
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(async {
            let pool_options = PoolOptions::from_settings(&settings.database)?;
            let service = Service {
                database: Database::new(pool_options.clone()),
                clean_up: CleanUp::default(),
                settings,
                readiness: Readiness::default(),
                stopping: CancellationToken::new(),
            };
            let work = prepare(service.clone()).await?;
            if only_checks {
                tracing::info!("the settings are valid");
                return Ok(());
            }
            stop_on_signal(service.stopping.clone())?;
            health::serve(operator_listen(&service.settings), service.clone(), telemetry.registry())?;
            work_while_settings_fit(service, pool_options, work).await
        });
        runtime.shutdown_timeout(Duration::from_secs(1));
        telemetry.shut_down();
        outcome
    })();
    logs.finish(outcome.as_ref().err());
    exit(outcome.is_err().into())
}

/// Settings that do not fit the database end the work as a signal would, and are then the process's error.
async fn work_while_settings_fit(
    service: Service,
    pool_options: PoolOptions,
    work: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let stopping = service.stopping.clone();
    let mut work = std::pin::pin!(work);
    tokio::select! {
        worked = &mut work => worked.inspect(|()| tracing::info!("stopped")),
        misfit = database_watch::run(service, pool_options) => {
            stopping.cancel();
            _ = work.await;
            Err(misfit.into())
        }
    }
}

/// Runs no exit handler. OpenSSL's frees what a pool thread that is still connecting uses, which would
/// turn an orderly stop into a crash.
#[expect(unsafe_code)]
fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no precondition.
    unsafe { nix::libc::_exit(status) }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, which we trade for a simpler build")]
fn install_tls() {
    // The only error is that one is installed already.
    _ = rustls::crypto::ring::default_provider().install_default();
}

/// glibc gives threads up to eight heaps for each core, and each keeps what was freed in it. Only as many threads
/// run at once as there are cores. Call it before any thread is started.
#[cfg_attr(target_env = "gnu", expect(unsafe_code))]
fn limit_heaps() {
    #[cfg(target_env = "gnu")]
    if let Ok(cores) = std::thread::available_parallelism() {
        // SAFETY: no other thread is running, so none is allocating.
        unsafe {
            nix::libc::mallopt(nix::libc::M_ARENA_MAX, cores.get().max(2) as i32);
            // Every large allocation would have to merge the "fast bins" first, and each mail makes several.
            nix::libc::mallopt(nix::libc::M_MXFAST, 0);
        }
    }
}

/// The usual soft limit of 1,024 open files is less than a sender's calls in flight.
fn allow_more_connections() {
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

/// How many files and sockets this process may have open.
pub fn open_file_limit() -> usize {
    getrlimit(Resource::RLIMIT_NOFILE).ok().and_then(|(soft, _)| soft.try_into().ok()).unwrap_or(usize::MAX)
}

fn stop_on_signal(stopping: CancellationToken) -> std::io::Result<()> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signals = signal(kind)?;
        let stopping = stopping.clone();
        tokio::spawn(async move {
            signals.recv().await;
            tracing::info!("draining");
            stopping.cancel();
        });
    }
    Ok(())
}
