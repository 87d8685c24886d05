//! Checking folders, and publishing those that pass.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use onceword_contracts::AppName;
use onceword_publishing::PublishOutcome;
use onceword_store::{Connection, transaction};
use onceword_templates::{Faults, Template, TemplateSource, fixed_words, unreworded, untranslated};
use serde_json::{Value, json};

use super::versions::placed;
use crate::operator::{Operator, wait_for_replicas};
use crate::output;

pub fn check(folders: &[PathBuf]) -> Result<Value> {
    let (passed, result) = check_all(folders)?;
    for (_, template) in passed {
        let locales = Vec::from_iter(template.locales()).join(", ");
        println!("{} {} passes in {locales}", template.kind(), template.version());
    }
    Ok(result)
}

pub fn publish(folders: &[PathBuf], operator: &Operator) -> Result<Value> {
    let (checked, _) = check_all(folders)?;
    let (app, conn) = &mut operator.connect_for_app()?;
    let kinds_before = onceword_publishing::kinds(conn, app)?;
    let outcomes: Vec<(bool, String)> =
        transaction(conn, |conn| checked.iter().map(|(source, _)| store(conn, app, source)).collect())?;
    if checked.iter().any(|(source, _)| !kinds_before.contains(&source.kind)) {
        wait_for_replicas();
    }
    let mut versions = Vec::new();
    for ((source, _), (is_new, text)) in checked.iter().zip(outcomes) {
        println!("{text}");
        versions.push(json!({ "kind": source.kind, "version": source.version, "is_new": is_new }));
    }
    Ok(versions.into())
}

/// Whether the version is new, and a line that says so.
fn store(conn: &mut Connection, app: &AppName, source: &TemplateSource) -> Result<(bool, String)> {
    let TemplateSource { kind, version, .. } = source;
    match onceword_publishing::publish(conn, app, source, None)? {
        PublishOutcome::Published => Ok((true, format!("published {kind} {version}"))),
        PublishOutcome::NewKind => {
            Ok((true, format!("published {kind} {version}: a new kind of mail, which can be sent now")))
        }
        PublishOutcome::Refused(reason) => bail!("{reason}. Nothing was published"),
        PublishOutcome::AlreadyPublished => {
            Ok((false, format!("{kind} {version} is already published, with this content")))
        }
        PublishOutcome::Conflict => bail!(
            "{kind} {version} is already published with other content, and a version never changes: \
             set a new `version` in manifest.toml. Nothing was published"
        ),
    }
}

/// Tells the faults of every folder, not only the first.
fn check_all(folders: &[PathBuf]) -> Result<(Vec<(TemplateSource, Template)>, Value)> {
    let mut passed = Vec::new();
    let mut all_faults = Vec::new();
    for folder in folders {
        match check_folder(folder) {
            Ok(version) => passed.push(version),
            Err(faults) => {
                let faults = placed(folder, faults);
                eprintln!("{faults}");
                all_faults.extend(
                    faults
                        .0
                        .iter()
                        .map(|it| json!({ "file": it.file, "line": it.line, "message": it.message })),
                );
            }
        }
    }
    let failed = folders.len() - passed.len();
    let versions = passed.iter().map(|(_, it)| json!({ "kind": it.kind(), "version": it.version(), "locales": Vec::from_iter(it.locales()) }));
    let result = json!({ "passed": Value::from_iter(versions), "faults": all_faults });
    let error = format!("the check failed for {failed} of {} folders", folders.len());
    Ok((passed, output::failing_if(failed > 0, result, error)?))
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
