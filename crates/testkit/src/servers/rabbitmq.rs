use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use crate::process::isolated;
use crate::programs::candidates;
use crate::{Port, Process, Scratch, find_program, http, random_key, tls};

/// Debian's links on PATH lead to this, which switches to the system's `rabbitmq` user and folders. The real
/// script is among the other candidates.
const DEBIAN_WRAPPER: &str = "rabbitmq-script-wrapper";
/// Distribution stays on loopback, and Erlang starts no port mapper that would outlive it.
const ERLANG_FLAGS: &str = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}";
/// Idle schedulers sleep instead of spinning, and are not pinned to cores that they must share.
const SCHEDULER_FLAGS: &str = "+sbwt none +sbwtdcpu none +sbwtdio none +stbt u";

/// One node. Virtual hosts are made through its management API, since `rabbitmqctl` takes a second a call.
#[derive(Debug)]
pub struct RabbitMq {
    process: Mutex<Option<Process>>,
    _port_mapper: Process,
    folder: Scratch,
    program: PathBuf,
    amqp: Port,
    amqps: Port,
    management: Port,
    distribution: Port,
    epmd: Port,
    password: String,
    log: PathBuf,
}

impl RabbitMq {
    pub const ADMIN: &str = "admin";
    pub const RELAY: &str = "onceword_relay";
    pub const SENDER: &str = "onceword_sender";

    pub async fn create(logs: &Path) -> Result<Self> {
        let is_wrapper =
            |program: &PathBuf| program.canonicalize().is_ok_and(|real| real.ends_with(DEBIAN_WRAPPER));
        let program = candidates("rabbitmq-server").find(|program| !is_wrapper(program));
        let program = program.map_or_else(|| find_program("rabbitmq-server"), Ok)?;
        let (epmd, log) = (Port::reserve()?, logs.join("rabbitmq.log"));
        let rabbitmq = Self {
            process: Mutex::default(),
            _port_mapper: start_port_mapper(&program, &epmd, &log).await?,
            folder: Scratch::new()?,
            program,
            amqp: Port::reserve()?,
            amqps: Port::reserve()?,
            management: Port::reserve()?,
            distribution: Port::reserve()?,
            epmd,
            password: random_key(),
            log,
        };
        rabbitmq.configure()?;
        rabbitmq.start().await?;
        for user in [Self::RELAY, Self::SENDER] {
            let account = json!({ "password": rabbitmq.password, "tags": "" });
            rabbitmq.manage(Method::PUT, &format!("users/{user}"), account).await?;
        }
        Ok(rabbitmq)
    }

    pub fn address(&self) -> SocketAddr {
        self.amqp.address()
    }

    pub async fn pid(&self) -> Result<u32> {
        Ok(self.process.lock().await.as_ref().context("RabbitMQ is not running")?.id())
    }

    /// Where it speaks TLS, with [`tls::CERTIFICATE`].
    pub fn tls_address(&self) -> SocketAddr {
        self.amqps.address()
    }

    /// Starts it again, with the same ports and data.
    pub async fn start(&self) -> Result<()> {
        let mut process = Process::spawn(self.command()?, &self.log)?;
        // The AMQP port opens last, after the plugins have started.
        process.wait_until(async || TcpStream::connect(self.address()).await.is_ok()).await?;
        process.wait_until(async || self.manage(Method::GET, "whoami", json!({})).await.is_ok()).await?;
        *self.process.lock().await = Some(process);
        Ok(())
    }

    /// An orderly shutdown.
    pub async fn stop(&self) -> Result<()> {
        self.take_process().await?.stop(Signal::SIGTERM).await.map(drop)
    }

    /// `kill -9`.
    pub async fn kill(&self) -> Result<()> {
        self.take_process().await.map(drop)
    }

