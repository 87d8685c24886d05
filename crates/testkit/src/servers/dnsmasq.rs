use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use tokio::net::TcpStream;

use crate::process::isolated;
use crate::{Port, Process, Scratch, find_program};

/// A real resolver. It asks no other server, and says of every name that it was not given that it does not exist.
#[derive(Debug)]
pub struct Dnsmasq {
    process: Process,
    _folder: Scratch,
    _port: Port,
    address: SocketAddr,
}

impl Dnsmasq {
    /// `records` are its flags, such as `--mx-host=example.com,mx.example.com`.
    pub async fn start(records: &[&str]) -> Result<Self> {
        let (folder, port) = (Scratch::new()?, Port::reserve()?);
        // The reservation holds this port's UDP side on 127.0.0.1.
        let address = SocketAddr::from((Ipv4Addr::new(127, 0, 0, 2), port.number()));
        let mut command = isolated(&find_program("dnsmasq")?);
        command.args(["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--address=/#/"]);
        command.args(["--bind-interfaces", "--log-queries", "--log-facility=-"]).args(records);
        command.args([format!("--listen-address={}", address.ip()), format!("--port={}", address.port())]);
        let mut process = Process::spawn(command, &folder.path().join("log"))?;
        process.wait_until(async || TcpStream::connect(address).await.is_ok()).await?;
        Ok(Self { process, _folder: folder, _port: port, address })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// It names each query.
    pub fn log(&self) -> Result<String> {
        self.process.output()
    }
}
