//! A backend that follows the feed and takes webhooks all through the faults, and the audit of what it heard.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use onceword_contracts::MessageState;
use onceword_contracts::events::{Event, EventPage, SIGNUP_VERIFIED};
use onceword_testkit::{Api, EventReceiver, ReceiverFault, Service, StackBuilder};
use serde_json::json;
use tokio::time::sleep;
use uuid::Uuid;

use super::schedule::Trouble;
use super::{Drill, wait_for_none};

const WEBHOOK_TIMEOUT: &str = "1s";
/// Short, so that the reader is at the feed's end while transactions commit out of order.
const READER_PAUSE: Duration = Duration::from_millis(50);
const PAUSE_BETWEEN_VERIFICATIONS: Duration = Duration::from_millis(200);
const CODE: &str = "04251742";

/// Later retries are minutes apart. This leaves a lease of 11 s alone, and a post that was put off for good.
const HASTEN_RETRIES: &str = "
    UPDATE events SET post_due_at = now()
    WHERE post_due_at BETWEEN now() + interval '12 s' AND now() + interval '20 min'";
const OWED: &str =
    "SELECT (SELECT count(*) FROM new_events) + (SELECT count(*) FROM events WHERE post_due_at IS NOT NULL)";

/// An event's type, and the message or signup that it is about.
type Change = (String, Option<Uuid>);

pub struct Backend {
    receiver: EventReceiver,
    /// As the reader got them.
    feed: Mutex<Vec<Event>>,
    /// The signups whose code was confirmed.
    verified: Mutex<Vec<Uuid>>,
}

impl Backend {
    pub fn start() -> Result<Self> {
        Ok(Self { receiver: EventReceiver::start()?, feed: Mutex::default(), verified: Mutex::default() })
    }

    pub fn set_in(&self, builder: StackBuilder) -> StackBuilder {
        self.receiver.set_in(builder, "events").set("events.webhook_timeout", WEBHOOK_TIMEOUT)
    }

    /// Runs `faults`, and goes on until no event is on its way.
    pub async fn beside(&self, drill: &Drill, faults: impl Future<Output = Result<()>>) -> Result<()> {
        let api = drill.stack.api().with_key(&drill.stack.create_api_key("reader", "events").await?);
        let (is_calm, is_settled) = (Cell::new(false), Cell::new(false));
        let changes = async {
            let faults = async { faults.await.map(|()| is_calm.set(true)) };
            tokio::try_join!(faults, self.verify_signups(drill, &is_calm))?;
            wait_for_posts(drill).await.map(|()| is_settled.set(true))
        };
        tokio::try_join!(changes, self.follow_feed(&api, &is_settled)).map(drop)
    }

    pub fn expect_verified(&self, signup_id: Uuid) {
        self.verified.lock().unwrap().push(signup_id);
    }

    /// The providers keep no mail's text, so these signups bring their own code.
    async fn verify_signups(&self, drill: &Drill, is_over: &Cell<bool>) -> Result<()> {
        let (api, clients) = (drill.stack.api(), &drill.clients);
        while !is_over.get() {
            let code = json!({ "code": CODE, "expires_at": Utc::now() + Duration::from_mins(30) });
            let start = json!({ "email": clients.new_address("verified"), "existing_code": code });
            let started = clients.insist(api.start_with(start)).await?;
            ensure!(started.status == 202, "a code was not taken over: {}", started.text);
            let confirmed = clients.insist(api.confirm(&started.string("session_token"), CODE)).await?;
            let is_verified = confirmed.status == 200 || confirmed["code"] == "ALREADY_VERIFIED";
            ensure!(is_verified, "a right code was refused: {}", confirmed.text);
            self.expect_verified(started.string("signup_id").parse()?);
            sleep(PAUSE_BETWEEN_VERIFICATIONS).await;
        }
        Ok(())
    }

    /// Keeps one cursor from the first page to the last.
    async fn follow_feed(&self, api: &Api, is_complete: &Cell<bool>) -> Result<()> {
        let mut cursor = String::new();
        loop {
            let was_complete = is_complete.get();
            let answer = api.get(&format!("/v1/events?after={cursor}")).await.ok();
            if let Some(answer) = answer.filter(|answer| !matches!(answer.status, 408 | 503)) {
                ensure!(answer.status == 200, "the feed was refused: {}", answer.text);
                let EventPage { events, next } = serde_json::from_value(answer.body)?;
                cursor = next;
                if !events.is_empty() {
                    self.feed.lock().unwrap().extend(events);
                    continue;
                }
                if was_complete {
                    return Ok(());
                }
            }
            sleep(READER_PAUSE).await;
        }
    }

