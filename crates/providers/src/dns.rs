//! Asks DNS where a domain's mail goes, and what it says about its own.

use std::net::SocketAddr;
use std::time::Duration;

use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
pub use hickory_resolver::net::NetError as DnsError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::RData;
use hickory_resolver::{Resolver, ResolverBuilder, TokioResolver};
use onceword_settings::DnsSettings;

const TIMEOUT: Duration = Duration::from_secs(3);
/// A resolver that knows only a private network says of every public name that it does not exist.
const CERTAIN_TO_EXIST: &str = "gmail.com.";

pub struct Dns(TokioResolver);

#[derive(Debug, PartialEq, Eq)]
pub enum MailServer {
    /// In lower case, without the final dot.
    Named(String),
    /// It has no MX record, so its mail goes to the domain's own address.
    Unnamed,
    /// The domain does not exist, or has a null MX record (RFC 7505).
    Absent,
}

impl Dns {
    /// `None` if the settings list no server.
    pub fn new(settings: &DnsSettings) -> Result<Option<Self>, DnsError> {
        match &settings.servers {
            None => Self::build(Resolver::builder_tokio()?).map(Some),
            Some(servers) if servers.is_empty() => Ok(None),
            Some(servers) => {
                Self::build(asking(servers.iter().map(|it| it.0), NameServerConfig::udp_and_tcp)).map(Some)
            }
        }
    }

    pub fn over_tcp(server: SocketAddr) -> Result<Self, DnsError> {
        let mut builder = asking([server], NameServerConfig::tcp);
        // EDNS only makes room in a datagram, and TCP needs none.
        builder.options_mut().edns0 = false;
        Self::build(builder)
    }

    fn build(mut builder: ResolverBuilder<TokioRuntimeProvider>) -> Result<Self, DnsError> {
        let options = builder.options_mut();
        (options.timeout, options.attempts, options.use_hosts_file) = (TIMEOUT, 1, ResolveHosts::Never);
        builder.build().map(Self)
    }

    /// The one that the domain prefers. The final dot keeps the system's search domains out of the query.
    pub async fn mail_server(&self, domain: &str) -> Result<MailServer, DnsError> {
        let found = match self.0.mx_lookup(format!("{domain}.")).await {
            Err(error) if error.is_nx_domain() => {
                return self.prove_public().await.map(|()| MailServer::Absent);
            }
            Err(error) if error.is_no_records_found() => return Ok(MailServer::Unnamed),
            found => found?,
        };
        let records = Vec::from_iter(found.answers().iter().filter_map(|answer| match &answer.data {
            RData::MX(record) => Some(record),
            _ => None,
        }));
        let preferred = records.iter().filter(|it| !it.exchange.is_root()).min_by_key(|it| it.preference);
        Ok(match preferred {
            Some(it) => MailServer::Named(it.exchange.to_ascii().trim_end_matches('.').to_ascii_lowercase()),
            None if records.is_empty() => MailServer::Unnamed,
            None => MailServer::Absent,
        })
    }

    /// Fails unless the resolver sees the public DNS. Only then does a missing record mean something.
    pub async fn prove_public(&self) -> Result<(), DnsError> {
        self.0.mx_lookup(CERTAIN_TO_EXIST).await.map(drop)
    }

    /// The TXT records, at the end of any CNAMEs.
    pub async fn texts(&self, name: &str) -> Result<Vec<String>, DnsError> {
        let found = match self.0.txt_lookup(format!("{name}.")).await {
            Err(error) if error.is_no_records_found() => return Ok(Vec::new()),
            found => found?,
        };
        let texts = found.answers().iter().filter(|answer| matches!(answer.data, RData::TXT(_)));
        Ok(texts.map(|answer| answer.data.to_string()).collect())
    }
}

fn asking(
    servers: impl IntoIterator<Item = SocketAddr>,
    protocols: fn(std::net::IpAddr) -> NameServerConfig,
) -> ResolverBuilder<TokioRuntimeProvider> {
    let at_its_port = |server: SocketAddr| {
        let mut config = protocols(server.ip());
        config.connections.iter_mut().for_each(|connection| connection.port = server.port());
        config
    };
    let config = ResolverConfig::from_name_servers(servers.into_iter().map(at_its_port).collect());
    Resolver::builder_with_config(config, Default::default())
}
