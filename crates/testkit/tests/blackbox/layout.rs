//! Holds the dependency graph to the table of crates in `docs/architecture.md`.

use std::collections::BTreeSet;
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
