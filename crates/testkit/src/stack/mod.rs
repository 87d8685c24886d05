//! One deployment of Onceword. Each service runs as its own database role and broker user, and can read
//! only its own keys.

mod broker;
mod builder;
mod database;
mod replica;
mod shape;

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, ensure};
use tokio::process::Command;

pub use broker::{Broker, DEAD_QUEUE, QueuedMessage, RECOVERY_QUEUE, SIGNUP_QUEUE};
pub use builder::StackBuilder;
pub use database::Database;
use replica::Variables;
pub use replica::{Replica, Service, variable};
pub use shape::Shape;

use crate::process::{isolated, tail};
use crate::{
    Answer, Api, Inbox, Mailpit, Port, Profile, Proxy, RabbitMq, Role, Scratch, Servers, wait_until,
};

const SETTINGS_FILE: &str = "onceword.toml";

// Fields are dropped in order: processes before their folder, and the servers last.
#[derive(Debug)]
pub struct Stack {
    replicas: Mutex<Vec<Arc<Replica>>>,
    _mailpit: Option<Mailpit>,
    /// Where a provider is said to be that no mail is to reach.
    _nowhere: Port,
    inbox: Option<Inbox>,
    database_link: Option<Proxy>,
    broker_links: Vec<Proxy>,
    database: Database,
    broker: Broker,
    api: OnceLock<Api>,
    api_key: String,
    pooler: Option<SocketAddr>,
    shape: Shape,
    profile: Profile,
    binaries: Option<PathBuf>,
    shows_logs: bool,
    variables: Variables,
    logs: PathBuf,
    name: String,
    folder: Scratch,
    servers: Arc<Servers>,
}

/// A started signup whose first mail has arrived.
#[derive(Debug, Clone)]
pub struct Signup {
    pub email: String,
    pub session: String,
    pub code: String,
    pub started: Answer,
}

#[derive(Debug, Clone)]
pub struct CliOutput {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl CliOutput {
    pub async fn of(command: &mut Command) -> Result<Self> {
        let output = command.output().await?;
        let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        Ok(Self { status: output.status, stdout, stderr })
    }

    /// The standard output of a command that must have succeeded.
    pub fn success(self) -> Result<String> {
        ensure!(self.status.success(), "onceword failed ({}):\n{}{}", self.status, self.stdout, self.stderr);
        Ok(self.stdout)
    }
}

impl Stack {
    pub fn builder() -> StackBuilder {
        StackBuilder::default()
    }

    /// A client that takes turns among the api replicas that existed when this was first called.
    pub fn api(&self) -> &Api {
        let urls = || self.replicas(Service::Api).iter().map(|replica| replica.url()).collect();
        self.api.get_or_init(|| Api::new(urls(), &self.api_key))
    }

    /// Has every scope but `events`. [`Self::api_of`] gives a key with `events` too.
    pub fn api_key(&self) -> &str {
        &self.api_key
    }

    /// `scopes` are separated by commas.
    pub async fn create_api_key(&self, name: &str, scopes: &str) -> Result<String> {
        Ok(self.cli(&["api-keys", "create", name, "--scopes", scopes]).await?.success()?.trim().to_owned())
    }

    /// `more` are further flags, such as `--apps`.
    pub async fn create_console_key(&self, person: &str, roles: &str, more: &[&str]) -> Result<String> {
        let create = [&["console", "keys", "create", person, "--roles", roles], more].concat();
        Ok(self.cli(&create).await?.success()?.trim().to_owned())
    }

    /// A client with a new API key of this application, named `testkit` and with every scope.
    pub async fn api_of(&self, app: &str) -> Result<Api> {
        let create =
            ["api-keys", "create", "testkit", "--scopes", "signup,reset,send,messages,events", "--app", app];
        Ok(self.api().with_key(self.cli(&create).await?.success()?.trim()))
    }

