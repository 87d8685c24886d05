//! The way out for Onceword's own HTTP calls.

use serde::Deserialize;
use url::Url;

use crate::{SecretSetting, SecretSettingError, has_stray_at_sign};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutboundSettings {
    pub proxy: Option<SecretSetting>,
}

impl OutboundSettings {
    pub fn proxy_url(&self) -> Result<Option<Url>, SecretSettingError> {
        SecretSetting::proxy_url(&self.proxy, "outbound.proxy")
    }
}

impl SecretSetting {
    /// An empty value counts as none: hosting panels and Compose files leave such values behind.
    pub fn proxy_url(setting: &Option<Self>, name: &str) -> Result<Option<Url>, SecretSettingError> {
        let text = match Self::require(setting, name) {
            Err(SecretSettingError::Missing(_)) => return Ok(None),
            read => read?,
        };
        let url = Url::parse(text.expose()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.filter(|_| !has_stray_at_sign(text.expose()));
        url.map(Some).ok_or_else(|| SecretSettingError::NotAProxy(name.to_owned()))
    }
}
