//! The phases that need no change of settings. Each begins and ends with nothing waiting.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use onceword_testkit::{Service, wait_for};
use serde_json::json;

use super::delivered::{drain_rate, percentiles_ms};
use super::load::{Pace, Round};
use super::provider::address;
use super::report::Target;
use super::route::Route;
use super::run::{Run, WARM_UP};
use super::tables::{Activity, Sample};
use super::turns::there_and_back;
use super::usage;

impl Run {
    /// The p50 and p99 from request to provider, at 100 a second.
    pub(super) async fn latency_ms(&self, route: Route) -> Result<[f64; 2]> {
        let pace = Pace::Fixed { per_second: 100.0, lasting: self.lasting };
        let delivered = self.deliver(Round { route, ..pace.into() }).await?;
        ensure!(delivered.shed.is_empty(), "the api shed load at 100 requests a second");
        Ok(delivered.latency_ms())
    }

    pub(super) async fn latency(&mut self) -> Result<()> {
        let [p50, p99] = self.latency_ms(Route::Signup).await?;
        self.note("latency_p50_ms", "100 a second: request to provider, p50, ms", p50, Target::at_most(10.0));
        self.note("latency_p99_ms", "100 a second: request to provider, p99, ms", p99, Target::at_most(50.0));
        Ok(())
    }

    pub(super) async fn idle(&mut self) -> Result<()> {
        let pids = self.pids()?;
        let used = || pids.iter().map(|pid| usage::family_cpu_seconds(*pid)).sum::<Result<f64>>();
        tokio::time::sleep(Duration::from_secs(3)).await;
        let before = used()?;
        tokio::time::sleep(self.lasting).await;
        let percent = (used()? - before) / self.lasting.as_secs_f64() * 100.0;
        self.note("idle_cpu_percent", "Idle: the three services, % of a core", percent, Target::at_most(2.0));
        Ok(())
    }

    pub(super) async fn slow_provider(&mut self) -> Result<()> {
        let rate = async |delay_ms| {
            self.load.provider.answer_after(Duration::from_millis(delay_ms));
            Ok(self.deliver(self.sustained()).await?.rate())
        };
        let [quick, slow] = there_and_back([0, 200], rate).await?;
        self.note(
            "slow_provider",
            "Provider at 200 ms: share of the rate",
            slow / quick,
            Target::at_least(0.85),
        );
        Ok(())
    }

    pub(super) async fn stored(&mut self) -> Result<()> {
        let (sample, _) = Sample::take(&self.builder).await?;
        let mut rates = Vec::new();
        for total in [100_000, 1_000_000] {
            self.stop_all().await?;
            sample.store(&self.stack, total).await?;
            let before = Activity::read(&self.stack).await?;
            self.start_all().await?;
            let warm_up = self.deliver(WARM_UP).await?;
            let delivered = self.deliver(self.sustained()).await?;
            rates.push(delivered.rate());
            if rates.len() == 2 {
                self.note(
                    "stored",
                    "1,000,000 stored: share of the rate at 100,000",
                    rates[1] / rates[0],
                    Target::at_least(0.9),
                );
                self.note_activity(before, warm_up.arrivals.len() + delivered.arrivals.len()).await?;
            }
        }
        Ok(())
    }

    async fn note_activity(&mut self, before: Activity, mails: usize) -> Result<()> {
        self.stop_all().await?;
        let after = Activity::read(&self.stack).await?;
        let scans = after.sequential_scans - before.sequential_scans;
        let [rows, commits] =
            [after.rows_read - before.rows_read, after.commits - before.commits].map(|n| n / mails as f64);
        self.note(
            "sequential_scans",
            "1,000,000 stored: sequential scans of those tables",
            scans,
            Target::at_most(0.0),
        );
        self.note("rows_read", "1,000,000 stored: rows read from them a mail", rows, None);
        self.note("commits", "1,000,000 stored: transactions a mail", commits, None);
        self.start_all().await
    }

