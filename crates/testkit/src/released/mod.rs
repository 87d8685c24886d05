//! What `xtask record-release` writes down about the last release, and the tests in `blackbox/released` read.

mod callers;
mod metrics;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use callers::{Additions, Callers, Exchange, Mail, PendingCode, Providers, Report, Submit};
pub use metrics::{Metric, MetricsStack};

/// A file or folder among the fixtures.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/released").join(name)
}

pub fn read_text(name: &str) -> Result<String> {
    fs::read_to_string(fixture(name)).with_context(|| format!("cannot read the fixture {name}"))
}

pub fn read_json<T: DeserializeOwned>(name: &str) -> Result<T> {
    serde_json::from_str(&read_text(name)?).with_context(|| format!("the fixture {name} is invalid"))
}

/// The files of a deployment that `onceword init` writes.
pub const DEPLOYMENT_FILES: [&str; 4] = ["onceword.toml", "keys/code", "keys/payload", "keys/index"];

/// Every value is TOML text.
#[derive(Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The settings beside which each value was tried.
    pub base: BTreeMap<String, String>,
    pub defaults: BTreeMap<String, String>,
    /// For every setting, values that the release took: of numbers and durations, the least and the greatest.
    pub accepted: BTreeMap<String, Vec<String>>,
}

impl Settings {
    /// A settings file in which `name` has this value, or is left out.
    pub fn file_with(&self, name: &str, value: Option<&str>) -> String {
        let others = self.base.iter().filter(|(other, _)| *other != name);
        let lines = others.map(|(name, value)| (name.as_str(), value.as_str()));
        lines
            .chain(value.map(|value| (name, value)))
            .map(|(name, value)| format!("{name} = {value}\n"))
            .collect()
    }
}
