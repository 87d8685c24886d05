//! The console's search and overview, with a month of mail stored.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use onceword_contracts::Timestamp;
use onceword_testkit::{ConsoleUser, Database, Replica, Service, wait_for};
use serde::Deserialize;

use super::history;
use super::provider::Wire;
use super::provider::address;
use super::report::Target;
use super::run::Run;

/// More than the five runs after which PostgreSQL may change a prepared statement's plan.
const TRIES: u32 = 10;
/// The overview reads the newest 1,000 messages and their answers, for the provider's state.
const MOST_ROWS: f64 = 5000.0;

/// Of the hours that the longest overview shows.
const UNCOUNTED_HOURS: &str = "
    SELECT count(*) FROM generate_series(0, 30 * 24) back
    WHERE date_trunc('hour', now(), 'UTC') - back * interval '1 hour' NOT IN (SELECT hour FROM counted_hours)";

enum Request {
    /// The page must hold `finds`.
    Search {
        subject: String,
        finds: &'static str,
    },
    Overview {
        range: &'static str,
        hours_in_bar: u32,
        bars: u32,
    },
}

/// From the large tables and their indexes. A connection reports its own when it ends.
#[derive(Deserialize)]
struct Reads {
    rows: f64,
    scans: f64,
}

impl Run {
    pub(super) async fn console(&mut self, messages: u64) -> Result<()> {
        let mut own = self
            .beside(Wire::Http, |builder| history::APPS.iter().fold(builder, |it, app| it.app(app)))
            .await?;
        own.measure_console(messages).await?;
        self.figures.append(&mut own.figures);
        Ok(())
    }

    async fn measure_console(&mut self, messages: u64) -> Result<()> {
        let number = self.load.next_number();
        let started = self.stack.api().start(&address(number)).await?;
        ensure!(started.status == 202, "the signup was refused: {}", started.text);
        self.load.provider.collect(&[number]).await?;
        self.wait_until_recorded().await?;
        self.stop_all().await?;

        let began = Instant::now();
        history::store(self.stack.database(), messages - 1).await?;
        eprintln!("    Stored {messages} messages in {:.0?}", began.elapsed());
        self.note("console_messages", "Console: messages stored", messages as f64, None);

        let key = self.stack.create_console_key("bench@example.com", "support", &[]).await?;
        let (began, console) = (Instant::now(), self.stack.add(Service::Console).await?);
        wait_until_counted(self.stack.database()).await?;
        self.note(
            "console_counting_s",
            "Console: first count of all hours, s",
            began.elapsed().as_secs_f64(),
            None,
        );

        let requests = requests(self.stack.database(), address(number)).await?;
        let user = ConsoleUser::sign_in(&console.url(), &key).await?;
        for (name, label, request) in &requests {
            let slowest = request.slowest(&user).await?.as_secs_f64() * 1000.0;
            request.check_figure(&user, self.stack.database()).await?;
            let (name, label) = (format!("console_{name}_ms"), format!("Console: {label}, slowest, ms"));
            self.note(&name, &label, slowest, Target::at_most(1000.0));
        }

        let (mut most_rows, mut scans) = ([0.0_f64; 2], 0.0);
        console.stop().await?;
        self.wait_until_disconnected().await?;
        for (.., request) in &requests {
            let reads = self.reads_of(request, &console, &key).await?;
            let most = &mut most_rows[usize::from(matches!(request, Request::Overview { .. }))];
            (*most, scans) = (most.max(reads.rows / f64::from(TRIES)), scans + reads.scans);
        }
        for (name, rows) in ["search", "overview"].into_iter().zip(most_rows) {
            ensure!(rows > 0.0, "PostgreSQL has counted no rows for the {name}");
            let label = format!("Console: most rows of large tables for one {name}");
            self.note(&format!("console_{name}_rows"), &label, rows, Target::at_most(MOST_ROWS));
        }
        self.note("console_scans", "Console: sequential scans of those tables", scans, Target::at_most(0.0));
        Ok(())
    }

    /// Runs the console for these requests alone. Its counting begins each round with a write to
    /// `counted_hours`, so a lock keeps that from reading anything.
    async fn reads_of(&self, request: &Request, console: &Replica, key: &str) -> Result<Reads> {
        let database = self.stack.database();
        let before = Reads::so_far(database).await?;
        let lock = database.hold("LOCK counted_hours IN SHARE MODE").await?;
        console.start().await?;
        request.slowest(&ConsoleUser::sign_in(&console.url(), key).await?).await?;
        console.kill()?;
        drop(lock);
        self.wait_until_disconnected().await?;
        let after = Reads::so_far(database).await?;
        Ok(Reads { rows: after.rows - before.rows, scans: after.scans - before.scans })
    }
}

