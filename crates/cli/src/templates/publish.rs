//! Checking folders, and publishing those that pass.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use onceword_contracts::AppName;
use onceword_publishing::PublishOutcome;
use onceword_store::{Connection, transaction};
use onceword_templates::{Faults, Template, TemplateSource, fixed_words, unreworded, untranslated};

use super::versions::placed;
use crate::operator::{Operator, wait_for_replicas};

pub fn check(folders: &[PathBuf]) -> Result<()> {
    for (_, template) in check_all(folders)? {
        let locales = Vec::from_iter(template.locales()).join(", ");
        println!("{} {} passes in {locales}", template.kind(), template.version());
    }
    Ok(())
}

pub fn publish(folders: &[PathBuf], operator: &Operator) -> Result<()> {
    let checked = check_all(folders)?;
    let (app, conn) = &mut operator.connect_for_app()?;
    let kinds_before = onceword_publishing::kinds(conn, app)?;
    let outcomes: Vec<String> =
        transaction(conn, |conn| checked.iter().map(|(source, _)| store(conn, app, source)).collect())?;
    if checked.iter().any(|(source, _)| !kinds_before.contains(&source.kind)) {
        wait_for_replicas();
    }
    println!("{}", outcomes.join("\n"));
    Ok(())
}

fn store(conn: &mut Connection, app: &AppName, source: &TemplateSource) -> Result<String> {
    let TemplateSource { kind, version, .. } = source;
    match onceword_publishing::publish(conn, app, source, None)? {
        PublishOutcome::Published => Ok(format!("published {kind} {version}")),
        PublishOutcome::NewKind => {
            Ok(format!("published {kind} {version}: a new kind of mail, which can be sent now"))
        }
        PublishOutcome::Refused(reason) => bail!("{reason}. Nothing was published"),
        PublishOutcome::AlreadyPublished => {
            Ok(format!("{kind} {version} is already published, with this content"))
        }
        PublishOutcome::Conflict => bail!(
            "{kind} {version} is already published with other content, and a version never changes: \
             set a new `version` in manifest.toml. Nothing was published"
        ),
    }
}

/// Tells the faults of every folder, not only the first.
fn check_all(folders: &[PathBuf]) -> Result<Vec<(TemplateSource, Template)>> {
    let mut passed = Vec::new();
    for folder in folders {
        match check_folder(folder) {
            Ok(version) => passed.push(version),
            Err(faults) => eprintln!("{}", placed(folder, faults)),
        }
    }
    let failed = folders.len() - passed.len();
    ensure!(failed == 0, "the check failed for {failed} of {} folders", folders.len());
    Ok(passed)
}

fn check_folder(folder: &Path) -> Result<(TemplateSource, Template), Faults> {
    let source = TemplateSource::read_folder(folder)?;
    let template = onceword_templates::check(&source)?;
    let notes = [untranslated(&source, None), unreworded(&source), fixed_words(&source)].concat();
    for note in placed(folder, Faults(notes)).0 {
        eprintln!("warning: {note}");
    }
    Ok((source, template))
}
