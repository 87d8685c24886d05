//! Counts what became of mail after a provider had it.

use std::ops::Range;

use chrono::TimeDelta;
use diesel::dsl::{exists, max, min, sql};
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Double, Nullable, Text, Timestamptz};
use onceword_contracts::{AppName, Timestamp, text_enum};
use onceword_domain::arrival::{Count, HORIZON, Period};

use crate::tables::{arrival_counts, messages};
use crate::{Connection, Result};

/// The mail that was requested from `$1` until `$2`. An SMTP server can bounce a mail without taking it.
const MAIL: &str = concat!(
    "WITH mail AS MATERIALIZED (
        SELECT app, kind, coalesce(provider, '') AS provider, coalesce(mailbox, 'other') AS mailbox,
            state IN ('accepted', 'delivered', 'bounced', 'complained') AS is_sent,
            state IN ('delivered', 'complained') AS is_delivered,
            state = 'bounced' OR state = 'rejected' AND reason IN ('hard_bounce', 'soft_bounce') AS is_bounced,
            extract(epoch FROM ",
    used_at!(),
    " - created_at)::float8 AS seconds_to_use
        FROM messages WHERE created_at >= $1 AND created_at < $2
    )"
);
/// Of the mail whose use came within `$3` seconds.
const FIGURES: &str = "
    count(*) FILTER (WHERE is_sent) AS sent, count(*) FILTER (WHERE is_delivered) AS delivered,
    count(*) FILTER (WHERE is_bounced) AS bounced, count(*) FILTER (WHERE is_sent AND seconds_to_use <= $3) AS used";

#[derive(Debug, Clone, Copy, QueryableByName)]
pub struct Figures {
    #[diesel(sql_type = BigInt)]
    pub sent: i64,
    #[diesel(sql_type = BigInt)]
    pub delivered: i64,
    #[diesel(sql_type = BigInt)]
    pub bounced: i64,
    #[diesel(sql_type = BigInt)]
    pub used: i64,
}

text_enum! {
    pub enum Grouping {
        Mailbox = "mailbox",
        Provider = "provider",
        Kind = "kind",
    }
}

#[derive(QueryableByName)]
pub struct Summary {
    #[diesel(sql_type = Text)]
    pub name: String,
    #[diesel(embed)]
    pub figures: Figures,
    #[diesel(sql_type = Nullable<Double>)]
    pub median_seconds_to_use: Option<f64>,
}

/// The largest group first. Without `app`, it covers every application.
pub fn summaries(
    conn: &mut Connection,
    period: Range<Timestamp>,
    app: Option<&AppName>,
    by: Grouping,
) -> Result<Vec<Summary>> {
    let query = diesel::sql_query(format!(
        "{MAIL} SELECT {by} AS name, {FIGURES},
            percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds_to_use) FILTER (WHERE is_sent) AS median_seconds_to_use
        FROM mail WHERE (is_sent OR is_bounced) AND app = coalesce($4, app) GROUP BY 1 ORDER BY sent DESC, name"
    ));
    let query = query.bind::<Timestamptz, _>(period.start).bind::<Timestamptz, _>(period.end);
    Ok(query
        .bind::<Double, _>(f64::INFINITY)
        .bind::<Nullable<Text>, _>(app.map(AppName::as_str))
        .load(conn)?)
}

/// How some mail stands now. A use counts only if it came within the [`HORIZON`].
#[derive(Clone, QueryableByName)]
#[diesel(table_name = arrival_counts)]
pub struct Standing {
    pub app: String,
    pub kind: String,
    /// Empty for mail that met none.
    pub provider: String,
    pub mailbox: String,
    #[diesel(embed)]
    pub figures: Figures,
    /// Of all uses together.
    #[diesel(sql_type = Double)]
    pub seconds_to_use: f64,
}

