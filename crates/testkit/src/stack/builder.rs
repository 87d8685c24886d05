//! Choosing a stack's shape, and setting it up as an operator would.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use futures_util::future::try_join_all;

use super::replica::Variables;
use super::{Broker, Database, Service, Shape, Stack, variable};
use crate::{FakeProvider, Inbox, Mailpit, PgBouncer, Port, Profile, Proxy, RabbitMq, Scratch, Servers};

/// By default: the shared servers, one replica of each service, a Mailpit of its own as the provider
/// `mailpit`, the sender domain `example.com` and the link origin `https://app.example.com`.
#[derive(Debug, Clone)]
#[must_use]
pub struct StackBuilder {
    servers: Option<Arc<Servers>>,
    shape: Shape,
    replicas: [usize; 3],
    variables: Variables,
    has_mailpit: bool,
    fakes: usize,
    inbox_url: Option<String>,
    has_database_proxy: bool,
    has_broker_proxies: bool,
    pooler: Option<SocketAddr>,
    profile: Profile,
    binaries: Option<PathBuf>,
    logs: Option<PathBuf>,
}

impl Default for StackBuilder {
    fn default() -> Self {
        let builder = Self {
            servers: None,
            shape: Shape::default(),
            replicas: [1; 3],
            variables: Variables::new(),
            has_mailpit: true,
            fakes: 0,
            inbox_url: None,
            has_database_proxy: false,
            has_broker_proxies: false,
            pooler: None,
            profile: Profile::default(),
            binaries: None,
            logs: None,
        };
        builder
            .set("identity.sender_domains", "example.com")
            .set("identity.link_origins", "https://app.example.com")
            .env("AWS_EC2_METADATA_DISABLED", true)
    }
}

impl StackBuilder {
    pub fn servers(self, servers: Arc<Servers>) -> Self {
        Self { servers: Some(servers), ..self }
    }

    pub fn shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// This many of each service.
    pub fn replicas(self, count: usize) -> Self {
        Self { replicas: [count; 3], ..self }
    }

    /// With none, [`Stack::add`] starts one later.
    pub fn replicas_of(mut self, service: Service, count: usize) -> Self {
        self.replicas[service as usize] = count;
        self
    }

    /// A setting, such as `signup.code_ttl`, for every service and the command. Lists are written with commas.
    pub fn set(self, setting: &str, value: impl ToString) -> Self {
        self.env(&variable(setting), value)
    }

    /// Adds the application `name`, whose mail comes from `NAME.example`, and whose pages are there too.
    pub fn app(self, name: &str) -> Self {
        let origin = format!("https://{name}.example");
        [
            ("brand.name", name.to_uppercase()),
            ("mail.from", format!("hello@{name}.example")),
            ("identity.sender_domains", format!("{name}.example")),
            ("reset.link_url", format!("{origin}/reset")),
            ("identity.link_origins", origin.clone()),
            ("cors_origins", origin),
        ]
        .into_iter()
        .fold(self, |builder, (setting, value)| builder.set(&format!("apps.{name}.{setting}"), value))
    }