    /// Calls `/api/{path}` of the management API. An empty answer is `null`.
    pub async fn manage(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        let request = http().request(method, format!("http://{}/api/{path}", self.management.address()));
        let response = request.basic_auth(Self::ADMIN, Some(&self.password)).json(&body).send().await?;
        let (status, text) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "RabbitMQ answered {status} to {path}: {text}");
        Ok(if text.is_empty() { Value::Null } else { serde_json::from_str(&text)? })
    }

    /// `address` is this server's, or that of a proxy to it.
    pub(crate) fn url(&self, user: &str, address: SocketAddr, vhost: &str) -> String {
        format!("amqp://{user}:{}@{address}/{vhost}", self.password)
    }

    pub(super) async fn create_vhost(&self, name: &str) -> Result<()> {
        // Declaring a queue that dead-letters takes read on it and write on the default exchange.
        let services: Value = serde_json::from_str(include_str!("../../fixtures/broker-permissions.json"))?;
        let everything = json!({ "configure": ".*", "write": ".*", "read": ".*" });
        self.manage(Method::PUT, &format!("vhosts/{name}"), json!({})).await?;
        for (user, rights) in
            [(Self::ADMIN, &everything), (Self::RELAY, &services), (Self::SENDER, &services)]
        {
            self.manage(Method::PUT, &format!("permissions/{name}/{user}"), rights.clone()).await?;
        }
        Ok(())
    }

    pub(super) async fn delete_vhost(&self, name: &str) -> Result<()> {
        self.manage(Method::DELETE, &format!("vhosts/{name}"), json!({})).await.map(drop)
    }

    async fn take_process(&self) -> Result<Process> {
        self.process.lock().await.take().context("RabbitMQ is not running")
    }

    fn configure(&self) -> Result<()> {
        let (certificate, key) = (self.folder.path().join("tls.crt"), self.folder.path().join("tls.key"));
        fs::write(&certificate, tls::CERTIFICATE)?;
        fs::write(&key, tls::key_pem())?;
        let settings = [
            format!("listeners.ssl.1 = {}", self.tls_address()),
            format!("ssl_options.certfile = {}", certificate.display()),
            format!("ssl_options.keyfile = {}", key.display()),
            "ssl_options.verify = verify_none".into(),
            format!("listeners.tcp.1 = {}", self.address()),
            "management.tcp.ip = 127.0.0.1".into(),
            format!("management.tcp.port = {}", self.management.number()),
            "management_agent.disable_metrics_collector = true".into(),
            format!("default_user = {}", Self::ADMIN),
            format!("default_pass = {}", self.password),
        ];
        fs::write(self.folder.path().join("rabbitmq.conf"), settings.join("\n") + "\n")?;
        Ok(fs::write(self.folder.path().join("enabled_plugins"), "[rabbitmq_management].\n")?)
    }

    fn command(&self) -> Result<Command> {
        let folder = self.folder.path();
        // A conda environment keeps `erl` beside the server.
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = [self.program.with_file_name("")].into_iter().chain(env::split_paths(&inherited));
        let mut command = isolated(&self.program);
        command.current_dir(folder).env("PATH", env::join_paths(path)?).env("HOME", folder);
        command.envs([
            ("RABBITMQ_CONFIG_FILE", folder.join("rabbitmq.conf")),
            ("RABBITMQ_ADVANCED_CONFIG_FILE", folder.join("advanced.config")),
            ("RABBITMQ_CONF_ENV_FILE", folder.join("rabbitmq-env.conf")),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", folder.join("enabled_plugins")),
            ("RABBITMQ_MNESIA_BASE", folder.join("data")),
            ("RABBITMQ_LOG_BASE", folder.join("log")),
        ]);
        command.envs([
            ("LANG", "C.UTF-8"),
            ("RABBITMQ_LOGS", "-"),
            ("RABBITMQ_NODENAME", "onceword@localhost"),
            ("RABBITMQ_DIST_PORT", &self.distribution.number().to_string()),
            ("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", SCHEDULER_FLAGS),
            ("ERL_EPMD_PORT", &self.epmd.number().to_string()),
            ("ERL_AFLAGS", ERLANG_FLAGS),
            ("ERL_CRASH_DUMP_SECONDS", "0"),
        ]);
        Ok(command)
    }
}

async fn start_port_mapper(server: &Path, port: &Port, log: &Path) -> Result<Process> {
    let beside_server = Some(server.with_file_name("epmd")).filter(|program| program.is_file());
    let mut command = isolated(&beside_server.map_or_else(|| find_program("epmd"), Ok)?);
    command.args(["-address", "127.0.0.1", "-port", &port.number().to_string()]);
    let mut process = Process::spawn(command, log)?;
    process.wait_until(async || TcpStream::connect(port.address()).await.is_ok()).await?;
    Ok(process)
}