    pub(super) async fn backlog(&mut self) -> Result<()> {
        let (small_rate, small_memory, _) = self.drain(10_000).await?;
        let (rate, memory, reset_ms) = self.drain(100_000).await?;
        self.note("drain_rate", "Backlog of 100,000: mails a second", rate, None);
        self.note(
            "drain",
            "Backlog of 100,000: share of the rate at 10,000",
            rate / small_rate,
            Target::at_least(0.9),
        );
        self.note(
            "drain_memory",
            "Backlog of 100,000: memory against 10,000",
            memory / small_memory,
            Target::at_most(1.2),
        );
        self.note("reset_ms", "Backlog of 100,000: slowest reset, ms", reset_ms, Target::at_most(1000.0));
        Ok(())
    }

    /// Gives the rate, the peak memory, and the slowest of the resets that were sent meanwhile.
    async fn drain(&self, count: u64) -> Result<(f64, f64, f64)> {
        let (sender, provider) = (self.stack.replica(Service::Sender), &self.load.provider);
        sender.stop().await?;
        let mut numbers =
            Vec::from_iter(self.load.send(Pace::Burst { count }).await?.iter().map(|sent| sent.number));
        sender.start().await?;
        let draining = async {
            let mut slowest = Duration::ZERO;
            let deadline = Instant::now() + Duration::from_mins(10);
            while provider.received() < numbers.len() && Instant::now() < deadline {
                numbers.push(self.load.next_number());
                slowest = slowest.max(self.reset(numbers[numbers.len() - 1]).await?);
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            Ok((provider.collect(&numbers).await?, slowest))
        };
        let ((arrivals, slowest), memory) = usage::with_peak_memory(&self.pids()?, draining).await?;
        self.wait_until_recorded().await?;
        Ok((drain_rate(&arrivals[..count as usize]), memory, slowest.as_secs_f64() * 1000.0))
    }

    /// The time from the request to the provider.
    async fn reset(&self, number: u64) -> Result<Duration> {
        let (to, began) = (address(number), Instant::now());
        let body = json!({ "user_id": to, "to": to, "link_url": "https://app.example.com/reset" });
        let answer = self.stack.api().post("/v1/password-reset/links").key(&to).json(body).await?;
        ensure!(answer.status == 202, "a reset was refused: {}", answer.text);
        Ok(wait_for("the reset mail", async || Ok(self.load.provider.arrival(number))).await? - began)
    }

    pub(super) async fn overload(&mut self) -> Result<()> {
        let rate = self.deliver(self.sustained()).await?.rate();
        let pace = Pace::Fixed { per_second: rate * 5.0, lasting: self.lasting };
        let (delivered, memory) = usage::with_peak_memory(&self.pids()?, self.deliver(pace)).await?;
        // Only mail that left while the load was on: the backlog's drain afterwards is not under load.
        let in_time =
            delivered.arrivals.iter().filter(|arrival| **arrival < delivered.began + self.lasting).count();
        let usual_count = rate * self.lasting.as_secs_f64();
        let share = |count: usize| count as f64 / usual_count;
        let offered = share(delivered.accepted.len() + delivered.shed.len());
        let [p50, p99] =
            percentiles_ms(delivered.shed.iter().map(|sent| sent.answered_at - sent.sent_at).collect());
        self.note(
            "overload_offered",
            "Overload: requests, in times the rate",
            offered,
            Target::at_least(4.0),
        );
        self.note(
            "overload_accepted",
            "Overload: 202s, in times the rate, all delivered",
            share(delivered.accepted.len()),
            None,
        );
        self.note(
            "overload",
            "Overload: share of the rate delivered meanwhile",
            share(in_time),
            Target::at_least(0.85),
        );
        self.note("overload_503_p50_ms", "Overload: time to a 503, p50, ms", p50, None);
        self.note("overload_503_p99_ms", "Overload: time to a 503, p99, ms", p99, None);
        self.note("overload_memory_mb", "Overload: memory of the three services, MB", memory, None);
        Ok(())
    }
}
