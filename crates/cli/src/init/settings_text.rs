//! The commented settings file, with the operator's values in place of its examples.

use toml::Value;

const TEMPLATE: &str = include_str!("onceword.toml");
/// Beside the settings file.
pub const KEY_FOLDER: &str = "keys";

#[derive(Default)]
pub struct SettingsText(Vec<Entry>);

struct Entry {
    table: &'static str,
    key: &'static str,
    value: Value,
    /// The file in [`KEY_FOLDER`] that holds the value, if it is a secret.
    file: Option<&'static str>,
}

impl SettingsText {
    pub fn set(&mut self, table: &'static str, key: &'static str, value: impl Into<Value>) {
        self.0.push(Entry { table, key, value: value.into(), file: None });
    }

    pub fn set_secret(&mut self, table: &'static str, key: &'static str, file: &'static str, secret: &str) {
        self.0.push(Entry { table, key, value: secret.trim().into(), file: Some(file) });
    }

    /// The name and text of each.
    pub fn secret_files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|entry| entry.file.zip(entry.value.as_str()))
    }

    pub fn text(&self) -> String {
        self.fill(|entry| match entry.file {
            Some(file) => format!("{{ file = \"{KEY_FOLDER}/{file}\" }}"),
            None => entry.value.to_string(),
        })
    }

    /// For checking the settings before any file exists.
    pub fn text_with_secrets(&self) -> String {
        self.fill(|entry| entry.value.to_string())
    }

    /// An entry replaces the line of its key. A table that is only an example is replaced as a whole.
    fn fill(&self, show: impl Fn(&Entry) -> String) -> String {
        let assign = |entry: &Entry| format!("{} = {}\n", entry.key, show(entry));
        let mut text = String::new();
        let mut table = "";
        let mut is_in_replaced_example = false;
        for line in TEMPLATE.lines() {
            let bare = line.trim_start_matches("# ");
            let header = bare.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            table = header.unwrap_or(table);
            let mut entries = self.0.iter().filter(|entry| entry.table == table).peekable();
            is_in_replaced_example &= !line.is_empty();
            if header.is_some() && bare != line && entries.peek().is_some() {
                text += &format!("{bare}\n{}", String::from_iter(entries.map(assign)));
                is_in_replaced_example = true;
            } else if !is_in_replaced_example {
                let entry = entries.find(|entry| bare.starts_with(&format!("{} = ", entry.key)));
                text += &entry.map_or(format!("{line}\n"), assign);
            }
        }
        text
    }
}
