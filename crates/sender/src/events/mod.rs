//! Moves new events into their feeds, and posts them to webhooks. One loop serves all applications, so it never
//! holds more than one of the pool's connections, and none while it waits for a receiver.

mod receiver;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use onceword_contracts::{AppName, Timestamp};
use onceword_instruments::metrics::{self, Gauge, app_label, label};
use onceword_providers::{EventWebhook, PostFailure};
use onceword_runtime::{Outage, Service};
use onceword_store::events::posts::{self, NextPost, Post};
use onceword_store::{Connection, StoreError, events};
use opentelemetry::metrics::Counter;
use tokio::task::JoinSet;

use self::receiver::{Made, Receiver, wait_after};

const POLL_EVERY: Duration = Duration::from_millis(200);
/// Lets the posts that end together share one write.
const GATHER_FOR: Duration = Duration::from_millis(50);
const REPORT_EVERY: Duration = Duration::from_secs(2);
const OUTCOMES: [&str; 3] = ["arrived", "failed", "given_up"];

pub struct Events {
    service: Service,
    apps: Arc<[AppName]>,
    receivers: BTreeMap<AppName, Receiver>,
    in_flight: JoinSet<(Post, Option<Made>)>,
    unwritten: Outcomes,
    /// By the database's clock.
    reported_at: Option<Timestamp>,
    posts: Counter<u64>,
    delay: Gauge,
}

#[derive(Clone, Default)]
struct Outcomes {
    next: Vec<NextPost>,
    /// `None` if any of the application's posts arrived.
    failures: BTreeMap<AppName, Option<PostFailure>>,
    gone: BTreeSet<AppName>,
    /// The longest `Retry-After`.
    pauses: BTreeMap<AppName, Duration>,
}

impl Outcomes {
    fn write(&self, conn: &mut Connection) -> Result<(), StoreError> {
        self.gone.iter().try_for_each(|app| posts::stop(conn, app))?;
        self.pauses.iter().try_for_each(|(app, wait)| posts::pause(conn, app, *wait))?;
        if !self.next.is_empty() {
            posts::schedule(conn, &self.next)?;
        }
        self.failures.iter().try_for_each(|(app, failure)| {
            posts::record_health(conn, app, failure.map(|failure| failure.to_string()).as_deref())
        })
    }
}

impl Events {
    pub fn new(service: &Service) -> anyhow::Result<Self> {
        let enabled = || service.settings.apps.iter().filter(|app| app.events.enabled);
        let mut receivers = BTreeMap::new();
        for app in enabled() {
            let receiver =
                EventWebhook::new(app)?.map(|webhook| Receiver::new(webhook, app.events.webhook_timeout));
            receivers.extend(receiver.map(|receiver| (app.name.clone(), receiver)));
        }
        let series = receivers
            .keys()
            .flat_map(|app| OUTCOMES.map(|outcome| [app_label(app), label("outcome", outcome)]));
        Ok(Self {
            posts: metrics::counter_from_zero("event_posts", "Posts of events to a webhook", series),
            delay: metrics::gauge(
                "event_webhook_delay_seconds",
                "For how long a webhook has failed every post, or an event has waited for its post",
            ),
            apps: enabled().map(|app| app.name.clone()).collect(),
            service: service.clone(),
            in_flight: JoinSet::new(),
            unwritten: Outcomes::default(),
            reported_at: None,
            receivers,
        })
    }

    /// Returns at once if no application has events on.
    pub async fn run(mut self) {
        let stopping = self.service.stopping.clone();
        let mut outage = Outage::default();
        while !self.apps.is_empty()
            && let Some(Err(error)) = stopping.run_until_cancelled(self.work(&mut outage)).await
        {
            outage.wait("moving events", &error.into(), &stopping).await;
        }
        self.receivers.values().for_each(Receiver::close);
        if !self.in_flight.is_empty() {
            tokio::time::sleep(GATHER_FOR).await;
        }
        let exiting = self.service.exiting.clone();
        while let Some(Some(Ok((post, made)))) = exiting.run_until_cancelled(self.in_flight.join_next()).await
        {
            self.note(post, made);
        }
        // A post that is in flight when the process ends is made again when its lease ends.
        self.gather();
        let outcomes = self.unwritten;
        if !outcomes.next.is_empty() {
            _ = self.service.database.run("record posts", move |conn| outcomes.write(conn)).await;
        }
    }

