//! The geometry of a bar chart, in a box of 100 by 100. The page draws it as SVG, with no script.

use askama::Template;
use askama::filters::HtmlSafe;

use crate::format::Number;

/// The part of each period's width that its bars fill.
const FILLED: f64 = 0.76;
/// So that one bounce among thousands of mails can still be seen.
const LEAST_HEIGHT: f64 = 1.0;

pub struct Series {
    name: String,
    /// A class of the style sheet.
    colour: &'static str,
    values: Vec<i64>,
    total: i64,
}

impl Series {
    pub fn new(name: impl Into<String>, colour: &'static str, values: Vec<i64>) -> Self {
        Self { name: name.into(), colour, total: values.iter().sum(), values }
    }

    /// For amounts that cannot be added up.
    pub fn of_peaks(self) -> Self {
        Self { total: self.values.iter().copied().max().unwrap_or_default(), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Stacked,
    SideBySide,
}

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    pub title: &'static str,
    /// Of the periods.
    labels: Vec<String>,
    /// The width of a period.
    slot: f64,
    series: Vec<Series>,
    /// The value at the top edge.
    top: i64,
    /// For each period.
    bars: Vec<Vec<Bar>>,
    pub is_empty: bool,
}

impl HtmlSafe for Chart {}

struct Bar {
    colour: &'static str,
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

impl Chart {
    pub fn new(title: &'static str, labels: Vec<String>, layout: Layout, series: Vec<Series>) -> Self {
        let periods = series.first().map_or(0, |series| series.values.len());
        let values = |period: usize| series.iter().map(move |series| series.values[period]);
        let tallest = (0..periods).map(|period| match layout {
            Layout::Stacked => values(period).sum(),
            Layout::SideBySide => values(period).max().unwrap_or_default(),
        });
        let tallest = tallest.max().unwrap_or_default();
        let top = round_up(tallest);
        let slot = 100.0 / periods as f64;
        let width = slot * FILLED / if layout == Layout::Stacked { 1.0 } else { series.len() as f64 };
        let bars_of = |period: usize| {
            let mut x = slot * (period as f64 + (1.0 - FILLED) / 2.0);
            let mut floor = 100.0;
            let mut bars = Vec::new();
            for (value, Series { colour, .. }) in values(period).zip(&series) {
                let height =
                    if value > 0 { LEAST_HEIGHT.max(100.0 * value as f64 / top as f64) } else { 0.0 };
                bars.extend((value > 0).then_some(Bar { colour, x, y: floor - height, width, height }));
                match layout {
                    Layout::Stacked => floor -= height,
                    Layout::SideBySide => x += width,
                }
            }
            bars
        };
        Self {
            title,
            labels,
            slot,
            bars: (0..periods).map(bars_of).collect(),
            top,
            is_empty: tallest == 0,
            series,
        }
    }

    /// Each period's position, left edge and label.
    fn periods(&self) -> Vec<(usize, f64, &str)> {
        self.labels
            .iter()
            .enumerate()
            .map(|(at, label)| (at, self.slot * at as f64, label.as_str()))
            .collect()
    }
}

/// To a round number whose half is a whole one too.
fn round_up(value: i64) -> i64 {
    let scale = 10_i64.pow(value.max(1).ilog10());
    let steps =
        if scale == 1 { &[20, 40, 60, 80, 100][..] } else { &[10, 12, 16, 20, 30, 40, 50, 60, 80, 100] };
    steps.iter().map(|tenths| tenths * scale / 10).find(|top| *top >= value).unwrap_or(value)
}
