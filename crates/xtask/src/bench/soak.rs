//! A long load at half the rate, while retention deletes as much as comes in.

use std::time::Duration;

use anyhow::Result;

use super::load::Pace;
use super::provider::Wire;
use super::report::{Target, median};
use super::run::Run;
use super::usage;

/// Not set by `--seconds`, because the size of the tables follows from it.
const ROUND: Duration = Duration::from_secs(10);
/// The database's clock jumps this far after each round, so a day's rows are those of 24 rounds.
const TIME_PER_ROUND: Duration = Duration::from_hours(1);
const STORED_MB: &str = "SELECT sum(pg_total_relation_size(relid)) / 1e6 FROM pg_stat_user_tables";
const MEASURES: [(&str, &str); 4] = [
    ("p50_ms", "request to provider, p50, ms"),
    ("p99_ms", "request to provider, p99, ms"),
    ("memory_mb", "memory, MB"),
    ("tables_mb", "tables and indexes, MB"),
];

impl Run {
    pub(super) async fn soak(&mut self, minutes: u32) -> Result<()> {
        let run = self.beside(Wire::Http, |builder| builder.set("retention.messages", "1d")).await?;
        let (pace, database) =
            (Pace::Fixed { per_second: self.rate / 2.0, lasting: ROUND }, run.stack.database());
        let (mut rounds, mut mails, mut shed) = (Vec::new(), 0, 0);
        for _ in 0..u64::from(minutes) * 60 / ROUND.as_secs() {
            let (delivered, memory) = usage::with_peak_memory(&run.pids()?, run.deliver(pace)).await?;
            let [p50, p99] = delivered.latency_ms();
            rounds.push([p50, p99, memory, database.value(STORED_MB).await?]);
            eprintln!("    round {}: {:.0?}", rounds.len(), rounds[rounds.len() - 1]);
            (mails, shed) = (mails + delivered.count(), shed + delivered.shed.len());
            database.advance_clock(TIME_PER_ROUND).await?;
        }
        let kept: f64 = database.value("SELECT count(*) FROM messages").await?;
        self.note("soak_mails", "Soak: mails", mails as f64, None);
        self.note("soak_shed", "Soak: requests that got a 503", shed as f64, None);
        self.note("soak_kept", "Soak: messages stored at the end", kept, None);

        // The first third fills the tables.
        let third = rounds.len() / 3;
        for (at, (name, label)) in MEASURES.into_iter().enumerate() {
            let [middle, last] = [&rounds[third..2 * third], &rounds[2 * third..]]
                .map(|rounds| median(rounds.iter().map(|round| round[at]).collect()));
            self.note(&format!("soak_{name}"), &format!("Soak, last third: {label}"), last, None);
            let growth = format!("soak_{name}_growth");
            self.note(
                &growth,
                "Soak: the same, against the middle third",
                last / middle,
                Target::at_most(1.1),
            );
        }
        Ok(())
    }
}
