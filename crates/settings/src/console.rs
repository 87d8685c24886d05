//! The web console, and who may use it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use onceword_contracts::{Address, AppName, text_enum};
use serde::Deserialize;
use url::Url;

use crate::mistakes::require;
use crate::services::loopback;
use crate::{Apps, List, Mistakes, SecretSetting, parse_link, server_urls};

text_enum! {
    pub enum ConsoleRole {
        Support = "support",
        Editor = "editor",
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConsoleSettings {
    pub listen: SocketAddr,
    pub operator_listen: SocketAddr,
    /// Where people's browsers find it.
    #[serde(deserialize_with = "server_urls::url")]
    pub url: Option<Url>,
    #[serde(with = "humantime_serde")]
    pub session_ttl: Duration,
    /// Whether a second editor must approve a draft before it is published.
    pub require_approval: bool,
    pub oidc: Option<OidcSettings>,
    pub access: BTreeMap<String, AccessRule>,
}

impl Default for ConsoleSettings {
    fn default() -> Self {
        Self {
            listen: loopback(8090),
            operator_listen: loopback(9104),
            url: None,
            session_ttl: Duration::from_hours(8),
            require_approval: true,
            oidc: None,
            access: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OidcSettings {
    /// Text, because it must equal the provider's own spelling, down to a final slash.
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<SecretSetting>,
    /// Asked for besides `openid` and `email`.
    #[serde(default)]
    pub scopes: List<String>,
    /// A claim's name, or a path such as `realm_access.roles`.
    #[serde(default = "default_groups_claim")]
    pub groups_claim: String,
    /// For a provider that sends no `email_verified`, and lets nobody choose their own address.
    #[serde(default)]
    pub trust_unverified_email: bool,
    /// If set, only accounts whose claim `hd` is one of these get in. Google names a Workspace so.
    #[serde(default)]
    pub hosted_domains: List<String>,
    /// PEM certificates to trust in place of the system's.
    pub ca_cert: Option<SecretSetting>,
}

fn default_groups_claim() -> String {
    "groups".into()
}

/// Gives roles to people who sign in by OpenID Connect.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AccessRule {
    pub roles: List<ConsoleRole>,
    #[serde(default)]
    pub people: List<StaffAddress>,
    #[serde(default)]
    pub groups: List<String>,
    /// `None` means every application.
    pub apps: Option<List<AppName>>,
}

/// The one spelling by which the console knows a person.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StaffAddress(String);

impl StaffAddress {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::str::FromStr for StaffAddress {
    type Err = anyhow::Error;

    fn from_str(typed: &str) -> anyhow::Result<Self> {
        // Folding other alphabets' letters could turn a stranger's address into a listed one.
        let address = Address::parse(typed).ok().filter(|address| address.require_ascii().is_ok());
        Ok(Self(address.context("expected one e-mail address in ASCII")?.expose().to_ascii_lowercase()))
    }
}

fn is_plain_path(path: &str) -> bool {
    !path.contains("//") && path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte))
}

impl ConsoleSettings {
    /// The path under which browsers find it, such as `/console`. Empty at the top of its host.
    pub fn root(&self) -> &str {
        self.url.as_ref().map_or("", |url| url.path().trim_end_matches('/'))
    }

    pub(crate) fn check(&self, apps: &Apps, mistakes: &mut Mistakes) {
        if let Some(url) = &self.url {
            require!(
                mistakes,
                parse_link(url.as_str()).is_ok()
                    && url.query().is_none()
                    && url.fragment().is_none()
                    && is_plain_path(url.path()),
                "the setting console.url must be like https://onceword.example.com or https://example.com/console; \
                 http:// is only for loopback"
            );
        }
        if let Some(oidc) = &self.oidc {
            require!(
                mistakes,
                self.url.is_some(),
                "console.oidc needs the setting console.url, to which people come back"
            );
            mistakes.note(parse_link(&oidc.issuer).context("the setting console.oidc.issuer is invalid"));
        }
        for (name, rule) in &self.access {
            require!(mistakes, !rule.roles.is_empty(), "the setting console.access.{name}.roles is empty");
            require!(
                mistakes,
                !(rule.people.is_empty() && rule.groups.is_empty()),
                "console.access.{name} lists nobody; give it `people` or `groups`"
            );
            for app in rule.apps.iter().flat_map(|apps| apps.iter()) {
                mistakes.note(
                    apps.require(app)
                        .with_context(|| format!("the setting console.access.{name}.apps is invalid")),
                );
            }
        }
    }
}
