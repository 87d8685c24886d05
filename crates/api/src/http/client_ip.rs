//! The address of an anonymous caller, behind proxies or not.

use std::net::IpAddr;

use onceword_domain::quotas::Counter;

use super::Call;
use crate::spellings;

const FORWARDED_FOR: &str = "x-forwarded-for";
/// Only the first is read. The others, too, show that the peer is a proxy.
const FORWARDING_HEADERS: [&str; 3] = [FORWARDED_FOR, "forwarded", "x-real-ip"];

#[derive(Default)]
pub struct Client {
    /// `None` if a trusted proxy names nobody. Its own address would put everyone in one quota.
    pub ip: Option<IpAddr>,
    /// Counts the starts that show this fault in the set-up of a proxy.
    pub proxy_fault: Option<Counter>,
}

impl Call {
    pub fn client(&self) -> Client {
        let Some(peer) = self.request.peer_addr().map(|peer| peer.ip().to_canonical()) else {
            return Client::default();
        };
        let headers = self.request.headers();
        let api = &self.apps.settings.api;
        if !api.trusts_proxy(peer) {
            let is_proxy = FORWARDING_HEADERS.iter().any(|name| headers.contains_key(*name));
            return Client { ip: Some(peer), proxy_fault: is_proxy.then_some(Counter::UntrustedProxy) };
        }
        let lines = headers.get_all(FORWARDED_FOR).map(|line| String::from_utf8_lossy(line.as_bytes()));
        let ip = forwarded_client(&Vec::from_iter(lines).join(","), |ip| api.trusts_proxy(ip));
        Client { ip, proxy_fault: ip.is_none().then_some(Counter::UnnamedClient) }
    }
}

/// Walks left for as long as a trusted proxy vouches for the next hop.
fn forwarded_client(forwarded_for: &str, is_trusted: impl Fn(IpAddr) -> bool) -> Option<IpAddr> {
    for hop in forwarded_for.rsplit(',').filter(|hop| !hop.trim().is_empty()) {
        let hop = spellings::ip_address(hop)?;
        if !is_trusted(hop) {
            return Some(hop);
        }
    }
    // The client is on the proxies' own network, or the first proxy named nobody.
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_client_is_the_rightmost_hop_that_is_no_trusted_proxy() {
        for (header, expected) in [
            ("198.51.100.9, 192.0.2.7, 10.0.0.2", Some("192.0.2.7")),
            ("[2001:db8::1]:443", Some("2001:db8::1")),
            ("192.0.2.7, unknown", None),
            ("10.0.0.2", None),
            ("", None),
        ] {
            let client = forwarded_client(header, |ip| ip.to_string().starts_with("10."));
            assert_eq!(client.map(|ip| ip.to_string()).as_deref(), expected, "{header}");
        }
    }
}
