//! The peer's server, from `crates/xtask/peer`, with a database and a provider of its own.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use onceword_testkit::{Port, Postgres, Process, Scratch, find_program, isolated, random_key};

use super::load::Load;
use super::provider::Provider;

pub struct BetterAuth {
    pub load: Arc<Load>,
    process: Process,
    _port: Port,
    _logs: Scratch,
}

impl BetterAuth {
    /// `mail_bytes` is the size of the body that it posts to the provider.
    pub async fn start(postgres: &Postgres, mail_bytes: usize) -> Result<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("peer");
        ensure!(folder.join("node_modules").is_dir(), "the peer is not installed; scripts/bench installs it");
        let provider = Provider::start().await?;
        let port = Port::reserve()?;
        let logs = Scratch::new()?;
        let mut node = isolated(&find_program("node")?);
        node.arg("server.js").current_dir(folder).envs([
            ("NODE_ENV", "production".to_owned()),
            ("PORT", port.number().to_string()),
            ("SECRET", random_key() + &random_key()),
            ("DATABASE_URL", postgres.empty_database("peer").await?),
            ("PROVIDER_URL", provider.url.clone()),
            ("MAIL_BYTES", mail_bytes.to_string()),
        ]);
        let mut process = Process::spawn(node, &logs.path().join("peer.log"))?;
        process.says("ready").await?;
        let load = Load::new(port.address().to_string(), Vec::new(), provider)?;
        Ok(Self { load, process, _port: port, _logs: logs })
    }

    /// What it has logged. It answers 200 even if a mail fails, and says why only here.
    pub fn log(&self) -> String {
        self.process.output().unwrap_or_default()
    }
}
