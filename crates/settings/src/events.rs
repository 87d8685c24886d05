//! An application's feed of events, and its webhook.

use std::time::Duration;

use serde::Deserialize;
use url::Url;

use crate::mistakes::require;
use crate::{Mistakes, SecretSetting, parse_link, server_urls};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EventSettings {
    pub enabled: bool,
    #[serde(deserialize_with = "server_urls::url")]
    pub webhook_url: Option<Url>,
    /// Several during a rotation. Each signs every post.
    pub webhook_secret: Option<SecretSetting>,
    #[serde(with = "humantime_serde")]
    pub webhook_timeout: Duration,
    /// PEM certificates to trust in place of the system's.
    pub webhook_ca_cert: Option<SecretSetting>,
    /// For a receiver inside a private network.
    pub webhook_allows_http: bool,
}

impl Default for EventSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            webhook_url: None,
            webhook_secret: None,
            webhook_timeout: Duration::from_secs(15),
            webhook_ca_cert: None,
            webhook_allows_http: false,
        }
    }
}

impl EventSettings {
    /// `path` is the name of this table in the settings.
    pub(crate) fn check(&self, path: &str, mistakes: &mut Mistakes) {
        let Some(url) = &self.webhook_url else { return };
        require!(
            mistakes,
            self.enabled,
            "the setting {path}.webhook_url does nothing without {path}.enabled = true"
        );
        let is_plain = url.scheme() == "http" && url.username().is_empty() && url.password().is_none();
        require!(
            mistakes,
            parse_link(url.as_str()).is_ok() || is_plain && self.webhook_allows_http,
            "the setting {path}.webhook_url must begin with https://, and have no user name; \
             http:// is for loopback, or needs {path}.webhook_allows_http = true"
        );
    }
}
