//! Looks for the DKIM keys by which receivers verify the provider's signature.

use std::net::SocketAddr;

use anyhow::{Context, ensure};
use hickory_resolver::config::{NameServerConfig, ResolverConfig};
use hickory_resolver::proto::rr::RData;
use hickory_resolver::{Resolver, TokioResolver};
use onceword_settings::AppSettings;

use super::{Outcome, Status, ok};
use crate::operator::block_on;

const PORT: u16 = 53;

#[derive(clap::Args)]
pub struct Flags {
    /// Look for this DKIM key: a selector at the domain of mail.from, or a whole record name
    #[arg(long, value_name = "SELECTOR", value_delimiter = ',')]
    dkim_selector: Vec<String>,
    /// The resolver to ask, over TCP [default: those in /etc/resolv.conf]
    #[arg(long, value_name = "IP[:PORT]", value_parser = parse_server, requires = "dkim_selector")]
    name_server: Option<SocketAddr>,
}

fn parse_server(typed: &str) -> anyhow::Result<SocketAddr> {
    Ok(typed.parse().or_else(|_| typed.parse().map(|ip| SocketAddr::new(ip, PORT)))?)
}

pub fn check(settings: &AppSettings, flags: &Flags) -> Outcome {
    if flags.dkim_selector.is_empty() {
        let why = "DNS cannot list DKIM keys; name your provider's with --dkim-selector";
        return Ok((Status::Skipped, why.into()));
    }
    let mut published = Vec::new();
    let mut missing = Vec::new();
    for typed in &flags.dkim_selector {
        let mut name = typed.trim().trim_end_matches('.').to_ascii_lowercase();
        if !name.contains("._domainkey.") {
            let selector = name.trim_end_matches("._domainkey");
            name = format!("{selector}._domainkey.{}", settings.sender()?.address.domain());
        }
        let texts =
            block_on(look_up(flags.name_server, &name)).with_context(|| format!("cannot look up {name}"))?;
        if texts.iter().any(|text| has_key(text)) { published.push(name) } else { missing.push(name) }
    }
    ensure!(
        missing.is_empty(),
        "no DKIM key is published at {}; ask your provider for it",
        missing.join(", ")
    );
    ok(format!("a DKIM key is published at {}", published.join(", ")))
}

/// An empty `p` tag is how a key is revoked.
fn has_key(record: &str) -> bool {
    let mut tags = record.split(';').filter_map(|tag| tag.split_once('='));
    tags.any(|(name, value)| name.trim() == "p" && !value.trim().is_empty())
}

fn resolver(server: Option<SocketAddr>) -> anyhow::Result<TokioResolver> {
    let Some(server) = server else {
        let system =
            Resolver::builder_tokio().context("/etc/resolv.conf names no resolver; give --name-server")?;
        return Ok(system.build()?);
    };
    let mut only = NameServerConfig::tcp(server.ip());
    only.connections[0].port = server.port();
    let mut builder =
        Resolver::builder_with_config(ResolverConfig::from_name_servers(vec![only]), Default::default());
    // EDNS only makes room in a datagram, and TCP needs none.
    builder.options_mut().edns0 = false;
    Ok(builder.build()?)
}

/// The TXT records, at the end of any CNAMEs.
async fn look_up(server: Option<SocketAddr>, name: &str) -> anyhow::Result<Vec<String>> {
    // The final dot keeps the system's search domains out of it.
    let found = match resolver(server)?.txt_lookup(format!("{name}.")).await {
        Err(error) if error.is_no_records_found() => return Ok(Vec::new()),
        found => found?,
    };
    let texts = found.answers().iter().filter(|answer| matches!(answer.data, RData::TXT(_)));
    Ok(texts.map(|answer| answer.data.to_string()).collect())
}
