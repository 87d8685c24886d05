//! `onceword init`. It overwrites nothing, because a lost key makes stored data unreadable, and it connects to
//! nothing.

mod provider;
mod settings_text;

use std::fs::{DirBuilder, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, ensure};
use onceword_broker::Doorbell;
use onceword_contracts::Mailbox;
use onceword_keys::{Key, Ring};
use onceword_providers::{Provider, WebhookReceiver};
use onceword_settings::{ENCODING_ADVICE, Settings, SettingsFile, has_stray_at_sign, parse_link, unquoted};
use onceword_store::PoolOptions;
use serde_json::{Value, json};

use crate::operator::block_on;
use settings_text::{KEY_FOLDER, SettingsText};

const KEYS: [&str; 3] = ["code", "payload", "index"];

// Values that may hold a password are plain text here, because clap quotes a value that it cannot parse.
#[derive(clap::Args)]
pub struct Command {
    /// A database and its owner: postgres://user:password@host/database
    #[arg(long, value_name = "URL", env = "ONCEWORD_INIT_DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
    /// Whom the mail is from, such as "Acme <no-reply@example.com>". The name also becomes brand.name
    #[arg(long, value_name = "ADDRESS")]
    from: Option<String>,
    /// Your application's page for choosing a new password, to which reset mail links
    #[arg(long, value_name = "URL")]
    reset_url: Option<String>,
    /// RabbitMQ, which only the three separate services need: amqp://user:password@host/vhost
    #[arg(long, value_name = "URL", env = "ONCEWORD_INIT_BROKER_URL", hide_env_values = true)]
    broker_url: Option<String>,
    #[command(flatten)]
    provider: provider::Flags,
}

impl Command {
    pub fn run(self, file: &SettingsFile) -> anyhow::Result<Value> {
        let draft = self.draft().and_then(|draft| check(&draft).map(|()| draft));
        let written =
            write(&draft.map_err(|error| anyhow::anyhow!("{error:#}; nothing was written"))?, file.path())?;
        eprintln!("{}", next_step(file, self.from.is_some()));
        Ok(json!({ "written": written }))
    }

    fn draft(&self) -> anyhow::Result<SettingsText> {
        let mut draft = SettingsText::default();
        if let Some(url) = &self.database_url {
            draft.set_secret("database", "url", "database-url", server_url("--database-url", url)?);
        }
        if let Some(url) = &self.broker_url {
            draft.set_secret("broker", "url", "broker-url", server_url("--broker-url", url)?);
        }
        if let Some(from) = &self.from {
            let Mailbox { name, address } =
                Mailbox::parse_pasted(from, false).context("--from is not an e-mail address")?;
            draft.set("mail", "from", from.trim());
            draft.set("identity", "sender_domains", vec![address.domain()]);
            draft.set("brand", "name", name.as_ref().map_or(address.domain(), |name| name.expose()));
        }
        if let Some(url) = &self.reset_url {
            let origin = parse_link(url).context("--reset-url is invalid")?.origin();
            draft.set("reset", "link_url", url.as_str());
            draft.set("identity", "link_origins", vec![origin.ascii_serialization()]);
        }
        self.provider.add_to(&mut draft)?;
        Ok(draft)
    }
}

/// A password with a bare `/` would be taken for the database or virtual host. A query may hold an `@`.
fn server_url<'a>(flag: &str, typed: &'a str) -> anyhow::Result<&'a str> {
    let is_cut_short = |url: &str| has_stray_at_sign(url.split('?').next().unwrap_or_default());
    ensure!(!typed.split(',').any(is_cut_short), "{flag} has an @ after its host; {ENCODING_ADVICE}");
    Ok(unquoted(typed))
}

/// Refuses what `onceword serve` would refuse at its start.
fn check(draft: &SettingsText) -> anyhow::Result<()> {
    let settings = Settings::from_toml(&draft.text_with_secrets())?;
    if settings.database.url.is_some() {
        PoolOptions::from_settings(&settings.database)?;
    }
    Doorbell::within_process(&settings.broker)?;
    settings.providers.iter().try_for_each(|(name, table)| {
        block_on(Provider::new(name, table))?;
        WebhookReceiver::new(name, table)?;
        Ok(())
    })
}

/// Gives the files' names.
fn write(draft: &SettingsText, settings_file: &Path) -> anyhow::Result<Vec<String>> {
    let folder = settings_file.parent().unwrap_or(Path::new(""));
    let key_folder = folder.join(KEY_FOLDER);
    let key_files = KEYS.map(|name| key_folder.join(name));
    // Such as those of `deploy/make-secrets`.
    let keeps_keys = key_files.iter().all(|file| file.exists());
    let mut files = vec![(settings_file.to_owned(), draft.text())];
    files.extend(draft.secret_files().map(|(name, secret)| (key_folder.join(name), format!("{secret}\n"))));
    let credentials = Vec::from_iter(files[1..].iter().map(|(file, _)| file.display().to_string()));
    for file in key_files.into_iter().filter(|_| !keeps_keys) {
        files.push((file, Ring::new(vec![Key::generate()])?.to_text().expose().to_owned()));
    }
    for (file, _) in &files {
        ensure!(
            !file.exists(),
            "{} exists already; nothing was written. To change a setting or a password, edit its file",
            file.display()
        );
    }
    std::fs::create_dir_all(folder)
        .and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(&key_folder))
        .with_context(|| format!("cannot create {}", key_folder.display()))?;
    // The settings last, so that they never name a file that is missing.
    files.iter().rev().try_for_each(|(file, text)| write_private(file, text))?;

    let settings_file = settings_file.display();
    let key_folder = key_folder.display();
    match keeps_keys {
        true => eprintln!("Wrote {settings_file}. It uses the three keys that were already in {key_folder}."),
        false => eprintln!("Wrote {settings_file} and three keys in {key_folder}. Back the keys up."),
    }
    if !credentials.is_empty() {
        eprintln!("The credentials are in {}.", credentials.join(", "));
    }
    Ok(files.iter().map(|(file, _)| file.display().to_string()).collect())
}

/// Variables may give what the flags did not.
fn next_step(file: &SettingsFile, has_from_flag: bool) -> String {
    let settings = file.load().unwrap_or_default();
    let has_from = has_from_flag || std::env::var_os("ONCEWORD__MAIL__FROM").is_some_and(|it| !it.is_empty());
    let missing = [
        settings.database.url.is_none().then_some("database.url"),
        (!has_from).then_some("mail.from, identity.sender_domains"),
        settings.providers.is_empty().then_some("a table providers.NAME"),
    ];
    let missing = Vec::from_iter(missing.into_iter().flatten()).join(", ");
    let flag = file.config.as_ref().map(|path| format!(" --config {}", path.display())).unwrap_or_default();
    match missing.is_empty() {
        true => format!("Next: onceword serve --migrate{flag}"),
        false => format!("Next: set {missing} in that file, then run: onceword serve --migrate{flag}"),
    }
}

/// A new file that only its owner can read.
pub fn write_private(file: &Path, text: &str) -> anyhow::Result<()> {
    let opened = OpenOptions::new().write(true).create_new(true).mode(0o600).open(file);
    let written =
        opened.and_then(|mut opened| opened.write_all(text.as_bytes()).and_then(|()| opened.sync_all()));
    written.with_context(|| format!("cannot write {}", file.display()))
}
