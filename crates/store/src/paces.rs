//! Each provider's send rate, shared by all senders as a sequence of evenly spaced turns.

use std::time::Duration;

use diesel::prelude::*;
use diesel::sql_types::Double;
use onceword_contracts::Timestamp;
use onceword_domain::schedule::PATIENCE;

use crate::functions::clock_timestamp;
use crate::tables::provider_paces;
use crate::{Connection, Result, hot};

#[derive(QueryableByName)]
struct Turn {
    #[diesel(sql_type = Double)]
    wait_seconds: f64,
}

/// Books the turns that are `wanted`, unless the first is beyond its horizon. Gives the time until the first turn that
/// was free, and how many were booked.
pub fn book(
    conn: &mut Connection,
    provider: &str,
    spacing: Duration,
    wanted: Option<(u32, Duration)>,
) -> Result<(Duration, u32)> {
    if let Some((count, horizon)) = wanted {
        let reserve = hot::RESERVE_TURN.query().bind(provider).bind((spacing * count).as_secs_f64());
        if let Some(Turn { wait_seconds }) =
            reserve.bind(horizon.as_secs_f64()).get_result(conn).optional()?
        {
            return Ok((Duration::from_secs_f64(wait_seconds.max(0.0)), count));
        }
    }
    let pace = provider_paces::table.find(provider);
    let read: Option<(Timestamp, Timestamp)> =
        pace.select((provider_paces::next_turn_at, clock_timestamp())).get_result(conn).optional()?;
    let wait = read.and_then(|(next, now)| (next - now).to_std().ok()).unwrap_or_default();
    // No sender books so far ahead. Such a turn is from before the clock stepped back, or the rate was raised.
    if let Some((next, now)) = read.filter(|_| wait > spacing + PATIENCE * 2) {
        let unchanged = pace.filter(provider_paces::next_turn_at.eq(next));
        diesel::update(unchanged).set(provider_paces::next_turn_at.eq(now)).execute(conn)?;
    }
    Ok((wait, 0))
}
