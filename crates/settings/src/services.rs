//! Settings for how the services run.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use crate::{CorsOrigin, SecretSetting};
use onceword_contracts::text_enum;
use serde::Deserialize;

use crate::values::{List, NameServer, Network};

pub(crate) const fn loopback(port: u16) -> SocketAddr {
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port)
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DatabaseSettings {
    pub url: Option<SecretSetting>,
    pub pool_size: u32,
    /// For a connection, and for each statement.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// Behind PgBouncer in transaction mode: keep no state in the session.
    pub transaction_pooler: bool,
}

impl Default for DatabaseSettings {
    fn default() -> Self {
        Self { url: None, pool_size: 10, timeout: Duration::from_secs(3), transaction_pooler: false }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BrokerSettings {
    pub url: Option<SecretSetting>,
    /// PEM certificates to trust for `amqps`, besides the system's.
    pub ca_cert: Option<SecretSetting>,
}

impl BrokerSettings {
    /// Without a broker, only `onceword serve` can move mail.
    pub fn is_set(&self) -> bool {
        self.url.is_some() || self.ca_cert.is_some()
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApiSettings {
    pub listen: SocketAddr,
    pub operator_listen: SocketAddr,
    pub cors_origins: List<CorsOrigin>,
    /// `None` means loopback.
    pub trusted_proxies: Option<List<Network>>,
    /// Requests at work at once, counted for signup and for recovery apart. More get a 503.
    pub max_in_flight: usize,
    pub tls_cert: Option<SecretSetting>,
    pub tls_key: Option<SecretSetting>,
}

impl ApiSettings {
    pub fn trusts_proxy(&self, ip: IpAddr) -> bool {
        let is_listed = |proxies: &List<Network>| proxies.iter().any(|proxy| proxy.0.contains(&ip));
        self.trusted_proxies.as_ref().map_or(ip.is_loopback(), is_listed)
    }
}

impl Default for ApiSettings {
    fn default() -> Self {
        Self {
            listen: loopback(8080),
            operator_listen: loopback(9101),
            cors_origins: List::default(),
            trusted_proxies: None,
            max_in_flight: 256,
            tls_cert: None,
            tls_key: None,
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RelaySettings {
    pub operator_listen: SocketAddr,
    pub batch_size: u32,
    /// How long a published message may be missing from its queue before it is published again.
    #[serde(with = "humantime_serde")]
    pub rescue_after: Duration,
}

impl Default for RelaySettings {
    fn default() -> Self {
        Self { operator_listen: loopback(9102), batch_size: 256, rescue_after: Duration::from_secs(15) }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SenderSettings {
    pub operator_listen: SocketAddr,
    /// Calls in flight, for each queue and provider.
    pub concurrency: u16,
    #[serde(with = "humantime_serde")]
    pub retry_base: Duration,
    #[serde(with = "humantime_serde")]
    pub retry_cap: Duration,
    /// Faults in a row that open a provider's circuit.
    pub circuit_threshold: u32,
    /// The pause before an open circuit lets one call through.
    #[serde(with = "humantime_serde")]
    pub circuit_cooldown: Duration,
    /// How long after the provider's settle time an unknown outcome is still looked into.
    #[serde(with = "humantime_serde")]
    pub unresolved_after: Duration,
}

impl Default for SenderSettings {
    fn default() -> Self {
        Self {
            operator_listen: loopback(9103),
            concurrency: 1024,
            retry_base: Duration::from_secs(1),
            retry_cap: Duration::from_secs(30),
            circuit_threshold: 5,
            circuit_cooldown: Duration::from_secs(5),
            unresolved_after: Duration::from_secs(3600),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DnsSettings {
    /// `None` means the system's. With an empty list, nothing is looked up.
    pub servers: Option<List<NameServer>>,
}

text_enum! {
    pub enum LogLevel {
        Error = "error",
        Warn = "warn",
        Info = "info",
        Debug = "debug",
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TelemetrySettings {
    #[serde(deserialize_with = "crate::values::word")]
    pub log_level: LogLevel,
    /// Labels every metric and span.
    pub environment: String,
}

impl Default for TelemetrySettings {
    fn default() -> Self {
        Self { log_level: LogLevel::Info, environment: "production".into() }
    }
}