pub fn standings(conn: &mut Connection, period: Range<Timestamp>) -> Result<Vec<Standing>> {
    let query = diesel::sql_query(format!(
        "{MAIL} SELECT app, kind, provider, mailbox, {FIGURES},
            coalesce(sum(seconds_to_use) FILTER (WHERE is_sent AND seconds_to_use <= $3), 0) AS seconds_to_use
        FROM mail GROUP BY 1, 2, 3, 4"
    ));
    let query = query.bind::<Timestamptz, _>(period.start).bind::<Timestamptz, _>(period.end);
    Ok(query.bind::<Double, _>(HORIZON.as_seconds_f64()).load(conn)?)
}

/// When the oldest mail was requested that comes after `since`, and after every minute that is counted.
pub fn first_uncounted(conn: &mut Connection, since: Timestamp) -> Result<Option<Timestamp>> {
    let last: Option<Timestamp> =
        arrival_counts::table.select(max(arrival_counts::minute)).get_result(conn)?;
    let since = last.map_or(since, |last| since.max(last + TimeDelta::minutes(1)));
    Ok(messages::table
        .filter(messages::created_at.ge(since))
        .select(min(messages::created_at))
        .get_result(conn)?)
}

/// Other relays wait until the transaction ends.
pub fn take_turn(conn: &mut Connection) -> Result<()> {
    diesel::sql_query("LOCK TABLE arrival_counts IN SHARE ROW EXCLUSIVE MODE").execute(conn)?;
    Ok(())
}

/// Call it in a transaction. `false` if another relay has stored this minute.
pub fn store(conn: &mut Connection, at_minute: Timestamp, standings: &[Standing]) -> Result<bool> {
    use arrival_counts::*;
    take_turn(conn)?;
    if diesel::select(exists(table.filter(minute.eq(at_minute)))).get_result(conn)? {
        return Ok(false);
    }
    for it in standings {
        let group = (app.eq(&it.app), kind.eq(&it.kind), provider.eq(&it.provider), mailbox.eq(&it.mailbox));
        let Figures { sent: more_sent, delivered: more_delivered, used: more_used, .. } = it.figures;
        let figures = (sent.eq(more_sent), delivered.eq(more_delivered), used.eq(more_used));
        let sums =
            (sent.eq(sent + more_sent), delivered.eq(delivered + more_delivered), used.eq(used + more_used));
        let insert = diesel::insert_into(table).values((minute.eq(at_minute), group, figures));
        insert.on_conflict((minute, app, kind, provider, mailbox)).do_update().set(sums).execute(conn)?;
    }
    Ok(true)
}

/// Also deletes the counts of the future, which a clock that stepped back has left.
pub fn keep_only(conn: &mut Connection, period: Range<Timestamp>) -> Result<()> {
    use arrival_counts::{minute, table};
    diesel::delete(table.filter(minute.lt(period.start).or(minute.gt(period.end)))).execute(conn)?;
    Ok(())
}

/// The sums of the last `minutes` before `end` that had mail.
pub fn period(conn: &mut Connection, end: Timestamp, minutes: i64) -> Result<Option<Period>> {
    use arrival_counts::{app, kind, mailbox, minute, provider, table};
    let earlier = table.filter(minute.lt(end));
    let found: Vec<Timestamp> =
        earlier.select(minute).distinct().order(minute.desc()).limit(minutes).load(conn)?;
    let Some((&start, &last)) = found.last().zip(found.first()) else { return Ok(None) };
    let group = (app, kind, provider, mailbox);
    let sum = |column| sql::<BigInt>(&format!("sum({column})::bigint"));
    let sums = earlier.filter(minute.ge(start)).group_by(group);
    let sums = sums.select((group, sum("sent"), sum("delivered"), sum("used")));
    let count = |(names, sent, delivered, used): ((String, String, String, String), i64, i64, i64)| Count {
        stream: (names.0, names.1),
        provider: names.2,
        mailbox: names.3,
        sent,
        delivered,
        used,
    };
    let counts = sums.load(conn)?.into_iter().map(count).collect();
    Ok(Some(Period { start, end: last + TimeDelta::minutes(1), counts }))
}
