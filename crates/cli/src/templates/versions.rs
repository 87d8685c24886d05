//! Finding a version's files, and copying them out.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use onceword_contracts::{AppName, MailKind};
use onceword_publishing::built_in_templates;
use onceword_store::Connection;
use onceword_templates::{Fault, Faults, NEWEST_BUILT_IN, TemplateSource, all_built_in, first_built_in};

use super::parse_kind;
use crate::operator::Operator;

#[derive(Debug, clap::Args)]
pub struct New {
    /// signup, password_reset, or another that `onceword templates list` shows
    #[arg(value_parser = parse_kind)]
    kind: MailKind,
    /// The new version's name
    version: String,
    /// The published version to copy. A built-in one, such as onceword-2, needs no database [default: v1, if the kind has it]
    #[arg(long, value_name = "VERSION")]
    from: Option<String>,
    /// [default: templates/KIND/VERSION]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

impl New {
    pub fn run(self, operator: &Operator) -> Result<()> {
        let Self { kind, version, from: chosen, out } = self;
        let from = chosen.as_deref().unwrap_or(first_built_in(kind));
        ensure!(version != from, "{kind} {from} cannot change: give the copy another name");
        let copy = named(kind, from, operator)?.renamed(&version).map_err(|fault| anyhow!(fault.message))?;
        let folder = out.unwrap_or_else(|| ["templates", kind.as_str(), &version].iter().collect());
        copy.write_folder(&folder).with_context(|| format!("cannot write {}", folder.display()))?;
        println!("copied {kind} {from} to {}", folder.display());
        if chosen.is_none() && from != NEWEST_BUILT_IN {
            eprintln!(
                "note: `--from {NEWEST_BUILT_IN}` copies the newest built-in mail, which has more languages and local times"
            );
        }
        Ok(())
    }
}

/// `KIND:VERSION`, or else a folder.
pub fn find(typed: &str, operator: &Operator) -> Result<TemplateSource> {
    let folder = Path::new(typed);
    if folder.exists() {
        return TemplateSource::read_folder(folder).map_err(|fault| placed(folder, fault.into()).into());
    }
    let (kind, version) = typed.split_once(':').with_context(|| {
        format!("{typed} does not exist; a published version is named like password_reset:v1")
    })?;
    named(parse_kind(kind).with_context(|| format!("{kind} is no kind of mail"))?, version, operator)
}

fn named(kind: MailKind, version: &str, operator: &Operator) -> Result<TemplateSource> {
    match all_built_in().into_iter().find(|source| source.kind == kind && source.version == version) {
        Some(source) => Ok(source),
        None => published(&mut operator.connect()?, &operator.app()?.name, kind, version),
    }
}

pub fn published(
    conn: &mut Connection,
    app: &AppName,
    kind: MailKind,
    version: &str,
) -> Result<TemplateSource> {
    built_in_templates::find(conn, app, kind, version)?.with_context(|| {
        format!("{kind} has no published version {version:?}; see `onceword templates list`")
    })
}

/// Gives each fault a path that an editor can open.
pub fn placed(folder: &Path, faults: Faults) -> Faults {
    let place = |fault: Fault| Fault { file: folder.join(&fault.file).display().to_string(), ..fault };
    Faults(faults.0.into_iter().map(place).collect())
}
