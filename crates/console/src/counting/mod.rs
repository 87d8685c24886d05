//! Counts each hour's mail in the background, so that the overview reads no large table and mail pays nothing.
//!
//! A mail goes on changing after its hour, as when it bounces, so an hour is counted again at growing intervals.

mod tally;

use std::time::{Duration, Instant};

use chrono::{DurationRound, TimeDelta};
use onceword_contracts::Timestamp;
use onceword_runtime::{Outage, Service};
use onceword_store::console::counting::{self, PAGE_SIZE};
use onceword_store::console::counts::{self, Figure, Labelled};
use onceword_store::{Database, StoreError, outbox, transaction};

use self::tally::Tally;

pub const HOUR: TimeDelta = TimeDelta::hours(1);
const KEPT_HOURS: i32 = 31 * 24;
/// Providers give up on a mail within three days.
const SETTLES_AFTER: TimeDelta = TimeDelta::days(4);
/// Until this long after its end, an hour is counted in every round.
const FRESH_FOR: TimeDelta = TimeDelta::minutes(5);
const LEAST_REST: Duration = Duration::from_secs(3);
/// A round with many hours to count ends early, so that the present hour stays fresh.
const LONGEST_ROUND: Duration = Duration::from_secs(10);
/// Counting again takes at most a fifth of one connection's time.
const REST_PER_RECOUNT: u32 = 4;

pub fn hour_of(time: Timestamp) -> Timestamp {
    time.duration_trunc(HOUR).unwrap_or(time)
}

pub async fn run(service: &Service) {
    let mut outage = Outage::default();
    loop {
        match round(service).await {
            Ok(rest) => {
                outage.end();
                tokio::time::sleep(rest).await;
            }
            Err(error) => outage.wait("counting mail", &error.into(), &service.stopping).await,
        }
    }
}

/// Returns how long to rest.
async fn round(service: &Service) -> Result<Duration, StoreError> {
    let database = &service.database;
    let began = Instant::now();
    let plan = database.run("plan counting", |conn| {
        let now = onceword_store::now(conn)?;
        let oldest = hour_of(now) - HOUR * KEPT_HOURS;
        counts::delete_before(conn, oldest)?;
        let waiting = outbox::backlog_by_app(conn)?.into_iter();
        let waiting =
            waiting.map(|it| ((it.app.to_string(), Figure::MostWaiting, String::new()), it.waiting));
        counts::raise_labelled(conn, hour_of(now), &Labelled::from_iter(waiting))?;
        Ok((now, counts::hours(conn, oldest)?))
    });
    let (now, counted) = plan.await?;
    let whole_since = now - service.settings.retention.messages;
    let hours = (0..KEPT_HOURS).map(|back| hour_of(now) - HOUR * back);
    let due =
        hours.filter(|hour| counted.get(hour).is_none_or(|&at| is_due_again(*hour, at, now, whole_since)));
    let mut recounting = Duration::ZERO;
    for (done, hour) in due.enumerate() {
        if done > 2 && began.elapsed() > LONGEST_ROUND {
            return Ok(recounting * REST_PER_RECOUNT);
        }
        let counting_began = Instant::now();
        count(database, hour, now).await?;
        if counted.contains_key(&hour) {
            recounting += counting_began.elapsed();
        }
    }
    Ok(LEAST_REST.max(recounting * REST_PER_RECOUNT))
}

/// Retention may have deleted rows from before `whole_since`, and a new count would lose them.
fn is_due_again(hour: Timestamp, counted_at: Timestamp, now: Timestamp, whole_since: Timestamp) -> bool {
    let age_then = counted_at - (hour + HOUR);
    age_then < FRESH_FOR && now < hour + HOUR + FRESH_FOR
        || hour >= whole_since && age_then < SETTLES_AFTER && now - counted_at >= age_then / 2
}

async fn count(database: &Database, hour: Timestamp, now: Timestamp) -> Result<(), StoreError> {
    let mut tally = Tally::default();
    let mut after = None;
    loop {
        let page =
            database.run("read mail", move |conn| counting::mail(conn, &(hour..hour + HOUR), after)).await?;
        after = page.last().filter(|_| page.len() == PAGE_SIZE).map(|mail| (mail.created_at, mail.id));
        page.into_iter().for_each(|mail| tally.add(mail, now));
        if after.is_none() {
            break;
        }
    }
    let write = move |conn: &mut _| {
        for (app, layer, refused) in counting::refusals(conn, &(hour..hour + HOUR))? {
            tally.labelled.insert((app, Figure::RefusedByLayer, layer), refused);
        }
        tally.keep_what_was_known(&counts::take_hour(conn, hour, now)?);
        counts::insert_mail(conn, hour, &tally.mail)?;
        counts::raise_labelled(conn, hour, &tally.labelled)
    };
    database.run("write counts", move |conn| transaction(conn, write)).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_past_hour_is_counted_a_few_more_times_and_once_after_it_has_settled() {
        let hour = Timestamp::UNIX_EPOCH;
        let (mut counted_at, mut recounts) = (hour + HOUR + FRESH_FOR, 0);
        for now in (5..60 * 24 * 30).map(|minutes| hour + HOUR + TimeDelta::minutes(minutes)) {
            if is_due_again(hour, counted_at, now, hour) {
                (counted_at, recounts) = (now, recounts + 1);
            }
        }
        assert!(recounts < 20 && counted_at >= hour + HOUR + SETTLES_AFTER, "{recounts}, {counted_at}");
        assert!(
            !is_due_again(hour, hour + HOUR * 2, hour + HOUR * 9, hour + HOUR),
            "retention has begun on it"
        );
    }
}
