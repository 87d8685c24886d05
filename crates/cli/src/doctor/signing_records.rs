//! Looks for the DKIM keys by which receivers verify the provider's signature.

use std::io::{Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, ensure};
use onceword_service::settings::Settings;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, RCODE, TYPE};

use super::{Outcome, Status, ok};

const PORT: u16 = 53;
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Flags {
    /// Look for this DKIM key: a selector at the domain of mail.from, or a whole record name
    #[arg(long, value_name = "SELECTOR", value_delimiter = ',')]
    dkim_selector: Vec<String>,
    /// The resolver to ask, over TCP [default: the first in /etc/resolv.conf]
    #[arg(long, value_name = "IP[:PORT]", value_parser = parse_server, requires = "dkim_selector")]
    name_server: Option<SocketAddr>,
}

fn parse_server(typed: &str) -> anyhow::Result<SocketAddr> {
    Ok(typed.parse().or_else(|_| typed.parse().map(|ip| SocketAddr::new(ip, PORT)))?)
}

pub fn check(settings: &Settings, flags: &Flags) -> Outcome {
    if flags.dkim_selector.is_empty() {
        let why = "DNS cannot list DKIM keys; name your provider's with --dkim-selector";
        return Ok((Status::Skipped, why.into()));
    }
    let server = flags.name_server.map_or_else(system_resolver, Ok)?;
    let (mut published, mut missing) = (Vec::new(), Vec::new());
    for typed in &flags.dkim_selector {
        let mut name = typed.trim().trim_end_matches('.').to_ascii_lowercase();
        if !name.contains("._domainkey.") {
            let selector = name.trim_end_matches("._domainkey");
            name = format!("{selector}._domainkey.{}", settings.mail.sender()?.address.domain());
        }
        let texts = look_up(server, &name).with_context(|| format!("cannot look up {name} at {server}"))?;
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

fn system_resolver() -> anyhow::Result<SocketAddr> {
    let (config, _) =
        resolv_conf::Config::parse_with_errors(&std::fs::read("/etc/resolv.conf").unwrap_or_default());
    let first =
        config.nameservers.first().context("/etc/resolv.conf names no resolver; give --name-server")?;
    Ok(SocketAddr::new(IpAddr::from(first), PORT))
}

/// The TXT records, at the end of any CNAMEs. Over TCP, as a key often does not fit a plain datagram.
fn look_up(server: SocketAddr, name: &str) -> anyhow::Result<Vec<String>> {
    let mut query = Packet::new_query(0);
    query.set_flags(PacketFlag::RECURSION_DESIRED);
    let name = Name::new(name).ok().context("it is no DNS name")?;
    query.questions.push(Question::new(name, TYPE::TXT.into(), CLASS::IN.into(), false));
    let query = query.build_bytes_vec()?;

    let (mut stream, mut length) = (TcpStream::connect_timeout(&server, TIMEOUT)?, [0; 2]);
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(&[&u16::try_from(query.len())?.to_be_bytes()[..], &query].concat())?;
    stream.read_exact(&mut length).context("no answer")?;
    let mut reply = vec![0; u16::from_be_bytes(length).into()];
    stream.read_exact(&mut reply).context("no answer")?;

    let reply = Packet::parse(&reply)?;
    ensure!(matches!(reply.rcode(), RCODE::NoError | RCODE::NameError), "it answered {:?}", reply.rcode());
    let texts = reply.answers.into_iter().filter_map(|answer| match answer.rdata {
        RData::TXT(text) => String::try_from(text).ok(),
        _ => None,
    });
    Ok(texts.collect())
}
