//! The flags of `onceword init` that describe its one provider.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use onceword_settings::{ENCODING_ADVICE, has_stray_at_sign, unquoted};
use percent_encoding::percent_decode_str;
use url::Url;

use super::settings_text::SettingsText;

const TABLE: &str = "providers.main";
const HOSTED_KINDS: [&str; 6] = ["resend", "postmark", "sendgrid", "mailgun", "ses", "mailpit"];

#[derive(clap::Args)]
#[command(next_help_heading = "Provider", group = clap::ArgGroup::new("way").args(["smtp_url", "provider"]))]
pub struct Flags {
    /// Your mail server: smtps://user:password@host for TLS on port 465, or smtp://… for STARTTLS on port 587
    #[arg(long, value_name = "URL", env = "ONCEWORD_INIT_SMTP_URL", hide_env_values = true)]
    smtp_url: Option<String>,
    /// With smtp://, "none" sends in the clear, as to a relay on a private network
    #[arg(long, value_name = "MODE", value_parser = ["starttls", "none"], requires = "smtp_url")]
    smtp_tls: Option<String>,
    /// A provider with an HTTP API, in place of --smtp-url
    #[arg(long, value_name = "KIND", value_parser = HOSTED_KINDS)]
    provider: Option<String>,
    /// Where that provider is, if not at its usual address, as for its EU region
    #[arg(long, value_name = "URL", requires = "provider")]
    provider_url: Option<String>,
    /// That provider's API key
    #[arg(
        long,
        value_name = "KEY",
        env = "ONCEWORD_INIT_API_KEY",
        hide_env_values = true,
        requires = "provider"
    )]
    api_key: Option<String>,
    /// What proves that provider's webhooks, by which bounces are seen
    #[arg(long, value_name = "SECRET", requires = "provider")]
    #[arg(env = "ONCEWORD_INIT_WEBHOOK_SECRET", hide_env_values = true)]
    webhook_secret: Option<String>,
    /// For ses, which takes its credentials from AWS's usual sources
    #[arg(long, requires = "provider")]
    region: Option<String>,
    /// For ses
    #[arg(long, value_name = "NAME", requires = "provider")]
    configuration_set: Option<String>,
    /// PEM certificates to trust for the mail server or provider, in place of the system's
    #[arg(long, value_name = "FILE", requires = "way")]
    ca_cert: Option<PathBuf>,
}

impl Flags {
    pub fn add_to(&self, draft: &mut SettingsText) -> anyhow::Result<()> {
        if let Some(url) = &self.smtp_url {
            add_smtp(unquoted(url), draft)?;
        }
        for (key, value) in [
            ("kind", &self.provider),
            ("url", &self.provider_url),
            ("tls", &self.smtp_tls),
            ("region", &self.region),
            ("configuration_set", &self.configuration_set),
        ] {
            value.iter().for_each(|value| draft.set(TABLE, key, value.as_str()));
        }
        let read = |file: &PathBuf| {
            std::fs::read_to_string(file).with_context(|| format!("cannot read --ca-cert {}", file.display()))
        };
        for (key, file, secret) in [
            ("api_key", "provider-key", &self.api_key),
            ("webhook_secret", "webhook-secret", &self.webhook_secret),
            ("ca_cert", "provider-ca.pem", &self.ca_cert.as_ref().map(read).transpose()?),
        ] {
            secret.iter().for_each(|secret| draft.set_secret(TABLE, key, file, secret));
        }
        Ok(())
    }
}

/// Moves the user and password out of the URL. No error quotes it.
fn add_smtp(typed: &str, draft: &mut SettingsText) -> anyhow::Result<()> {
    let malformed = || {
        let advice = if typed.contains('@') { format!("; {ENCODING_ADVICE}") } else { String::new() };
        anyhow!(
            "--smtp-url must look like smtps://user:password@host or smtp://user:password@host:587{advice}"
        )
    };
    let is_smtp = |url: &Url| ["smtp", "smtps"].contains(&url.scheme()) && url.has_host();
    let url = Url::parse(typed).ok().filter(|url| is_smtp(url) && !has_stray_at_sign(typed));
    let mut url = url.ok_or_else(malformed)?;
    let decode =
        |part: &str| percent_decode_str(part).decode_utf8().map(String::from).map_err(|_| malformed());
    let user = decode(url.username())?;
    let password = decode(url.password().unwrap_or_default())?;
    // A secret's file is read without the white space around it.
    ensure!(password.trim() == password, "the password in --smtp-url may not begin or end with white space");
    url.set_password(None).and(url.set_username("")).map_err(|()| malformed())?;
    draft.set(TABLE, "kind", "smtp");
    draft.set(TABLE, "url", url.as_str());
    if !user.is_empty() {
        draft.set(TABLE, "username", user);
    }
    if !password.is_empty() {
        draft.set_secret(TABLE, "password", "smtp-password", &password);
    }
    Ok(())
}
