//! Faults that show only when few people ask. Each lasts until their mail has arrived or is late.

use std::time::Duration;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{Service, wait_until};
use tokio::time::sleep;

use super::Drill;
use super::lateness::LONGEST_WAIT;

const PEOPLE: usize = 8;
const PAUSE_BETWEEN_PEOPLE: Duration = Duration::from_secs(1);
/// The time for news of an unknown outcome to reach every sender.
const NEWS_TAKES: TimeDelta = TimeDelta::seconds(1);
/// Of each provider.
const PACED_PER_SECOND: usize = 4;
/// Served oldest first, it would keep a newcomer waiting for a minute.
const BACKLOG: usize = 60 * 2 * PACED_PER_SECOND;
pub const CLOCK_STEP: TimeDelta = TimeDelta::hours(1);
const LEAST_SHARE_OF_TURNS: f64 = 0.9;

impl Drill {
    /// The second provider answers 502 to submits and searches, and the other stands by.
    pub(super) async fn fail_under_low_traffic(&self) -> Result<String> {
        let (failing, began) = (&self.second, Utc::now());
        failing.fail_all(Fault::answer(502, "Bad Gateway"));
        failing.answer_searches_with(502, "Bad Gateway");
        let first_doubt = async || Ok(failing.submits_since(began).first().map(|submit| submit.at));
        let known_at = self.clients.trickle_until("the first doubt", first_doubt).await? + NEWS_TAKES;
        sleep((known_at - Utc::now()).to_std().unwrap_or_default()).await;
        self.serve_a_few_people().await?;
        self.record.note_known_failing(known_at);
        let (before, after) = (failing.submits_since(began).len(), failing.submits_since(known_at).len());
        Ok(format!(
            "under low traffic, a provider failed {before} submits, {after} of them after that was known"
        ))
    }

    /// Each provider has a low rate, a crowd asks at once, and then a few people one by one.
    pub(super) async fn pace_a_backlog(&self) -> Result<String> {
        self.record.excusing(self.set_rate(Some(PACED_PER_SECOND))).await?;
        let (began, rescued_before) = (Utc::now(), self.rescued().await?);
        let sign_up = async |_| self.clients.sign_up("crowd").await.map(drop);
        stream::iter(0..BACKLOG).map(Ok).try_for_each_concurrent(20, sign_up).await?;
        let crowd_ended = Utc::now();
        self.serve_a_few_people().await?;

        let used: usize = self.providers().iter().map(|it| it.submits_since(crowd_ended).len()).sum();
        let turns =
            (Utc::now() - crowd_ended).as_seconds_f64() * (self.providers().len() * PACED_PER_SECOND) as f64;
        // Each provider's last turn may not have come yet.
        let (share, rescued) = (used as f64 / (turns - 2.0), self.rescued().await? - rescued_before);
        self.require(share >= LEAST_SHARE_OF_TURNS, "a paced backlog left turns unused");
        self.require(rescued == 0.0, "mail that waited for its turn was rescued");
        // No turn was free for the crowd. The people who came later have no excuse: the newest go first.
        self.record.excuse(began, crowd_ended);
        self.record.excusing(self.set_rate(None)).await?;
        Ok(format!(
            "a backlog of {BACKLOG} used {used} of {turns:.0} turns, and {rescued} mails were rescued"
        ))
    }

    /// Meanwhile mail waits to be tried again, and for its turn.
    pub(super) async fn step_clock_back(&self) -> Result<String> {
        let database = self.stack.database();
        let outage = async {
            self.set_rate(Some(PACED_PER_SECOND)).await?;
            self.providers().iter().for_each(|it| it.fail_all(Fault::Throttle(Duration::from_secs(1))));
            try_join_all((0..PEOPLE).map(|_| self.clients.sign_up("early"))).await?;
            let all_wait =
                "SELECT count(*) = 0 FROM outbox JOIN messages ON id = message_id WHERE reason IS NULL";
            wait_until("the mail to be put off", async || database.value(all_wait).await).await?;
            database.set_clock_back(CLOCK_STEP).await?;
            // Turns go by the real clock, which cannot be moved here.
            database.execute("UPDATE provider_paces SET next_turn_at = now() + interval '1 hour'").await
        };
        self.record.excusing(outage).await?;
        self.heal_providers().await;
        self.serve_a_few_people().await?;
        Ok("the database's clock stepped back an hour".into())
    }

    async fn serve_a_few_people(&self) -> Result<()> {
        let mut addresses = Vec::new();
        for _ in 0..PEOPLE {
            addresses.push(self.clients.sign_up("newcomer").await?);
            sleep(PAUSE_BETWEEN_PEOPLE).await;
        }
        let all_late_at = Utc::now() + LONGEST_WAIT;
        let has_mail = |to: &String| self.providers().iter().any(|it| !it.received_by(to).is_empty());
        wait_until("their mail", async || Ok(addresses.iter().all(has_mail) || Utc::now() > all_late_at))
            .await
    }

    async fn set_rate(&self, per_second: Option<usize>) -> Result<()> {
        // An empty variable is no setting.
        let rate = per_second.map(|rate| rate.to_string()).unwrap_or_default();
        let senders = self.stack.replicas(Service::Sender);
        for sender in &senders {
            for name in self.setup.provider_names() {
                sender.set(&format!("providers.{name}.max_per_second"), &rate);
            }
        }
        try_join_all(senders.iter().map(|sender| sender.restart())).await.map(drop)
    }

    async fn rescued(&self) -> Result<f64> {
        let relays = self.stack.replicas(Service::Relay);
        let counts = relays.iter().map(|relay| relay.metric("onceword_outbox_rescued_total", &[]));
        Ok(try_join_all(counts).await?.iter().sum())
    }
}
