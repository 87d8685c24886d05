//! Settings: defaults, then a TOML file, then `ONCEWORD__SECTION__KEY` variables.
//!
//! They are plain values. Each part builds itself from its own section, so a program that reads the
//! settings links only the parts that it uses.

mod apps;
mod challenge;
mod checks;
mod console;
mod events;
mod hooks;
mod kinds;
mod links;
mod load;
mod mistakes;
mod origins;
mod outbound;
mod policy;
mod providers;
mod recipients;
mod secret;
mod server_urls;
mod services;
mod values;
mod watched;

use std::collections::BTreeMap;

use serde::Deserialize;
use sha2::{Digest, Sha256};

pub use apps::{AppSettings, Apps};
pub use challenge::{ChallengeKind, ChallengeSettings};
pub use console::{AccessRule, ConsoleRole, ConsoleSettings, OidcSettings, StaffAddress};
pub use events::EventSettings;
pub use hooks::{HookSettings, Shown, SupabaseSettings};
pub use kinds::{KindSettings, LONGEST_LIFE};
pub use links::{LinkError, link_with_token, parse_link};
pub use load::SettingsFile;
pub use mistakes::Mistakes;
pub use origins::{CorsOrigin, Origin};
pub use outbound::OutboundSettings;
pub use policy::*;
pub use providers::{
    BackEnd, OauthSettings, OnNotFound, ProviderKind, ProviderSettings, SesSettings, SmtpSettings, SmtpTls,
};
pub use recipients::{Recipients, TestingSettings, with_parents};
pub use secret::{SecretSetting, SecretSettingError};
pub use server_urls::{ENCODING_ADVICE, has_stray_at_sign};
pub use services::*;
pub use values::{Domain, List, NameServer, Network, show_duration, unquoted};
pub use watched::{changed_files, watch_file};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub database: DatabaseSettings,
    pub broker: BrokerSettings,
    pub keys: KeySettings,
    pub api: ApiSettings,
    pub relay: RelaySettings,
    pub sender: SenderSettings,
    pub console: ConsoleSettings,
    pub dns: DnsSettings,
    pub outbound: OutboundSettings,
    pub telemetry: TelemetrySettings,
    // These nine are read through `apps`, so that no code takes one application's settings for another's.
    signup: SignupSettings,
    reset: ResetSettings,
    identity: IdentitySettings,
    mail: MailSettings,
    brand: BrandSettings,
    testing: TestingSettings,
    events: EventSettings,
    kinds: BTreeMap<String, KindSettings>,
    hooks: HookSettings,
    pub suppression: SuppressionSettings,
    pub retention: RetentionSettings,
    #[serde(deserialize_with = "providers::read_all")]
    pub providers: BTreeMap<String, ProviderSettings>,
    pub apps: Apps,
}

impl Settings {
    /// Equal for equal settings. It leaves secrets out, as `Debug` does.
    pub fn digest(&self) -> String {
        hex::encode(&Sha256::digest(format!("{self:?}"))[..6])
    }

    /// The providers that the application may use, in the order in which they are tried.
    pub fn providers_of(&self, app: &AppSettings) -> Vec<(&String, &ProviderSettings)> {
        let mut usable = Vec::from_iter(self.providers.iter().filter(|(name, _)| app.may_use(name)));
        usable.sort_by_key(|(_, provider)| provider.priority);
        usable
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeySettings {
    pub code: Option<SecretSetting>,
    pub payload: Option<SecretSetting>,
    pub index: Option<SecretSetting>,
}
