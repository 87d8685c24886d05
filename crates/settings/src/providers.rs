//! One `providers.NAME` table.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use config::{ConfigError, Map, Value};
use onceword_contracts::{Mailbox, MailboxHost, text_enum};
use serde::{Deserialize, Deserializer, de};
use url::Url;

use crate::{List, SecretSetting, server_urls, values};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Mail servers pause before they greet and scan before they answer, and a lost answer cannot be made up for.
const DEFAULT_SMTP_TIMEOUT: Duration = Duration::from_secs(20);

text_enum! {
    pub enum ProviderKind {
        Mailpit = "mailpit",
        Resend = "resend",
        Postmark = "postmark",
        Sendgrid = "sendgrid",
        Mailgun = "mailgun",
        Ses = "ses",
        Smtp = "smtp",
        /// The operator's own endpoint.
        Http = "http",
    }
}

impl ProviderKind {
    /// Whether the provider itself reports deliveries and bounces by webhook.
    pub fn has_webhooks(self) -> bool {
        !matches!(self, Self::Mailpit | Self::Smtp | Self::Http)
    }
}

text_enum! {
    /// For an `smtp://` URL.
    pub enum SmtpTls {
        None = "none",
        Starttls = "starttls",
    }
}

/// Where an SMTP provider gets its tokens for XOAUTH2.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OauthSettings {
    pub token_url: String,
    pub client_id: String,
    pub client_secret: Option<SecretSetting>,
    pub refresh_token: Option<SecretSetting>,
    pub scope: Option<String>,
}

text_enum! {
    /// What to do when searches still find nothing after the settle time.
    #[derive(Default)]
    pub enum OnNotFound {
        #[default]
        Resubmit = "resubmit",
        Hold = "hold",
    }
}

#[derive(Debug, Clone)]
pub struct ProviderSettings {
    pub kind: ProviderKind,
    /// The lowest is tried first.
    pub priority: i32,
    pub url: Option<Url>,
    pub timeout: Duration,
    /// How long the provider's search may lag. Each kind has its own default.
    pub settle_time: Option<Duration>,
    pub on_not_found: OnNotFound,
    /// Risks a second copy: after this long without a way to settle an unknown outcome, try the next provider.
    pub fail_over_unknown_after: Option<Duration>,
    /// Across all senders.
    pub max_per_second: Option<f64>,
    /// Mail for these hosts takes another provider while one is usable.
    pub avoid_mailboxes: List<MailboxHost>,
    /// PEM certificates to trust in place of the system's.
    pub ca_cert: Option<SecretSetting>,
    pub api_key: Option<SecretSetting>,
    pub webhook_secret: Option<SecretSetting>,
    /// A secret, because its URL may hold a password.
    pub proxy: Option<SecretSetting>,
    pub back_end: BackEnd,
}

/// The settings that only one kind of provider has.
#[derive(Debug, Clone)]
pub enum BackEnd {
    Mailpit,
    Resend,
    Sendgrid,
    Postmark { message_stream: Option<String> },
    Mailgun { domain: Option<String> },
    Http { signing_secret: Option<SecretSetting>, deduplicates: bool },
    Ses(SesSettings),
    Smtp(SmtpSettings),
}

#[derive(Debug, Clone)]
pub struct SesSettings {
    pub region: Option<String>,
    pub access_key_id: Option<SecretSetting>,
    pub secret_access_key: Option<SecretSetting>,
    pub session_token: Option<SecretSetting>,
    pub configuration_set: Option<String>,
    /// The one SNS topic whose events are believed.
    pub topic_arn: Option<String>,
    /// The one origin from which a URL in an event is fetched.
    pub sns_url: Option<Url>,
}

#[derive(Debug, Clone)]
pub struct SmtpSettings {
    pub tls: Option<SmtpTls>,
    pub username: Option<SecretSetting>,
    pub password: Option<SecretSetting>,
    pub oauth: Option<OauthSettings>,
    pub hello_name: Option<String>,
    pub max_connections: Option<u16>,
    /// The envelope sender, to which bounces go.
    pub return_path: Option<Mailbox>,
}

