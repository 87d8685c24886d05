//! The metrics of the three services. Many appear only with their first event, so traffic must cause each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use onceword_contracts::Feedback;
use onceword_settings::ProviderKind;
use serde::{Deserialize, Serialize};

use crate::fake_provider::Fault;
use crate::{EventReceiver, FakeProvider, SIGNUP_QUEUE, Service, Stack, StackBuilder, code_in, wait_until};

const ANA: &str = "ana@example.org";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Metric {
    /// `counter`, `gauge` or `histogram`.
    pub kind: String,
    pub labels: BTreeSet<String>,
}

pub struct MetricsStack {
    stack: Stack,
    provider: FakeProvider,
    _receiver: EventReceiver,
}

impl MetricsStack {
    /// Returns once every metric has had its event. The relay's may take some seconds more to show.
    pub async fn start(builder: StackBuilder) -> Result<Self> {
        let provider = FakeProvider::start(ProviderKind::Postmark).await;
        let builder = builder.provider("main", &provider).replicas_of(Service::Sender, 0);
        let builder = builder.set("relay.rescue_after", "500ms").set("signup.resend_cooldown", "0s");
        let receiver = EventReceiver::start()?;
        let stack = receiver.set_in(builder, "events").start().await?;
        let this = Self { stack, provider, _receiver: receiver };
        this.cause_every_event().await.map(|()| this)
    }

    async fn cause_every_event(&self) -> Result<()> {
        let (Self { stack, provider, .. }, api) = (self, self.stack.api());
        // The broker loses the first mail, and then its outcome is unknown until a search finds it.
        let session = api.start(ANA).await?.assert_status(202).string("session_token");
        wait_until("the mail to be published", async || Ok(stack.broker().purge(SIGNUP_QUEUE).await? > 0))
            .await?;
        provider.fail_next(1, Fault::ServerError { taken: true });
        stack.add(Service::Sender).await?;
        stack.wait_until_settled().await?;

        api.resend(&session).await?.assert_status(202);
        stack.wait_until_settled().await?;
        let mail = &provider.received_by(ANA)[1];
        api.confirm(&session, &code_in(&mail.text)?).await?.assert_status(200);
        api.webhook("main", &provider.webhook(mail, Feedback::HardBounce, Utc::now()))
            .await?
            .assert_status(200);
        api.start("nobody").await?.assert_status(400);

        // Retention takes the old signup, and a new one ends in the api when its resend replaces it.
        stack.database().advance_clock(Duration::from_hours(72)).await?;
        provider.fail_all(Fault::KeyRefused);
        let session = api.start("held@example.org").await?.assert_status(202).string("session_token");
        let is_held = "SELECT EXISTS (SELECT FROM messages WHERE reason = 'credentials_refused')";
        wait_until("the mail to be held", async || stack.database().value(is_held).await).await?;
        api.resend(&session).await?.assert_status(202);
        Ok(())
    }

    /// By service and name, such as `api onceword_requests_total`.
    pub async fn scrape(&self) -> Result<BTreeMap<String, Metric>> {
        let mut metrics = BTreeMap::<String, Metric>::new();
        for replica in self.stack.all_replicas() {
            let mut current = None;
            for line in replica.metrics().await?.lines() {
                if let Some((name, kind)) = line.strip_prefix("# TYPE ").and_then(|it| it.split_once(' ')) {
                    let metric = metrics.entry(format!("{} {name}", replica.service().name())).or_default();
                    metric.kind = kind.to_owned();
                    current = Some(metric);
                } else if let Some(metric) = current.as_mut().filter(|_| !line.starts_with('#')) {
                    metric.labels.extend(label_names(line));
                }
            }
        }
        metrics.retain(|name, _| name.contains(" onceword_"));
        Ok(metrics)
    }
}

/// Of a line such as `name{a="1",b="2"} 3`.
fn label_names(series: &str) -> impl Iterator<Item = String> {
    let outside_quotes = series.split('"').step_by(2);
    outside_quotes.filter_map(|part| Some(part.strip_suffix('=')?.rsplit(['{', ',']).next()?.to_owned()))
}
