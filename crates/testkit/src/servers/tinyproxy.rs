use anyhow::Result;
use tokio::net::TcpStream;

use crate::process::isolated;
use crate::{Port, Process, Scratch, find_program};

/// A real forward proxy, which needs a login.
#[derive(Debug)]
pub struct Tinyproxy {
    process: Process,
    _folder: Scratch,
    port: Port,
}

impl Tinyproxy {
    pub const PASSWORD: &str = "secret";

    pub async fn start() -> Result<Self> {
        let (folder, port) = (Scratch::new()?, Port::reserve()?);
        let settings = folder.path().join("tinyproxy.conf");
        let login = format!("BasicAuth app {}", Self::PASSWORD);
        std::fs::write(
            &settings,
            format!("Listen 127.0.0.1\nPort {}\nTimeout 60\n{login}\n", port.number()),
        )?;
        let mut command = isolated(&find_program("tinyproxy")?);
        command.args(["-d", "-c"]).arg(settings);
        let mut process = Process::spawn(command, &folder.path().join("log"))?;
        process.wait_until(async || TcpStream::connect(port.address()).await.is_ok()).await?;
        Ok(Self { process, _folder: folder, port })
    }

    pub fn url(&self, password: &str) -> String {
        format!("http://app:{password}@{}", self.port.address())
    }

    /// It names each request.
    pub fn log(&self) -> Result<String> {
        self.process.output()
    }
}
