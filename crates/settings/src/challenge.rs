//! The challenge that an anonymous start must pass.

use std::time::Duration;

use onceword_contracts::text_enum;
use serde::Deserialize;
use url::Url;

use crate::mistakes::require;
use crate::{Domain, List, Mistakes, SecretSetting, parse_link, server_urls, values};

text_enum! {
    pub enum ChallengeKind {
        None = "none",
        Turnstile = "turnstile",
        Hcaptcha = "hcaptcha",
        Recaptcha = "recaptcha",
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChallengeSettings {
    #[serde(deserialize_with = "values::parsed")]
    pub kind: Option<ChallengeKind>,
    pub secret: Option<SecretSetting>,
    #[serde(deserialize_with = "server_urls::url")]
    pub url: Option<Url>,
    pub site_key: Option<String>,
    pub hostnames: List<Domain>,
    pub action: Option<String>,
    pub min_score: f64,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
}

impl Default for ChallengeSettings {
    fn default() -> Self {
        Self {
            kind: None,
            secret: None,
            url: None,
            site_key: None,
            hostnames: List::default(),
            action: None,
            min_score: 0.5,
            timeout: Duration::from_secs(5),
        }
    }
}

impl ChallengeSettings {
    /// `None` when no challenge is asked for.
    pub fn verifier_url(&self) -> Option<&str> {
        let vendors = match self.kind? {
            ChallengeKind::None => return None,
            ChallengeKind::Turnstile => "https://challenges.cloudflare.com/turnstile/v0/siteverify",
            ChallengeKind::Hcaptcha => "https://api.hcaptcha.com/siteverify",
            ChallengeKind::Recaptcha => "https://www.google.com/recaptcha/api/siteverify",
        };
        Some(self.url.as_ref().map_or(vendors, Url::as_str))
    }

    /// `path` is the name of this table in the settings.
    pub(crate) fn check(&self, path: &str, mistakes: &mut Mistakes) {
        require!(
            mistakes,
            self.kind.is_some() || self.secret.is_none(),
            "the setting {path}.secret does nothing without {path}.kind; set that, to \"none\" for no challenge"
        );
        require!(
            mistakes,
            self.url.as_ref().is_none_or(|url| parse_link(url.as_str()).is_ok()),
            "the setting {path}.url must begin with https:// (http:// is only for loopback), and have no user name"
        );
        require!(
            mistakes,
            (0.0..=1.0).contains(&self.min_score),
            "the setting {path}.min_score must be 0 to 1"
        );
        require!(
            mistakes,
            self.action.is_none() || self.kind != Some(ChallengeKind::Hcaptcha),
            "hCaptcha has no actions; remove the setting {path}.action"
        );
    }
}
