//! `scripts/bench`: the real stack, durable, measured against PostgreSQL alone and against its peers, in the same run.

mod anonymous;
mod applications;
mod better_auth;
mod comparison;
mod connection;
mod console;
mod delivered;
mod distance;
mod events;
mod far_database;
mod history;
mod journey;
mod load;
mod peer;
mod phases;
mod postfix;
mod provider;
mod report;
mod route;
mod run;
mod setups;
mod smtp_client;
mod smtp_sink;
mod soak;
mod sustained;
mod tables;
mod turns;
mod usage;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use onceword_testkit::Profile;

use crate::release::{Release, checked_binaries};
use comparison::Comparison;
use report::Report;
use run::Run;

#[derive(clap::Args)]
pub struct Options {
    /// Each run has fresh servers, and takes about twenty minutes
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Besides the sustained rate, measure only these
    #[arg(long, value_delimiter = ',', num_args = 0..)]
    only: Option<Vec<Phase>>,
    /// How long a round of load lasts
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=120))]
    seconds: u64,
    /// Measure the four binaries in this folder, and do not build the working tree's
    #[arg(long, value_name = "FOLDER")]
    binaries: Option<PathBuf>,
    /// How many messages the phase `console` stores. That phase runs only when --only names it
    #[arg(long, value_name = "COUNT", default_value_t = 10_000_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(100_000..=1_000_000_000))]
    console_messages: u64,
    /// How long the phase `soak` lasts. That phase runs only when --only names it
    #[arg(long, value_name = "MINUTES", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..=1440))]
    soak_minutes: u32,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Measure the release and the working tree in turns, and print their ratios. It runs only the phases
    /// floor, latency, serve, slow-provider, overload and journey
    #[arg(long)]
    against_release: bool,
    #[command(flatten)]
    release: Release,
}

/// In the order in which they run. `Stored` needs the tables to hold under 100,000 signups.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Phase {
    Floor,
    Latency,
    Idle,
    Serve,
    Peer,
    Stored,
    SlowProvider,
    Backlog,
    Overload,
    BlockedDomains,
    Applications,
    Anonymous,
    Journey,
    Events,
    Setups,
    Postfix,
    FarDatabase,
    Soak,
    Console,
    Flood,
}

pub async fn run(options: Options) -> Result<()> {
    let current = match &options.binaries {
        Some(folder) => checked_binaries(folder)?,
        None => Profile::default().built_folder().await?,
    };
    if options.against_release {
        return compare(&options, [&options.release.binaries().await?, &current]).await;
    }
    let mut report = Report::default();
    for number in 1..=options.runs {
        eprintln!("==> Run {number} of {}", options.runs);
        measure(&options, &current, &mut report).await?;
    }
    if options.json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        report.print_table();
    }
    Ok(())
}

/// `binaries` are the release's and the working tree's.
async fn compare(options: &Options, binaries: [&Path; 2]) -> Result<()> {
    let (mut reports, mut order) = (<[Report; 2]>::default(), [0, 1]);
    for number in 1..=options.runs {
        for side in order {
            eprintln!("==> Run {number} of {}: {}", options.runs, ["the release", "the working tree"][side]);
            measure(options, binaries[side], &mut reports[side]).await?;
        }
        // A machine that slows down over time must not always favour the same side.
        order.reverse();
    }
    let [release, working_tree] = reports;
    let comparison = Comparison::new(release, working_tree);
    if options.json {
        println!("{}", serde_json::to_string_pretty(&comparison)?);
    } else {
        comparison.print_table();
    }
    Ok(())
}

/// One run, on servers of its own.
async fn measure(options: &Options, binaries: &Path, report: &mut Report) -> Result<()> {
    use Phase::*;
    let is_wanted = |phase: &&Phase| {
        let is_compared = matches!(phase, Floor | Latency | SlowProvider | Overload | Journey | Serve);
        let is_long = matches!(phase, Soak | Console);
        let is_chosen = options.only.as_ref().map_or(!is_long, |only| only.contains(phase));
        // Both sides must run the same phases, or their tables would differ in size.
        is_chosen && (is_compared || !options.against_release)
    };
    let mut run = Run::start(binaries, Duration::from_secs(options.seconds), is_wanted(&&Floor)).await?;
    for phase in Phase::value_variants().iter().filter(is_wanted) {
        match phase {
            // It has run already, before any service had work to do.
            Floor => Ok(()),
            Latency => run.latency().await,
            Idle => run.idle().await,
            Serve => run.serve().await,
            Peer => run.peer().await,
            Stored => run.stored().await,
            SlowProvider => run.slow_provider().await,
            Backlog => run.backlog().await,
            Overload => run.overload().await,
            BlockedDomains => run.blocked_domains().await,
            Applications => run.applications().await,
            Anonymous => run.anonymous().await,
            Journey => run.journey().await,
            Events => run.events().await,
            Setups => run.setups().await,
            Postfix => run.postfix().await,
            FarDatabase => run.far_database().await,
            Soak => run.soak(options.soak_minutes).await,
            Console => run.console(options.console_messages).await,
            Flood => run.flood().await,
        }?;
    }
    let build = if options.binaries.is_some() { "given" } else { Profile::default().name() };
    report.describe(&run.stack, build).await?;
    report.add(run.figures);
    Ok(())
}