    /// A variable for every service and the command. It wins over the stack's own choices.
    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.insert(name.to_owned(), value.to_string());
        self
    }

    /// Starts no Mailpit. The providers are then those that the settings give.
    pub fn without_mailpit(self) -> Self {
        Self { has_mailpit: false, ..self }
    }

    /// Adds `providers.NAME`, and starts no Mailpit. Providers are tried in the order in which they are added.
    /// The first of the kind Mailpit also serves [`Stack::inbox`].
    pub fn provider(mut self, name: &str, fake: &FakeProvider) -> Self {
        self.fakes += 1;
        let priority = ("priority".to_owned(), self.fakes.to_string());
        for (key, value) in fake.settings().into_iter().chain([priority]) {
            if (key.as_str(), value.as_str()) == ("kind", "mailpit") {
                self.inbox_url.get_or_insert(fake.url());
            }
            self = self.set(&format!("providers.{name}.{key}"), value);
        }
        self.without_mailpit()
    }

    /// Puts a proxy before the database and each broker node: see [`Stack::database_link`],
    /// [`Stack::broker_link`].
    pub fn with_proxies(self) -> Self {
        Self { has_broker_proxies: true, ..self.with_database_proxy() }
    }

    /// Like [`Self::with_proxies`], but the broker is reached directly.
    pub fn with_database_proxy(self) -> Self {
        Self { has_database_proxy: true, ..self }
    }

    /// The services and the command reach the database through it.
    pub fn behind(self, pooler: &PgBouncer) -> Self {
        Self { pooler: Some(pooler.address()), ..self }.set("database.transaction_pooler", true)
    }

    /// Runs the binaries in this folder, in place of the workspace's.
    pub fn binaries(self, folder: &Path) -> Self {
        Self { binaries: Some(folder.to_owned()), ..self }
    }

    pub fn profile(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Keeps the logs in this folder, which must exist. Otherwise their last lines are printed at the end.
    pub fn logs(self, folder: &Path) -> Self {
        Self { logs: Some(folder.to_owned()), ..self }
    }

    /// Returns once every replica is ready.
    pub async fn start(self) -> Result<Stack> {
        let mut counts = Vec::from_iter(Service::ALL.into_iter().zip(self.replicas));
        let has_own_database = self.variables.keys().any(|name| name.starts_with(&variable("database.url")));
        let is_ordinary = self.servers.is_none() && self.binaries.is_none() && !has_own_database;
        // Given binaries may be the last release's, which lacks the scope `send`.
        let scopes =
            if self.binaries.is_some() { "signup,reset,messages" } else { "signup,reset,send,messages" };
        let mut stack = self.provision_with(is_ordinary).await?;
        stack.cli(&["init"]).await?.success()?;
        if !is_ordinary {
            stack.cli(&["migrate"]).await?.success()?;
        }
        stack.api_key = stack.create_api_key("testkit", scopes).await?;
        if stack.shape == Shape::OneProcess {
            if counts.contains(&(Service::Sender, 0)) {
                stack.hold_outbox().await?;
            }
            counts.retain(|(service, _)| *service == Service::Api);
        }
        let services = counts.into_iter().flat_map(|(service, count)| std::iter::repeat_n(service, count));
        let mut replicas = Vec::new();
        for service in services {
            replicas.push(stack.prepare(service).await?);
        }
        try_join_all(replicas.iter().map(|replica| replica.start())).await?;
        Ok(stack)
    }

    /// Only the servers' side: an empty database, and no settings file, keys, API key or replica.
    pub async fn provision(self) -> Result<Stack> {
        self.provision_with(false).await
    }

    async fn provision_with(self, is_migrated: bool) -> Result<Stack> {
        let shows_logs = self.logs.is_none();
        let servers = match self.servers {
            Some(servers) => servers,
            None => Servers::shared().await?,
        };
        let (folder, name) = (Scratch::new()?, servers.add_tenant(is_migrated).await?);
        let logs = self.logs.unwrap_or_else(|| folder.path().to_owned());
        let mailpit = if self.has_mailpit { Some(Mailpit::start(&logs).await?) } else { None };
        let mut variables = Variables::new();
        if let Some(mailpit) = &mailpit {
            variables.insert(variable("providers.mailpit.kind"), "mailpit".into());
            variables.insert(variable("providers.mailpit.url"), mailpit.url());
        }
        // Given binaries may be the last release's, which lacks this setting.
        variables.extend(self.binaries.is_none().then(|| (variable("dns.servers"), "[]".into())));
        variables.extend(self.variables);
        let nowhere = Port::reserve()?;
        // Unlike an api alone, `serve` does not start without a provider.
        let has_provider = variables.keys().any(|name| name.starts_with(&variable("providers.")));
        if self.shape == Shape::OneProcess && !has_provider {
            variables.insert(variable("providers.absent.kind"), "mailpit".into());
            variables.insert(variable("providers.absent.url"), format!("http://{}", nowhere.address()));
        }
        let proxy =
            async |is_wanted, server| if is_wanted { Proxy::start(server).await.map(Some) } else { Ok(None) };
        let nodes = servers.rabbitmq.addresses();
        let broker_links =
            try_join_all(nodes.iter().map(|&node| proxy(self.has_broker_proxies, node))).await?;
        let urls = nodes.iter().map(|&node| servers.rabbitmq.url(RabbitMq::ADMIN, node, &name)).collect();
        Ok(Stack {
            replicas: Mutex::default(),
            inbox: mailpit.as_ref().map(Mailpit::url).or(self.inbox_url).map(|url| Inbox::new(&url)),
            _mailpit: mailpit,
            _nowhere: nowhere,
            database_link: proxy(self.has_database_proxy, servers.postgres.address()).await?,
            broker_links: broker_links.into_iter().flatten().collect(),
            database: Database::new(servers.clone(), name.clone()),
            broker: Broker { urls },
            api: OnceLock::new(),
            api_key: String::new(),
            pooler: self.pooler,
            shape: self.shape,
            profile: self.profile,
            binaries: self.binaries,
            shows_logs,
            variables,
            logs,
            name,
            folder,
            servers,
        })
    }
}
