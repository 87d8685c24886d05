//! The figures of all runs, as a table or as JSON.

use std::collections::BTreeMap;

use anyhow::Result;
use onceword_testkit::Stack;
use serde::Serialize;
use serde_json::json;

use super::usage;

pub struct Figure {
    pub name: String,
    pub label: String,
    pub value: f64,
    pub target: Option<Target>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Target {
    pub fn at_least(bound: f64) -> Option<Self> {
        Some(Self::AtLeast(bound))
    }

    pub fn at_most(bound: f64) -> Option<Self> {
        Some(Self::AtMost(bound))
    }

    fn is_met_by(self, value: f64) -> bool {
        match self {
            Self::AtLeast(bound) => value >= bound,
            Self::AtMost(bound) => value <= bound,
        }
    }

    /// The target and whether `value` meets it, as two columns.
    pub fn verdict(self, value: f64) -> String {
        let bound = match self {
            Self::AtLeast(bound) => format!(">= {bound}"),
            Self::AtMost(bound) => format!("<= {bound}"),
        };
        format!("{bound:8}{}", if self.is_met_by(value) { "holds" } else { "MISSED" })
    }
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub label: String,
    pub median: f64,
    runs: Vec<f64>,
    target: Option<Target>,
    holds: Option<bool>,
}

#[derive(Default, Serialize)]
pub struct Report {
    setting: BTreeMap<&'static str, String>,
    pub figures: Vec<Row>,
}

impl Report {
    /// Notes the hardware and the versions. `build` says where the binaries came from.
    pub async fn describe(&mut self, stack: &Stack, build: &str) -> Result<()> {
        let overview = stack.servers().rabbitmq.manage(reqwest::Method::GET, "overview", json!({})).await?;
        let postgres = "SELECT format('%s, fsync %s, synchronous_commit %s, shared_buffers %s',
            current_setting('server_version'), current_setting('fsync'), current_setting('synchronous_commit'),
            current_setting('shared_buffers'))";
        let processor = usage::field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into());
        let version = stack.cli(&["--version"]).await?.success()?;
        self.setting = BTreeMap::from([
            ("processor", format!("{} cores of {processor}", std::thread::available_parallelism()?)),
            ("memory", format!("{:.0} GB", usage::megabytes("/proc/meminfo", "MemTotal")? / 1000.0)),
            ("onceword", format!("{}, {build} build", version.trim().trim_start_matches("onceword "))),
            ("postgresql", stack.database().value(postgres).await?),
            ("rabbitmq", overview["rabbitmq_version"].as_str().unwrap_or_default().into()),
        ]);
        Ok(())
    }

    /// Every run has the same figures, in the same order.
    pub fn add(&mut self, run: Vec<Figure>) {
        for (at, Figure { name, label, value, target }) in run.into_iter().enumerate() {
            if at == self.figures.len() {
                self.figures.push(Row { name, label, median: value, runs: Vec::new(), target, holds: None });
            }
            let row = &mut self.figures[at];
            row.runs.push(value);
            row.median = median(row.runs.clone());
            row.holds = target.map(|target| target.is_met_by(row.median));
        }
    }

    pub fn print_table(&self) {
        self.setting.iter().for_each(|(part, description)| println!("{part:11}{description}"));
        println!("\n{:58}{:>8}  {:16}Runs", "Measure", "Median", "Target");
        for row in &self.figures {
            let verdict = row.target.map(|target| target.verdict(row.median)).unwrap_or_default();
            println!("{:58}{:>8}  {verdict:16}{}", row.label, rounded(row.median), row.runs_text());
        }
    }
}

impl Row {
    pub fn runs_text(&self) -> String {
        Vec::from_iter(self.runs.iter().copied().map(rounded)).join(", ")
    }
}

pub fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|bound| value < **bound).count();
    format!("{value:.decimals$}")
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
