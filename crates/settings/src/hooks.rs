//! The tables `hooks.NAME`, which let another system hand its mail over in its own format.

use std::time::Duration;

use anyhow::Context;
use onceword_contracts::text_enum;
use serde::Deserialize;
use url::Url;

use crate::checks::{SECOND, check_duration};
use crate::mistakes::require;
use crate::{LONGEST_LIFE, Mistakes, SecretSetting, parse_link, server_urls, values};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HookSettings {
    pub supabase: SupabaseSettings,
}

text_enum! {
    /// Which of a mail's two secrets its reader gets.
    pub enum Shown {
        Link = "link",
        Code = "code",
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SupabaseSettings {
    /// Several during a rotation.
    pub secret: Option<SecretSetting>,
    #[serde(deserialize_with = "server_urls::url")]
    pub verify_url: Option<Url>,
    /// Supabase does not send it.
    #[serde(with = "humantime_serde")]
    pub otp_expiry: Option<Duration>,
    /// `None` means both.
    #[serde(deserialize_with = "values::parsed")]
    pub show_only: Option<Shown>,
    /// Where in `user_metadata` the reader's language is.
    pub locale_key: String,
}

impl Default for SupabaseSettings {
    fn default() -> Self {
        Self {
            secret: None,
            verify_url: None,
            otp_expiry: None,
            show_only: None,
            locale_key: "locale".into(),
        }
    }
}

impl SupabaseSettings {
    /// `path` is the name of this table in the settings. Only the api needs the secret, so only it asks for one.
    pub(crate) fn check(&self, path: &str, mistakes: &mut Mistakes) {
        require!(
            mistakes,
            self.secret.is_none() || self.verify_url.is_some(),
            "the setting {path}.secret needs {path}.verify_url, such as \"https://PROJECT.supabase.co/auth/v1/verify\""
        );
        if let Some(url) = &self.verify_url {
            mistakes.note(
                parse_link(url.as_str()).with_context(|| format!("the setting {path}.verify_url is invalid")),
            );
        }
        if let Some(life) = self.otp_expiry {
            mistakes.note(check_duration(&format!("{path}.otp_expiry"), life, SECOND..=LONGEST_LIFE));
        }
    }
}
