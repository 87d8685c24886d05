//! The sustained rate with events on. The time ends when the backend has the last event.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use onceword_testkit::{Api, EventReceiver};

use super::load::Pace;
use super::report::Target;
use super::run::Run;

const PAUSE: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_mins(3);

impl Run {
    pub(super) async fn events(&mut self) -> Result<()> {
        let reader = self.stack.api().with_key(&self.stack.create_api_key("reader", "events").await?);
        let mut cursor = String::new();
        let read = async |pace| self.deliver_and_read(pace, &reader, &mut cursor).await;
        let share = self.share_with(&[("events.enabled", "true")], read).await?;
        self.note(
            "events_feed",
            "Events, read from the feed: share of the rate",
            share,
            Target::at_least(0.9),
        );

        let url = format!("{}/events", self.load.provider.url);
        let webhook = [
            ("events.enabled", "true"),
            ("events.webhook_url", &url),
            ("events.webhook_secret", EventReceiver::SECRET),
        ];
        let share = self.share_with(&webhook, async |pace| self.deliver_and_post(pace).await).await?;
        self.note(
            "events_webhook",
            "Events, posted to a webhook: share of the rate",
            share,
            Target::at_least(0.7),
        );
        Ok(())
    }

    async fn deliver_and_read(&self, pace: Pace, api: &Api, cursor: &mut String) -> Result<f64> {
        let (began, is_sent) = (Instant::now(), Cell::new(false));
        let read = async {
            let mut read = 0;
            loop {
                let was_sent = is_sent.get();
                let page = api.get(&format!("/v1/events?limit=1000&after={cursor}")).await?;
                ensure!(page.status == 200, "the feed was refused: {}", page.text);
                let count = page["events"].as_array().map_or(0, Vec::len);
                (*cursor, read) = (page.string("next"), read + count);
                if was_sent && count == 0 {
                    return Ok(read);
                } else if !was_sent && count < 1000 {
                    tokio::time::sleep(PAUSE).await;
                }
            }
        };
        let send = async { self.deliver(pace).await.inspect(|_| is_sent.set(true)) };
        let (delivered, read) = tokio::try_join!(send, read)?;
        ensure!(read == delivered.count(), "the feed had {read} events of {} mails", delivered.count());
        Ok(read as f64 / began.elapsed().as_secs_f64())
    }

    async fn deliver_and_post(&self, pace: Pace) -> Result<f64> {
        let (began, before) = (Instant::now(), self.load.provider.events());
        let mails = self.deliver(pace).await?.count();
        while self.load.provider.events() < before + mails {
            ensure!(began.elapsed() < PATIENCE, "some events never reached the webhook");
            tokio::time::sleep(PAUSE).await;
        }
        Ok(mails as f64 / began.elapsed().as_secs_f64())
    }
}
