//! Holds the dependency graph to the table of crates in `docs/architecture.md`, and the console's files to one
//! direction.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ARCHITECTURE: &str = include_str!("../../../../docs/architecture.md");

/// From the bottom. A crate may use those on lower floors, and only the services keep apart from their own.
const FLOORS: [&str; 6] = ["Ground", "Parts", "Operations", "Services", "Programs", "Beside"];

struct Row {
    floor: usize,
    name: &'static str,
    never_knows: Vec<&'static str>,
}

fn quoted(cell: &'static str) -> Vec<&'static str> {
    cell.split('`').skip(1).step_by(2).collect()
}

fn table() -> Vec<Row> {
    let row = |line: &'static str| {
        let cells = Vec::from_iter(line.split('|').map(str::trim));
        let floor = FLOORS.iter().position(|floor| cells.get(1) == Some(floor))?;
        Some(Row { floor, name: quoted(cells[2])[0], never_knows: quoted(cells[4]) })
    };
    ARCHITECTURE.lines().filter_map(row).collect()
}

/// The names in `cargo tree`, with ours written as their folders.
fn tree(arguments: &[&str]) -> BTreeSet<String> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--edges=normal", "--prefix=none"])
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let folder = |name: &str| if name == "onceword" { "cli".into() } else { name.replace("onceword-", "") };
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, _)| folder(name))
        .collect()
}

#[test]
fn no_crate_links_what_it_must_never_know() {
    let (table, everything) = (table(), tree(&["--workspace"]));
    let documented = BTreeSet::from_iter(table.iter().map(|row| row.name.to_owned()));
    assert_eq!(documented, tree(&["--workspace", "--depth=0"]));

    for row in &table {
        let package = if row.name == "cli" { "onceword".into() } else { format!("onceword-{}", row.name) };
        let linked = tree(&["--package", &package]);
        for &name in &row.never_knows {
            assert!(everything.contains(name), "the row of {} names {name}, which nothing uses", row.name);
            assert!(!linked.contains(name), "{} links {name}", row.name);
        }
        for other in table.iter().filter(|other| other.name != row.name && linked.contains(other.name)) {
            let is_allowed =
                other.floor < row.floor || other.floor == row.floor && FLOORS[row.floor] != "Services";
            assert!(is_allowed, "{} links {}, which is not below it", row.name, other.name);
        }
    }
}

/// Each file below `folder`, with the files that its `use` lines name.
fn add_imports(root: &Path, folder: &Path, imports: &mut BTreeMap<PathBuf, Vec<PathBuf>>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            add_imports(root, &path, imports);
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.lines().filter_map(|line| line.strip_prefix("use ")?.split_once("::"));
        let used = lines.filter_map(|(start, rest)| {
            let base = [("crate", root), ("super", folder), ("self", folder)]
                .into_iter()
                .find(|it| it.0 == start)?
                .1;
            let names = rest.split("::").next()?.split([',', '{', '}', ';', ' ']).filter(|it| !it.is_empty());
            Some(names.filter_map(move |name| {
                let files = [format!("{name}.rs"), format!("{name}/mod.rs"), "mod.rs".into()];
                files.map(|file| base.join(file)).into_iter().find(|file| file.exists())
            }))
        });
        imports.insert(path, used.flatten().collect());
    }
}

#[test]
fn no_files_of_the_console_import_each_other_in_a_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../console/src");
    let mut left = BTreeMap::new();
    add_imports(&root, &root, &mut left);
    assert!(left.values().flatten().count() > 100);
    while let Some((leaf, _)) = left.iter().find(|(_, used)| used.iter().all(|file| !left.contains_key(file)))
    {
        left.remove(&leaf.clone());
    }
    assert_eq!(left, BTreeMap::new());
}
