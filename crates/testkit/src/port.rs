//! Loopback ports that stay ours while their server is down.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the range that outgoing connections use, so none of them takes a port during a restart.
const CANDIDATES: Range<u16> = 12_000..32_000;

/// A free TCP port. Holding the UDP port of the same number keeps every other stack off it.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        let claim = |_| {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, rand::random_range(CANDIDATES)));
            let claim = UdpSocket::bind(address).ok()?;
            TcpListener::bind(address).ok().map(|_| Self { address, _claim: claim })
        };
        CANDIDATES.into_iter().find_map(claim).context("no loopback port is free")
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn number(&self) -> u16 {
        self.address.port()
    }
}
