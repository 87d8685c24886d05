//! Standard output. A command prints its text as it goes, and returns its result as JSON. `--json` chooses which
//! of the two is shown.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

static IS_JSON: AtomicBool = AtomicBool::new(false);

// These replace the standard ones in the whole crate, so that no text can get into the JSON.
macro_rules! print {
    ($($text:tt)*) => { $crate::output::text(format_args!($($text)*)) };
}
macro_rules! println {
    ($($text:tt)*) => { print!("{}\n", format_args!($($text)*)) };
}

pub fn choose(is_json: bool) {
    IS_JSON.store(is_json, Ordering::Relaxed);
}

pub fn text(text: fmt::Arguments<'_>) {
    if !IS_JSON.load(Ordering::Relaxed) {
        anstream::print!("{text}");
    }
}

pub fn result(result: &Value) {
    if IS_JSON.load(Ordering::Relaxed) {
        anstream::println!("{}", json_text(result));
    }
}

/// Also escapes what JSON allows but could steer a terminal, such as U+009B and U+202E.
pub fn json_text(value: &Value) -> String {
    let mut text = String::new();
    for c in format!("{value:#}").chars() {
        match c > '~' && c.escape_debug().len() > 1 {
            true => text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
            false => text.push(c),
        }
    }
    text
}

/// For a command whose result can itself be a failure. The result is shown either way.
pub fn failing_if(has_failed: bool, value: Value, error: impl fmt::Display) -> anyhow::Result<Value> {
    if has_failed {
        result(&value);
        anyhow::bail!("{error}");
    }
    Ok(value)
}
