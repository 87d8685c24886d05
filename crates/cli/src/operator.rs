//! What the commands share: the settings, and the way to the database.

use std::time::Duration;

use anyhow::Context;
use onceword_contracts::{Address, AppName, Mailbox, PastedError};
use onceword_keys::{IndexKey, held_keys};
use onceword_settings::{ApiSettings, AppSettings, Settings, SettingsFile};
use onceword_store::{Connection, PoolOptions, known_keys};

use crate::database_advice;

/// For one statement, such as a migration that builds an index.
const LONG_PATIENCE: Duration = Duration::from_hours(1);

pub struct Operator {
    pub settings: Settings,
    /// From `--app`.
    pub app: Option<AppName>,
}

impl Operator {
    pub fn load(file: &SettingsFile) -> anyhow::Result<Self> {
        Ok(Self { settings: file.load()?, app: None })
    }

    pub fn app_name(&self) -> AppName {
        self.app.clone().unwrap_or_default()
    }

    pub fn app(&self) -> anyhow::Result<&AppSettings> {
        self.settings.apps.require(&self.app_name())
    }

    pub fn connect_for_app(&self) -> anyhow::Result<(&AppName, Connection)> {
        Ok((&self.app()?.name, self.connect()?))
    }

    /// Reads an address as the api does, so that one copied from a ticket has the same hashes.
    pub fn parse_address(&self, typed: &str) -> anyhow::Result<Address> {
        let mut chosen =
            self.settings.apps.iter().filter(|app| self.app.as_ref().is_none_or(|name| *name == app.name));
        let mailbox = Mailbox::parse_pasted(typed, chosen.any(|app| app.mail.allow_non_ascii_local_part));
        Ok(mailbox.context("that is not an e-mail address")?.address)
    }

    /// For a command that changes something, which may rightly take long on a large database.
    pub fn connect(&self) -> anyhow::Result<Connection> {
        self.connect_with(self.long_patience())
    }

    /// For a command that looks for a fault, and must soon report a silent database as one.
    pub fn connect_to_diagnose(&self) -> anyhow::Result<Connection> {
        self.connect_with(self.short_patience())
    }

    pub fn pool_options(&self) -> anyhow::Result<PoolOptions> {
        PoolOptions::from_settings(&self.settings.database)
    }

    pub fn long_patience(&self) -> Duration {
        self.short_patience().max(LONG_PATIENCE)
    }

    fn short_patience(&self) -> Duration {
        self.settings.database.timeout * 10
    }

    fn connect_with(&self, patience: Duration) -> anyhow::Result<Connection> {
        onceword_store::connect(&self.pool_options()?, patience).map_err(database_advice::advise)
    }

    /// The chosen application's own.
    pub fn app_index_key(&self, conn: &mut Connection) -> anyhow::Result<IndexKey> {
        Ok(self.index_key(conn)?.for_app(&self.app()?.name))
    }

    /// Fails if it is not the database's key, as every address would then seem unknown.
    pub fn index_key(&self, conn: &mut Connection) -> anyhow::Result<IndexKey> {
        let index = IndexKey::from_settings(&self.settings.keys)?;
        known_keys::check(conn, &held_keys::index(&index))?;
        Ok(index)
    }
}

/// Neither a file nor a variable names a database, as in the wrong folder.
pub fn is_not_set_up(file: &SettingsFile) -> bool {
    !file.path().exists() && file.load().is_ok_and(|settings| settings.database.url.is_none())
}

/// For the few calls that are not to the database.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    onceword_providers::http_client::install_tls();
    let runtime = tokio::runtime::Runtime::new().expect("the process can start threads");
    let output = runtime.block_on(work);
    // Dropping it would wait for a name lookup that was given up.
    runtime.shutdown_background();
    output
}

/// Where a caller on this machine finds the api.
pub fn api_url(api: &ApiSettings) -> String {
    let scheme = if api.tls_cert.is_some() { "https" } else { "http" };
    match api.listen.ip().is_unspecified() {
        true => format!("{scheme}://localhost:{}", api.listen.port()),
        false => format!("{scheme}://{}", api.listen),
    }
}

/// Starts a line that is about one of several applications.
pub fn prefix(app: &AppName) -> String {
    if app.is_default() { String::new() } else { format!("{app}: ") }
}

/// Keeps a caller's or a server's text from steering the terminal, or forging a line.
pub fn printable(text: &str) -> String {
    let escape = |c: char| if "\"'\\".contains(c) { c.to_string() } else { c.escape_debug().to_string() };
    text.chars().map(escape).collect()
}

/// So that a change to API keys, switches or rollouts is in force on every replica when the command ends.
pub fn wait_for_replicas() {
    std::thread::sleep(onceword_store::CONTROLS_MAX_AGE);
}

/// For a flag that names whom a test mail is for.
pub fn parse_recipient(typed: &str) -> Result<Mailbox, PastedError> {
    Mailbox::parse_pasted(typed, false)
}
