//! `onceword templates`. Nothing here needs a key, and only what names a published version needs the database.

mod compare;
mod preview;
mod publish;
mod rollout;
mod sample;
mod versions;

use std::path::PathBuf;

use onceword_contracts::MailKind;
use serde_json::Value;

use crate::operator::Operator;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Copy a version into a folder, to edit as a new one or as a new kind of mail
    New(versions::New),
    /// Show the published versions, and who gets each
    List,
    /// Render a version on synthetic data, to files or to a test address
    Preview(preview::Preview),
    /// Find what would stop a version from being published; needs no database or settings
    Check {
        #[arg(required = true, value_name = "FOLDER")]
        folders: Vec<PathBuf>,
    },
    /// Check versions and store them for good, all or none
    Publish {
        #[arg(required = true, value_name = "FOLDER")]
        folders: Vec<PathBuf>,
    },
    /// Show how two mails differ on synthetic data; fails if destination, link host or expiry wording do
    Compare(compare::Compare),
    /// Give a published version to a share of recipients
    Rollout(rollout::RollOut),
    /// Undo the rollout in force: everyone gets the version that came before it
    Rollback {
        /// signup, password_reset, or another that `onceword templates list` shows
        kind: MailKind,
    },
}

impl Command {
    pub fn run(self, operator: impl FnOnce() -> anyhow::Result<Operator>) -> anyhow::Result<Value> {
        match self {
            Self::New(new) => new.run(&operator()?),
            Self::List => rollout::list(&operator()?),
            Self::Preview(preview) => preview.run(&operator()?),
            Self::Check { folders } => publish::check(&folders),
            Self::Publish { folders } => publish::publish(&folders, &operator()?),
            Self::Compare(compare) => compare.run(&operator()?),
            Self::Rollout(rollout) => rollout.run(&operator()?),
            Self::Rollback { kind } => rollout::roll_back(kind, &operator()?),
        }
    }
}
