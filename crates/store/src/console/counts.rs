//! What the console has counted for each hour, and the sums that its overview shows.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use diesel::dsl::sql;
use diesel::expression::SqlLiteral;
use diesel::prelude::*;
use diesel::sql_types::BigInt;
use diesel::upsert::excluded;
use onceword_contracts::{Timestamp, text_enum};

use crate::tables::{counted_hours, labelled_counts, mail_counts};
use crate::{Connection, Result};

/// PostgreSQL takes at most 65,535 values in a statement.
const ROWS_PER_INSERT: usize = 1000;

macro_rules! mail_counts {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        /// What has become of the mail that was requested in some period.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Queryable, Selectable, Insertable)]
        #[diesel(table_name = mail_counts)]
        pub struct MailCounts {
            $($(#[$doc])* pub $name: i64,)+
        }

        impl AddAssign for MailCounts {
            fn add_assign(&mut self, other: Self) {
                $(self.$name += other.$name;)+
            }
        }

        /// Text, because diesel's `sum` of a `bigint` needs a crate for decimal numbers.
        fn sums() -> ($(mail_counts!(@sum $name),)+) {
            ($(sql(concat!("sum(", stringify!($name), ")::bigint")),)+)
        }
    };
    (@sum $name:ident) => { SqlLiteral<BigInt> };
}

mail_counts! {
    requested,
    /// A provider took it.
    sent,
    sent_within_1s,
    /// These two include the quicker ones.
    sent_within_10s,
    sent_within_1m,
    delivered,
    bounced,
    complained,
    /// It ended without being known to be sent, though somebody waited for it.
    failed,
    /// Mail with a code. Of those that are neither decided nor pending, it is not known whether they were entered.
    codes,
    codes_decided,
    codes_pending,
    verified,
    resends,
    verified_after_resend,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Queryable, Selectable, Insertable)]
#[diesel(table_name = mail_counts)]
pub struct Group {
    pub app: String,
    pub kind: String,
    pub template_version: String,
}

text_enum! {
    pub enum Figure {
        RefusedByLayer = "refused",
        SentByProvider = "sent",
        MostWaiting = "waiting",
        // These three are labelled `PROVIDER MAILBOX`.
        SentTo = "sent_to",
        DeliveredTo = "delivered_to",
        BouncedFrom = "bounced_from",
        // Labelled `PROVIDER MAILBOX SECONDS`.
        UsedWithin = "used_within",
    }
}

impl Figure {
    const BY_MAILBOX: [Self; 4] = [Self::SentTo, Self::DeliveredTo, Self::BouncedFrom, Self::UsedWithin];
}

/// By application, figure and label.
pub type Labelled = BTreeMap<(String, Figure, String), i64>;

/// Each hour that was counted, and when.
pub fn hours(conn: &mut Connection, since: Timestamp) -> Result<BTreeMap<Timestamp, Timestamp>> {
    Ok(counted_hours::table.filter(counted_hours::hour.ge(since)).load(conn)?.into_iter().collect())
}

/// Marks the hour as counted and returns its earlier counts. Other consoles wait until the transaction ends.
pub fn take_hour(
    conn: &mut Connection,
    hour: Timestamp,
    now: Timestamp,
) -> Result<BTreeMap<Group, MailCounts>> {
    let counted_at = counted_hours::counted_at.eq(now);
    let mark = diesel::insert_into(counted_hours::table).values((counted_hours::hour.eq(hour), counted_at));
    mark.on_conflict(counted_hours::hour).do_update().set(counted_at).execute(conn)?;
    // Uses stay, because the signups that tell of them are soon deleted.
    let recounted = [Figure::SentByProvider, Figure::SentTo, Figure::DeliveredTo, Figure::BouncedFrom];
    let recounted = labelled_counts::figure.eq_any(recounted.map(Figure::as_str));
    diesel::delete(labelled_counts::table.filter(labelled_counts::hour.eq(hour).and(recounted)))
        .execute(conn)?;
    let earlier = diesel::delete(mail_counts::table.filter(mail_counts::hour.eq(hour)));
    Ok(earlier
        .returning((Group::as_returning(), MailCounts::as_returning()))
        .load(conn)?
        .into_iter()
        .collect())
}

