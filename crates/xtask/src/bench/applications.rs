//! The phases that change the settings: a long list of blocked domains, many applications, and one that floods.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use onceword_testkit::{Service, wait_for};

use super::delivered::percentiles_ms;
use super::load::Pace;
use super::provider::address;
use super::report::Target;
use super::run::{Run, WARM_UP};
use super::turns::there_and_back;
use super::usage;

const APPS: usize = 200;
const FLOOD_LASTS: Duration = Duration::from_secs(20);
const QUIET_PAUSE: Duration = Duration::from_millis(250);

type Changes = Vec<(String, String)>;

struct Measured {
    rate: f64,
    start_up_ms: f64,
    memory_mb: f64,
}

fn key_of(app: usize) -> String {
    format!("owk_bench{app}")
}

fn settings_of(apps: usize) -> Changes {
    let of_app = |app| {
        [
            ("mail.from", format!("hello@app{app}.example")),
            ("identity.sender_domains", format!("app{app}.example")),
        ]
        .map(|(setting, value)| (format!("apps.app{app}.{setting}"), value))
    };
    (1..=apps).flat_map(of_app).collect()
}

impl Run {
    pub(super) async fn blocked_domains(&mut self) -> Result<()> {
        let file = self.stack.folder().join("blocked.txt");
        std::fs::write(
            &file,
            String::from_iter((0..100_000).map(|number| format!("domain{number}.example\n"))),
        )?;
        let changes = vec![("signup.blocked_domains_file".into(), file.display().to_string())];
        let [without, with] = self.without_and_with(&changes, &[self.stack.api_key().into()]).await?;
        self.note(
            "blocked",
            "100,000 blocked domains: share of the rate",
            with.rate / without.rate,
            Target::at_least(0.9),
        );
        self.note(
            "blocked_start_up_ms",
            "100,000 blocked domains: longer start-up, ms",
            with.start_up_ms - without.start_up_ms,
            None,
        );
        Ok(())
    }

    pub(super) async fn applications(&mut self) -> Result<()> {
        let keys = Vec::from_iter((1..=APPS).map(key_of));
        let [one, many] = self.without_and_with(&settings_of(APPS), &keys).await?;
        self.note("apps", "200 applications: share of the rate", many.rate / one.rate, Target::at_least(0.9));
        self.note("start_up_ms", "One application: start-up, ms", one.start_up_ms, None);
        self.note("apps_start_up_ms", "200 applications: start-up, ms", many.start_up_ms, None);
        self.note(
            "apps_memory_mb",
            "200 applications: more memory, MB",
            many.memory_mb - one.memory_mb,
            None,
        );
        Ok(())
    }

    /// It leaves a backlog, so no phase may follow it.
    pub(super) async fn flood(&mut self) -> Result<()> {
        let mut changes = settings_of(1);
        self.restart_with(&changes).await?;
        let (numbers, [p50, p99]) = self.beside_flood(self.rate * 3.0).await?;
        self.note("flood_p50_ms", "Flood at 3 times the rate: another's mail, p50, ms", p50, None);
        self.note(
            "flood_p99_ms",
            "Flood at 3 times the rate: another's mail, p99, ms",
            p99,
            Target::at_most(5000.0),
        );
        self.load.provider.collect(&numbers).await?;

        changes.push(("providers.bench.max_per_second".into(), "20".into()));
        self.restart_with(&changes).await?;
        let (_, [p50, p99]) = self.beside_flood(500.0).await?;
        self.note("paced_flood_p50_ms", "Flood at a paced provider: another's mail, p50, ms", p50, None);
        self.note(
            "paced_flood_p99_ms",
            "Flood at a paced provider: another's mail, p99, ms",
            p99,
            Target::at_most(5000.0),
        );
        Ok(())
    }

