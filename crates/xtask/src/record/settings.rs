//! Tries which values the release takes for each setting. Its own tests held its manual to its code, so the
//! manual gives the names and defaults.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use onceword_testkit::released::Settings;
use onceword_testkit::{CliOutput, Scratch, isolated};

use super::code_spans;

/// What `keys list` needs, and what other settings depend on.
const BASE: [(&str, &str); 11] = [
    ("api.tls_cert", r#""any text""#),
    ("api.tls_key", r#""any text""#),
    ("console.url", r#""https://onceword.example.com""#),
    ("events.enabled", "true"),
    ("identity.link_origins", r#"["https://app.example.com"]"#),
    ("identity.sender_domains", r#"["example.com"]"#),
    ("keys.code", KEY_FILE),
    ("keys.index", KEY_FILE),
    ("keys.payload", KEY_FILE),
    ("providers.main.kind", r#""mailpit""#),
    ("signup.challenge.kind", r#""turnstile""#),
];
const KEY_FILE: &str = r#"{ file = "keys/code" }"#;
const ANY_TEXT: &str = r#""any text""#;
/// In rising order.
const NUMBERS: &str = "0 0.1 1 6 12 100 1000 2000 10000 100000 1000000 2147483647";
const DURATIONS: &str = r#""0s" "10ms" "1s" "30s" "5m" "1h" "1d" "30d" "3653d""#;
const FORMS: [&str; 16] = [
    KEY_FILE,
    r#""127.0.0.1:8080""#,
    r#""[::]:8080""#,
    r#""ana@example.com""#,
    r#""Ana <ana@example.com>""#,
    r#""https://app.example.com/page?a=b""#,
    r#""http://localhost:3000""#,
    r#"["example.com", "mail.example.org"]"#,
    r#"["https://app.example.com", "http://localhost:3000"]"#,
    r#"["192.0.2.7", "10.0.0.0/8", "2001:db8::/32"]"#,
    r#"["192.0.2.0/24=2000"]"#,
    r#""pt-BR""#,
    r#"["ana@example.org", "*@example.com"]"#,
    // The manual names the keys of these tables only in prose.
    r#"{ issuer = "https://example.com", client_id = "a", client_secret = "b", ca_cert = "c", scopes = ["d"], groups_claim = "e", trust_unverified_email = true }"#,
    r#"{ staff = { roles = ["support", "editor"], people = ["ana@example.com"], groups = ["a"], apps = ["default"] } }"#,
    r#"{ token_url = "https://example.com", client_id = "a", client_secret = "b", refresh_token = "c", scope = "d" }"#,
];

pub async fn probe(source: &Path, binaries: &Path) -> Result<Settings> {
    let base = BASE.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let settings = Settings { base, defaults: BTreeMap::new(), accepted: BTreeMap::new() };
    let mut probe = Probe { binaries, folder: Scratch::new()?, settings };
    probe.run(&["init"]).await?.success()?;
    for row in fs::read_to_string(source.join("docs/settings.md"))?.lines() {
        let Some(row) = row.strip_prefix("| `") else { continue };
        let [name, default, meaning] = Vec::from_iter(row.split(" | "))[..] else { continue };
        let (name, default) =
            (name.trim_end_matches('`').replace("NAME", "main"), code_spans(default).next());
        let accepted = match default {
            Some("true" | "false") => vec!["false".into(), "true".into()],
            Some("[]") => probe.forms(&name, meaning).await?,
            _ => probe.accepted(&name, meaning).await?,
        };
        ensure!(!accepted.is_empty(), "no sample value fits the setting {name}");
        probe.settings.defaults.extend(default.map(|default| (name.clone(), default.to_owned())));
        probe.settings.accepted.insert(name, accepted);
    }
    Ok(probe.settings)
}

struct Probe<'a> {
    binaries: &'a Path,
    folder: Scratch,
    settings: Settings,
}

impl Probe<'_> {
    async fn accepted(&self, name: &str, meaning: &str) -> Result<Vec<String>> {
        if self.first_taken(name, [ANY_TEXT]).await?.is_some() {
            let file = self.first_taken(name, [KEY_FILE]).await?;
            return Ok([ANY_TEXT.to_owned()].into_iter().chain(file).collect());
        }
        for ladder in [DURATIONS, NUMBERS] {
            if let Some(least) = self.first_taken(name, ladder.split(' ')).await? {
                let greatest = self.first_taken(name, ladder.rsplit(' ')).await?;
                return Ok([least].into_iter().chain(greatest).collect());
            }
        }
        self.forms(name, meaning).await
    }

    /// Also tries the choices and URL schemes that the manual names.
    async fn forms(&self, name: &str, meaning: &str) -> Result<Vec<String>> {
        let named = code_spans(meaning).filter_map(|span| match span {
            "mailto:" => Some(r#""mailto:ana@example.com""#.to_owned()),
            word => word.bytes().all(|byte| byte.is_ascii_lowercase()).then(|| format!("\"{word}\"")),
        });
        let mut accepted = Vec::new();
        for value in FORMS.map(String::from).into_iter().chain(named) {
            accepted.extend(self.first_taken(name, [value.as_str()]).await?);
        }
        Ok(accepted)
    }

    /// `keys list` loads all settings, and connects to nothing.
    async fn first_taken(
        &self,
        name: &str,
        values: impl IntoIterator<Item = &str>,
    ) -> Result<Option<String>> {
        for value in values {
            fs::write(self.folder.path().join("onceword.toml"), self.settings.file_with(name, Some(value)))?;
            if self.run(&["keys", "list"]).await?.status.success() {
                return Ok(Some(value.to_owned()));
            }
        }
        Ok(None)
    }

    async fn run(&self, arguments: &[&str]) -> Result<CliOutput> {
        let mut command = isolated(&self.binaries.join("onceword"));
        command.args(arguments).current_dir(self.folder.path());
        CliOutput::of(&mut command.into()).await
    }
}