    async fn work(&mut self, outage: &mut Outage) -> Result<(), StoreError> {
        let apps = self.apps.clone();
        self.service.database.run("open feeds", move |conn| events::open_feeds(conn, &apps)).await?;
        loop {
            self.report().await?;
            let began = Instant::now();
            while began.elapsed() < REPORT_EVERY {
                self.step().await?;
                outage.end();
                tokio::select! {
                    Some(Ok((post, made))) = self.in_flight.join_next() => {
                        self.note(post, made);
                        tokio::time::sleep(GATHER_FOR).await;
                    }
                    () = tokio::time::sleep(POLL_EVERY) => {}
                }
            }
        }
    }

    /// Says which applications have a webhook, and learns how those are doing.
    async fn report(&mut self) -> Result<(), StoreError> {
        let (with, without): (Vec<_>, Vec<_>) =
            self.apps.iter().cloned().partition(|app| self.receivers.contains_key(app));
        let before = self.reported_at;
        let exchange = move |conn: &mut _| {
            posts::declare(conn, &with, &without)?;
            Ok((posts::undo_clock_step(conn, &with, before)?, posts::health(conn)?))
        };
        let (now, healths) = self.service.database.run("read webhooks", exchange).await?;
        self.reported_at = Some(now);
        for health in healths {
            if self.receivers.contains_key(&health.app) {
                self.delay.record(health.delay().as_secs_f64(), &[app_label(&health.app)]);
            }
        }
        Ok(())
    }

    async fn step(&mut self) -> Result<(), StoreError> {
        self.gather();
        let apps = self.apps.clone();
        let outcomes = self.unwritten.clone();
        let rooms =
            Vec::from_iter(self.receivers.iter_mut().filter_map(|(app, receiver)| receiver.room(app)));
        let step = move |conn: &mut Connection| {
            outcomes.write(conn)?;
            events::place(conn, &apps)?;
            if rooms.is_empty() { Ok(Vec::new()) } else { posts::claim(conn, &rooms) }
        };
        let claimed = self.service.database.run("move events", step).await?;
        self.unwritten = Outcomes::default();
        for post in claimed {
            if let Some(receiver) = self.receivers.get_mut(&post.app) {
                self.in_flight.spawn(receiver.begin(post));
            }
        }
        Ok(())
    }

    fn gather(&mut self) {
        while let Some(Ok((post, made))) = self.in_flight.try_join_next() {
            self.note(post, made);
        }
    }

    fn note(&mut self, post: Post, made: Option<Made>) {
        if let Some(receiver) = self.receivers.get_mut(&post.app) {
            receiver.end();
        }
        let posts = post.posts - i32::from(made.is_none());
        let next = |wait, is_given_up| NextPost {
            app: post.app.clone(),
            position: post.position,
            wait,
            is_given_up,
            posts,
        };
        let Some(Made { result, was_working }) = made else {
            return self.unwritten.next.push(next(Some(Duration::ZERO), false));
        };
        let wait = result.err().and_then(|_| wait_after(post.posts, post.age, rand::random()));
        let app = post.app.as_str();
        let event_id = post.event.id.as_str();
        let outcome = match (result, wait) {
            (Ok(()), _) => "arrived",
            (Err(error), Some(_)) => {
                if error == PostFailure::Gone {
                    tracing::error!(app, event_id, %error, "a webhook is gone; its events wait");
                } else if was_working {
                    tracing::warn!(app, event_id, %error, "an event did not reach its webhook; retrying");
                }
                "failed"
            }
            (Err(error), None) => {
                tracing::error!(app, event_id, %error, "an event did not reach its webhook for a day; it stays in the feed, and `onceword events repost` tries again");
                "given_up"
            }
        };
        self.posts.add(1, &[app_label(&post.app), label("outcome", outcome)]);
        let failure = self.unwritten.failures.entry(post.app.clone()).or_insert(result.err());
        *failure = failure.and(result.err());
        match result {
            Err(PostFailure::Gone) => _ = self.unwritten.gone.insert(post.app.clone()),
            Err(PostFailure::Status { retry_after: Some(asked), .. }) => {
                let pause = self.unwritten.pauses.entry(post.app.clone()).or_default();
                *pause = asked.max(*pause);
            }
            _ => {}
        }
        self.unwritten.next.push(next(wait, result.is_err() && wait.is_none()));
    }
}