    /// `default` floods while another application sends a little. Gives the numbers of all accepted mail, and
    /// how long the other's took to reach the provider, with its retries.
    async fn beside_flood(&self, per_second: f64) -> Result<(Vec<u64>, [f64; 2])> {
        let quiet = &self.stack.api().with_key(&key_of(1));
        let one_mail = async |turn| {
            tokio::time::sleep(QUIET_PAUSE * turn).await;
            let (number, began) = (self.load.next_number(), Instant::now());
            let start = quiet.start(&address(number));
            let answer = wait_for("room in the api", async || {
                Ok(Some(start.clone().await?).filter(|it| it.status != 503))
            })
            .await?;
            ensure!(answer.status == 202, "the other application was refused: {}", answer.text);
            let arrival =
                wait_for("the other application's mail", async || Ok(self.load.provider.arrival(number)));
            Ok((number, arrival.await? - began))
        };
        let turns = 0..FLOOD_LASTS.div_duration_f64(QUIET_PAUSE) as u32;
        let flood = self.load.send(Pace::Fixed { per_second, lasting: FLOOD_LASTS });
        let (flood, quiet) = tokio::try_join!(flood, try_join_all(turns.map(one_mail)))?;
        let (mut numbers, took): (Vec<_>, _) = quiet.into_iter().unzip();
        numbers.extend(flood.iter().filter(|sent| sent.is_accepted).map(|sent| sent.number));
        Ok((numbers, percentiles_ms(took)))
    }

    /// Measures without, with, with and without, so that a machine whose speed drifts favours neither.
    async fn without_and_with(&self, changes: &Changes, api_keys: &[String]) -> Result<[Measured; 2]> {
        let (own_key, mut means) = ([self.stack.api_key().to_owned()], [[0.0; 3]; 2]);
        let unset = Vec::from_iter(changes.iter().map(|(setting, _)| (setting.clone(), String::new())));
        for side in [0, 1, 1, 0] {
            *self.load.api_keys.write().unwrap() = [&own_key, api_keys][side].to_vec();
            let start_up = self.restart_with([&unset, changes][side]).await?;
            self.deliver(WARM_UP).await?;
            let (delivered, memory) =
                usage::with_peak_memory(&self.pids()?, self.deliver(self.sustained())).await?;
            for (mean, value) in
                means[side].iter_mut().zip([delivered.rate(), start_up.as_secs_f64() * 1000.0, memory])
            {
                *mean += value / 2.0;
            }
        }
        Ok(means.map(|[rate, start_up_ms, memory_mb]| Measured { rate, start_up_ms, memory_mb }))
    }

    /// The rate that `changed` gives under these settings, as a share of the plain one. It takes the same turns.
    pub(super) async fn share_with(
        &self,
        settings: &[(&str, &str)],
        mut changed: impl AsyncFnMut(Pace) -> Result<f64>,
    ) -> Result<f64> {
        let turn = async |is_changed| {
            let change = |&(setting, value): &(&str, &str)| {
                (setting.into(), if is_changed { value } else { "" }.into())
            };
            self.restart_with(&settings.iter().map(change).collect()).await?;
            let mut rate = async |pace| match is_changed {
                true => changed(pace).await,
                false => Ok(self.deliver(pace).await?.rate()),
            };
            rate(WARM_UP).await?;
            rate(self.sustained()).await
        };
        let [without, with] = there_and_back([false, true], turn).await?;
        Ok(with / without)
    }

    /// Gives the time that the api took to be ready.
    pub(super) async fn restart_with(&self, changes: &Changes) -> Result<Duration> {
        self.stop_all().await?;
        self.store_api_keys_for(changes).await?;
        let mut api_start_up = Duration::ZERO;
        for replica in self.stack.all_replicas() {
            changes.iter().for_each(|(setting, value)| _ = replica.set(setting, value));
            let began = Instant::now();
            replica.start().await?;
            if replica.runs(Service::Api) {
                api_start_up = began.elapsed();
            }
        }
        Ok(api_start_up)
    }

    /// One for each application that the changes set up, and no other: an api does not start with the key of an
    /// unknown application. They are as `onceword api-keys create` would store them, without running it 200 times.
    async fn store_api_keys_for(&self, changes: &Changes) -> Result<()> {
        let apps =
            changes.iter().filter(|(setting, value)| setting.ends_with(".mail.from") && !value.is_empty());
        let replace = format!(
            "DELETE FROM api_keys WHERE app LIKE 'app%';
             INSERT INTO api_keys (app, name, digest, scopes)
             SELECT 'app' || n, 'app' || n || E'\\tbench', sha256(('owk_bench' || n)::bytea) || 'a', '{{signup}}'
             FROM generate_series(1, {}) n",
            apps.count()
        );
        self.stack.database().execute(&replace).await
    }
}
