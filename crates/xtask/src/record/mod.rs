//! `xtask record-release`: runs the release's own binaries, and writes `crates/testkit/fixtures/released/`.

mod additions;
mod database;
mod settings;
mod traffic;
mod waiting;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use onceword_testkit::released::{MetricsStack, fixture};
use onceword_testkit::{Stack, wait_for};
use serde::Serialize;

use crate::local::Local;
use crate::release::Release;

/// These are kept as they are, under the same path.
const SOURCE_FILES: [&str; 7] = [
    "proto-schemas/openapi.json",
    "proto-schemas/envelope.v1.schema.json",
    "proto-schemas/reset-command.v1.schema.json",
    "deploy/compose/onceword.toml",
    "deploy/helm/values.yaml",
    "deploy/helm/values.schema.json",
    "deploy/helm/example-values.yaml",
];

pub async fn run(release: &Release) -> Result<()> {
    let (source, binaries) = (release.source().await?, release.binaries().await?);
    for file in SOURCE_FILES {
        write(file, &fs::read_to_string(source.join(file))?)?;
    }
    let local = Local::claim(&Local::dev_folder().join("record")).await?;
    let logs = local.logs();
    println!("Logs are in {}.", logs.display());
    database::record(&binaries, &logs).await.context("cannot record a database")?;
    record_metrics(&source, &binaries, &logs).await.context("cannot record the metrics")?;
    write_json("settings.json", &settings::probe(&source, &binaries).await?)
}

/// The release's manual says when the list is whole.
async fn record_metrics(source: &Path, binaries: &Path, logs: &Path) -> Result<()> {
    let manual = fs::read_to_string(source.join("docs/observability.md"))?;
    let section =
        manual.split("\n## ").find(|section| section.starts_with("Metrics")).context("no metrics")?;
    let first_cells = section.lines().filter_map(|row| row.strip_prefix("| ")?.split(" | ").next());
    let documented = Vec::from_iter(first_cells.flat_map(code_spans));
    let stack = MetricsStack::start(Stack::builder().binaries(binaries).logs(logs)).await?;
    let mut missing = Vec::new();
    let metrics = wait_for("every documented metric", async || {
        let metrics = stack.scrape().await?;
        missing = documented.clone();
        missing.retain(|name| !metrics.keys().any(|shown| shown.ends_with(&format!(" onceword_{name}"))));
        Ok(missing.is_empty().then_some(metrics))
    });
    write_json("metrics.json", &metrics.await.with_context(|| format!("no traffic caused {missing:?}"))?)
}

/// What stands between backticks.
fn code_spans(markdown: &str) -> impl Iterator<Item = &str> {
    markdown.split('`').skip(1).step_by(2)
}

fn write_json(name: &str, value: &impl Serialize) -> Result<()> {
    write(name, &(serde_json::to_string_pretty(value)? + "\n"))
}

fn write(name: &str, text: &str) -> Result<()> {
    let file = fixture(name);
    fs::create_dir_all(file.with_file_name(""))?;
    fs::write(file, text)?;
    println!("Wrote {name}.");
    Ok(())
}