/// Each with its figure's name and label.
async fn requests(
    database: &Database,
    address: String,
) -> Result<Vec<(&'static str, &'static str, Request)>> {
    let old = "FROM messages WHERE created_at > now() - interval '15 days' AND kind = 'signup' ORDER BY created_at LIMIT 1";
    let message: String = database.value(&format!("SELECT id {old}")).await?;
    let signup: String = database.value(&format!("SELECT signup_id {old}")).await?;
    // Its time is among the stored mail, so the search must read a whole minute of ids.
    let unknown = format!("{}000000000000", &signup[..24]);
    let sent = |subject| Request::Search { subject, finds: "Sent</h3>" };
    let overview = |range, hours_in_bar, bars| Request::Overview { range, hours_in_bar, bars };
    Ok(vec![
        ("address", "search by address", sent(address)),
        ("message", "search by message id", sent(message)),
        ("signup", "search for a deleted signup", sent(signup)),
        (
            "unknown",
            "search for an unknown id",
            Request::Search { subject: unknown, finds: "Nothing has this id" },
        ),
        ("day", "overview of a day", overview("day", 1, 24)),
        ("week", "overview of a week", overview("week", 6, 28)),
        ("month", "overview of a month", overview("month", 24, 30)),
    ])
}

/// Fails only when the counting stands still.
async fn wait_until_counted(database: &Database) -> Result<()> {
    let mut left = u32::MAX;
    while left > 0 {
        let fewer = async || Ok(Some(database.value(UNCOUNTED_HOURS).await?).filter(|now: &u32| *now < left));
        left = wait_for("the console to count an hour", fewer).await?;
        // Each look opens a connection, which takes CPU from the counting.
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}

impl Request {
    async fn page(&self, user: &ConsoleUser) -> Result<String> {
        let (answer, expected) = match self {
            Self::Search { subject, finds } => (user.find(subject).await?, *finds),
            Self::Overview { range, .. } => {
                (user.get(&format!("/overview?range={range}")).await?, "Requested")
            }
        };
        ensure!(answer.status == 200 && answer.text.contains(expected), "no {expected} in:\n{}", answer.text);
        Ok(answer.text)
    }

    async fn slowest(&self, user: &ConsoleUser) -> Result<Duration> {
        let mut slowest = Duration::ZERO;
        for _ in 0..TRIES {
            let began = Instant::now();
            self.page(user).await?;
            slowest = slowest.max(began.elapsed());
        }
        Ok(slowest)
    }

    /// Holds an overview's "requested" against the rows in its period.
    async fn check_figure(&self, user: &ConsoleUser, database: &Database) -> Result<()> {
        let Self::Overview { range, hours_in_bar, bars } = self else { return Ok(()) };
        let stored = async |at: Timestamp| {
            let bar = format!("interval '{hours_in_bar} hours'");
            let since =
                format!("date_bin({bar}, timestamptz '{at}', timestamptz 'epoch') - {bar} * ({bars} - 1)");
            database.value::<u64>(&format!("SELECT count(*) FROM messages WHERE created_at >= {since}")).await
        };
        let (before, page, after) = (Utc::now(), self.page(user).await?, Utc::now());
        let figure =
            page.split_once(r#"data-figure="requested">"#).and_then(|(_, rest)| rest.split_once('<'));
        let shown: u64 = figure.context("the overview has no figure")?.0.replace(',', "").parse()?;
        let rows = stored(before).await?;
        // A new bar may have begun meanwhile.
        ensure!(
            shown == rows || shown == stored(after).await?,
            "the {range} shows {shown} of {rows} messages"
        );
        Ok(())
    }
}

impl Reads {
    async fn so_far(database: &Database) -> Result<Self> {
        let query = "
            SELECT sum(seq_scan) AS scans,
                sum(seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relid = t.relid)) AS rows
            FROM pg_stat_user_tables t WHERE relname IN ('messages', 'message_events', 'signups', 'refusals')";
        Ok(serde_json::from_value(database.rows(query).await?.pop().unwrap_or_default())?)
    }
}
