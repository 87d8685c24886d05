//! Finds every command and flag of the four binaries, and tries which values each takes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use onceword_testkit::BINARIES;
use onceword_testkit::released::{Command, Usage, help};

/// An argument that takes this takes any text, so no other value is tried.
const ANY_TEXT: &str = "any-text";
/// Tried besides the words of the argument's own help.
const SAMPLES: [&str; 13] = [
    "0",
    "100",
    "30m",
    "2030-01-15T09:00:00Z",
    "ana@example.org",
    "https://app.example.com/reset",
    "name=value",
    "127.0.0.1:53",
    "signup,reset,messages",
    // The help does not name every kind of mail.
    "password_changed",
    "change_email",
    "confirm_email",
    "email_changed",
];

pub async fn probe(binaries: &Path) -> Result<BTreeMap<String, Command>> {
    let (mut commands, mut unread) = (BTreeMap::new(), Vec::from(BINARIES.map(String::from)));
    while let Some(name) = unread.pop() {
        let text = help(binaries, &name).await?.success()?;
        let probe = Probe { binaries, command: &name };
        let (mut accepted, mut positionals) = (BTreeSet::new(), String::new());
        for Entry { section, head, description } in entries(&text) {
            if section == "Commands:" {
                unread.extend((head != "help").then(|| format!("{name} {head}")));
            } else if section == "Arguments:" {
                // Each follows a value for those before it.
                let lines = probe.values_after(&positionals, &description).await?;
                positionals = format!("{} ", lines[0]);
                accepted.extend(lines);
            } else {
                let words = head.split([' ', ',']).chain(aliases(&description));
                for flag in words.filter(|word| word.starts_with('-')) {
                    match head.contains('<') {
                        true => accepted.extend(probe.values_after(&format!("{flag} "), &description).await?),
                        false => accepted.extend([flag.to_owned()]),
                    }
                }
            }
        }
        accepted.retain(|line| line != "-h" && line != "--help");
        commands.insert(name, Command { usage: Usage::parse(&text)?, accepted });
    }
    Ok(commands)
}

/// A subcommand, an argument or a flag.
struct Entry<'a> {
    section: &'a str,
    head: &'a str,
    description: String,
}

fn entries(help: &str) -> Vec<Entry<'_>> {
    /// A description on a line of its own is indented this far.
    const DEEP: &str = "          ";
    let (mut entries, mut section) = (Vec::<Entry>::new(), "");
    for line in help.lines().skip_while(|line| !line.starts_with("Usage: ")).filter(|line| !line.is_empty()) {
        if !line.starts_with(' ') {
            section = line;
        } else if let Some(entry) = entries.last_mut().filter(|_| line.starts_with(DEEP)) {
            entry.description += line;
        } else if section.ends_with(':') {
            let (head, description) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
            entries.push(Entry { section, head, description: description.to_owned() });
        }
    }
    entries
}

fn aliases(description: &str) -> impl Iterator<Item = &str> {
    let list = description.split_once("[alias").and_then(|(_, rest)| rest.split(']').next());
    list.unwrap_or_default().split([' ', ','])
}

struct Probe<'a> {
    binaries: &'a Path,
    command: &'a str,
}

impl Probe<'_> {
    /// `before` with each value that may follow it. There is at least one.
    async fn values_after(&self, before: &str, description: &str) -> Result<Vec<String>> {
        let words = description.split([' ', ',', ']']).filter(|word| word.starts_with(char::is_alphanumeric));
        let mut lines = Vec::new();
        for value in [ANY_TEXT].into_iter().chain(SAMPLES).chain(words) {
            let line = format!("{before}{value}");
            if help(self.binaries, &format!("{} {line}", self.command)).await?.status.success() {
                lines.push(line);
                if value == ANY_TEXT {
                    break;
                }
            }
        }
        let found = Some(lines).filter(|lines| !lines.is_empty());
        found.with_context(|| format!("no sample value fits `{} {before}`", self.command))
    }
}
