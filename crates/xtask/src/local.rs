//! What the demo and the development stack have in common: a folder for logs, servers and an inbox.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use onceword_settings::ProviderKind;
use onceword_testkit::{Durability, FakeProvider, Profile, Servers, Stack, StackBuilder, find_program};

pub struct Local {
    pub folder: PathBuf,
    /// The inbox, where Mailpit is not installed.
    stand_in: Option<FakeProvider>,
    _lock: File,
}

impl Local {
    pub fn dev_folder() -> PathBuf {
        std::env::var_os("ONCEWORD_DEV_DIR")
            .filter(|folder| !folder.is_empty())
            .unwrap_or(".dev".into())
            .into()
    }

    /// While another stack has `wanted`, takes `wanted/2`, `wanted/3` and so on.
    pub async fn claim(wanted: &Path) -> Result<Self> {
        let (mut folder, mut number) = (wanted.to_owned(), 1);
        let lock = loop {
            if let Some(lock) = lock(&folder).with_context(|| format!("cannot use {}", folder.display()))? {
                break lock;
            }
            number += 1;
            folder = wanted.join(number.to_string());
        };
        let stand_in = match find_program("mailpit") {
            Ok(_) => None,
            Err(_) => Some(FakeProvider::start(ProviderKind::Mailpit).await),
        };
        Ok(Self { folder, stand_in, _lock: lock })
    }

    pub fn logs(&self) -> PathBuf {
        self.folder.join("logs")
    }

    /// Starts the servers, and leaves the stack's settings to the caller.
    pub async fn stack(&self, durability: Durability) -> Result<StackBuilder> {
        Profile::default().binary("onceword").await?;
        let inbox =
            if self.stand_in.is_some() { "a plain inbox (Mailpit is not installed)" } else { "Mailpit" };
        println!("Starting PostgreSQL, RabbitMQ, {inbox}, and the api, relay and sender.");
        println!("Logs are in {}.", self.logs().display());
        let servers = Servers::start_logging_to(durability, &self.logs()).await?;
        let builder = Stack::builder().servers(servers).logs(&self.logs());
        let builder = builder.set("signup.allow_anonymous", true).set("telemetry.environment", "development");
        Ok(match &self.stand_in {
            Some(inbox) => builder.provider("mailpit", inbox),
            None => builder,
        })
    }
}

/// Also clears the logs of the folder's last stack.
fn lock(folder: &Path) -> Result<Option<File>> {
    let logs = folder.join("logs");
    fs::create_dir_all(&logs)?;
    let lock = File::create(folder.join("lock"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        locked => locked?,
    }
    for entry in logs.read_dir()? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "log") {
            fs::remove_file(file)?;
        }
    }
    Ok(Some(lock))
}
