//! The overview: how mail is doing now, and what became of the mail of a day, a week or a month.

mod chart;
mod now;
mod ways;

use std::collections::{BTreeMap, BTreeSet};

use actix_web::HttpResponse;
use chrono::{DurationRound, TimeDelta};
use onceword_contracts::{MailKind, Timestamp};
use onceword_settings::{AppSettings, ConsoleRole};
use onceword_store::console::counts::{self, Figure, LabelledSum, MailCounts, Selection};
use onceword_store::{Connection, templates};
use onceword_templates::is_version_name;
use serde_json::{Value, json};

use self::chart::{Chart, Layout, Series};
use self::ways::Ways;
use crate::counting::{HOUR, hour_of};
use crate::page_error::{PageError, Result};
use crate::pages::words;
use crate::visit::Visit;

/// Its name in the query, its title, the hours in a bar, and the number of bars.
const RANGES: [(&str, &str, i32, i32); 3] =
    [("day", "Last 24 hours", 1, 24), ("week", "Last 7 days", 6, 28), ("month", "Last 30 days", 24, 30)];
const COLOURS: [&str; 6] = ["blue", "teal", "violet", "amber", "red", "grey"];

/// The bars' periods. The last one holds the present.
struct Periods {
    since: Timestamp,
    step: TimeDelta,
    count: usize,
}

impl Periods {
    fn of(&self, hour: Timestamp) -> usize {
        (((hour - self.since).num_seconds() / self.step.num_seconds()) as usize).min(self.count - 1)
    }

    fn labels(&self) -> Vec<String> {
        let format = if self.step < HOUR * 24 { "%-d %b, %H:%M" } else { "%-d %b" };
        (0..self.count).map(|at| (self.since + self.step * at as i32).format(format).to_string()).collect()
    }
}

pub async fn show(visit: Visit) -> Result<HttpResponse> {
    let values = visit.transaction("read overview", read).await?;
    Ok(visit.show("overview.html", values))
}

fn read(visit: &Visit, conn: &mut Connection) -> Result<Value> {
    let settings = &visit.console.settings;
    let mut allowed = settings.apps.default_first();
    allowed.retain(|app| ConsoleRole::ALL.iter().any(|&role| visit.person.may(role, &app.name)));
    let is_chosen = |app: &&AppSettings| ["", app.name.as_str()].contains(&visit.field("app"));
    let apps = Vec::from_iter(allowed.iter().copied().filter(is_chosen));
    if apps.is_empty() {
        return Err(PageError::NotFound);
    }
    let (range, _, hours, bars) =
        RANGES.into_iter().find(|range| range.0 == visit.field("range")).unwrap_or(RANGES[0]);
    let now = onceword_store::now(conn)?;
    let step = HOUR * hours;
    let periods = Periods {
        since: now.duration_trunc(step).unwrap_or(now) - step * (bars - 1),
        step,
        count: bars as usize,
    };
    let selection = Selection {
        since: periods.since,
        apps: apps.iter().map(|app| app.name.to_string()).collect(),
        kind: visit.field("kind").parse().ok().map(|kind: MailKind| kind.to_string()),
        template_version: Some(visit.field("version").to_owned()).filter(|version| is_version_name(version)),
    };

    let mut mail = vec![MailCounts::default(); periods.count];
    let mut total = MailCounts::default();
    for (hour, counts) in counts::by_hour(conn, &selection)? {
        mail[periods.of(hour)] += counts;
        total += counts;
    }
    let mut groups = counts::by_group(conn, &selection)?;
    let versions = BTreeSet::from_iter(
        groups
            .iter()
            .map(|(group, _)| group.template_version.clone())
            .chain(selection.template_version.clone()),
    );
    groups.retain(|(group, _)| {
        selection.kind.iter().all(|kind| *kind == group.kind)
            && selection.template_version.iter().all(|version| *version == group.template_version)
    });
    let hears_of_delivery =
        |app: &AppSettings| settings.providers_of(app).iter().any(|(_, table)| table.reports_delivery());
    let groups = groups.iter().map(|(group, counts)| {
        let has_webhook = apps.iter().any(|app| app.name.as_str() == group.app && hears_of_delivery(app));
        json!({ "group": group, "counts": counts, "knows": knowledge(counts, has_webhook) })
    });
    let knows = knowledge(&total, apps.iter().any(|app| hears_of_delivery(app)));
    let published =
        templates::list(conn)?.into_iter().filter(|row| apps.iter().any(|app| app.name == row.app));
    let kinds = onceword_publishing::with_built_in_kinds(published.map(|row| row.kind));
    let counted = counts::hours(conn, periods.since)?;
    Ok(json!({
        "now": now::read(conn, settings, &apps, now)?,
        "apps": Vec::from_iter(allowed.iter().map(|app| &app.name)),
        "kinds": kinds,
        "versions": versions,
        "ranges": RANGES,
        "chosen": { "app": visit.field("app"), "kind": selection.kind, "version": selection.template_version, "range": range },
        "counted_at": counted.get(&hour_of(now)),
        "uncounted_hours": (hour_of(now) - periods.since).num_hours() - counted.range(..hour_of(now)).count() as i64,
        "is_cut_by_retention": counted.iter().any(|(hour, at)| *hour + HOUR + settings.retention.messages < *at),
        "labels": periods.labels(),
        "charts": charts(&mail, &counts::labelled(conn, &selection)?, &periods, &knows),
        "ways": Ways::of(&counts::by_mailbox(conn, &selection)?),
        "read_at": now,
        "groups": Vec::from_iter(groups),
        "total": total,
        "knows": knows,
    }))
}

