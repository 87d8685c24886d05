//! Reading one provider's settings, with errors that name the setting and never its value.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::HeaderValue;
use onceword_contracts::Secret;
use onceword_settings::{ProviderSettings, SecretSetting, SecretSettingError};
use url::Url;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Secret(#[from] SecretSettingError),
    #[error("the setting {setting} {problem}")]
    Invalid { setting: String, problem: &'static str },
    #[error("no certificates to trust: install the system's CA bundle, or check the setting {setting}")]
    Tls { setting: String, source: reqwest::Error },
}

pub(crate) struct Setup<'a> {
    name: &'a str,
    pub settings: &'a ProviderSettings,
}

impl<'a> Setup<'a> {
    pub fn new(name: &'a str, settings: &'a ProviderSettings) -> Self {
        Self { name, settings }
    }

    pub fn table(&self) -> String {
        format!("providers.{}", self.name)
    }

    pub fn full_name(&self, key: &str) -> String {
        format!("{}.{key}", self.table())
    }

    pub fn invalid(&self, key: &str, problem: &'static str) -> SetupError {
        SetupError::Invalid { setting: self.full_name(key), problem }
    }

    pub fn secret(&self, key: &str, setting: &Option<SecretSetting>) -> Result<Secret, SetupError> {
        Ok(SecretSetting::require(setting, &self.full_name(key))?)
    }

    /// An empty value counts as none: hosting panels and Compose files leave such values behind.
    pub fn optional_secret(
        &self,
        key: &str,
        setting: &Option<SecretSetting>,
    ) -> Result<Option<Secret>, SetupError> {
        match self.secret(key, setting) {
            Err(SetupError::Secret(SecretSettingError::Missing(_))) => Ok(None),
            read => read.map(Some),
        }
    }

    pub fn required_url(&self) -> Result<&Url, SetupError> {
        self.settings.url.as_ref().ok_or_else(|| self.invalid("url", "is required"))
    }

    pub fn proxy(&self) -> Result<Option<Url>, SetupError> {
        Ok(SecretSetting::proxy_url(
            &self.settings.proxy,
            &(self.full_name("proxy") + ", or outbound.proxy,"),
        )?)
    }

    pub fn webhook_secret(&self) -> Result<Secret, SetupError> {
        self.secret("webhook_secret", &self.settings.webhook_secret)
    }

    /// The API key as a header value, in the form that `spell` gives it.
    pub fn api_key(&self, spell: impl FnOnce(&str) -> String) -> Result<HeaderValue, SetupError> {
        let key = self.secret("api_key", &self.settings.api_key)?;
        let mut value = HeaderValue::try_from(spell(key.expose()))
            .map_err(|_| self.invalid("api_key", "has a line break or control character"))?;
        value.set_sensitive(true);
        Ok(value)
    }
}

pub(crate) fn bearer(key: &str) -> String {
    format!("Bearer {key}")
}

pub(crate) fn basic(user_and_password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(user_and_password))
}

/// The host in lower case, and an IPv6 address without its brackets.
pub(crate) fn bare_host(url: &Url) -> String {
    url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase()
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = bare_host(url);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
