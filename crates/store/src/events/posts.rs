//! Which events are owed to a webhook, and how that webhook is doing.

use std::time::Duration;

use diesel::dsl::min;
use diesel::prelude::*;
use diesel::sql_types::Double;
use onceword_contracts::events::Event;
use onceword_contracts::{AppName, Timestamp};

use super::EventRow;
use crate::functions::onceword_now;
use crate::names::StoredApp;
use crate::tables::{event_feeds, events};
use crate::{Connection, Result, hot};

/// How long a sender's word that an application has a webhook stands.
const DECLARED_FOR: Duration = Duration::from_mins(1);
/// A shorter step back is waited out.
const CLOCK_STEP: Duration = Duration::from_secs(5);

/// How many more posts an application's webhook may be sent now, and how long each may take.
pub struct Room {
    pub app: AppName,
    pub size: i32,
    pub lease: Duration,
}

pub struct Post {
    pub app: AppName,
    pub position: i64,
    pub event: Event,
    /// Counting this one.
    pub posts: i32,
    /// Since the event entered the feed.
    pub age: Duration,
}

#[derive(QueryableByName)]
#[diesel(table_name = events)]
struct ClaimedRow {
    #[diesel(deserialize_as = StoredApp)]
    app: AppName,
    #[diesel(embed)]
    event: EventRow,
    posts: i32,
    #[diesel(sql_type = Double)]
    age_seconds: f64,
}

/// A post that is not [`schedule`]d before its lease ends is made again.
pub fn claim(conn: &mut Connection, rooms: &[Room]) -> Result<Vec<Post>> {
    let claimed: Vec<ClaimedRow> = hot::CLAIM_POSTS
        .query()
        .column(rooms, |room| room.app.as_str())
        .column(rooms, |room| room.size)
        .column(rooms, |room| room.lease.as_secs_f64())
        .load(conn)?;
    let post = |ClaimedRow { app, event, posts, age_seconds }| {
        let position = event.position;
        let age = Duration::from_secs_f64(f64::max(age_seconds, 0.0));
        Ok(Post { app, position, event: event.event()?, posts, age })
    };
    claimed.into_iter().map(post).collect()
}

#[derive(Clone)]
pub struct NextPost {
    pub app: AppName,
    pub position: i64,
    /// `None` when the event has arrived, or is given up.
    pub wait: Option<Duration>,
    pub is_given_up: bool,
    /// How many were made. A claim counts one before it is made.
    pub posts: i32,
}

pub fn schedule(conn: &mut Connection, next: &[NextPost]) -> Result<()> {
    hot::SCHEDULE_POSTS
        .query()
        .column(next, |next| next.app.as_str())
        .column(next, |next| next.position)
        .column(next, |next| next.wait.map(|wait| wait.as_secs_f64()))
        .column(next, |next| next.is_given_up)
        .column(next, |next| next.posts)
        .execute(conn)?;
    Ok(())
}

/// No sender posts to this webhook until [`repost`]. Its events stay owed.
pub fn stop(conn: &mut Connection, app: &AppName) -> Result<()> {
    diesel::update(event_feeds::table.find(app.as_str())).set(event_feeds::is_gone.eq(true)).execute(conn)?;
    Ok(())
}

/// No sender posts to this webhook for at least `wait`.
pub fn pause(conn: &mut Connection, app: &AppName, wait: Duration) -> Result<()> {
    use event_feeds::{paused_until, table};
    let until = crate::now(conn)? + wait;
    let sooner = table.find(app.as_str()).filter(paused_until.is_null().or(paused_until.lt(until)));
    diesel::update(sooner).set(paused_until.eq(until)).execute(conn)?;
    Ok(())
}

pub struct Reposted {
    pub was_gone: bool,
    pub given_up: usize,
}

/// Ends a stop or a pause, and owes the webhook each event that was given up, with fresh retries.
pub fn repost(conn: &mut Connection, app: &AppName) -> Result<Reposted> {
    let given_up = events::table.filter(events::app.eq(app.as_str())).filter(events::is_given_up);
    let owed =
        (events::post_due_at.eq(crate::now(conn)?), events::posts.eq(0), events::is_given_up.eq(false));
    let given_up = diesel::update(given_up).set(owed).execute(conn)?;
    let feed = || event_feeds::table.find(app.as_str());
    diesel::update(feed()).set(event_feeds::paused_until.eq(None::<Timestamp>)).execute(conn)?;
    let gone = diesel::update(feed().filter(event_feeds::is_gone));
    Ok(Reposted { was_gone: gone.set(event_feeds::is_gone.eq(false)).execute(conn)? > 0, given_up })
}

