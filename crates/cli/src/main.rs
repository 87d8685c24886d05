//! The operator's command. Results go to standard output, and all else to standard error.

// Unlike the standard macros, its own do not panic once a reader such as `head` has left.
#[macro_use(eprintln)]
extern crate anstream;

#[macro_use]
mod output;

mod after_move;
mod after_restore;
mod api_keys;
mod bounces;
mod check;
mod console;
mod database_advice;
mod doctor;
mod erase;
mod events;
mod explain;
mod export;
mod init;
mod keys;
mod limits;
mod migrate;
mod operator;
mod person;
mod serve;
mod stats;
mod suppressions;
mod switches;
mod templates;

use std::convert::identity;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use onceword_contracts::AppName;
use onceword_settings::SettingsFile;

use crate::operator::{Operator, is_not_set_up};

#[derive(Parser)]
#[command(name = "onceword", version, about)]
struct Arguments {
    #[command(flatten)]
    settings: SettingsFile,
    /// The application to work on [default: every one for explain, stats, export and erase, else `default`]
    #[arg(long, global = true, value_name = "NAME")]
    app: Option<AppName>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a commented settings file, with fresh keys and the credentials in files beside it
    Init(Box<init::Command>),
    /// Run the api, the relay and the sender in one process. Without broker.url it needs only PostgreSQL
    Serve(serve::Command),
    /// Serve the web console for support staff and editors, or manage its keys
    Console(console::Command),
    /// Bring the database up to date, and publish the built-in templates
    Migrate(migrate::Command),
    /// End every session, proof, link and waiting mail in a disk snapshot. The services notice other restores
    AfterRestore,
    /// Keep everything in a database that was moved, as by pg_upgrade, while the services were stopped
    AfterMove,
    /// List every mistake in the settings. It needs no secret and no server
    Check,
    /// Check the settings and everything that they name. Only --send-to sends mail
    Doctor(doctor::Command),
    /// Tell what became of the mail for an address or id, and what to do about it
    Explain(explain::Command),
    /// Show how much of the last day's mail was delivered, bounced and used
    Stats(stats::Command),
    /// Record the bounces and complaints that come back as mail
    #[command(subcommand)]
    Bounces(bounces::Command),
    /// Show and clear the quotas of an address, an IP address or the deployment
    Limits(limits::Command),
    /// Pause signups or resends, or admit a share of signups, without a restart
    Switches(switches::Command),
    /// Resume the event webhook, and post again what was given up
    #[command(subcommand)]
    Events(events::Command),
    /// Print everything that is stored about a person, as JSON, without any code, token or link
    Export { address: String },
    /// Remove a person from every table
    Erase { address: String },
    /// Show, rotate and replace the keys that protect stored data
    #[command(subcommand)]
    Keys(keys::Command),
    /// Manage the keys that application backends call with
    #[command(subcommand)]
    ApiKeys(api_keys::Command),
    /// Show, add and lift the suppression of an address
    #[command(subcommand)]
    Suppressions(suppressions::Command),
    /// Write, check, publish and roll out versions of the mails
    #[command(subcommand)]
    Templates(templates::Command),
}

fn main() -> ExitCode {
    let Arguments { settings, app, json, command } = Arguments::parse();
    let is_server = matches!(&command, Command::Serve(_))
        || matches!(&command, Command::Console(console) if console.is_server());
    if is_server && json {
        let advice = "a server prints no result; leave out --json, or run `onceword check --json`";
        Arguments::command().error(ErrorKind::ArgumentConflict, advice).exit();
    }
    output::choose(json);
    let is_for_all = matches!(
        command,
        Command::Init(_)
            | Command::Serve(_)
            | Command::Console(_)
            | Command::Migrate(_)
            | Command::Check
            | Command::AfterRestore
            | Command::AfterMove
            | Command::Keys(_)
            | Command::Bounces(_)
    );
    if is_for_all && app.is_some() {
        let advice = "this command works on all applications at once; leave out --app";
        Arguments::command().error(ErrorKind::ArgumentConflict, advice).exit();
    }
    let means_default = app.is_none()
        && !is_for_all
        && !matches!(
            command,
            Command::Explain(_)
                | Command::Export { .. }
                | Command::Erase { .. }
                | Command::Stats(_)
                | Command::Doctor(_)
                | Command::ApiKeys(api_keys::Command::Confirm)
        );
    let operator = || {
        let operator = Operator { app: app.clone(), ..Operator::load(&settings)? };
        if means_default && operator.settings.apps.are_several() {
            eprintln!("This is for the application `default` alone. --app NAME chooses another.");
        }
        anyhow::Ok(operator)
    };
    // The other commands can work without settings, or say so themselves.
    let needs_settings = !matches!(command, Command::Init(_) | Command::Serve(_) | Command::Templates(_));
    let lacks_settings = needs_settings && is_not_set_up(&settings);
    let failure =
        if let Command::Bounces(_) = command { bounces::TRY_AGAIN.into() } else { ExitCode::FAILURE };
    let outcome = (|| match command {
        Command::Init(command) => command.run(&settings),
        Command::Serve(command) => command.run(&settings).map(Into::into),
        Command::Console(command) => command.run(&settings, operator),
        Command::Migrate(command) => command.run(&operator()?, migrate::Voice::Terminal),
        Command::AfterRestore => after_restore::run(&operator()?),
        Command::AfterMove => after_move::run(&operator()?),
        Command::Check => check::run(&settings),
        Command::Doctor(command) => command.run(operator()),
        Command::Explain(command) => command.run(&operator()?),
        Command::Stats(command) => command.run(&operator()?),
        Command::Bounces(command) => command.run(operator),
        Command::Limits(command) => command.run(&operator()?),
        Command::Switches(command) => command.run(&operator()?),
        Command::Events(command) => command.run(&operator()?),
        Command::Export { address } => export::run(&operator()?, &address),
        Command::Erase { address } => erase::run(&operator()?, &address),
        Command::Keys(command) => command.run(operator),
        Command::ApiKeys(command) => command.run(&operator()?),
        Command::Suppressions(command) => command.run(&operator()?),
        Command::Templates(command) => command.run(operator),
    })();
    if let Err(error) = outcome.map(|result| output::result(&result)) {
        let error = error.downcast().map_or_else(identity, database_advice::advise);
        eprintln!("error: {error:#}");
        if lacks_settings {
            eprintln!(
                "There is no {} here. Run `onceword init`, or give --config.",
                settings.path().display()
            );
        }
        return failure;
    }
    ExitCode::SUCCESS
}
