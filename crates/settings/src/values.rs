//! Kinds of value that settings hold, parsed as they are loaded.

use std::fmt::Display;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::time::Duration;

use anyhow::Context;
use ipnet::IpNet;
use onceword_contracts::{Address, Mailbox};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// A TOML array, or text with commas, which is how a variable writes a list.
#[derive(Debug, Clone)]
pub struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> std::ops::Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(setting: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a list of texts")]
        enum Written {
            Array(Vec<String>),
            Text(String),
        }
        let items = match Written::deserialize(setting)? {
            Written::Array(items) => items,
            Written::Text(text) => split_list(&text),
        };
        // A password may hold a comma, so one `@` makes every entry unfit to print.
        let may_hold_password = items.iter().any(|item| item.contains('@'));
        let parse = |(number, item): (usize, &str)| {
            let name = if may_hold_password { format!("entry {number}") } else { format!("{item:?}") };
            item.parse().map_err(|cause| D::Error::custom(format!("{name}: {cause}")))
        };
        let items = items.iter().map(|item| item.trim()).filter(|item| !item.is_empty());
        (1..).zip(items).map(parse).collect::<Result<_, _>>().map(Self)
    }
}

/// Also takes an entry on each line, and an array that was copied from a settings file.
fn split_list(text: &str) -> Vec<String> {
    let text = text.trim();
    let text = unquoted(text).strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    text.split([',', '\n']).map(|item| item.trim().trim_matches(['"', '\'']).to_owned()).collect()
}

#[derive(Debug, Clone, Copy)]
pub struct NameServer(pub SocketAddr);

impl FromStr for NameServer {
    type Err = anyhow::Error;

    fn from_str(typed: &str) -> anyhow::Result<Self> {
        let address = typed.parse().or_else(|_| typed.parse().map(|ip| SocketAddr::new(ip, 53)));
        address.ok().map(Self).context("a name server is an IP address, with or without a port")
    }
}

/// In lower-case ASCII.
#[derive(Debug, Clone)]
pub struct Domain(String);

impl Domain {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Domain {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Address::ascii_domain(text).ok().map(Self).context("expected one domain, such as example.com")
    }
}

/// A CIDR range, or one address.
#[derive(Debug, Clone, Copy)]
pub struct Network(pub IpNet);

impl FromStr for Network {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        // Logs show an IPv4 peer as `::ffff:10.0.0.1`, and it is compared in its plain form.
        let address = || text.parse().ok().map(|ip: IpAddr| ip.to_canonical().into());
        let network = text.parse().ok().or_else(address);
        network.map(Self).context("expected an IP address or a range such as 10.0.0.0/8")
    }
}

/// Written `192.0.2.0/24=2000`.
#[derive(Debug, Clone, Copy)]
pub struct IpOverride {
    pub network: IpNet,
    pub sends_per_hour: u32,
}

impl FromStr for IpOverride {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        const EXPECTED: &str = "expected RANGE=SENDS, such as 192.0.2.0/24=2000";
        let (network, sends) = text.split_once('=').context(EXPECTED)?;
        Ok(Self {
            network: network.trim().parse::<Network>()?.0,
            sends_per_hour: sends.trim().parse().ok().context(EXPECTED)?,
        })
    }
}

pub(crate) fn mailbox<'de, D: Deserializer<'de>>(setting: D) -> Result<Option<Mailbox>, D::Error> {
    let typed = String::deserialize(setting)?;
    Mailbox::parse_pasted(&typed, true)
        .map(Some)
        .map_err(|cause| D::Error::custom(format!("not an address: {cause}")))
}

/// In any letter case, and with spaces or quotes around it.
pub(crate) fn word<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(setting: D) -> Result<T, D::Error> {
    unquoted(&String::deserialize(setting)?).parse().map_err(D::Error::custom)
}

/// A [`word`] that has no default.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    setting: D,
) -> Result<Option<T>, D::Error> {
    word(setting).map(Some)
}

pub(crate) fn link<'de, D: Deserializer<'de>>(setting: D) -> Result<Option<String>, D::Error> {
    Ok(Some(unquoted(&String::deserialize(setting)?).to_owned()))
}

/// Without the quotes that hosting panels and `docker run --env-file` leave around a value.
pub fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

/// A variable's value without the quotes and line end of an environment file. A secret that people choose may
/// really have quotes. An empty value would count as unset, so `""` stays too.
pub(crate) fn of_variable(name: &str, value: &str) -> String {
    let name = name.to_ascii_uppercase();
    let is_chosen = ["PASSWORD", "WEBHOOK_SECRET", "CLIENT_SECRET"].iter().any(|end| name.ends_with(end));
    let (trimmed, inner) = (value.trim(), unquoted(value));
    // In `"en", "de"`, the first and last quotes are no pair.
    let has_several_pairs = inner != trimmed && inner.contains(&trimmed[..1]);
    if is_chosen || has_several_pairs || inner.trim().is_empty() { value } else { inner }.to_owned()
}

/// As a setting may be written, such as `24h` or `90s`.
pub fn show_duration(duration: Duration) -> String {
    let milliseconds = duration.as_millis();
    let units = [(3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let (size, unit) =
        units.into_iter().find(|&(size, _)| milliseconds.is_multiple_of(size)).unwrap_or((1, "ms"));
    format!("{}{unit}", milliseconds / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_stay_where_they_may_be_meant() {
        for (name, value) in [("PASSWORD", "'a'"), ("NAME", "\"A\" & \"B\""), ("NAME", "\"\""), ("NAME", "é")]
        {
            assert_eq!(of_variable(name, value), value);
        }
        assert_eq!(of_variable("API_KEY", "'a'\r\n"), "a");
    }
}
