//! Drives the production rules, scheduler and health through seeded histories of faults, on simulated time.
//!
//! The database, relay, broker and providers are models. `-- --ignored` runs a million histories, and
//! `SIMULATION_SEED=N` runs only that one and prints its every event.

mod audit;
mod line;
mod outage;
mod provider;
mod sender;
mod store;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::{env, panic, thread};

use world::World;

/// How often each thing happened.
type Tally = BTreeMap<&'static str, u64>;

#[derive(Default)]
struct Findings {
    tally: Tally,
    /// The seeds of the histories that showed each breach.
    breaches: BTreeMap<&'static str, Vec<u64>>,
}

#[test]
fn no_history_loses_delays_repeats_or_revives_a_mail() {
    if let Ok(seed) = env::var("SIMULATION_SEED") {
        let mut findings = Findings::default();
        findings.run(seed.trim().parse().expect("SIMULATION_SEED is a whole number"), true);
        return findings.assert_no_breach();
    }
    let tally = run_all(0..100_000);
    let endings = ["accepted", "delivered", "bounced", "rejected", "expired", "superseded", "unresolved"];
    let paths = ["lease_expired", "reconciled", "not_found", "not_started", "failed_over"];
    let events = [
        "lost race",
        "rescued",
        "deduplicated",
        "put in line",
        "called",
        "put off",
        "turn",
        "heard of",
        "clock jump",
    ];
    for expected in endings.into_iter().chain(paths).chain(events) {
        assert!(tally.contains_key(expected), "no history came to {expected}: {tally:?}");
    }
}

#[test]
#[ignore = "ten times the quick set; run it with --ignored"]
fn a_million_histories() {
    println!("{:#?}", run_all(0..1_000_000));
}

fn run_all(seeds: Range<u64>) -> Tally {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let shares = Vec::from_iter((0..threads).map(|first| {
        let share = seeds.clone().skip(first).step_by(threads);
        thread::spawn(|| {
            let mut findings = Findings::default();
            share.for_each(|seed| findings.run(seed, false));
            findings
        })
    }));
    let mut total = Findings::default();
    for share in shares {
        total.add(share.join().expect("a history's panic is caught"));
    }
    total.assert_no_breach();
    total.tally
}

impl Findings {
    fn run(&mut self, seed: u64, is_traced: bool) {
        let history = panic::AssertUnwindSafe(|| World::new(seed, is_traced, &mut self.tally).run());
        for breach in panic::catch_unwind(history).unwrap_or_else(|_| ["a panic"].into()) {
            self.breaches.entry(breach).or_default().push(seed);
        }
    }

    fn add(&mut self, other: Self) {
        for (name, count) in other.tally {
            *self.tally.entry(name).or_default() += count;
        }
        for (breach, seeds) in other.breaches {
            self.breaches.entry(breach).or_default().extend(seeds);
        }
    }

    fn assert_no_breach(&self) {
        let lines = Vec::from_iter(self.breaches.iter().filter_map(|(breach, seeds)| {
            let first = seeds.iter().min()?;
            Some(format!("{:7} histories: {breach}. Replay one with SIMULATION_SEED={first}", seeds.len()))
        }));
        assert!(lines.is_empty(), "\n{}", lines.join("\n"));
    }
}
