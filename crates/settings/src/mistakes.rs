//! Collects the mistakes in the settings, so that one run can show them all.

use config::{ConfigError, Value, ValueKind};

/// Like `ensure!`, but it goes on.
macro_rules! require {
    ($mistakes:expr, $holds:expr, $($message:tt)+) => {{
        let holds: bool = $holds;
        if !holds {
            $mistakes.add(anyhow::anyhow!($($message)+));
        }
    }};
}
pub(crate) use require;

/// In the order in which they were found.
#[derive(Default)]
pub struct Mistakes {
    found: Vec<anyhow::Error>,
    /// Settings and tables that could not be read. Whatever then complains of them is no mistake of its own.
    left_out: Vec<String>,
}

impl Mistakes {
    pub fn add(&mut self, mistake: anyhow::Error) {
        let text = format!("{mistake:#}");
        let is_left_out = |name| self.left_out.iter().any(|table| is_within(name, table));
        if !words(&text).any(is_left_out) && !self.has(&text) {
            self.found.push(mistake);
        }
    }

    pub fn note<T>(&mut self, checked: anyhow::Result<T>) {
        if let Err(mistake) = checked {
            self.add(mistake);
        }
    }

    /// Whether this table, or something in it, could not be read.
    pub fn has_left_out(&self, table: &str) -> bool {
        self.left_out.iter().any(|name| is_within(name, table))
    }

    /// Adds one application's mistakes, but for those that it only inherits from the top level.
    pub(crate) fn add_own(&mut self, of_app: Self, prefix: &str, is_written: impl Fn(&str) -> bool) {
        for mistake in of_app {
            let text = format!("{mistake:#}");
            let is_own = words(&text).any(|name| name.starts_with(prefix) && is_written(name));
            if is_own || !self.has(&text.replace(prefix, "")) {
                self.add(mistake);
            }
        }
    }

    /// Takes what `error` is about out of `settings`, so that they can be read again. False if it names nothing.
    pub(crate) fn leave_out(&mut self, error: &ConfigError, settings: &mut Value) -> bool {
        let (key, message) = match error {
            ConfigError::At { key, error, .. } => (key.as_deref(), error.to_string()),
            ConfigError::Type { key, .. } => (key.as_deref(), String::new()),
            ConfigError::NotFound(key) => (Some(key.as_str()), String::new()),
            other => (None, other.to_string()),
        };
        if let Some(field) = message.strip_prefix("unknown field `") {
            let table = key.map(|key| format!("{key}.")).unwrap_or_default();
            return remove(settings, &format!("{table}{field}")).is_some();
        }
        // A provider's table reads itself, and begins its errors with the setting's name.
        let name = if message.starts_with("providers.") { &message } else { key.unwrap_or_default() };
        remove(settings, name).map(|removed| self.left_out.push(removed)).is_some()
    }

    fn has(&self, text: &str) -> bool {
        self.found.iter().any(|found| format!("{found:#}") == text)
    }
}

impl IntoIterator for Mistakes {
    type Item = anyhow::Error;
    type IntoIter = std::vec::IntoIter<anyhow::Error>;

    fn into_iter(self) -> Self::IntoIter {
        self.found.into_iter()
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-')
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_name(c) && c != '.')
}

/// Whether `text` begins with this whole name.
fn is_within(text: &str, name: &str) -> bool {
    text.strip_prefix(name).is_some_and(|rest| !rest.starts_with(is_in_name))
}

/// Removes the innermost setting or table with whose name `text` begins, and gives that name.
fn remove(settings: &mut Value, text: &str) -> Option<String> {
    let ValueKind::Table(table) = &mut settings.kind else { return None };
    let key = table.keys().filter(|key| is_within(text, key)).max_by_key(|key| key.len())?.clone();
    let inner = text[key.len()..].strip_prefix('.').and_then(|rest| remove(table.get_mut(&key)?, rest));
    inner.map(|inner| format!("{key}.{inner}")).or_else(|| table.remove(&key).map(|_| key))
}