/// Makes every owed post due if the database's clock has stepped back since it read `before`. Gives its time now.
pub fn undo_clock_step(
    conn: &mut Connection,
    apps: &[AppName],
    before: Option<Timestamp>,
) -> Result<Timestamp> {
    let now = crate::now(conn)?;
    if before.is_some_and(|before| before > now + CLOCK_STEP) {
        let owed = events::table.filter(events::app.eq_any(Vec::from_iter(apps.iter().map(AppName::as_str))));
        diesel::update(owed.filter(events::post_due_at.gt(now)))
            .set(events::post_due_at.eq(now))
            .execute(conn)?;
        diesel::update(event_feeds::table.filter(event_feeds::paused_until.gt(now)))
            .set(event_feeds::paused_until.eq(now))
            .execute(conn)?;
    }
    Ok(now)
}

/// Says which applications' events are owed to a webhook from now on. During a restart senders disagree, and the one
/// with the webhook wins.
pub fn declare(conn: &mut Connection, with_webhook: &[AppName], without: &[AppName]) -> Result<()> {
    use event_feeds::{app, declared_at, has_webhook, table};
    let now = crate::now(conn)?;
    let feeds =
        |apps: &[AppName]| table.filter(app.eq_any(Vec::from_iter(apps.iter().map(ToString::to_string))));
    let is_older = |age: Duration| declared_at.is_null().or(declared_at.lt(now - age));
    let to_renew = feeds(with_webhook).filter(is_older(DECLARED_FOR / 4));
    diesel::update(to_renew).set((has_webhook.eq(true), declared_at.eq(now))).execute(conn)?;
    let to_end = feeds(without).filter(has_webhook).filter(is_older(DECLARED_FOR));
    diesel::update(to_end).set(has_webhook.eq(false)).execute(conn)?;
    Ok(())
}

/// `failure` is `None` after a post that arrived. It writes only a change between working and failing.
pub fn record_health(conn: &mut Connection, app: &AppName, failure: Option<&str>) -> Result<()> {
    let feed = event_feeds::table.find(app.as_str());
    let changed = diesel::update(feed.filter(event_feeds::failure.is_distinct_from(failure)));
    let failing_since = event_feeds::failing_since;
    match failure {
        None => {
            changed.set((event_feeds::failure.eq(failure), failing_since.eq(None::<Timestamp>))).execute(conn)
        }
        Some(_) => {
            let since = coalesce(failing_since, onceword_now()).nullable();
            changed.set((event_feeds::failure.eq(failure), failing_since.eq(since))).execute(conn)
        }
    }?;
    Ok(())
}

diesel::define_sql_function! {
    fn coalesce(
        first: diesel::sql_types::Nullable<diesel::sql_types::Timestamptz>,
        second: diesel::sql_types::Timestamptz,
    ) -> diesel::sql_types::Timestamptz;
}

#[derive(Queryable)]
pub struct WebhookHealth {
    #[diesel(deserialize_as = StoredApp)]
    pub app: AppName,
    pub failure: Option<String>,
    /// See [`stop`].
    pub is_gone: bool,
    failing_since: Option<Timestamp>,
    first_due_at: Option<Timestamp>,
    now: Timestamp,
}

impl WebhookHealth {
    /// Until the next post that is owed. For one in flight, that is the end of its lease.
    pub fn next_post_in(&self) -> Option<Duration> {
        (self.first_due_at? - self.now).to_std().ok()
    }

    /// For how long the receiver has failed every post, or a post has waited for its turn.
    pub fn delay(&self) -> Duration {
        let since = self.failing_since.into_iter().chain(self.first_due_at).min();
        since.and_then(|since| (self.now - since).to_std().ok()).unwrap_or_default()
    }
}

/// Of every application that has a webhook.
pub fn health(conn: &mut Connection) -> Result<Vec<WebhookHealth>> {
    use event_feeds::{app, failing_since, failure, has_webhook, is_gone, table};
    let first_due_at =
        events::table.filter(events::app.eq(app)).select(min(events::post_due_at)).single_value();
    Ok(table
        .filter(has_webhook)
        .select((app, failure, is_gone, failing_since, first_due_at, onceword_now()))
        .load(conn)?)
}
