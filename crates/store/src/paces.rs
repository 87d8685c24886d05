//! Each provider's send rate, shared by all senders as a sequence of evenly spaced turns.

use std::time::Duration;

use diesel::prelude::*;
use diesel::sql_types::Double;
use onceword_contracts::Timestamp;

use crate::functions::clock_timestamp;
use crate::tables::provider_paces;
use crate::{Connection, Result, hot};

/// No sender books so far ahead. Such a turn is from before the clock stepped back, or the rate was raised.
const FURTHEST_BOOKING: Duration = Duration::from_secs(5);

#[derive(QueryableByName)]
struct Turn {
    #[diesel(sql_type = Double)]
    wait_seconds: f64,
}

/// Reserves the turns of the next `length` of time. Gives the time until the first, unless that is beyond `horizon`.
pub fn reserve(
    conn: &mut Connection,
    provider: &str,
    length: Duration,
    horizon: Duration,
) -> Result<Option<Duration>> {
    let turn: Option<Turn> = hot::RESERVE_TURN
        .query()
        .bind(provider)
        .bind(length.as_secs_f64())
        .bind(horizon.as_secs_f64())
        .get_result(conn)
        .optional()?;
    Ok(turn.map(|turn| Duration::from_secs_f64(turn.wait_seconds.max(0.0))))
}

/// The time until the first turn that nobody has reserved.
pub fn next_free(conn: &mut Connection, provider: &str, spacing: Duration) -> Result<Duration> {
    let pace = provider_paces::table.find(provider);
    let read: Option<(Timestamp, Timestamp)> =
        pace.select((provider_paces::next_turn_at, clock_timestamp())).get_result(conn).optional()?;
    let wait = read.and_then(|(next, now)| (next - now).to_std().ok()).unwrap_or_default();
    if let Some((next, now)) = read.filter(|_| wait > spacing + FURTHEST_BOOKING) {
        let unchanged = pace.filter(provider_paces::next_turn_at.eq(next));
        diesel::update(unchanged).set(provider_paces::next_turn_at.eq(now)).execute(conn)?;
    }
    Ok(wait)
}
