//! Finding a version's files, and copying them out.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use onceword_contracts::{AppName, MailKind};
use onceword_publishing::built_in_templates;
use onceword_store::Connection;
use onceword_templates::{
    Fault, Faults, NEWEST_BUILT_IN, TemplateSource, all_built_in, built_in_kinds, first_built_in,
};
use serde_json::{Value, json};

use crate::operator::Operator;

#[derive(Debug, clap::Args)]
pub struct New {
    /// One that `onceword templates list` shows, or the name of a new kind
    kind: MailKind,
    /// The new version's name
    version: String,
    /// The published version to copy. For a new kind, the kind to start from, such as verify_address, or KIND:VERSION.
    /// A built-in one, such as onceword-3, needs no database [default: the kind's oldest]
    #[arg(long, value_name = "VERSION")]
    from: Option<String>,
    /// [default: templates/KIND/VERSION]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

impl New {
    pub fn run(self, operator: &Operator) -> Result<Value> {
        let Self { kind, version, from: chosen, out } = self;
        let base = base_of(kind, chosen.as_deref(), operator)?;
        let copy = if base.kind == kind {
            ensure!(version != base.version, "{kind} {version} cannot change: give the copy another name");
            base.renamed(&version)
        } else {
            ensure!(
                first_built_in(kind).is_none(),
                "{kind} is a built-in kind: copy one of its own versions"
            );
            base.as_new_kind(kind, &version)
        };
        let copy = copy.map_err(|fault| anyhow!(fault.message))?;
        let folder = out.unwrap_or_else(|| ["templates", kind.as_str(), &version].iter().collect());
        copy.write_folder(&folder).with_context(|| format!("cannot write {}", folder.display()))?;
        println!("copied {} {} to {}", base.kind, base.version, folder.display());
        if base.kind != kind {
            eprintln!(
                "note: it still speaks of {}; reword [{kind}] in languages/en.toml. It is in English until you add files beside that",
                base.kind
            );
        } else if chosen.is_none() && base.version != NEWEST_BUILT_IN {
            eprintln!(
                "note: `--from {NEWEST_BUILT_IN}` copies the newest built-in mail, which has more languages and local times"
            );
        }
        let from = format!("{}:{}", base.kind, base.version);
        Ok(json!({ "kind": kind, "version": version, "from": from, "folder": folder.display().to_string() }))
    }
}

fn base_of(kind: MailKind, from: Option<&str>, operator: &Operator) -> Result<TemplateSource> {
    let is_built_in = first_built_in(kind).is_some();
    let from = from.or(first_built_in(kind)).filter(|from| is_built_in || *from != NEWEST_BUILT_IN);
    let from = from.with_context(|| {
        format!(
            "{kind} is none of the built-in kinds: {}. To start a kind of your own, name the most similar one, \
             as in `--from verify_address`. If you have published {kind}, name its version",
            listed(built_in_kinds())
        )
    })?;
    match from.parse() {
        _ if from.contains(':') => by_full_name(from, operator),
        Ok(other) if first_built_in(other).is_some() => named(other, NEWEST_BUILT_IN, operator),
        _ => named(kind, from, operator),
    }
}

/// `KIND:VERSION`, or else a folder.
pub fn find(typed: &str, operator: &Operator) -> Result<TemplateSource> {
    let folder = Path::new(typed);
    if folder.exists() {
        return TemplateSource::read_folder(folder).map_err(|fault| placed(folder, fault.into()).into());
    }
    by_full_name(typed, operator)
}

fn by_full_name(typed: &str, operator: &Operator) -> Result<TemplateSource> {
    let (kind, version) = typed.split_once(':').with_context(|| {
        format!("{typed} does not exist; a published version is named like password_reset:v1")
    })?;
    named(kind.parse().with_context(|| format!("{kind} is no kind of mail"))?, version, operator)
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
    require_kind(conn, app, kind)?;
    built_in_templates::find(conn, app, kind, version)?.with_context(|| {
        format!("{kind} has no published version {version:?}; see `onceword templates list`")
    })
}

pub fn require_kind(conn: &mut Connection, app: &AppName, kind: MailKind) -> Result<()> {
    let kinds = onceword_publishing::kinds(conn, app)?;
    ensure!(kinds.contains(&kind), "{kind} is no kind of mail: expected one of: {}", listed(&kinds));
    Ok(())
}

fn listed(kinds: &[MailKind]) -> String {
    Vec::from_iter(kinds.iter().map(MailKind::as_str)).join(", ")
}

/// Gives each fault a path that an editor can open.
pub fn placed(folder: &Path, faults: Faults) -> Faults {
    let place = |fault: Fault| Fault { file: folder.join(&fault.file).display().to_string(), ..fault };
    Faults(faults.0.into_iter().map(place).collect())
}
