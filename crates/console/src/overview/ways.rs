//! What became of mail, by mailbox host and by provider.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use onceword_store::console::counts::Figure;

use crate::format::span;

#[derive(Default)]
pub struct Row {
    pub name: String,
    pub sent: i64,
    pub delivered: i64,
    pub bounced: i64,
    pub used: i64,
    /// Half of the uses came within this time.
    pub median: Option<String>,
    /// By the seconds within which they came.
    uses: BTreeMap<i64, i64>,
}

pub struct Ways {
    pub providers: Vec<Row>,
    pub mailboxes: Vec<Row>,
}

impl Ways {
    /// From what `counts::by_mailbox` gives.
    pub fn of(sums: &[(String, String, i64)]) -> Self {
        Self { providers: rows(sums, 0), mailboxes: rows(sums, 1) }
    }
}

/// One for each value of this word of the labels, the largest first.
fn rows(sums: &[(String, String, i64)], word: usize) -> Vec<Row> {
    let mut rows = BTreeMap::<&str, Row>::new();
    for (figure, label, amount) in sums {
        let row = rows.entry(label.split(' ').nth(word).unwrap_or_default()).or_default();
        let seconds = label.rsplit(' ').next().and_then(|seconds| seconds.parse().ok());
        match (figure.parse(), seconds) {
            (Ok(Figure::SentTo), _) => row.sent += amount,
            (Ok(Figure::DeliveredTo), _) => row.delivered += amount,
            (Ok(Figure::BouncedFrom), _) => row.bounced += amount,
            (Ok(Figure::UsedWithin), Some(seconds)) => *row.uses.entry(seconds).or_default() += amount,
            _ => {}
        }
    }
    let complete = |(name, row): (&str, Row)| {
        let used = row.uses.values().sum();
        let mut so_far = 0;
        let median = row.uses.iter().find(|&(_, uses)| {
            so_far += uses;
            so_far * 2 >= used
        });
        let median = median.map(|(&seconds, _)| span(TimeDelta::seconds(seconds)));
        Row { name: name.to_owned(), used, median, ..row }
    };
    let mut rows = Vec::from_iter(rows.into_iter().map(complete));
    rows.sort_by_key(|row| -row.sent);
    rows
}
