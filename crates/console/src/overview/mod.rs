//! The overview: how mail is doing now, and what became of the mail of a day, a week or a month.

mod chart;
mod charts;
mod now;
mod ways;

use std::collections::BTreeSet;

use actix_web::HttpResponse;
use askama::Template;
use chrono::DurationRound;
use onceword_contracts::{MailKind, Timestamp};
use onceword_settings::{AppSettings, ConsoleRole};
use onceword_store::console::counts::{self, Group, MailCounts, Selection};
use onceword_store::{Connection, templates};
use onceword_templates::is_version_name;
use serde::Deserialize;

use self::charts::{Charts, Knowledge, Periods, charts, knowledge};
use self::now::{Now, Tone};
use self::ways::{Row, Ways};
use crate::counting::{HOUR, hour_of};
use crate::error::{PageError, Result};
use crate::format::{Number, Options, Text, Time};
use crate::page::{self, Frame};
use crate::visit::Visit;

/// Its name in the query, its title, the hours in a bar, and the number of bars.
const RANGES: [(&str, &str, i32, i32); 3] =
    [("day", "Last 24 hours", 1, 24), ("week", "Last 7 days", 6, 28), ("month", "Last 30 days", 24, 30)];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    range: String,
    app: String,
    kind: String,
    version: String,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    frame: Frame,
    read_at: Timestamp,
    now: Now,
    ranges: Options,
    apps: Options,
    kinds: Options,
    versions: Options,
    /// A remark for the figures that the filters of kind and version do not apply to.
    unfiltered: &'static str,
    counted_at: Option<Timestamp>,
    is_counting: bool,
    is_cut_by_retention: bool,
    total: MailCounts,
    knows: Knowledge,
    charts: Charts,
    ways: Ways,
    groups: Vec<(Group, MailCounts, Knowledge)>,
}

impl OverviewPage {
    /// The providers that report no delivery.
    fn silent(&self) -> Vec<&str> {
        self.now.providers.iter().filter(|it| !it.reports_delivery).map(|it| it.name.as_str()).collect()
    }

    fn knows_delivery_of(&self, row: &Row) -> bool {
        row.delivered > 0 || self.knows.delivery && !self.silent().contains(&row.name.as_str())
    }
}

pub async fn show(visit: Visit) -> Result<HttpResponse> {
    page::show(&visit.transaction("read overview", read).await?)
}

fn read(visit: &Visit, conn: &mut Connection) -> Result<OverviewPage> {
    let filter: Filter = visit.form()?;
    let settings = &visit.console.settings;
    let mut allowed = settings.apps.default_first();
    allowed.retain(|app| ConsoleRole::ALL.iter().any(|&role| visit.person.may(role, &app.name)));
    let is_chosen = |app: &&AppSettings| ["", app.name.as_str()].contains(&filter.app.as_str());
    let apps = Vec::from_iter(allowed.iter().copied().filter(is_chosen));
    if apps.is_empty() {
        return Err(PageError::NotFound);
    }
    let (range, _, hours, bars) =
        RANGES.into_iter().find(|range| range.0 == filter.range).unwrap_or(RANGES[0]);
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
        kind: filter.kind.parse().ok().map(|kind: MailKind| kind.to_string()),
        template_version: Some(filter.version).filter(|version| is_version_name(version)),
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
    let groups = groups.into_iter().map(|(group, counts)| {
        let has_webhook = apps.iter().any(|app| app.name.as_str() == group.app && hears_of_delivery(app));
        (group, counts, knowledge(&counts, has_webhook))
    });
    let knows = knowledge(&total, apps.iter().any(|app| hears_of_delivery(app)));
    let published =
        templates::list(conn)?.into_iter().filter(|row| apps.iter().any(|app| app.name == row.app));
    let kinds = onceword_publishing::with_built_in_kinds(published.map(|row| row.kind));
    let counted = counts::hours(conn, periods.since)?;
    let title = |name: &str| RANGES.iter().filter(|range| range.0 == name).map(|range| range.1).collect();
    let is_filtered = selection.kind.is_some() || selection.template_version.is_some();
    let counted_at = counted.get(&hour_of(now)).copied();
    let hours_counted = counted.range(..hour_of(now)).count() as i64;
    Ok(OverviewPage {
        frame: visit.frame("overview"),
        read_at: now,
        now: now::read(conn, settings, &apps, now)?,
        ranges: Options::labelled(RANGES.map(|range| range.0), range, title),
        apps: Options::new(allowed.iter().map(|app| &app.name), &filter.app).or_all(),
        kinds: Options::labelled(kinds, &filter.kind, str::words).or_all(),
        versions: Options::new(versions, selection.template_version.as_deref().unwrap_or_default()).or_all(),
        unfiltered: if is_filtered { " Of all kinds and versions." } else { "" },
        counted_at,
        is_counting: counted_at.is_none() || hours_counted < (hour_of(now) - periods.since).num_hours(),
        is_cut_by_retention: counted
            .iter()
            .any(|(hour, at)| *hour + HOUR + settings.retention.messages < *at),
        charts: charts(&mail, &counts::labelled(conn, &selection)?, &periods, &knows),
        ways: Ways::of(&counts::by_mailbox(conn, &selection)?),
        groups: groups.collect(),
        total,
        knows,
    })
}
