//! Settings: defaults, then a TOML file, then `ONCEWORD__SECTION__KEY` variables.

mod checks;
mod load;
mod policy;
mod services;
mod values;

use std::collections::BTreeMap;

use anyhow::Context;
use onceword_keys::{CodeRing, IndexKey, PayloadRing, Ring, SecretSetting};
use onceword_providers::ProviderSettings;
use serde::Deserialize;

pub use load::SettingsFile;
pub use policy::*;
pub use services::*;
pub use values::{Domain, LinkError, List, Network, Origin, parse_link};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub database: DatabaseSettings,
    pub broker: BrokerSettings,
    pub keys: KeySettings,
    pub api: ApiSettings,
    pub relay: RelaySettings,
    pub sender: SenderSettings,
    pub telemetry: TelemetrySettings,
    pub signup: SignupSettings,
    pub reset: ResetSettings,
    pub identity: IdentitySettings,
    pub mail: MailSettings,
    pub brand: BrandSettings,
    pub suppression: SuppressionSettings,
    pub retention: RetentionSettings,
    pub providers: BTreeMap<String, ProviderSettings>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeySettings {
    pub code: Option<SecretSetting>,
    pub payload: Option<SecretSetting>,
    pub index: Option<SecretSetting>,
}

impl KeySettings {
    pub fn code_ring(&self) -> anyhow::Result<CodeRing> {
        ring(&self.code, "keys.code").map(CodeRing)
    }

    pub fn payload_ring(&self) -> anyhow::Result<PayloadRing> {
        ring(&self.payload, "keys.payload").map(PayloadRing)
    }

    pub fn index_key(&self) -> anyhow::Result<IndexKey> {
        match ring(&self.index, "keys.index")?.keys() {
            [key] => Ok(IndexKey(key.clone())),
            _ => anyhow::bail!("the setting keys.index holds several keys; it is one key, not a ring"),
        }
    }
}

fn ring(setting: &Option<SecretSetting>, name: &str) -> anyhow::Result<Ring> {
    Ring::parse(&SecretSetting::require(setting, name)?)
        .with_context(|| format!("the setting {name} is invalid"))
}
