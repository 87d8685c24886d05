//! Settings for what the product allows, sends and keeps.

use std::path::PathBuf;
use std::time::Duration;

use onceword_contracts::{Brand, BrandColor, Mailbox};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;

use crate::values::{self, Domain, IpOverride, List};
use crate::{ChallengeSettings, LONGEST_LIFE, Origin, Recipients, server_urls};

const DAY_HOURS: u64 = 24;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SignupSettings {
    pub allow_anonymous: bool,
    pub code_length: u32,
    #[serde(with = "humantime_serde")]
    pub code_ttl: Duration,
    #[serde(with = "humantime_serde")]
    pub resend_cooldown: Duration,
    pub max_sends: u32,
    pub max_guesses_per_code: u32,
    pub max_guesses_per_signup: u32,
    #[serde(with = "humantime_serde")]
    pub session_ttl: Duration,
    #[serde(with = "humantime_serde")]
    pub proof_ttl: Duration,
    pub address_sends_per_hour: u32,
    pub address_sends_per_day: u32,
    pub ip_sends_per_hour: u32,
    pub ip_overrides: List<IpOverride>,
    pub anonymous_sends_per_hour: u32,
    pub blocked_domains: List<Domain>,
    pub blocked_domains_file: Option<PathBuf>,
    pub challenge: ChallengeSettings,
}

impl Default for SignupSettings {
    fn default() -> Self {
        Self {
            allow_anonymous: false,
            code_length: 8,
            code_ttl: Duration::from_mins(10),
            resend_cooldown: Duration::from_secs(60),
            max_sends: 10,
            max_guesses_per_code: 5,
            max_guesses_per_signup: 15,
            session_ttl: Duration::from_hours(DAY_HOURS),
            proof_ttl: Duration::from_mins(30),
            address_sends_per_hour: 5,
            address_sends_per_day: 20,
            ip_sends_per_hour: 100,
            ip_overrides: List::default(),
            anonymous_sends_per_hour: 10_000,
            blocked_domains: List::default(),
            blocked_domains_file: None,
            challenge: ChallengeSettings::default(),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ResetSettings {
    #[serde(with = "humantime_serde")]
    pub max_lifetime: Duration,
    #[serde(with = "humantime_serde")]
    pub link_ttl: Duration,
    #[serde(deserialize_with = "values::link")]
    pub link_url: Option<String>,
    pub address_sends_per_hour: u32,
    /// Notices of one kind to one address.
    pub notice_sends_per_hour: u32,
}

impl Default for ResetSettings {
    fn default() -> Self {
        Self {
            max_lifetime: LONGEST_LIFE,
            link_ttl: Duration::from_mins(30),
            link_url: None,
            address_sends_per_hour: 5,
            notice_sends_per_hour: 5,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IdentitySettings {
    pub sender_domains: List<Domain>,
    pub link_origins: List<Origin>,
}

impl IdentitySettings {
    pub fn allows_sender(&self, from: &Mailbox) -> bool {
        self.sender_domains.iter().any(|domain| domain.as_str() == from.address.domain())
    }

    pub fn allows_link(&self, link: &Url) -> bool {
        let origin = link.origin().ascii_serialization();
        self.link_origins.iter().any(|allowed| allowed.as_str() == origin)
    }

    /// A short digest of the allowlists, whatever their order.
    pub fn policy_version(&self) -> String {
        let domains = self.sender_domains.iter().map(Domain::as_str);
        let entries: std::collections::BTreeSet<_> =
            domains.chain(self.link_origins.iter().map(Origin::as_str)).collect();
        hex::encode(&Sha256::digest(Vec::from_iter(entries).join("\n"))[..4])
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MailSettings {
    #[serde(deserialize_with = "values::mailbox")]
    pub from: Option<Mailbox>,
    #[serde(deserialize_with = "values::mailbox")]
    pub reply_to: Option<Mailbox>,
    /// Each provider that has sent nothing for an hour mails it.
    #[serde(deserialize_with = "values::mailbox")]
    pub canary_to: Option<Mailbox>,
    pub default_locale: String,
    /// Empty means all that a template has.
    pub locales: List<String>,
    /// `None` means everyone.
    pub allowed_recipients: Option<List<Recipients>>,
    pub allow_non_ascii_local_part: bool,
}

impl Default for MailSettings {
    fn default() -> Self {
        Self {
            from: None,
            reply_to: None,
            canary_to: None,
            default_locale: "en".into(),
            locales: List::default(),
            allowed_recipients: None,
            allow_non_ascii_local_part: false,
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BrandSettings {
    pub name: String,
    #[serde(deserialize_with = "server_urls::url")]
    pub logo_url: Option<Url>,
    #[serde(deserialize_with = "server_urls::url")]
    pub support_url: Option<Url>,
    #[serde(deserialize_with = "server_urls::url")]
    pub site_url: Option<Url>,
    pub color: Option<BrandColor>,
}

impl Default for BrandSettings {
    fn default() -> Self {
        Self { name: "Onceword".into(), logo_url: None, support_url: None, site_url: None, color: None }
    }
}

impl BrandSettings {
    /// Where a notice sends its reader: the setting, else the site that reset links lead to.
    pub fn site_url(&self, reset: &ResetSettings, identity: &IdentitySettings) -> Option<String> {
        let origins = identity.link_origins.iter().map(Origin::as_str);
        let is_reset_page = |origin: &&str| {
            let path = reset.link_url.as_deref().and_then(|page| page.strip_prefix(origin));
            path.is_some_and(|path| path.is_empty() || path.starts_with(['/', '?', '#']))
        };
        let origin = origins.clone().find(is_reset_page).or(origins.clone().next());
        self.site_url.as_ref().map(Url::as_str).or(origin).map(str::to_owned)
    }

    pub fn to_brand(&self) -> Brand {
        Brand {
            name: self.name.clone(),
            logo_url: self.logo_url.as_ref().map(Url::to_string),
            support_url: self.support_url.as_ref().map(Url::to_string),
            palette: self.color.clone().map(|color| color.0),
        }
    }
}

/// How long codes to an address are withheld, and its other mail is slowed.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SuppressionSettings {
    #[serde(with = "humantime_serde")]
    pub bounce_ttl: Duration,
    #[serde(with = "humantime_serde")]
    pub complaint_ttl: Duration,
}

impl Default for SuppressionSettings {
    fn default() -> Self {
        Self {
            bounce_ttl: Duration::from_hours(7 * DAY_HOURS),
            complaint_ttl: Duration::from_hours(30 * DAY_HOURS),
        }
    }
}

/// How long records are kept. Everything else is deleted when it expires.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionSettings {
    #[serde(with = "humantime_serde")]
    pub messages: Duration,
    #[serde(with = "humantime_serde")]
    pub refusals: Duration,
    #[serde(with = "humantime_serde")]
    pub events: Duration,
    #[serde(with = "humantime_serde")]
    pub console_log: Duration,
}

impl Default for RetentionSettings {
    fn default() -> Self {
        Self {
            messages: Duration::from_hours(30 * DAY_HOURS),
            refusals: Duration::from_hours(30 * DAY_HOURS),
            events: Duration::from_hours(30 * DAY_HOURS),
            console_log: Duration::from_hours(365 * DAY_HOURS),
        }
    }
}
