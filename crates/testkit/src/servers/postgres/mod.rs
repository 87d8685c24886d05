mod copies;

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use diesel::connection::SimpleConnection;
use diesel::{Connection, PgConnection, QueryResult};
use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};
use tokio::sync::Mutex;

use crate::process::isolated;
use crate::programs::candidates;
use crate::{Port, Process, Scratch, random_key, tls};

/// An immediate shutdown. Unlike SIGKILL it frees the server's shared memory.
const IMMEDIATE: Signal = Signal::SIGQUIT;
const FAST: Signal = Signal::SIGINT;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Commits reach the disk, as in production. For anything that is measured.
    Fsync,
    /// No fsync.
    Fast,
}

/// Who a connection logs in as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Superuser,
    /// Owns the database and runs the `onceword` command. Not a superuser.
    Owner,
    Api,
    Relay,
    Sender,
    Publisher,
    Console,
}

impl Role {
    /// The roles of a deployment: all but the superuser.
    pub const DEPLOYED: [Self; 6] =
        [Self::Owner, Self::Api, Self::Relay, Self::Sender, Self::Publisher, Self::Console];

    pub fn name(self) -> &'static str {
        match self {
            Self::Superuser => "postgres",
            Self::Owner => "onceword",
            Self::Api => "onceword_api",
            Self::Relay => "onceword_relay",
            Self::Sender => "onceword_sender",
            Self::Publisher => "onceword_publisher",
            Self::Console => "onceword_console",
        }
    }
}

#[derive(Debug)]
pub struct Postgres {
    process: Mutex<Option<Process>>,
    folder: Scratch,
    bin: PathBuf,
    /// PostgreSQL refuses to run as root, so root runs it as this user.
    stand_in: Option<User>,
    port: Port,
    pub(super) password: String,
    durability: Durability,
    pub(super) log: PathBuf,
}

impl Postgres {
    pub async fn create(durability: Durability, logs: &Path) -> Result<Self> {
        let postgres = Self::new(durability, random_key(), logs.join("postgres.log"))?;
        postgres.initialise().await?;
        postgres.start().await?;
        for role in Role::DEPLOYED {
            let (name, password) = (role.name(), &postgres.password);
            postgres.administer(format!("CREATE ROLE {name} LOGIN PASSWORD '{password}'")).await?;
        }
        Ok(postgres)
    }

