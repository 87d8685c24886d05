//! Every changed line, because a sample shows only the branches that its own data takes.

use std::collections::BTreeSet;
use std::time::Duration;

use onceword_contracts::MailKind;
use onceword_templates::TemplateSource;
use similar::{ChangeTag, TextDiff};

/// After this long a file's comparison is still complete, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(200);
const CONTEXT_LINES: usize = 2;
/// A longer comparison is closed at first.
const MAX_LINES_OPEN: usize = 12;

/// One change of one file, in all the kinds of mail that have it.
pub struct ChangedFile {
    pub path: String,
    pub state: &'static str,
    pub kinds: Vec<MailKind>,
    /// Each line with the name of its element.
    pub hunks: Vec<Vec<(&'static str, String)>>,
}

impl ChangedFile {
    pub fn lines(&self) -> usize {
        self.hunks.iter().flatten().filter(|(element, _)| *element != "span").count()
    }

    pub fn is_short(&self) -> bool {
        self.lines() <= MAX_LINES_OPEN
    }
}

pub fn add_changes(files: &mut Vec<ChangedFile>, old: &TemplateSource, new: &TemplateSource) {
    // A copy differs in its name, and has its English sentences as a file.
    let renamed = old.renamed(&new.version);
    let old = renamed.as_ref().unwrap_or(old);
    let paths = BTreeSet::from_iter(old.files.keys().chain(new.files.keys()));
    for path in paths.into_iter().filter(|path| old.files.get(*path) != new.files.get(*path)) {
        let state = match [old, new].map(|source| source.files.contains_key(path)) {
            [false, _] => "added",
            [_, false] => "deleted",
            _ => "changed",
        };
        let hunks = hunks(path, [old, new].map(|source| source.files.get(path).map_or("", String::as_str)));
        match files.iter_mut().find(|known| (&known.path, known.state, &known.hunks) == (path, state, &hunks))
        {
            Some(known) => known.kinds.push(new.kind),
            None => files.push(ChangedFile { path: path.clone(), state, kinds: vec![new.kind], hunks }),
        }
    }
}

fn hunks(path: &str, [old, new]: [&str; 2]) -> Vec<Vec<(&'static str, String)>> {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    // A line of TOML speaks for itself, and its neighbours differ from kind to kind.
    let context = if path.ends_with(".toml") { 0 } else { CONTEXT_LINES };
    let lines = |hunk: Vec<_>| {
        let lines = hunk.iter().flat_map(|operation| diff.iter_changes(operation)).map(|line| {
            let element = match line.tag() {
                ChangeTag::Equal => "span",
                ChangeTag::Delete => "del",
                ChangeTag::Insert => "ins",
            };
            (element, without_disguise(line.value().trim_end_matches('\n')))
        });
        lines.collect()
    };
    diff.grouped_ops(context).into_iter().map(lines).collect()
}

/// Spells out the marks that reorder a line on screen, with which code could pose as something else.
fn without_disguise(line: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    line.chars().map(|c| if reorders(c) { format!("<U+{:04X}>", u32::from(c)) } else { c.into() }).collect()
}
