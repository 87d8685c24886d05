//! How the pages write numbers, times and names.

use std::fmt;

use askama::Template;
use askama::filters::{Escaper, Html, HtmlSafe};
use chrono::TimeDelta;
use onceword_contracts::Timestamp;

/// HTML in which every value is escaped.
pub struct Markup(String);

impl fmt::Display for Markup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl HtmlSafe for Markup {}

pub trait Number {
    /// `1,234,567`.
    fn grouped(&self) -> String;
    /// Rounds down, so that only all of them reads as 100%.
    fn share_of(&self, whole: impl std::borrow::Borrow<i64>) -> String;
}

impl<T: Copy + Into<i64>> Number for T {
    fn grouped(&self) -> String {
        let digits = (*self).into().to_string();
        let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
        Vec::from_iter(groups).join(",")
    }

    fn share_of(&self, whole: impl std::borrow::Borrow<i64>) -> String {
        match ((*self).into() * 1000).checked_div(*whole.borrow()) {
            None => "–".into(),
            Some(tenths) if tenths % 10 == 0 => format!("{}%", tenths / 10),
            Some(tenths) => format!("{}.{}%", tenths / 10, tenths % 10),
        }
    }
}

pub trait Time {
    /// As a `<time>`, in UTC.
    fn when(&self) -> Markup;
}

impl Time for Timestamp {
    fn when(&self) -> Markup {
        Markup(format!("<time datetime=\"{}\">{}</time>", self.format("%FT%TZ"), time(self)))
    }
}

fn time(at: &Timestamp) -> String {
    at.format("%-d %b %Y, %H:%M:%S").to_string()
}

pub trait Text {
    /// `password_reset` as `Password reset`.
    fn words(&self) -> String;
    fn capitalized(&self) -> String;
    /// For a message that was written for a terminal. What it has in backticks becomes code, and its times are
    /// written like the page's own.
    fn readable(&self) -> Markup;
}

impl Text for str {
    fn words(&self) -> String {
        self.replace('_', " ").capitalized()
    }

    fn capitalized(&self) -> String {
        let mut text = self.to_owned();
        if let Some(first) = text.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        text
    }

    fn readable(&self) -> Markup {
        let with_time = |word: &str| {
            let bare = word.trim_end_matches([' ', '.', ',', ';', ':']);
            bare.parse()
                .map_or_else(|_| word.to_owned(), |at| format!("{} UTC{}", time(&at), &word[bare.len()..]))
        };
        let message = String::from_iter(self.split_inclusive(' ').map(with_time));
        let mut html = String::new();
        for (at, part) in message.split('`').enumerate() {
            let [open, close] = if at % 2 == 1 { ["<code>", "</code>"] } else { ["", ""] };
            html.push_str(open);
            _ = Html.write_escaped_str(&mut html, part);
            html.push_str(close);
        }
        Markup(html)
    }
}

/// `3 minutes`.
pub fn span(time: TimeDelta) -> String {
    let units = [(2 * 86_400, 86_400, "day"), (2 * 3600, 3600, "hour"), (120, 60, "minute")];
    let seconds = time.num_seconds().max(0);
    let (_, size, unit) = units.into_iter().find(|(least, ..)| seconds >= *least).unwrap_or((0, 1, "second"));
    format!("{} {unit}{}", seconds / size, if seconds == 1 { "" } else { "s" })
}

/// `a`, `a and b`, or `a, b and c`.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    match &Vec::from_iter(names.iter().map(AsRef::as_ref))[..] {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        one => one.concat(),
    }
}

/// The inside of a `<select>`.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% for (value, label) in choices %}<option value="{{ value }}"{% if *value == chosen %} selected{% endif %}>{{ label }}</option>{% endfor %}"#
)]
pub struct Options {
    /// Each value and its label.
    choices: Vec<(String, String)>,
    chosen: String,
}

impl HtmlSafe for Options {}

impl Options {
    pub fn new(values: impl IntoIterator<Item = impl ToString>, chosen: impl ToString) -> Self {
        Self::labelled(values, chosen, str::to_owned)
    }

    pub fn labelled(
        values: impl IntoIterator<Item = impl ToString>,
        chosen: impl ToString,
        label: impl Fn(&str) -> String,
    ) -> Self {
        let choices =
            values.into_iter().map(|value| value.to_string()).map(|value| (value.clone(), label(&value)));
        Self { choices: choices.collect(), chosen: chosen.to_string() }
    }

    /// Adds a first choice that has no value.
    pub fn or_all(mut self) -> Self {
        self.choices.insert(0, (String::new(), "All".to_owned()));
        self
    }

    pub fn count(&self) -> usize {
        self.choices.iter().filter(|(value, _)| !value.is_empty()).count()
    }
}