impl ProviderSettings {
    pub fn read(name: &str, keys: Map<String, Value>) -> Result<Self> {
        use ProviderKind::{Http, Ses, Smtp};
        let table = &mut Table { name, keys };
        let kind = table
            .take_with("kind", values::word)?
            .with_context(|| format!("providers.{name}.kind is required"))?;
        let default_timeout = if kind == Smtp { DEFAULT_SMTP_TIMEOUT } else { DEFAULT_TIMEOUT };
        let settings = Self {
            kind,
            priority: table.take("priority")?.unwrap_or_default(),
            url: table.take_with("url", server_urls::url)?.flatten(),
            timeout: table.take_with("timeout", humantime_serde::deserialize)?.unwrap_or(default_timeout),
            settle_time: table.take_with("settle_time", humantime_serde::deserialize)?,
            on_not_found: table.take_with("on_not_found", values::word)?.unwrap_or_default(),
            fail_over_unknown_after: table
                .take_with("fail_over_unknown_after", humantime_serde::deserialize)?,
            max_per_second: table.take("max_per_second")?,
            avoid_mailboxes: table.take("avoid_mailboxes")?.unwrap_or_default(),
            ca_cert: table.take("ca_cert")?,
            api_key: table.take_if("api_key", !matches!(kind, Ses | Smtp | Http))?,
            webhook_secret: table.take_if("webhook_secret", !matches!(kind, Ses | ProviderKind::Mailpit))?,
            proxy: table.take_if("proxy", kind != Smtp)?,
            back_end: BackEnd::read(kind, table)?,
        };
        match table.keys.keys().min() {
            Some(key) => {
                bail!("providers.{name}.{key} does not apply to this kind of provider, or is misspelt")
            }
            None => Ok(settings),
        }
    }

    /// Whether the api takes its reports of deliveries and bounces.
    pub fn has_webhook(&self) -> bool {
        self.webhook_secret.is_some()
            || matches!(&self.back_end, BackEnd::Ses(ses) if ses.topic_arn.is_some())
    }

    /// A mail server, and perhaps an operator's own endpoint, reports only failures.
    pub fn reports_delivery(&self) -> bool {
        self.has_webhook() && self.kind.has_webhooks()
    }
}

impl BackEnd {
    fn read(kind: ProviderKind, table: &mut Table) -> Result<Self> {
        Ok(match kind {
            ProviderKind::Mailpit => Self::Mailpit,
            ProviderKind::Resend => Self::Resend,
            ProviderKind::Sendgrid => Self::Sendgrid,
            ProviderKind::Postmark => Self::Postmark { message_stream: table.take("message_stream")? },
            ProviderKind::Mailgun => Self::Mailgun { domain: table.take("domain")? },
            ProviderKind::Http => Self::Http {
                signing_secret: table.take("signing_secret")?,
                deduplicates: table.take("deduplicates")?.unwrap_or_default(),
            },
            ProviderKind::Ses => Self::Ses(SesSettings {
                region: table.take("region")?,
                access_key_id: table.take("access_key_id")?,
                secret_access_key: table.take("secret_access_key")?,
                session_token: table.take("session_token")?,
                configuration_set: table.take("configuration_set")?,
                topic_arn: table.take("topic_arn")?,
                sns_url: table.take_with("sns_url", server_urls::url)?.flatten(),
            }),
            ProviderKind::Smtp => Self::Smtp(SmtpSettings {
                tls: table.take_with("tls", values::word)?,
                username: table.take("username")?,
                password: table.take("password")?,
                oauth: table.take("oauth")?,
                hello_name: table.take("hello_name")?,
                max_connections: table.take("max_connections")?,
                return_path: table.take_with("return_path", values::mailbox)?.flatten(),
            }),
        })
    }
}

/// The keys that have not been read yet. Serde's tagged enums cannot read a number from a variable's text.
struct Table<'a> {
    name: &'a str,
    keys: Map<String, Value>,
}

impl Table<'_> {
    fn take<T: de::DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        self.take_with(key, T::deserialize)
    }

    fn take_if(&mut self, key: &str, applies: bool) -> Result<Option<SecretSetting>> {
        if applies { self.take(key) } else { Ok(None) }
    }

    fn take_with<T>(&mut self, key: &str, read: fn(Value) -> Result<T, ConfigError>) -> Result<Option<T>> {
        let value = self.keys.remove(key).map(read).transpose();
        value.map_err(|error| anyhow!("providers.{}.{key}: {error}", self.name))
    }
}

pub(crate) fn read_all<'de, D: Deserializer<'de>>(
    all: D,
) -> Result<BTreeMap<String, ProviderSettings>, D::Error> {
    let read =
        |(name, keys): (String, _)| ProviderSettings::read(&name, keys).map(|settings| (name, settings));
    BTreeMap::deserialize(all)?.into_iter().map(read).collect::<Result<_>>().map_err(de::Error::custom)
}
