use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use config::{Config, Environment, File, FileFormat, Map, Source, Value, ValueKind};

use crate::{Mistakes, Settings, apps, recipients};

const DEFAULT_FILE: &str = "onceword.toml";

/// The flag that every binary has.
#[derive(Debug, Clone, clap::Args)]
pub struct SettingsFile {
    /// The settings file [default: onceword.toml, if there is one]
    #[arg(long, short, env = "ONCEWORD_CONFIG", global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl SettingsFile {
    pub fn path(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE))
    }

    pub fn load(&self) -> anyhow::Result<Settings> {
        up_to_first_mistake(|mistakes| self.load_noting(mistakes))
    }

    /// Goes on after each mistake, so the settings are only fit for further checks. It fails where it cannot go on,
    /// as when the file is not TOML.
    pub fn load_noting(&self, mistakes: &mut Mistakes) -> anyhow::Result<Settings> {
        let path = self.path();
        let text = if self.config.is_some() || path.exists() {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?
        } else {
            String::new()
        };
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        mistakes.note(recipients::check_allowlist_variables(
            std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))),
        ));
        let given = std::env::vars_os().map(|(name, value)| {
            let name = lossy(name);
            let value = crate::values::of_variable(&name, &lossy(value));
            (name, value)
        });
        let variables = Environment::with_prefix("ONCEWORD").separator("__").ignore_empty(true);
        parse_noting(&text, path, variables.source(Some(given.collect())), mistakes)
    }
}

impl Settings {
    /// What this text alone says, whatever the variables are.
    pub fn from_toml(text: &str) -> anyhow::Result<Self> {
        parse(text, Path::new(DEFAULT_FILE), Environment::default().source(Some(Map::new())))
    }
}

fn parse(text: &str, path: &Path, variables: Environment) -> anyhow::Result<Settings> {
    up_to_first_mistake(|mistakes| parse_noting(text, path, variables, mistakes))
}

fn up_to_first_mistake(
    load: impl FnOnce(&mut Mistakes) -> anyhow::Result<Settings>,
) -> anyhow::Result<Settings> {
    let mut mistakes = Mistakes::default();
    let loaded = load(&mut mistakes);
    mistakes.into_iter().next().map_or(loaded, Err)
}

fn parse_noting(
    text: &str,
    path: &Path,
    variables: Environment,
    mistakes: &mut Mistakes,
) -> anyhow::Result<Settings> {
    // TOML's own error would quote the line, which may hold a secret.
    if let Err(error) = text.parse::<toml::Table>() {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        let key = error.span().and_then(|span| text.get(span)).filter(|_| error.message() == "duplicate key");
        let advice =
            key.map(|key| format!(" {key}; the file has that table or setting already, so add to it there"));
        anyhow::bail!("{}, line {line}: {}{}", path.display(), error.message(), advice.unwrap_or_default());
    }
    let mut table = File::from_str(text, FileFormat::Toml).collect()?;
    anchor_files(&mut table, path.parent().unwrap_or(Path::new("")));
    let mut merged = Config::builder().add_source(Table(table)).add_source(variables).build()?;
    apps::leave_out_misnamed(&mut merged.cache, mistakes);
    // First as it was written, so that no application is blamed for a value that it only inherits.
    read(&mut merged, mistakes)?;
    let written = merged.clone();
    apps::inherit(&mut merged.cache);
    let mut settings = read(&mut merged, mistakes)?;
    settings.complete_apps(|setting| merged.get_string(setting).is_ok());
    settings.check(mistakes, |setting| written.get::<Value>(setting).is_ok());
    Ok(settings)
}

/// Serde stops at the first mistake, so this leaves that setting out and tries again.
fn read(merged: &mut Config, mistakes: &mut Mistakes) -> anyhow::Result<Settings> {
    loop {
        let error = match merged.clone().try_deserialize() {
            Ok(settings) => return Ok(settings),
            Err(error) => error,
        };
        let text = hide_passwords(error.to_string(), &merged.cache);
        let mistake = || anyhow!(text.clone()).context("a setting is unknown or invalid");
        mistakes.add(mistake());
        if !mistakes.leave_out(&error, &mut merged.cache) {
            return Err(mistake());
        }
    }
}

/// An error quotes a value of the wrong type, which may be a URL under the wrong name.
fn hide_passwords(message: String, value: &Value) -> String {
    match &value.kind {
        ValueKind::Table(table) => table.values().fold(message, hide_passwords),
        ValueKind::Array(items) => items.iter().fold(message, hide_passwords),
        ValueKind::String(text) if text.contains(':') && text.contains('@') || text.contains("password=") => {
            message.replace(&format!("{text:?}"), "\"...\"").replace(text, "...")
        }
        _ => message,
    }
}

/// Makes each `{ file = "…" }` and `…_file` relative to the settings file, wherever the process was started.
fn anchor_files(table: &mut Map<String, Value>, folder: &Path) {
    for (key, value) in table {
        match &mut value.kind {
            ValueKind::Table(inner) => anchor_files(inner, folder),
            ValueKind::String(file) if (key == "file" || key.ends_with("_file")) && !file.is_empty() => {
                *file = folder.join(&file).display().to_string()
            }
            _ => {}
        }
    }
}

#[derive(Debug, Clone)]
struct Table(Map<String, Value>);

impl Source for Table {
    fn clone_into_box(&self) -> Box<dyn Source + Send + Sync> {
        Box::new(self.clone())
    }

