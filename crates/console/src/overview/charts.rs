//! Which figures each chart shows.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use onceword_contracts::Timestamp;
use onceword_store::console::counts::{Figure, LabelledSum, MailCounts};

use super::chart::{Chart, Layout, Series};
use crate::counting::HOUR;
use crate::format::Text;

const COLOURS: [&str; 6] = ["blue", "teal", "violet", "amber", "red", "grey"];

/// The bars' periods. The last one holds the present.
pub struct Periods {
    pub since: Timestamp,
    pub step: TimeDelta,
    pub count: usize,
}

impl Periods {
    pub fn of(&self, hour: Timestamp) -> usize {
        (((hour - self.since).num_seconds() / self.step.num_seconds()) as usize).min(self.count - 1)
    }

    fn labels(&self) -> Vec<String> {
        let format = if self.step < HOUR * 24 { "%-d %b, %H:%M" } else { "%-d %b" };
        (0..self.count).map(|at| (self.since + self.step * at as i32).format(format).to_string()).collect()
    }
}

pub struct Knowledge {
    pub delivery: bool,
    /// Codes whose signups were deleted before the console saw how they ended.
    pub codes_not_followed: i64,
    pub verification: bool,
}

pub fn knowledge(counts: &MailCounts, has_webhook: bool) -> Knowledge {
    let codes_not_followed = (counts.codes - counts.codes_decided - counts.codes_pending).max(0);
    Knowledge {
        // The console's own settings may lack the webhook's secret.
        delivery: has_webhook || counts.delivered > 0,
        verification: counts.codes == 0 || codes_not_followed < counts.codes,
        codes_not_followed,
    }
}

pub struct Charts {
    pub funnel: Chart,
    pub speed: Chart,
    pub resends: Chart,
    pub failures: Chart,
    pub refusals: Chart,
    pub backlog: Chart,
    pub providers: Chart,
}

pub fn charts(mail: &[MailCounts], labelled: &[LabelledSum], periods: &Periods, knows: &Knowledge) -> Charts {
    let chart = |title, layout, series| Chart::new(title, periods.labels(), layout, series);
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
    let summed = |title, figure, name: fn(&str) -> String| {
        let series = by_label(figure, i64::saturating_add).into_iter().zip(COLOURS.iter().cycle());
        chart(
            title,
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
    let backlog = backlog.map(|peaks| Series::new("Most waiting", "amber", peaks).of_peaks());
    Charts {
        funnel: chart(
            "From request to verification",
            Layout::SideBySide,
            funnel.into_iter().flatten().collect(),
        ),
        speed: chart("Time to send", Layout::Stacked, speed),
        resends: chart("Resends", Layout::SideBySide, resends.into_iter().flatten().collect()),
        failures: chart("Bounces and failures", Layout::Stacked, failures),
        refusals: summed("Refusals by layer", Figure::RefusedByLayer, str::words),
        backlog: chart("Backlog", Layout::Stacked, backlog.collect()),
        providers: summed("Sent by provider", Figure::SentByProvider, str::to_owned),
    }
}