    fn new(durability: Durability, password: String, log: PathBuf) -> Result<Self> {
        let nobody = || User::from_name("nobody")?.context("there is no user nobody to run PostgreSQL as");
        let stand_in = Uid::effective().is_root().then(nobody).transpose()?;
        let temporary = Some(std::env::temp_dir()).filter(|folder| stand_in.is_none() || is_public(folder));
        let postgres = Self {
            process: Mutex::default(),
            folder: Scratch::within(&temporary.unwrap_or("/tmp".into()))?,
            bin: bin_folder(stand_in.is_some())?,
            stand_in,
            port: Port::reserve()?,
            password,
            durability,
            log,
        };
        if let Some(user) = &postgres.stand_in {
            chown(postgres.folder.path(), Some(user.uid.as_raw()), None)?;
        }
        Ok(postgres)
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub async fn pid(&self) -> Result<u32> {
        Ok(self.process.lock().await.as_ref().context("PostgreSQL is not running")?.id())
    }

    /// Starts it again, with the same port and data.
    pub async fn start(&self) -> Result<()> {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.number().to_string()]);
        command.args(["-c", "max_connections=500"]);
        command.args(match self.durability {
            Durability::Fsync => ["-c", "shared_buffers=1GB", "-c", "max_wal_size=8GB"],
            Durability::Fast => ["-c", "fsync=off", "-c", "full_page_writes=off"],
        });
        let mut process = Process::spawn_ended_by(IMMEDIATE, command, &self.log)?;
        process.wait_until(async || self.administer("SELECT 1".into()).await.is_ok()).await?;
        *self.process.lock().await = Some(process);
        Ok(())
    }

    /// An orderly shutdown that does not wait for clients.
    pub async fn stop(&self) -> Result<()> {
        self.end(FAST).await
    }

    /// Ends it with no checkpoint, so that the next start is a crash recovery.
    pub async fn kill(&self) -> Result<()> {
        self.end(IMMEDIATE).await
    }

    /// Restarts it with [`tls::CERTIFICATE`]. It still takes plain connections.
    pub async fn offer_tls(&self) -> Result<()> {
        self.write("data/server.crt", tls::CERTIFICATE)?;
        self.write("data/server.key", &tls::key_pem())?;
        self.administer("ALTER SYSTEM SET ssl = on".into()).await?;
        self.stop().await?;
        self.start().await
    }

    /// `address` is this server's, or that of a proxy to it.
    pub fn url(&self, role: Role, address: SocketAddr, database: &str) -> String {
        format!("postgres://{}:{}@{address}/{database}", role.name(), self.password)
    }

    /// A client program of the server's own version, such as `pg_dump`.
    pub fn program(&self, name: &str) -> PathBuf {
        self.bin.join(name)
    }

    /// Makes a role and a database of this name, which the role owns, and gives their URL.
    pub async fn empty_database(&self, name: &str) -> Result<String> {
        self.administer(format!("CREATE ROLE {name} LOGIN PASSWORD '{}'", self.password)).await?;
        self.administer(format!("CREATE DATABASE {name} OWNER {name}")).await?;
        Ok(format!("postgres://{name}:{}@{}/{name}", self.password, self.address()))
    }

    /// Leaves the server as a new user finds it.
    pub async fn drop_deployed_roles(&self) -> Result<()> {
        self.administer(format!("DROP ROLE {}", Role::DEPLOYED.map(Role::name).join(", "))).await
    }

    pub(super) async fn create_database(&self, name: &str, template: &str) -> Result<()> {
        self.administer(format!("CREATE DATABASE {name} OWNER {} TEMPLATE {template}", Role::Owner.name()))
            .await
    }

    pub(super) async fn drop_database(&self, name: &str) -> Result<()> {
        self.administer(format!("DROP DATABASE {name} WITH (FORCE)")).await
    }

    /// Commits wait for a synchronous standby of this name, or for none if it is empty.
    pub async fn require_standby(&self, name: &str) -> Result<()> {
        self.administer(format!("ALTER SYSTEM SET synchronous_standby_names = '{name}'")).await?;
        self.administer("SELECT pg_reload_conf()".into()).await
    }

    async fn initialise(&self) -> Result<()> {
        self.write("password", &self.password)?;
        let mut command = self.command("initdb");
        command.args(["--pgdata=data", "--username=postgres", "--pwfile=password", "--auth=scram-sha-256"]);
        command.args(["--encoding=UTF8", "--locale=C", "--no-sync"]);
        Process::spawn(command, &self.log)?.finish().await
    }

    /// A file in the folder where [`Self::command`] runs, for its user alone.
    pub(super) fn write(&self, name: &str, text: &str) -> Result<()> {
        let file = self.folder.path().join(name);
        fs::write(&file, text)?;
        fs::set_permissions(&file, PermissionsExt::from_mode(0o600))?;
        Ok(chown(&file, self.stand_in.as_ref().map(|user| user.uid.as_raw()), None)?)
    }

    /// `program` is one of the server's own, or a whole path.
    pub(super) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = isolated(&self.bin.join(program));
        command.current_dir(self.folder.path()).env("TZ", "UTC");
        if let Some(user) = &self.stand_in {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    async fn end(&self, signal: Signal) -> Result<()> {
        let process = self.process.lock().await.take().context("PostgreSQL is not running")?;
        process.stop(signal).await.map(drop)
    }

    async fn administer(&self, sql: String) -> Result<()> {
        let url = self.url(Role::Superuser, self.address(), "postgres");
        with_connection(url, move |connection| connection.batch_execute(&sql)).await
    }
}

/// Runs `work` on a new connection, off the async runtime.
pub(crate) async fn with_connection<T: Send + 'static>(
    url: String,
    work: impl FnOnce(&mut PgConnection) -> QueryResult<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(move || Ok(work(&mut PgConnection::establish(&url)?)?)).await?
}

/// Whether every user can reach it.
fn is_public(path: &Path) -> bool {
    path.ancestors().all(|part| part.metadata().is_ok_and(|file| file.permissions().mode() & 0o001 != 0))
}

fn bin_folder(must_be_public: bool) -> Result<PathBuf> {
    let server = candidates("postgres")
        .filter_map(|program| program.canonicalize().ok())
        .find(|program| !must_be_public || is_public(program))
        .context("PostgreSQL is not installed where its user can run it; scripts/test installs it")?;
    Ok(server.with_file_name(""))
}
