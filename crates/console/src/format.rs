//! HTML from the templates in `pages/`, which escape every value.

use std::sync::LazyLock;

use actix_web::HttpResponse;
use actix_web::http::{StatusCode, header};
use include_dir::{Dir, include_dir};
use minijinja::value::Serde;
use minijinja::{Environment, HtmlEscape, Value};
use onceword_contracts::Timestamp;
use onceword_settings::ConsoleRole;
use serde_json::json;

use crate::access::Person;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/pages");

static PAGES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut pages = Environment::new();
    for file in FILES.files() {
        let (name, source) = file.path().to_str().zip(file.contents_utf8()).expect("pages are UTF-8");
        pages.add_template(name, source).expect("tests show every page");
    }
    pages.add_filter("number", number);
    pages.add_filter("share", share);
    pages.add_filter("time", time);
    pages.add_filter("readable", readable);
    pages.add_filter("words", words);
    pages
});

/// `values` is an object.
pub fn html(name: &str, person: Option<&Person>, mut values: serde_json::Value) -> String {
    if let Some(person) = person {
        let is_support = person.has(ConsoleRole::Support);
        let is_editor = person.has(ConsoleRole::Editor);
        values["me"] = json!({
            "address": person.address, "form_token": person.form_token, "is_support": is_support, "is_editor": is_editor,
        });
    }
    let rendered = PAGES.get_template(name).and_then(|page| page.render(Value::from(Serde(&values))));
    rendered.unwrap_or_else(|error| {
        // The engine's own message could quote a value.
        tracing::error!(page = name, line = error.line(), kind = %error.kind(), "a page does not render");
        "This page cannot be shown. The console's log has the cause.".into()
    })
}

pub fn render(
    status: StatusCode,
    name: &str,
    person: Option<&Person>,
    values: serde_json::Value,
) -> HttpResponse {
    HttpResponse::build(status).content_type("text/html; charset=utf-8").body(html(name, person, values))
}

pub fn see_other(path: &str) -> HttpResponse {
    HttpResponse::SeeOther().insert_header((header::LOCATION, path)).finish()
}

/// `1,234,567`.
pub fn number(value: i64) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

/// Rounds down, so that only all of them reads as 100%.
fn share(part: i64, whole: i64) -> String {
    match (part * 1000).checked_div(whole) {
        None => "–".into(),
        Some(tenths) if tenths % 10 == 0 => format!("{}%", tenths / 10),
        Some(tenths) => format!("{}.{}%", tenths / 10, tenths % 10),
    }
}

fn time(rfc_3339: &str) -> String {
    rfc_3339
        .parse()
        .map_or_else(|_| rfc_3339.into(), |time: Timestamp| time.format("%-d %b %Y, %H:%M:%S").to_string())
}

/// Escapes a message that was written for a terminal. What it has in backticks becomes code, and its times are
/// written like the page's own.
fn readable(message: &str) -> Value {
    let with_time = |word: &str| {
        let bare = word.trim_end_matches([' ', '.', ',', ';', ':']);
        let is_time = bare.parse::<Timestamp>().is_ok();
        if is_time { format!("{} UTC{}", time(bare), &word[bare.len()..]) } else { word.to_owned() }
    };
    let message = String::from_iter(message.split_inclusive(' ').map(with_time));
    let parts = message.split('`').map(HtmlEscape).enumerate();
    let marked =
        parts.map(|(at, part)| if at % 2 == 1 { format!("<code>{part}</code>") } else { part.to_string() });
    Value::from_safe_string(marked.collect())
}

/// `password_reset` as `Password reset`.
pub fn words(name: &str) -> String {
    let mut words = name.replace('_', " ");
    if let Some(first) = words.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    words
}
