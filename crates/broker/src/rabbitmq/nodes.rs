//! The nodes of `broker.url`, which are tried in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{anyhow, bail, ensure};
use lapin::uri::{AMQPScheme, AMQPUri};
use onceword_contracts::{Queue, Secret};
use onceword_settings::{BrokerSettings, ENCODING_ADVICE, SecretSetting, has_stray_at_sign};

use super::link::{Link, within_deadline};

/// Each end gives a silent link up after two or three of these. Until then the broker goes on handing mail
/// to a consumer that is gone, so this is the shortest that RabbitMQ recommends.
const HEARTBEAT_SECONDS: u16 = 5;

/// Where the broker is. It has no `Debug`: the URL holds a password.
#[derive(Clone)]
pub struct Broker {
    nodes: Vec<AMQPUri>,
    /// The node to try first: the one that worked last, or the one after a node that failed.
    first: Arc<AtomicUsize>,
    ca_cert: Option<Secret>,
    /// Part of the password may have been taken for a host or the virtual host, which errors quote.
    hides_causes: bool,
}

impl Broker {
    pub fn from_settings(settings: &BrokerSettings) -> anyhow::Result<Self> {
        let ca_cert = settings.ca_cert.as_ref().map(|pem| pem.read("broker.ca_cert")).transpose()?;
        Self::new(&SecretSetting::require_url(&settings.url, "broker.url")?, ca_cert)
    }

    pub fn new(url: &Secret, ca_cert: Option<Secret>) -> anyhow::Result<Self> {
        let urls = split_urls(url.expose()).into_iter().flat_map(split_hosts);
        // The parser's own error may quote the URL.
        let mut nodes: Vec<AMQPUri> =
            urls.map(|url| url?.parse().ok()).collect::<Option<_>>().ok_or(anyhow!(
                "the setting broker.url must look like amqp://user:password@host:5672/vhost, \
             or be several of those with commas between them; {ENCODING_ADVICE}"
            ))?;
        ensure!(
            nodes.iter().all(|node| node.vhost == nodes[0].vhost),
            "the nodes in the setting broker.url must all name the same virtual host"
        );
        if let Some(pem) = &ca_cert {
            ensure!(
                nodes.iter().all(|node| node.scheme == AMQPScheme::AMQPS),
                "the setting broker.ca_cert is given, but broker.url does not begin with amqps://"
            );
            ensure!(
                pem.expose().contains("-----BEGIN CERTIFICATE-----"),
                "the setting broker.ca_cert holds no PEM certificate; a path is written {{ file = \"path\" }}"
            );
        }
        for node in &mut nodes {
            node.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        }
        let hides_causes = split_urls(url.expose()).into_iter().any(has_stray_at_sign);
        Ok(Self { nodes, first: Arc::default(), ca_cert, hides_causes })
    }

    /// Each node as a broker of its own, in the order of the setting.
    pub fn each_node(&self) -> impl Iterator<Item = Self> {
        let alone =
            |node: &AMQPUri| Self { nodes: vec![node.clone()], first: Arc::default(), ..self.clone() };
        self.nodes.iter().map(alone)
    }

    /// Each link has its own connection, so that a blocked publisher cannot hold up an ack.
    pub(crate) async fn link(&self, role: &str, queue: Queue) -> anyhow::Result<Link> {
        let first = self.first.load(Ordering::Relaxed);
        let count = self.nodes.len();
        let mut failures = Vec::new();
        for index in (first..count).chain(0..first) {
            let turn = NodeChoice { first: self.first.clone(), index, count };
            let link = Link::open(self.nodes[index].clone(), self.ca_cert.as_ref(), role, queue, turn);
            match within_deadline(link).await {
                Ok(link) => {
                    self.first.store(index, Ordering::Relaxed);
                    return Ok(link);
                }
                Err(error) if count == 1 => failures.push(causes(&error)),
                // By number, since a mistyped URL can put part of the password where the host belongs.
                Err(error) => failures.push(format!("node {}: {}", index + 1, causes(&error))),
            }
        }
        if self.hides_causes {
            failures = vec![format!(
                "broker.url has an @ after its host, so the cause is not shown; {ENCODING_ADVICE}"
            )];
        } else {
            failures.extend(slash_advice(&self.nodes[0].vhost).map(String::from));
        }
        bail!("cannot connect to the broker: {}", failures.join("; "))
    }
}

/// lapin's errors repeat their sources.
fn causes(error: &anyhow::Error) -> String {
    let mut causes = Vec::from_iter(error.chain().map(ToString::to_string));
    causes.dedup_by(|source, outer| outer.contains(source.as_str()));
    causes.join(": ")
}

/// Some clients pass over a last slash. A virtual host may really have such a name, so this only follows a failure.
fn slash_advice(vhost: &str) -> Option<&'static str> {
    match vhost {
        "" => Some(
            "the slash at the end of broker.url selects an empty virtual host; remove it for the default one",
        ),
        "/" => None,
        _ => vhost
            .ends_with('/')
            .then_some("the slash at the end of broker.url is part of the virtual host's name"),
    }
}

/// Passes to the next node when its link ends. A node that is cut off from the others may still let clients
/// in, and must not be chosen again and again.
pub(crate) struct NodeChoice {
    first: Arc<AtomicUsize>,
    index: usize,
    count: usize,
}

impl Drop for NodeChoice {
    fn drop(&mut self) {
        let next = (self.index + 1) % self.count;
        _ = self.first.compare_exchange(self.index, next, Ordering::Relaxed, Ordering::Relaxed);
    }
}

/// A password may hold a comma, so only one before a scheme separates URLs.
fn split_urls(list: &str) -> Vec<&str> {
    let mut urls = Vec::new();
    let mut start = 0;
    for (at, _) in list.match_indices(',') {
        let rest = list[at + 1..].trim_start().to_ascii_lowercase();
        if rest.is_empty() || rest.starts_with("amqp://") || rest.starts_with("amqps://") {
            urls.push(&list[start..at]);
            start = at + 1;
        }
    }
    urls.push(&list[start..]);
    urls
}

/// `amqp://user:password@a,b/vhost` names two nodes, as it would in `database.url`. An empty host in a list
/// gives `None`, because the parser would take it for localhost.
fn split_hosts(url: &str) -> Vec<Option<String>> {
    let after_scheme = url.find("://").map_or(0, |at| at + 3);
    let end = url[after_scheme..].find(['/', '?', '#']).map_or(url.len(), |at| after_scheme + at);
    let start = url[..end].rfind('@').map_or(after_scheme, |at| at + 1);
    let hosts = Vec::from_iter(url[start..end].split(',').map(str::trim));
    let with_host = |host: &&str| {
        (hosts.len() == 1 || !host.is_empty()).then(|| format!("{}{host}{}", &url[..start], &url[end..]))
    };
    hosts.iter().map(with_host).collect()
}
