//! The events that backends read or are sent.
//!
//! An event is first written to `new_events`, in the transaction of its change. [`place`] then moves what has
//! committed into the feed, one mover at a time. So a position is visible only after all lower ones are, and a
//! reader's cursor can skip nothing.

pub mod feed;
pub mod posts;

use std::time::Duration;

use diesel::prelude::*;
use onceword_contracts::events::{Event, EventData, SIGNUP_VERIFIED};
use onceword_contracts::{AppName, Timestamp};
use uuid::Uuid;

use crate::hot::HotQuery;
use crate::names::StoredApp;
use crate::tables::{event_feeds, events, new_events};
use crate::{Connection, Result, StoreError, hot, locks};

/// The most events that one call of [`place`] moves. It is more than a page of the feed.
const PLACE_BATCH: i64 = 2000;
const LOCK_WAIT: Duration = Duration::from_millis(500);

#[derive(Queryable, Selectable)]
#[diesel(table_name = event_feeds)]
struct Feed {
    epoch: Uuid,
    last_position: i64,
    has_webhook: bool,
}

#[derive(Queryable, QueryableByName, Selectable)]
#[diesel(table_name = events)]
struct EventRow {
    position: i64,
    at: Timestamp,
    name: String,
    subject_id: Uuid,
    data: serde_json::Value,
}

impl EventRow {
    fn event(self) -> Result<Event> {
        let data =
            serde_json::from_value(self.data).map_err(|error| StoreError::Failed(error.to_string()))?;
        Ok(Event::new(self.subject_id, self.name, self.at, data))
    }
}

#[derive(QueryableByName)]
#[diesel(table_name = event_feeds)]
struct WaitingApp {
    #[diesel(deserialize_as = StoredApp)]
    app: AppName,
}

pub struct Verified {
    pub signup_id: Uuid,
    pub recipient_hash: Vec<u8>,
    pub at: Timestamp,
    pub data: EventData,
}

/// Costs nothing if there is none. The events of messages are written by [`crate::messages::save`].
pub fn announce_verified(conn: &mut Connection, verified: &[Verified]) -> Result<()> {
    if !verified.is_empty() {
        verified_query(verified).execute(conn)?;
    }
    Ok(())
}

pub(crate) fn verified_query(verified: &[Verified]) -> HotQuery<'_> {
    hot::ANNOUNCE_VERIFIED
        .query()
        .named("app", verified, |it| it.data.app.as_str())
        .named("at", verified, |it| it.at)
        .named("name", verified, |_| SIGNUP_VERIFIED)
        .named("subject_id", verified, |it| it.signup_id)
        .named("recipient_hash", verified, |it| &it.recipient_hash[..])
        .named("data", verified, |it| serde_json::json!(it.data))
}

/// Gives these applications' committed events their positions.
pub fn place(conn: &mut Connection, apps: &[AppName]) -> Result<()> {
    let waiting = hot::APPS_WITH_NEW_EVENTS.query().column(apps, AppName::as_str).load(conn)?;
    for WaitingApp { app } in waiting {
        open_feed(conn, &app)?;
        let placed = locks::impatient_transaction(conn, LOCK_WAIT, |conn| {
            let feed = event_feeds::table.find(app.as_str()).select(Feed::as_select());
            let Feed { last_position, has_webhook, .. } = feed.for_update().get_result(conn)?;
            let place = hot::PLACE_EVENTS.query().bind(app.as_str()).bind(last_position);
            Ok(place.bind(has_webhook).bind(PLACE_BATCH).execute(conn)?)
        });
        // Whoever holds the lock is placing these events.
        if !matches!(placed, Err(StoreError::Locked)) {
            placed?;
        }
    }
    Ok(())
}

pub fn open_feeds(conn: &mut Connection, apps: &[AppName]) -> Result<()> {
    apps.iter().try_for_each(|app| open_feed(conn, app).map(drop))
}

/// Blanks the caller's ids in the events of these recipients, messages and signups, and returns their number. The
/// events themselves stay, because a gap would end every reader's cursor.
pub(crate) fn blank(
    conn: &mut Connection,
    recipient_hashes: &[Vec<u8>],
    subject_ids: &[Uuid],
) -> Result<usize> {
    let blanks = serde_json::json!({ "command_id": null, "correlation_id": null });
    macro_rules! blank_in {
        ($table:ident) => {
            diesel::update($table::table)
                .filter(
                    $table::recipient_hash
                        .eq_any(recipient_hashes)
                        .or($table::subject_id.eq_any(subject_ids)),
                )
                .set((
                    $table::data.eq($table::data.concat(&blanks)),
                    $table::recipient_hash.eq(None::<Vec<u8>>),
                ))
                .execute(conn)?
        };
    }
    Ok(blank_in!(new_events) + blank_in!(events))
}

/// The application's feed, which is made when it is first needed.
fn open_feed(conn: &mut Connection, app: &AppName) -> Result<Feed> {
    let feed = || event_feeds::table.find(app.as_str()).select(Feed::as_select());
    if let Some(feed) = feed().get_result(conn).optional()? {
        return Ok(feed);
    }
    let row = diesel::insert_into(event_feeds::table)
        .values((event_feeds::app.eq(app.as_str()), event_feeds::epoch.eq(Uuid::new_v4())));
    row.on_conflict_do_nothing().execute(conn)?;
    Ok(feed().get_result(conn)?)
}
