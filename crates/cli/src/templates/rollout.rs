//! Which version Onceword chooses, and changing it.

use anyhow::{Result, bail};
use onceword_contracts::{AppName, MailKind};
use onceword_explain::show_time;
use onceword_publishing::built_in_templates;
use onceword_publishing::{RollOutOutcome, parse_percent, shares};
use onceword_store::rollouts::RollBackOutcome;
use onceword_store::{Connection, rollouts, transaction};
use onceword_templates::Template;
use serde_json::{Value, json};

use super::versions;
use crate::operator::{Operator, wait_for_replicas};

const NOT_SENT: &str = "no version is rolled out, so requests for it are refused";

#[derive(Debug, clap::Args)]
pub struct RollOut {
    /// signup, password_reset, or another that `onceword templates list` shows
    kind: MailKind,
    version: String,
    /// The share of recipients, from 0 to 100
    #[arg(long, value_name = "N", value_parser = parse_percent)]
    percent: u8,
    /// Go on although the version drops a variable or requires a new one
    #[arg(long)]
    callers_are_ready: bool,
}

impl RollOut {
    pub fn run(self, operator: &Operator) -> Result<Value> {
        let Self { kind, version, percent, callers_are_ready } = self;
        let (app, conn) = &mut operator.connect_for_app()?;
        let source = versions::published(conn, app, kind, &version)?;
        let new = Template::compile(&source)?;
        let changes = if callers_are_ready {
            Vec::new()
        } else {
            onceword_publishing::changes_for_callers(conn, app, &new)?
        };
        for change in changes {
            if !kind.has_own_code() {
                bail!(
                    "{change}, so requests for {kind} mail could be refused. \
                     When the application is changed to fit, add --callers-are-ready"
                );
            }
            // Most starts carry no variables.
            eprintln!("warning: {change}, so a start that gives it will be refused");
        }
        if let Some(narrowing) = onceword_publishing::narrowing(conn, app, &new)? {
            eprintln!("warning: {narrowing}");
        }
        if let Some(live) = onceword_publishing::live(conn, app, kind)?.filter(|_| percent > 0) {
            let lost = source.languages_lost_from(&live);
            if !lost.is_empty() {
                eprintln!(
                    "warning: {version} lacks these languages of {}: {}",
                    live.version,
                    lost.join(", ")
                );
            }
        }
        match onceword_publishing::roll_out(conn, app, &source, percent)? {
            RollOutOutcome::RolledOut => take_effect(conn, app, kind),
            RollOutOutcome::NotPublished => bail!("{kind} has no published version {version}"),
            RollOutOutcome::Leaks(leak) => bail!("{leak}; mend it in a new version"),
        }
    }
}

pub fn roll_back(kind: MailKind, operator: &Operator) -> Result<Value> {
    let (app, conn) = &mut operator.connect_for_app()?;
    versions::require_kind(conn, app, kind)?;
    transaction(conn, |conn| {
        if rollouts::roll_back(conn, app, kind)? == RollBackOutcome::NoRollout {
            match shares(conn, app, kind)?.first() {
                Some((version, _)) => bail!("{kind} has no rollout to undo: everyone gets {version}"),
                None => bail!("{kind} has no rollout to undo: {NOT_SENT}"),
            }
        }
        for (version, _) in shares(conn, app, kind)? {
            if let Some(leak) = onceword_publishing::leak_in(conn, app, kind, &version)? {
                bail!("{leak}; nothing was changed, so roll another version out instead");
            }
        }
        Ok(())
    })?;
    take_effect(conn, app, kind)
}

pub fn list(operator: &Operator) -> Result<Value> {
    let (app, conn) = &mut operator.connect_for_app()?;
    let published = built_in_templates::list(conn, app)?;
    let width = published.iter().map(|row| row.version.len()).fold("VERSION".len(), usize::max);
    let kinds = onceword_publishing::kinds(conn, app)?;
    let kind_width = kinds.iter().map(|kind| kind.as_str().len()).max().unwrap_or_default();
    println!("{:kind_width$}  {:width$}  SHARE  {:20}  DIGEST", "KIND", "VERSION", "PUBLISHED");
    let mut listed = Vec::new();
    for kind in kinds {
        let shares = shares(conn, app, kind)?;
        for row in published.iter().filter(|row| row.kind == kind) {
            let share = shares.iter().find(|(version, _)| *version == row.version);
            listed.push(json!({
                "kind": kind,
                "version": row.version,
                "percent": share.map_or(0, |(_, percent)| *percent),
                "published_at": row.published_at,
                "digest": row.digest,
            }));
            let share = share.map_or("-".to_owned(), |(_, percent)| format!("{percent}%"));
            let at = row.published_at.map_or("built-in".to_owned(), show_time);
            println!("{kind:kind_width$}  {:width$}  {share:>5}  {at:20}  {:.12}", row.version, row.digest);
        }
    }
    Ok(listed.into())
}

fn take_effect(conn: &mut Connection, app: &AppName, kind: MailKind) -> Result<Value> {
    wait_for_replicas();
    let shares = shares(conn, app, kind)?;
    let result = json!({ "kind": kind, "percent_by_version": Value::from_iter(shares.clone()) });
    let shares = shares.into_iter().map(|(version, percent)| format!("{percent}% get {version}"));
    let shares = Vec::from_iter(shares).join(", ");
    println!("{kind}: {}", if shares.is_empty() { NOT_SENT } else { &shares });
    Ok(result)
}