pub fn insert_mail(
    conn: &mut Connection,
    hour: Timestamp,
    counts: &BTreeMap<Group, MailCounts>,
) -> Result<()> {
    let rows =
        Vec::from_iter(counts.iter().map(|(group, counts)| (mail_counts::hour.eq(hour), group, counts)));
    for rows in rows.chunks(ROWS_PER_INSERT) {
        diesel::insert_into(mail_counts::table).values(rows.to_vec()).execute(conn)?;
    }
    Ok(())
}

diesel::define_sql_function!(fn greatest(a: BigInt, b: BigInt) -> BigInt);

/// An amount that is stored already only goes up.
pub fn raise_labelled(conn: &mut Connection, at_hour: Timestamp, amounts: &Labelled) -> Result<()> {
    use labelled_counts::{amount, app, figure, hour, label, table};
    let rows = Vec::from_iter(amounts.iter().map(|((name, what, text), count)| {
        (hour.eq(at_hour), app.eq(name), figure.eq(what.as_str()), label.eq(text), amount.eq(count))
    }));
    for rows in rows.chunks(ROWS_PER_INSERT) {
        let insert = diesel::insert_into(table).values(rows).on_conflict((hour, app, figure, label));
        insert.do_update().set(amount.eq(greatest(amount, excluded(amount)))).execute(conn)?;
    }
    Ok(())
}

pub fn delete_before(conn: &mut Connection, hour: Timestamp) -> Result<()> {
    diesel::delete(counted_hours::table.filter(counted_hours::hour.lt(hour))).execute(conn)?;
    diesel::delete(mail_counts::table.filter(mail_counts::hour.lt(hour))).execute(conn)?;
    diesel::delete(labelled_counts::table.filter(labelled_counts::hour.lt(hour))).execute(conn)?;
    Ok(())
}

pub struct Selection {
    pub since: Timestamp,
    pub apps: Vec<String>,
    pub kind: Option<String>,
    pub template_version: Option<String>,
}

pub fn by_hour(conn: &mut Connection, selection: &Selection) -> Result<Vec<(Timestamp, MailCounts)>> {
    use mail_counts::{app, hour, kind, table, template_version};
    let mut query = table.group_by(hour).select((hour, sums())).into_boxed();
    if let Some(chosen) = &selection.kind {
        query = query.filter(kind.eq(chosen));
    }
    if let Some(chosen) = &selection.template_version {
        query = query.filter(template_version.eq(chosen));
    }
    Ok(query.filter(hour.ge(selection.since)).filter(app.eq_any(&selection.apps)).load(conn)?)
}

/// Of every kind and version, whatever the selection names.
pub fn by_group(conn: &mut Connection, selection: &Selection) -> Result<Vec<(Group, MailCounts)>> {
    use mail_counts::{app, hour, kind, table, template_version};
    let group = (app, kind, template_version);
    let chosen = hour.ge(selection.since).and(app.eq_any(&selection.apps));
    Ok(table.filter(chosen).group_by(group).select((group, sums())).order(group).load(conn)?)
}

#[derive(Queryable)]
pub struct LabelledSum {
    pub hour: Timestamp,
    pub figure: String,
    pub label: String,
    pub amount: i64,
}

/// Summed over the selection's applications.
pub fn labelled(conn: &mut Connection, selection: &Selection) -> Result<Vec<LabelledSum>> {
    use labelled_counts::{app, figure, hour, label, table};
    let chosen = table.filter(hour.ge(selection.since).and(app.eq_any(&selection.apps)));
    let chosen = chosen.filter(figure.ne_all(Figure::BY_MAILBOX.map(Figure::as_str)));
    let amount = sql::<BigInt>("sum(amount)::bigint");
    Ok(chosen.group_by((hour, figure, label)).select((hour, figure, label, amount)).load(conn)?)
}

/// Each figure's name, label and amount, summed over the selection's hours and applications.
pub fn by_mailbox(conn: &mut Connection, selection: &Selection) -> Result<Vec<(String, String, i64)>> {
    use labelled_counts::{app, figure, hour, label, table};
    let chosen = table.filter(hour.ge(selection.since).and(app.eq_any(&selection.apps)));
    let chosen = chosen.filter(figure.eq_any(Figure::BY_MAILBOX.map(Figure::as_str)));
    let amount = sql::<BigInt>("sum(amount)::bigint");
    Ok(chosen.group_by((figure, label)).select((figure, label, amount)).load(conn)?)
}
