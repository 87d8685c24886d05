//! Looks for the DKIM keys by which receivers verify the provider's signature.

use anyhow::{Context, ensure};
use onceword_providers::Dns;
use onceword_settings::AppSettings;

use super::{Outcome, Status, ok};

pub async fn check(settings: &AppSettings, selectors: &[String], dns: Option<&Dns>) -> Outcome {
    if selectors.is_empty() {
        let why = "DNS cannot list DKIM keys; name your provider's with --dkim-selector";
        return Ok((Status::Skipped, why.into()));
    }
    let dns = dns.context("there is no resolver to ask; give --name-server, or set dns.servers")?;
    let mut published = Vec::new();
    let mut missing = Vec::new();
    for typed in selectors {
        let mut name = typed.trim().trim_end_matches('.').to_ascii_lowercase();
        if !name.contains("._domainkey.") {
            let selector = name.trim_end_matches("._domainkey");
            name = format!("{selector}._domainkey.{}", settings.sender()?.address.domain());
        }
        let texts = dns.texts(&name).await.with_context(|| format!("cannot look up {name}"))?;
        if texts.iter().any(|text| has_key(text)) { published.push(name) } else { missing.push(name) }
    }
    ensure!(
        missing.is_empty(),
        "no DKIM key is published at {}; ask your provider for it",
        missing.join(", ")
    );
    ok(format!("a DKIM key is published at {}", published.join(", ")))
}

/// An empty `p` tag is how a key is revoked.
fn has_key(record: &str) -> bool {
    let mut tags = record.split(';').filter_map(|tag| tag.split_once('='));
    tags.any(|(name, value)| name.trim() == "p" && !value.trim().is_empty())
}
