//! Holds the links in `README.md` and `docs/` to the files and headings that exist, and gives other tests the
//! commands of the backup guide.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// What stands before and after the target of a link or an image, in Markdown and in HTML.
const LINK_FORMS: [(&str, char); 3] = [("](", ')'), ("src=\"", '"'), ("href=\"", '"')];

fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The pages of `docs/`, as the README names them.
fn pages() -> BTreeSet<String> {
    fs::read_dir(project_file("docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().to_string_lossy()))
        .filter(|page| page.ends_with(".md"))
        .collect()
}

/// How the guides reach PostgreSQL as its administrator.
pub const ADMINISTRATORS_PSQL: &str = "sudo -u postgres psql";

/// The opening shell block of `docs/backup.md`, and then the first under each of these headings.
pub fn backup_commands(headings: &[&str]) -> String {
    let page = fs::read_to_string(project_file("docs/backup.md")).unwrap();
    let block = |heading: &&str| {
        let (_, section) = page.split_once(&format!("# {heading}\n")).expect("no such heading");
        let (_, block) = section.split_once("```sh\n").expect("no commands");
        block.split_once("```").expect("the block does not end").0
    };
    ["Backup and restore"].iter().chain(headings).map(block).collect()
}

/// A page without its code blocks.
fn prose(page: &Path) -> String {
    let (mut prose, mut is_code) = (String::new(), false);
    for line in fs::read_to_string(page).unwrap().lines() {
        if line.trim_start().starts_with("```") {
            is_code = !is_code;
        } else if !is_code {
            prose.push_str(line);
            prose.push('\n');
        }
    }
    prose
}

/// The file and the fragment of each relative link. Either may be empty.
fn links(page: &Path) -> Vec<(String, String)> {
    let outside_code_spans = String::from_iter(prose(page).split('`').step_by(2));
    let mut links = Vec::new();
    for (before, after) in LINK_FORMS {
        for rest in outside_code_spans.split(before).skip(1) {
            let target = rest.split_once(after).map_or(rest, |(target, _)| target);
            if !target.contains(':') {
                let (file, fragment) = target.split_once('#').unwrap_or((target, ""));
                links.push((file.to_owned(), fragment.to_owned()));
            }
        }
    }
    links
}

/// The fragments that GitHub gives to a page's headings. It numbers a heading that repeats.
fn anchors(page: &Path) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    for heading in prose(page).lines().filter(|line| line.starts_with('#')) {
        let mut name = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        name.retain(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_'));
        let (mut anchor, mut repeats) = (name.clone(), 0);
        while !anchors.insert(anchor) {
            repeats += 1;
            anchor = format!("{name}-{repeats}");
        }
    }
    anchors
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for name in pages().into_iter().chain(["README.md".to_owned(), "CHANGELOG.md".to_owned()]) {
        let page = project_file(&name);
        for (file, fragment) in links(&page) {
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(&file) };
            if !target.exists() {
                broken.push(format!("{name}: there is no file {file}"));
            } else if !fragment.is_empty() && !anchors(&target).contains(&fragment) {
                broken.push(format!("{name}: there is no heading {file}#{fragment}"));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_readme_links_every_page() {
    let linked = BTreeSet::from_iter(links(&project_file("README.md")).into_iter().map(|(file, _)| file));
    let missing = &pages() - &linked;
    assert!(missing.is_empty(), "README.md does not link {missing:?}");
}
