//! Lets each application have its own command ids, template versions and names of API keys, in columns that are
//! unique across the deployment.

use onceword_contracts::AppName;

/// No such name may hold one.
const SEPARATOR: char = '\t';

/// The names of `default` are stored as they are.
pub(crate) fn stored(app: &AppName, name: &str) -> String {
    // What was typed for a look-up may hold anything, and must not reach another application's name.
    let name = name.replace(SEPARATOR, "\n");
    if app.is_default() { name } else { format!("{app}{SEPARATOR}{name}") }
}

pub(crate) fn split(stored: &str) -> (AppName, &str) {
    let named = stored.split_once(SEPARATOR).and_then(|(app, name)| Some((app.parse().ok()?, name)));
    named.unwrap_or_else(|| (AppName::default(), stored))
}

pub(crate) fn plain(stored: String) -> String {
    split(&stored).1.to_owned()
}