    fn collect(&self) -> Result<Map<String, Value>, config::ConfigError> {
        Ok(self.0.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::SecretSetting;

    use super::*;

    fn load(text: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        let source = Environment::with_prefix("ONCEWORD").separator("__").source(Some(variables.collect()));
        parse(text, Path::new("/etc/onceword/onceword.toml"), source).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn variables_win_over_a_file_saved_on_windows() {
        let text = "\u{feff}[signup]\r\ncode_length = 6\r\nmax_sends = 3\r\n[brand]\r\nname = \"Açaí\"\r\n\
                    [keys]\r\ncode = { file = \"keys/code\" }\r\nindex = { file = \"keys/index\" }\r\n";
        let variables = [
            ("ONCEWORD__SIGNUP__CODE_LENGTH", "10"),
            ("ONCEWORD__API__CORS_ORIGINS", "https://A.example.com/, http://localhost:3000"),
            ("ONCEWORD__KEYS__INDEX", "inline"),
        ];
        let settings = load(text, &variables).unwrap();
        assert_eq!((settings.signup.code_length, settings.signup.max_sends), (10, 3));
        assert_eq!(settings.brand.name, "Açaí");
        assert_eq!(settings.api.cors_origins[0].as_str(), "https://a.example.com");
        assert!(matches!(settings.keys.index, Some(SecretSetting::Inline(_))));
        let Some(SecretSetting::File { file }) = settings.keys.code else { panic!("not a file") };
        assert_eq!(file, Path::new("/etc/onceword/keys/code"));
    }

    #[test]
    fn a_bad_setting_is_named_and_no_secret_is_quoted() {
        for (text, names) in [
            ("[signup]\ncode_lenght = 6", &["signup", "code_lenght"][..]),
            ("[signup]\ncode_length = 5", &["signup.code_length"]),
            ("[signup]\ncode_ttl = \"soon\"", &["signup.code_ttl"]),
            ("[api]\ncors_origins = [\"*\"]", &["api.cors_origins"]),
            ("[mail]\nfrom = \"a@example.com\"", &["mail.from", "identity.sender_domains"]),
            ("[reset]\nlink_url = \"http://app.example.com\"", &["reset.link_url", "HTTPS"]),
            ("[providers.main]\nkind = \"pigeon\"", &["providers.main.kind"]),
            (
                "[providers.main]\nkind = 'mailpit'\non_not_found = 'hold'\nfail_over_unknown_after = '1m'",
                &["providers.main.fail_over_unknown_after", "on_not_found"],
            ),
            ("[mail]\n[mail]", &["line 2", "duplicate key mail"]),
            ("signup.code_ttl = 'soon'\napps.a = {}", &["`signup.code_ttl"]),
            ("[database]\nurl = s3cret", &["line 2"]),
        ] {
            let error = load(text, &[]).unwrap_err();
            assert!(names.iter().all(|name| error.contains(name)) && !error.contains("s3cret"), "{error}");
        }
    }

    #[test]
    fn smtp_has_a_longer_timeout_unless_one_is_given() {
        let text = "providers = { a.kind = 'smtp', b = { kind = 'smtp', timeout = '10s' }, c.kind = 'http' }";
        let providers = load(text, &[]).unwrap().providers;
        assert_eq!(
            Vec::from_iter(providers.values().map(|provider| provider.timeout.as_secs())),
            [20, 10, 10]
        );
    }

    /// The names of all settings, from the indentation of their pretty `Debug` form.
    fn names(settings: &Settings) -> BTreeSet<String> {
        let (mut names, mut section) = (BTreeSet::new(), "");
        let text = format!("{settings:#?}");
        for (start, _) in text.lines().filter_map(|line| line.split_once(": ")) {
            let name = start.trim_start();
            match ((start.len() - name.len()) / 4, section) {
                (1, _) => section = name,
                (3, "signup") => _ = names.insert(format!("signup.challenge.{name}")),
                (3, "hooks") => _ = names.insert(format!("hooks.supabase.{name}")),
                (3, "kinds") => _ = names.insert(format!("kinds.NAME.{name}")),
                (2, "signup") if name == "challenge" => {}
                (3, "providers") if name == "back_end" => {}
                (3.., "providers") => _ = names.insert(format!("providers.NAME.{name}")),
                (2, _) if !["providers", "apps", "hooks", "kinds"].contains(&section) => {
                    _ = names.insert(format!("{section}.{name}"))
                }
                _ => {}
            }
        }
        names
    }

    #[test]
    fn the_docs_give_every_setting_and_its_default() {
        let required = [
            "main.kind = 'http'",
            "a.kind = 'postmark'",
            "b.kind = 'mailgun'",
            "c.kind = 'ses'",
            "d.kind = 'smtp'",
        ];
        let required = required.map(|line| format!("providers.{line}\n")).concat() + "kinds.main = {}\n";
        let defaults = load(&required, &[]).unwrap();
        let rows = include_str!("../../../docs/settings.md").lines().filter_map(|line| {
            let (name, rest) = line.strip_prefix("| `")?.split_once("` | ")?;
            Some((name, rest.split_once(" | ")?.0))
        });
        let documented = BTreeSet::from_iter(rows.clone().map(|(name, _)| name.to_owned()));
        let differences = Vec::from_iter(&documented ^ &names(&defaults));
        assert!(differences.is_empty(), "docs/settings.md and the code differ in {differences:?}");

        let shown = format!("{defaults:?}");
        for (name, default) in rows.filter(|(name, _)| !["providers.NAME.kind", "brand.name"].contains(name))
        {
            if default.starts_with('`') {
                let text =
                    format!("{required}{} = {}", name.replace("NAME", "main"), default.trim_matches('`'));
                assert_eq!(format!("{:?}", load(&text, &[]).unwrap()), shown, "{name}");
            } else {
                assert!(shown.contains(&format!(" {}: None", name.rsplit('.').next().unwrap())), "{name}");
            }
        }
    }
}
