//! The working tree's figures against the release's.

use std::collections::BTreeMap;

use serde::Serialize;

use super::report::{Report, Row, Target, rounded};

/// For the ratios, by the figure's name: no slower than the release, with a tenth for noise.
/// The whole journey must be twice as fast.
const TARGETS: [(&str, Target); 5] = [
    ("rate", Target::AtLeast(0.9)),
    ("latency_p50_ms", Target::AtMost(1.1)),
    ("serve_rate", Target::AtLeast(0.9)),
    ("serve_latency_p50_ms", Target::AtMost(1.1)),
    ("journey_rate", Target::AtLeast(2.0)),
];

#[derive(Serialize)]
pub struct Comparison {
    release: Report,
    working_tree: Report,
    /// The working tree's median over the release's, by the figure's name.
    ratios: BTreeMap<String, f64>,
}

impl Comparison {
    pub fn new(release: Report, working_tree: Report) -> Self {
        let ratio = |(old, new): (&Row, &Row)| (new.name.clone(), new.median / old.median);
        let ratios = pairs(&release, &working_tree).map(ratio).collect();
        Self { release, working_tree, ratios }
    }

    pub fn print_table(&self) {
        self.working_tree.print_table();
        let (title, target) = ("Against the release", "Target");
        println!("\n{title:58}{:>8}{:>8}{:>8}  {target:16}The release's runs", "Release", "Now", "Ratio");
        for (old, new) in pairs(&self.release, &self.working_tree) {
            let (before, now, ratio) = (rounded(old.median), rounded(new.median), self.ratios[&new.name]);
            let target = TARGETS.iter().find(|(name, _)| *name == new.name);
            let verdict = target.map(|(_, target)| target.verdict(ratio)).unwrap_or_default();
            println!("{:58}{before:>8}{now:>8}{ratio:8.2}  {verdict:16}{}", new.label, old.runs_text());
        }
    }
}

/// The figures that both sides have.
fn pairs<'a>(release: &'a Report, working_tree: &'a Report) -> impl Iterator<Item = (&'a Row, &'a Row)> {
    release
        .figures
        .iter()
        .filter_map(|old| Some((old, working_tree.figures.iter().find(|new| new.name == old.name)?)))
}
