//! One `providers.NAME` table.

use std::time::Duration;

use onceword_keys::SecretSetting;
use serde::Deserialize;
use url::Url;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProviderKind {
    Mailpit,
    Resend,
    Postmark,
    Sendgrid,
    Mailgun,
    Ses,
}

/// What to do when searches still find nothing after the settle time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnNotFound {
    #[default]
    Resubmit,
    Hold,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    pub kind: ProviderKind,
    /// The lowest is tried first.
    #[serde(default)]
    pub priority: i32,
    pub url: Option<Url>,
    #[serde(default = "default_timeout", with = "humantime_serde")]
    pub timeout: Duration,
    /// How long the provider's search may lag. Each kind has its own default.
    #[serde(default, with = "humantime_serde")]
    pub settle_time: Option<Duration>,
    #[serde(default)]
    pub on_not_found: OnNotFound,
    /// Across all senders.
    pub max_per_second: Option<f64>,
    /// PEM certificates to trust in place of the system's.
    pub ca_cert: Option<SecretSetting>,
    pub api_key: Option<SecretSetting>,
    pub webhook_secret: Option<SecretSetting>,
}

fn default_timeout() -> Duration {
    Duration::from_secs(10)
}
