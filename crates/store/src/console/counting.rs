//! Reads one hour's mail and refusals, for the console to count.

use std::ops::Range;

use diesel::dsl::{count_star, min, sql};
use diesel::prelude::*;
use diesel::sql_types::{Nullable, Text, Timestamptz};
use onceword_contracts::{Disposition, Timestamp};
use uuid::Uuid;

use crate::tables::{message_events, messages, refusals, signups};
use crate::{Connection, Result};

/// Few enough that each read is far within `database.timeout`.
pub const PAGE_SIZE: usize = 4000;

/// Names are text, so that a newer release's mail still counts as requested.
#[derive(Queryable)]
pub struct CountedMail {
    pub id: Uuid,
    pub app: String,
    pub kind: String,
    pub template_version: String,
    pub state: String,
    pub reason: Option<String>,
    pub provider: Option<String>,
    pub is_resend: bool,
    pub has_code: bool,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub accepted_at: Option<Timestamp>,
    /// Not once retention has deleted that.
    pub has_signup: bool,
    pub mailbox: String,
    pub used_at: Option<Timestamp>,
}

/// One page of the mail that was requested in `period`. `after` is the time and id of the last page's last mail.
pub fn mail(
    conn: &mut Connection,
    period: &Range<Timestamp>,
    after: Option<(Timestamp, Uuid)>,
) -> Result<Vec<CountedMail>> {
    use messages::{created_at, id};
    let (from, last_id) = after.unwrap_or((period.start, Uuid::nil()));
    let accepted_at = message_events::table
        .filter(message_events::message_id.eq(id))
        .filter(message_events::disposition.eq(Disposition::Accepted.as_str()))
        .select(min(message_events::at))
        .single_value();
    let signup = signups::table.filter(signups::id.nullable().eq(messages::signup_id));
    // As a value for each row. `EXISTS` would let the planner read all of `signups`.
    let has_signup = signup.select(signups::id).single_value().is_not_null();
    Ok(messages::table
        .filter(created_at.ge(from).and(created_at.lt(period.end)))
        .filter(created_at.ne(from).or(id.gt(last_id)))
        .select((
            id,
            messages::app,
            messages::kind,
            messages::template_version,
            messages::state,
            messages::reason,
            messages::provider,
            messages::is_resend,
            messages::signup_id.is_not_null(),
            created_at,
            messages::expires_at,
            accepted_at,
            has_signup,
            sql::<Text>("coalesce(mailbox, 'other')"),
            sql::<Nullable<Timestamptz>>(used_at!()),
        ))
        .order((created_at, id))
        .limit(PAGE_SIZE as i64)
        .load(conn)?)
}

/// The application, the layer, and how many it refused.
pub fn refusals(conn: &mut Connection, period: &Range<Timestamp>) -> Result<Vec<(String, String, i64)>> {
    use refusals::{app, at, layer, table};
    let within = table.filter(at.ge(period.start).and(at.lt(period.end)));
    Ok(within.group_by((app, layer)).select((app, layer, count_star())).load(conn)?)
}
