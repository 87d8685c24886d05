use std::net::SocketAddr;

use anyhow::{Context, Result};
use tokio::net::TcpStream;

use crate::{Port, Postgres, Process, Role, find_program};

/// From this version on, it can carry prepared statements from one server connection to another.
const TRACKS_STATEMENTS_SINCE: [u32; 2] = [1, 21];

/// Transaction mode at its harshest: few server connections, each wiped after every transaction.
#[derive(Debug)]
pub struct PgBouncer {
    _process: Process,
    port: Port,
}

impl PgBouncer {
    pub async fn start(postgres: &Postgres) -> Result<Self> {
        let (program, port) = (find_program("pgbouncer")?, Port::reserve()?);
        let version = String::from_utf8(postgres.command(&program).arg("--version").output()?.stdout)?;
        let version = version.split_whitespace().nth(1).context("PgBouncer did not give its version")?;
        let version: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
        let name = format!("pgbouncer-{}", port.number());
        let mut settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\n\
             auth_type = scram-sha-256\nauth_file = {name}.users\n\
             pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n\
             server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n",
            postgres.address().port(),
            port.number(),
        );
        if version[..] >= TRACKS_STATEMENTS_SINCE[..] {
            settings += "max_prepared_statements = 0\n";
        }
        let users = Role::DEPLOYED.map(|role| format!("\"{}\" \"{}\"\n", role.name(), postgres.password));
        postgres.write(&format!("{name}.users"), &users.concat())?;
        postgres.write(&format!("{name}.ini"), &settings)?;
        let mut command = postgres.command(&program);
        command.arg(format!("{name}.ini"));
        let log = postgres.log.with_file_name(name + ".log");
        let mut process = Process::spawn(command, &log)?;
        process.wait_until(async || TcpStream::connect(port.address()).await.is_ok()).await?;
        Ok(Self { _process: process, port })
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }
}
