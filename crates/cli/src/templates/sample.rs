//! The flags that choose the synthetic data of a preview or a comparison.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use onceword_contracts::{GivenCode, Mailbox, Timestamp};
use onceword_settings::parse_link;
use onceword_templates::{Template, is_time_zone};

const MAX_LIFETIME: Duration = Duration::from_hours(365 * 24);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Synthetic data")]
pub struct Sample {
    /// Only the locale that a request for this one would get
    #[arg(long)]
    pub locale: Option<String>,
    /// The reader's, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "NAME", value_parser = parse_time_zone)]
    time_zone: Option<String>,
    /// [default: recipient@example.com]
    #[arg(long, value_name = "ADDRESS", value_parser = crate::operator::parse_recipient)]
    recipient: Option<Mailbox>,
    /// The whole link [default: a sample; for a reset, reset.link_url with a sample token]
    #[arg(long, value_name = "URL")]
    link: Option<String>,
    /// A code of your own, in place of the link, or beside --link
    #[arg(long, value_parser = GivenCode::parse)]
    code: Option<GivenCode>,
    /// As for a request that gives no expiry
    #[arg(long, conflicts_with = "lifetime")]
    no_expiry: bool,
    /// RFC 3339 [default: 2030-01-15T09:00:00Z]
    #[arg(long, value_name = "TIME")]
    requested_at: Option<Timestamp>,
    /// Such as 30m [default: signup.code_ttl or reset.link_ttl]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    lifetime: Option<Duration>,
    /// May be repeated [default: the variable's name in brackets]
    #[arg(long = "variable", value_name = "NAME=VALUE", value_parser = parse_variable)]
    variables: Vec<(String, String)>,
}

impl Sample {
    /// Catches a misspelt `--variable`, which a render passes over.
    pub fn checked_for(&self, templates: &[&Template]) -> Result<onceword_publishing::Sample> {
        for (name, _) in &self.variables {
            let is_declared = templates.iter().any(|template| template.takes_variable(name));
            ensure!(is_declared, "manifest.toml declares no variable {name:?}");
        }
        ensure!(
            self.lifetime.is_none_or(|lifetime| lifetime <= MAX_LIFETIME),
            "--lifetime is at most a year"
        );
        self.link.as_deref().map(parse_link).transpose().map_err(|rule| anyhow!("--link {rule}"))?;
        Ok(onceword_publishing::Sample {
            case: String::new(),
            time_zone: self.time_zone.clone(),
            recipient: self.recipient.clone(),
            link: self.link.clone(),
            code: self.code.clone(),
            hides_expiry: self.no_expiry,
            requested_at: self.requested_at,
            lifetime: self.lifetime,
            variables: self.variables.clone(),
        })
    }
}

fn parse_time_zone(typed: &str) -> Result<String> {
    ensure!(is_time_zone(typed), "expected an IANA name, such as Europe/Berlin");
    Ok(typed.to_owned())
}

fn parse_variable(typed: &str) -> Result<(String, String)> {
    let (name, value) = typed.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