    /// Prints the counts. Gives each kind of breach, and how often it happened.
    pub async fn audit(&self, drill: &Drill) -> Result<Vec<(&'static str, usize)>> {
        let happened = self.changes(drill).await?;
        let posts = self.receiver.posts();
        let failed = posts.iter().filter(|post| !post.was_taken).count();
        let taken = posts.into_iter().filter(|post| post.was_taken).map(|post| post.event);
        let taken = taken.map(serde_json::from_value).collect::<Result<Vec<Event>, _>>()?;
        let feed = self.feed.lock().unwrap();
        let read = HashMap::<_, _>::from_iter(feed.iter().map(|event| (change_of(event), event)));
        let posted = HashSet::from_iter(taken.iter().map(change_of));

        println!("\nEvents");
        let verified = feed.iter().filter(|event| event.name == SIGNUP_VERIFIED).count();
        println!("{:7}  read from the feed ({verified} of verified signups)", feed.len());
        let repeats = taken.len() - posted.len();
        println!("{:7}  taken by the receiver ({failed} failed posts, {repeats} repeats)", posted.len());
        let differs = |event: &&Event| read.get(&change_of(event)) != Some(event);
        Ok(vec![
            ("events missing from the feed", happened.iter().filter(|it| !read.contains_key(*it)).count()),
            ("events repeated in the feed", feed.len() - read.len()),
            ("events of nothing that happened", read.keys().filter(|it| !happened.contains(*it)).count()),
            ("events that never reached the receiver", happened.difference(&posted).count()),
            ("posts that differ from the feed", taken.iter().filter(differs).count()),
        ])
    }

    /// Each final state that a message has had, and each verification.
    async fn changes(&self, drill: &Drill) -> Result<HashSet<Change>> {
        let verified = self.verified.lock().unwrap().clone();
        let mut changes =
            HashSet::from_iter(verified.into_iter().map(|id| (SIGNUP_VERIFIED.into(), Some(id))));
        let states = "SELECT message_id, state FROM message_events UNION SELECT id, state FROM messages";
        for mut row in drill.stack.database().rows(states).await? {
            let state: MessageState = serde_json::from_value(row["state"].take())?;
            if !state.is_open() {
                changes
                    .insert((format!("message.{state}"), serde_json::from_value(row["message_id"].take())?));
            }
        }
        Ok(changes)
    }
}

fn change_of(event: &Event) -> Change {
    let subject = if event.name == SIGNUP_VERIFIED { event.data.signup_id } else { event.data.message_id };
    (event.name.clone(), subject)
}

async fn wait_for_posts(drill: &Drill) -> Result<()> {
    let began = Instant::now();
    let database = drill.stack.database();
    wait_for_none(async || database.execute(HASTEN_RETRIES).await.and(database.value(OWED).await)).await?;
    println!("Waited {:.1?} more for the webhook.", began.elapsed());
    Ok(())
}

impl Trouble<'_> {
    /// Each fault of the receiver lasts until it has failed a post and a new mail has arrived. No wait is excused.
    pub(super) async fn fail_receiver(&mut self) -> Result<String> {
        let receiver = &self.drill.backend.as_ref().context("events are off")?.receiver;
        let (at_first, mut slowest) = (self.failed_posts().await?, 0.0_f64);
        for fault in [ReceiverFault::Hang, ReceiverFault::Status(503)] {
            let before = self.failed_posts().await?;
            receiver.set_fault(Some(fault));
            sleep(self.lasts / 2).await;
            let has_failed = async || Ok((self.failed_posts().await? > before).then_some(()));
            self.drill.clients.trickle_until("a post to fail", has_failed).await?;
            slowest = slowest.max(self.time_new_mail().await?);
        }
        receiver.set_fault(None);
        let failed = self.failed_posts().await? - at_first;
        Ok(format!("the receiver hung on or refused {failed} posts; new mail meanwhile took {slowest:.1} s"))
    }

    async fn failed_posts(&self) -> Result<f64> {
        let mut failed = 0.0;
        for sender in self.drill.stack.replicas(Service::Sender) {
            failed += sender.metric("onceword_event_posts_total", &[r#"outcome="failed""#]).await?;
        }
        Ok(failed)
    }
}
