//! Settings, metrics and Helm values may grow, and lose nothing.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use onceword_settings::SettingsFile;
use onceword_testkit::released::{Metric, MetricsStack, Settings, fixture, read_json, read_text};
use onceword_testkit::{CliOutput, Scratch, Stack, find_program, isolated, wait_until};
use serde_json::Value;

use super::{assert_no_breaks, project_file};

#[test]
fn every_released_setting_keeps_its_default_and_takes_what_it_took() -> Result<()> {
    let (released, folder) = (read_json::<Settings>("settings.json")?, Scratch::new()?);
    let load = |text: &str| {
        let file = folder.path().join("onceword.toml");
        fs::write(&file, text)?;
        SettingsFile { config: Some(file) }.load().map(|settings| format!("{settings:?}"))
    };
    // The release took any provider's key under any kind, and refused it only once it called that provider.
    let load = |text: &str| {
        let as_kind =
            |kind: &str| load(&text.replace("main.kind = \"mailpit\"", &format!("main.kind = \"{kind}\"")));
        ["postmark", "mailgun", "ses", "smtp"]
            .iter()
            .fold(as_kind("http"), |loaded, kind| loaded.or_else(|_| as_kind(kind)))
    };
    let mut breaks = Vec::new();
    for (name, values) in &released.accepted {
        for value in values {
            let refusal = load(&released.file_with(name, Some(value))).err();
            breaks.extend(refusal.map(|refusal| format!("{name} = {value}: {refusal:#}")));
        }
    }
    assert_no_breaks(&breaks);
    // A default may change only with an upgrade step in the changelog.
    let is_announced =
        |name: &str| include_str!("../../../../../CHANGELOG.md").contains(&format!("`{name} = "));
    for (name, default) in released.defaults.iter().filter(|(name, _)| !is_announced(name)) {
        if load(&released.file_with(name, Some(default)))? != load(&released.file_with(name, None))? {
            breaks.push(format!("the default of {name} is no longer {default}"));
        }
    }
    assert_no_breaks(&breaks);

    load(&read_text("deploy/compose/onceword.toml")?).context("Compose's released settings")?;
    let written_by_init = read_text("database/onceword.toml")?;
    let is_example =
        |line: &&str| line.starts_with('[') || line.contains(" = ") && line.starts_with(char::is_lowercase);
    let lines =
        written_by_init.lines().map(|line| line.strip_prefix("# ").filter(is_example).unwrap_or(line));
    let with_examples = Vec::from_iter(lines).join("\n");
    load(&with_examples.replace("link_origins = []", r#"link_origins = ["https://app.example.com"]"#))
        .context("the examples in the released `onceword init`")?;
    Ok(())
}

#[tokio::test]
async fn every_released_metric_keeps_its_name_type_and_labels() -> Result<()> {
    let released: BTreeMap<String, Metric> = read_json("metrics.json")?;
    let (stack, mut broken) = (MetricsStack::start(Stack::builder()).await?, Vec::new());
    let all_shown = wait_until("every released metric", async || {
        let today = stack.scrape().await?;
        let is_kept = |name: &str, old: &Metric| {
            today.get(name).is_some_and(|new| new.kind == old.kind && new.labels.is_superset(&old.labels))
        };
        let lost = released.iter().filter(|(name, old)| !is_kept(name, old));
        broken =
            lost.map(|(name, old)| format!("{name} was {old:?}, and is {:?}", today.get(name))).collect();
        Ok(broken.is_empty())
    });
    all_shown.await.with_context(|| broken.join("\n"))
}

#[tokio::test]
async fn the_chart_still_has_and_takes_every_released_value() -> Result<()> {
    let [defaults, example] =
        ["values.yaml", "example-values.yaml"].map(|file| fixture("deploy/helm").join(file));
    for files in [&[&example][..], &[&defaults, &example]] {
        let values = files.iter().map(|file| format!("--values={}", file.display()));
        helm_template("deploy/helm", values).await?;
    }
    let today = yaml(&project_file("deploy/helm/values.yaml")).await?;
    assert_no_breaks(&lost_keys("values", &yaml(&defaults).await?, &today));
    Ok(())
}

async fn helm_template(chart: &str, flags: impl IntoIterator<Item = String>) -> Result<String> {
    let (home, mut helm) = (Scratch::new()?, isolated(&find_program("helm")?));
    helm.env("HOME", home.path()).arg("template").arg(project_file(chart)).args(flags);
    CliOutput::of(&mut helm.into()).await?.success()
}

async fn yaml(file: &Path) -> Result<Value> {
    let flag = format!("--set-file=manifests={}", file.display());
    let converted = helm_template("crates/testkit/fixtures/yaml-to-json", [flag]).await?;
    let line = converted.lines().find(|line| line.starts_with('{')).context("no JSON")?;
    Ok(serde_json::from_str::<Value>(line)?["items"][0].take())
}

fn lost_keys(path: &str, released: &Value, today: &Value) -> Vec<String> {
    let lost_under = |(key, old): (&String, &Value)| match today.get(key) {
        Some(new) => lost_keys(&format!("{path}.{key}"), old, new),
        None => vec![format!("{path}.{key} is gone")],
    };
    released.as_object().into_iter().flatten().flat_map(lost_under).collect()
}