    pub fn inbox(&self) -> &Inbox {
        self.inbox.as_ref().expect("this stack has no provider of the kind mailpit")
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    /// How many deliveries the broker has given to senders and not had back.
    pub async fn unacknowledged_deliveries(&self) -> Result<u32> {
        self.servers.rabbitmq.unacknowledged_in(&self.name).await
    }

    pub fn servers(&self) -> &Servers {
        &self.servers
    }

    /// The services' link to PostgreSQL.
    pub fn database_link(&self) -> &Proxy {
        self.database_link.as_ref().expect("build the stack with_proxies()")
    }

    /// The services' link to RabbitMQ, or to the first node of a cluster.
    pub fn broker_link(&self) -> &Proxy {
        &self.broker_links()[0]
    }

    /// One for each node of RabbitMQ.
    pub fn broker_links(&self) -> &[Proxy] {
        assert!(!self.broker_links.is_empty(), "build the stack with_proxies()");
        &self.broker_links
    }

    /// Holds the settings file and `keys/`. Tests may put their own files here.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The first replica of the service.
    pub fn replica(&self, service: Service) -> Arc<Replica> {
        self.replicas(service).into_iter().next().expect("this stack has no replica of that service")
    }

    pub fn replicas(&self, service: Service) -> Vec<Arc<Replica>> {
        self.all_replicas().into_iter().filter(|replica| replica.runs(service)).collect()
    }

    pub fn all_replicas(&self) -> Vec<Arc<Replica>> {
        self.replicas.lock().unwrap().clone()
    }

    /// Starts one more replica and waits until it is ready.
    pub async fn add(&self, service: Service) -> Result<Arc<Replica>> {
        if (self.shape, service) == (Shape::OneProcess, Service::Sender) {
            self.release_outbox().await?;
        }
        let replica = self.prepare(service).await?;
        replica.start().await.map(|()| replica)
    }

    /// One more replica, not yet started, so that its settings can be changed first.
    pub async fn prepare(&self, service: Service) -> Result<Arc<Replica>> {
        let binary = match (service, self.shape) {
            (Service::Console, _) => self.binary("onceword").await?,
            (_, Shape::OneProcess) => return self.prepare_serve().await,
            (_, Shape::ThreeServices) => self.binary(&format!("onceword-{}", service.name())).await?,
        };
        let mut replicas = self.replicas.lock().unwrap();
        let number = replicas.iter().filter(|replica| replica.service() == service).count() + 1;
        let name = format!("{}-{number}", service.name());
        let variables = self.service_variables(service, &self.folder().join(&name))?;
        let log = self.logs.join(name + ".log");
        let replica = Arc::new(Replica::new(service, Shape::ThreeServices, binary, log, variables)?);
        replicas.push(replica.clone());
        Ok(replica)
    }

    /// Runs `onceword` as the database's owner, with all keys, in [`Self::folder`].
    pub async fn cli(&self, arguments: &[&str]) -> Result<CliOutput> {
        CliOutput::of(self.cli_command().await?.args(arguments)).await
    }

    /// Like [`Self::cli`], with the `onceword` in this folder.
    pub async fn cli_from(&self, folder: &Path, arguments: &[&str]) -> Result<CliOutput> {
        CliOutput::of(self.operator_command(&folder.join("onceword")).args(arguments)).await
    }

    /// What [`Self::cli`] runs, for a caller that needs other variables or input.
    pub async fn cli_command(&self) -> Result<Command> {
        Ok(self.operator_command(&self.binary("onceword").await?))
    }

    /// Starts a signup with the API key, and reads its code from the inbox.
    pub async fn signup(&self, email: &str) -> Result<Signup> {
        let earlier = self.inbox().mails_to(email).await?.len();
        let started = self.api().start(email).await?;
        ensure!(started.status == 202, "the signup was refused: {}", started.text);
        let code = self.inbox().wait_for_mail(email, earlier + 1).await?.code()?;
        Ok(Signup { email: email.to_owned(), session: started.string("session_token"), code, started })
    }

    /// Waits until no mail is on its way. What has not arrived by then never will.
    pub async fn wait_until_settled(&self) -> Result<()> {
        let none_open =
            "SELECT count(*) = 0 FROM messages WHERE state IN ('queued', 'submitting', 'unknown')";
        wait_until("every message to settle", async || self.database.value(none_open).await).await
    }

    fn operator_command(&self, binary: &Path) -> Command {
        let mut command = Command::from(isolated(binary));
        let broker_user = (self.shape == Shape::ThreeServices).then_some(RabbitMq::ADMIN);
        command.envs(self.variables(self.folder(), Role::Owner, broker_user));
        command.current_dir(self.folder()).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    async fn binary(&self, name: &str) -> Result<PathBuf> {
        match &self.binaries {
            Some(folder) => Ok(folder.join(name)),
            None => self.profile.binary(name).await,
        }
    }

    /// Gives the replica a folder that links to the settings file and to its own keys alone.
    fn service_variables(&self, service: Service, folder: &Path) -> Result<Variables> {
        fs::create_dir_all(folder.join("keys"))?;
        let keys = service.keys().iter().map(|key| format!("keys/{key}"));
        for file in keys.chain([SETTINGS_FILE.to_owned()]) {
            symlink(self.folder().join(&file), folder.join(&file))?;
        }
        let broker_user = match service {
            Service::Api | Service::Console => None,
            Service::Relay => Some(RabbitMq::RELAY),
            Service::Sender => Some(RabbitMq::SENDER),
        };
        Ok(self.variables(folder, service.role(), broker_user))
    }

    fn variables(&self, folder: &Path, role: Role, broker_user: Option<&str>) -> Variables {
        let Servers { postgres, rabbitmq, .. } = self.servers();
        let database = self.database_link.as_ref().map(Proxy::address).or(self.pooler);
        let database = database.unwrap_or(postgres.address());
        let nodes = match &self.broker_links[..] {
            [] => rabbitmq.addresses(),
            links => links.iter().map(Proxy::address).collect(),
        };
        let broker_url =
            |user| Vec::from_iter(nodes.iter().map(|&node| rabbitmq.url(user, node, &self.name))).join(",");
        let mut variables = Variables::from([
            ("ONCEWORD_CONFIG".to_owned(), folder.join(SETTINGS_FILE).display().to_string()),
            (variable("database.url"), postgres.url(role, database, &self.name)),
        ]);
        variables.extend(broker_user.map(|user| (variable("broker.url"), broker_url(user))));
        variables.extend(self.variables.clone());
        variables
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        for replica in self.all_replicas() {
            // Fails only if it was stopped already.
            let _ = replica.kill();
            // The test harness shows this only for a test that failed.
            if let (true, Ok(log)) = (self.shows_logs, replica.log()) {
                eprintln!("--- the end of {}\n{}", replica.log_file().display(), tail(&log));
            }
        }
        self.servers.abandon_tenant(&self.name);
    }
}
