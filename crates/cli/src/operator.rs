//! What the commands share: the settings, and the way to the database.

use anyhow::Context;
use onceword_contracts::{Address, Mailbox, Timestamp};
use onceword_service::settings::{Settings, SettingsFile};
use onceword_store::Connection;

pub struct Operator {
    pub settings: Settings,
}

impl Operator {
    pub fn load(file: &SettingsFile) -> anyhow::Result<Self> {
        Ok(Self { settings: file.load()? })
    }

    pub fn connect(&self) -> anyhow::Result<Connection> {
        let options = self.settings.database.pool_options()?;
        Ok(onceword_store::connect(&options.url, options.transaction_pooler)?)
    }
}

/// So that a change to API keys, switches or rollouts is in force on every replica when the command ends.
pub fn wait_for_replicas() {
    std::thread::sleep(onceword_store::CONTROLS_MAX_AGE);
}

/// Takes `Name <address>` too, as it is copied from a ticket.
pub fn parse_address(typed: &str) -> anyhow::Result<Address> {
    Ok(Mailbox::parse(typed).context("that is not an e-mail address")?.address)
}

pub fn show_time(time: Timestamp) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}
