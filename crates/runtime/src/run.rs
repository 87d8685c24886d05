//! The life of a service process.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use onceword_settings::{Settings, SettingsFile, watch_file};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::logs::Logs;
use crate::reload::{self, Plan};
use crate::telemetry::Telemetry;
use crate::{InForce, Service, health};

#[derive(clap::Parser)]
#[command(version)]
struct Arguments {
    #[command(flatten)]
    settings: SettingsFile,
    #[command(flatten)]
    options: RunOptions,
}

// The flags that every service has. A doc comment here would become the text of `--help`.
#[derive(clap::Args)]
pub struct RunOptions {
    /// Check the settings and secrets that this service needs, and exit
    #[arg(long)]
    check: bool,
    /// Reload when the settings file changes, without waiting for SIGHUP
    #[arg(long, env = "ONCEWORD_WATCH_CONFIG")]
    watch_config: bool,
}

/// `prepare` checks what the service needs without connecting to anything, and returns its work. Each reload
/// calls it again.
pub fn run<Work: Future<Output = anyhow::Result<()>>>(
    name: &'static str,
    about: &'static str,
    operator_listen: fn(&Settings) -> SocketAddr,
    prepare: impl AsyncFn(Service) -> anyhow::Result<Work>,
) -> ! {
    let matches = Arguments::command().name(name).about(about).get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    run_with(name, &arguments.settings, &arguments.options, operator_listen, prepare)
}

/// Like [`run`], for a program that reads its own arguments.
pub fn run_with<Work: Future<Output = anyhow::Result<()>>>(
    name: &'static str,
    file: &SettingsFile,
    options: &RunOptions,
    operator_listen: fn(&Settings) -> SocketAddr,
    prepare: impl AsyncFn(Service) -> anyhow::Result<Work>,
) -> ! {
    limit_heaps();
    let logs = Logs::start(name);
    let outcome = (|| {
        if options.watch_config {
            watch_file(file.path());
        }
        let settings = Arc::new(file.load()?);
        install_tls();
        allow_more_connections();
        // Its exporters block, so it is built and shut down outside the runtime.
        let telemetry = Telemetry::start(&logs, &settings.telemetry, &settings.outbound)?;
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(async {
            let hangups = signal(SignalKind::hangup())?;
            let service = Service::first(settings)?;
            let plan = Plan { file, operator_listen, exports_telemetry: telemetry.exports, prepare };
            let work = plan.work_of(&service).await?;
            if options.check {
                tracing::info!("the settings are valid");
                return Ok(());
            }
            stop_on_signal(service.exiting.clone())?;
            let address = operator_listen(&service.settings);
            let in_force = InForce::new(service);
            health::serve(address, in_force.clone(), telemetry.registry())?;
            reload::work(plan, in_force, work, hangups).await
        });
        runtime.shutdown_timeout(Duration::from_secs(1));
        telemetry.shut_down();
        outcome
    })();
    logs.finish(outcome.as_ref().err());
    exit(outcome.is_err().into())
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