#[derive(serde::Serialize)]
struct Knowledge {
    delivery: bool,
    /// Codes whose signups were deleted before the console saw how they ended.
    codes_not_followed: i64,
    verification: bool,
}

fn knowledge(counts: &MailCounts, has_webhook: bool) -> Knowledge {
    let codes_not_followed = (counts.codes - counts.codes_decided - counts.codes_pending).max(0);
    Knowledge {
        // The console's own settings may lack the webhook's secret.
        delivery: has_webhook || counts.delivered > 0,
        verification: counts.codes == 0 || codes_not_followed < counts.codes,
        codes_not_followed,
    }
}

fn charts(mail: &[MailCounts], labelled: &[LabelledSum], periods: &Periods, knows: &Knowledge) -> Value {
    let series = |name, colour, figure: fn(&MailCounts) -> i64| {
        Series::new(name, colour, mail.iter().map(figure).collect())
    };
    let by_label = |figure: Figure, combine: fn(i64, i64) -> i64| {
        let mut by_label = BTreeMap::new();
        for sum in labelled.iter().filter(|sum| sum.figure == figure.as_str()) {
            let value = &mut by_label.entry(&sum.label).or_insert_with(|| vec![0; periods.count])
                [periods.of(sum.hour)];
            *value = combine(*value, sum.amount);
        }
        by_label
    };
    let summed = |figure, name: fn(&str) -> String| {
        let series = by_label(figure, i64::saturating_add).into_iter().zip(COLOURS.iter().cycle());
        Chart::new(
            Layout::Stacked,
            series.map(|((label, values), colour)| Series::new(name(label), colour, values)).collect(),
        )
    };
    let funnel = [
        Some(series("Requested", "grey", |it| it.requested)),
        Some(series("Sent", "blue", |it| it.sent)),
        knows.delivery.then(|| series("Delivered", "teal", |it| it.delivered)),
        knows.verification.then(|| series("Verified", "violet", |it| it.verified)),
    ];
    let speed = vec![
        series("Within 1 s", "teal", |it| it.sent_within_1s),
        series("1 to 10 s", "blue", |it| it.sent_within_10s - it.sent_within_1s),
        series("10 to 60 s", "amber", |it| it.sent_within_1m - it.sent_within_10s),
        series("Later", "red", |it| it.sent - it.sent_within_1m),
    ];
    let resends = [
        Some(series("Resent codes", "grey", |it| it.resends)),
        knows
            .verification
            .then(|| series("Verified after a resend", "violet", |it| it.verified_after_resend)),
    ];
    let failures = vec![
        series("Never sent", "grey", |it| it.failed),
        series("Bounced", "red", |it| it.bounced),
        series("Marked as spam", "amber", |it| it.complained),
    ];
    let backlog = by_label(Figure::MostWaiting, i64::max).into_values();
    json!({
        "funnel": Chart::new(Layout::SideBySide, funnel.into_iter().flatten().collect()),
        "speed": Chart::new(Layout::Stacked, speed),
        "resends": Chart::new(Layout::SideBySide, resends.into_iter().flatten().collect()),
        "failures": Chart::new(Layout::Stacked, failures),
        "refusals": summed(Figure::RefusedByLayer, words),
        "providers": summed(Figure::SentByProvider, str::to_owned),
        "backlog": Chart::new(Layout::Stacked, backlog.map(|peaks| Series::new("Most waiting", "amber", peaks).of_peaks()).collect()),
    })
}
