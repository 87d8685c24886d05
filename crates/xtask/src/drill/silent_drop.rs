//! A provider takes one mailbox host's mail, and delivers none of it. Only the people's silence can show that.
//!
//! The database's clock moves a minute at a time. Prometheus keeps the real one, and its wait is added.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use onceword_settings::ProviderKind;
use onceword_testkit::{FakeProvider, Prometheus, Service, Shape, Stack, code_in, wait_for, wait_until};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::local::Local;

const MINUTE: Duration = Duration::from_mins(1);
const ALERT: &str = r#"ALERTS{alertname="OncewordMailNotArriving"}"#;
const FIRING: &str = r#"ALERTS{alertname="OncewordMailNotArriving", alertstate="firing"}"#;
const DOMAINS: [&str; 3] = ["gmail.com", "outlook.com", "example.org"];
const DROPPED: &str = "outlook.com";
const PEOPLE_PER_HOST: usize = 7;
/// Of the people who get their mail, so many enter its code.
const CHANCE_OF_USE: f64 = 0.85;
const MOST_MINUTES: u64 = 15;

struct World {
    stack: Stack,
    main: FakeProvider,
    spare: FakeProvider,
    rng: StdRng,
    signups: usize,
    is_dropping: bool,
}

pub async fn run(local: &Local, rng: StdRng) -> Result<()> {
    println!("Drill of a silent drop. Logs are in {}.", local.logs().display());
    let (main, spare) =
        (FakeProvider::start(ProviderKind::Smtp).await, FakeProvider::start(ProviderKind::Resend).await);
    let builder = Stack::builder().shape(Shape::OneProcess).provider("main", &main).provider("spare", &spare);
    let stack = builder.logs(&local.logs()).start().await?;
    let rules = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/prometheus/alerts.yml");
    let prometheus = Prometheus::start(&stack, &rules).await?;
    stack.database().freeze_clock().await?;
    let mut world = World { stack, main, spare, rng, signups: 0, is_dropping: false };

    // Each minute is judged only once enough of them have gone before.
    for (traffic, minutes, people, robots) in
        [("steady", 12, PEOPLE_PER_HOST, 0), ("quiet", 6, 1, 0), ("robot-heavy", 6, PEOPLE_PER_HOST, 40)]
    {
        for _ in 0..minutes {
            world.minute(people, robots).await?;
        }
        world.stack.database().advance_clock(MINUTE * 5).await?;
        world.wait_until_judged().await?;
        ensure!(world.troubles("true").await? == 0, "{traffic} traffic raised an alarm");
        println!("{minutes:4} minutes of {traffic} traffic raised nothing.");
    }

    world.is_dropping = true;
    let minutes = world.go_on_until(1).await?;
    let noticed_at = Instant::now();
    let named = prometheus.wait_for(FIRING).await?.labels;
    let took = minutes + noticed_at.elapsed().as_secs().div_ceil(60);
    println!(
        "{took:4} minutes after the drop began, the alert named {} at {}.",
        named["mailbox"], named["provider"]
    );
    ensure!(named["mailbox"] == "microsoft" && named["provider"] == "main", "that is not what was dropped");
    ensure!(took <= MOST_MINUTES && prometheus.query(ALERT).await?.len() == 1, "it was late, or named more");

    world.stack.replica(Service::Sender).set("providers.main.avoid_mailboxes", "microsoft").restart().await?;
    let affected = |provider: &FakeProvider| {
        provider.received().iter().filter(|mail| mail.to.ends_with(DROPPED)).count()
    };
    let before = [&world.main, &world.spare].map(affected);
    let minutes = world.go_on_until(0).await?;
    prometheus.wait_for(&format!("absent({ALERT}) and on () up == 1")).await?;
    let spared = affected(&world.spare) - before[1];
    ensure!(spared > 0 && affected(&world.main) == before[0], "the rule did not move that host's mail");
    println!(
        "{minutes:4} minutes after avoid_mailboxes sent its {spared} mails another way, the alert ended."
    );
    println!("No breach.");
    Ok(())
}

impl World {
    /// Gives the minutes that passed until so many troubles were open.
    async fn go_on_until(&mut self, open: usize) -> Result<u64> {
        for minutes in 1..=MOST_MINUTES {
            self.minute(PEOPLE_PER_HOST, 0).await?;
            self.wait_until_judged().await?;
            if self.troubles("until IS NULL").await? == open {
                return Ok(minutes);
            }
        }
        anyhow::bail!("after {MOST_MINUTES} minutes, the number of open troubles is not {open}")
    }

    /// Robots sign up at the first host, and never verify.
    async fn minute(&mut self, people_per_host: usize, robots: usize) -> Result<()> {
        let people =
            DOMAINS.iter().flat_map(|domain| std::iter::repeat_n((domain, CHANCE_OF_USE), people_per_host));
        let visits = Vec::from_iter(people.chain(std::iter::repeat_n((&DOMAINS[0], 0.0), robots)).map(
            |(domain, chance)| {
                self.signups += 1;
                (format!("person{}@{domain}", self.signups), self.rng.random_bool(chance))
            },
        ));
        for some in visits.chunks(7) {
            try_join_all(some.iter().map(|(email, is_willing)| self.sign_up(email, *is_willing))).await?;
        }
        self.stack.wait_until_settled().await?;
        self.stack.database().advance_clock(MINUTE).await
    }

    async fn sign_up(&self, email: &str, is_willing: bool) -> Result<()> {
        let api = self.stack.api();
        let session = api.start(email).await?.assert_status(202).string("session_token");
        let is_dropped = self.is_dropping && email.ends_with(DROPPED);
        let taken = async || {
            let by_main = self.main.received_by(email).pop().map(|mail| Some(mail).filter(|_| !is_dropped));
            Ok(by_main.or(self.spare.received_by(email).pop().map(Some)))
        };
        if let Some(mail) = wait_for("a provider to take the mail", taken).await?.filter(|_| is_willing) {
            api.confirm(&session, &code_in(&mail.text)?).await?.assert_status(200);
        }
        Ok(())
    }

    async fn wait_until_judged(&self) -> Result<()> {
        let all_counted = "SELECT NOT EXISTS (
            SELECT FROM messages
            WHERE created_at < date_trunc('minute', onceword_now() - interval '5 min')
              AND date_trunc('minute', created_at) NOT IN (SELECT minute FROM arrival_counts))";
        wait_until("the relay to count", async || self.stack.database().value(all_counted).await).await?;
        // It judges right after it has counted, under the lock that this waits for.
        tokio::time::sleep(Duration::from_millis(300)).await;
        self.stack.database().execute("BEGIN; LOCK arrival_counts; COMMIT").await
    }

    async fn troubles(&self, condition: &str) -> Result<usize> {
        self.stack.database().value(&format!("SELECT count(*) FROM arrival_troubles WHERE {condition}")).await
    }
}
