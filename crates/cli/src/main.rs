//! The operator's command. Results go to standard output, and all else to standard error.

mod api_keys;
mod init;
mod keys;
mod migrate;
mod operator;
mod suppressions;
mod templates;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use onceword_service::settings::SettingsFile;

use crate::operator::Operator;

#[derive(Parser)]
#[command(name = "onceword", version, about)]
struct Arguments {
    #[command(flatten)]
    settings: SettingsFile,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a commented settings file, and fresh keys beside it
    Init,
    /// Bring the database up to date, and publish the built-in templates
    Migrate,
    /// Show and rotate the keys that protect stored data
    #[command(subcommand)]
    Keys(keys::Command),
    /// Manage the keys that application backends call with
    #[command(subcommand)]
    ApiKeys(api_keys::Command),
    /// Show and lift the suppression of an address
    #[command(subcommand)]
    Suppressions(suppressions::Command),
    /// Write, check, publish and roll out versions of the mails
    #[command(subcommand)]
    Templates(templates::Command),
}

fn main() -> ExitCode {
    let Arguments { settings, command } = Arguments::parse();
    let operator = || Operator::load(&settings);
    let outcome = (|| match command {
        Command::Init => init::run(settings.path()),
        Command::Migrate => migrate::run(&operator()?),
        Command::Keys(command) => command.run(operator),
        Command::ApiKeys(command) => command.run(&operator()?),
        Command::Suppressions(command) => command.run(&operator()?),
        Command::Templates(command) => command.run(operator),
    })();
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
