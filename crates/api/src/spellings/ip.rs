//! IP addresses as proxies and web frameworks print them.

use std::net::IpAddr;

/// It may have quotes, brackets, an IPv6 zone, a port, or the slash that Java puts first.
pub fn ip_address(typed: &str) -> Option<IpAddr> {
    // In a list, the first entry is whatever the client claims.
    if typed.contains(',') {
        return None;
    }
    let bare = typed.trim().trim_matches('"').trim_start_matches(['/', '[']).split([']', '%']).next()?;
    // Some add a port to IPv6 too, with no brackets.
    let without_port = || {
        let (address, port) = bare.rsplit_once(':')?;
        port.parse::<u16>().ok().and(address.parse().ok())
    };
    bare.parse().ok().or_else(without_port).map(|ip: IpAddr| ip.to_canonical())
}
