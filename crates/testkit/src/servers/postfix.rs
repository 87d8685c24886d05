use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use tokio::net::TcpStream;

use crate::process::isolated;
use crate::{Port, Process, Scratch, find_program, tls, wait_for};

/// They include no SMTP client, so no mail can leave this machine.
const SERVICES: &str = "\
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
tlsmgr unix - - n 1000? 1 tlsmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
proxymap unix - - n - - proxymap
virtual unix - n n - - virtual
local unix - n n - - local
discard unix - - n - - discard
anvil unix - - n - 1 anvil
postlog unix-dgram n - n - 1 postlogd
";

/// Postfix insists on being root, which `fakeroot` lets it believe. Both leave our process group, so a shell
/// stays behind to stop the master. fakeroot then ends by itself.
const START: &str = r#"
printf %s "$PASSWORD" | saslpasswd2 -f sasldb -p -c -u example.com "$USERNAME" || exit
(cd queue && mkdir pid active bounce corrupt defer deferred hold incoming private public)
trap 'kill $(cat queue/pid/master.pid); wait' TERM
setsid fakeroot sh -c 'chown -R postfix data queue/* && exec "$(postconf -dh daemon_directory)/master" -c "$PWD" -d' &
wait
"#;

/// A real mail server. It offers STARTTLS under [`tls::CA`] and needs a login, which it offers only after that.
/// Every address at `example.org` has a mailbox, except `nobody@`. Mail for other domains is discarded.
#[derive(Debug)]
pub struct Postfix {
    process: Process,
    folder: Scratch,
    port: Port,
}

impl Postfix {
    pub const USERNAME: &str = "app";
    pub const PASSWORD: &str = "p@ss/wörd #1";

    /// `changes` are lines of `main.cf`. `mechanisms` are those that it offers, such as `PLAIN LOGIN`.
    pub async fn start(mechanisms: &str, changes: &[&str]) -> Result<Self> {
        Self::start_with_services(mechanisms, changes, "").await
    }

    /// One that takes mail with no login, and relays all of it to a server on loopback. It keeps up to this many
    /// connections to that server, and uses each again.
    pub async fn start_relaying(server: SocketAddr, connections: usize) -> Result<Self> {
        ensure!(server.ip().is_loopback(), "no mail may leave this machine");
        let changes = [
            &format!("default_transport = smtp:[{}]:{}", server.ip(), server.port()),
            &format!("smtp_destination_concurrency_limit = {connections}"),
            &format!("initial_destination_concurrency = {connections}"),
            "smtp_connection_cache_destinations = static:all",
            "smtp_dns_support_level = disabled",
            "virtual_mailbox_domains =",
            "mynetworks = 127.0.0.1",
            "smtpd_client_restrictions =",
            "smtpd_relay_restrictions = permit_mynetworks, reject",
        ];
        let client = format!("smtp unix - - n - {connections} smtp\nscache unix - - n - 1 scache\n");
        Self::start_with_services("PLAIN", &changes, &client).await
    }

    /// `services` are further lines of `master.cf`.
    async fn start_with_services(mechanisms: &str, changes: &[&str], services: &str) -> Result<Self> {
        let (folder, port) = (Scratch::new()?, Port::reserve()?);
        let path = folder.path().display();
        let settings = format!(
            "compatibility_level = 3.6\nmyhostname = mail.example.com\nmydestination =\nalias_maps =\n\
             inet_interfaces = 127.0.0.1\ninet_protocols = ipv4\nmynetworks =\nsmtpd_peername_lookup = no\n\
             queue_directory = {path}/queue\ndata_directory = {path}/data\nmaillog_file = /dev/stdout\n\
             import_environment = MAIL_CONFIG LD_PRELOAD LD_LIBRARY_PATH FAKEROOTKEY FAKED_MODE\n\
             default_transport = discard\nrelay_transport = discard\nlocal_transport = discard\n\
             virtual_mailbox_domains = example.org\nvirtual_mailbox_base = {path}\n\
             virtual_mailbox_maps = regexp:{{ {{!/^nobody@/ mail/}} }}\n\
             virtual_uid_maps = static:5000\nvirtual_gid_maps = static:5000\n\
             smtpd_tls_security_level = may\nsmtpd_tls_chain_files = {path}/tls.pem\nsmtpd_tls_auth_only = yes\n\
             smtpd_sasl_auth_enable = yes\nsmtpd_sasl_local_domain = example.com\ncyrus_sasl_config_path = {path}/sasl\n\
             smtpd_relay_restrictions = permit_sasl_authenticated, reject_unauth_destination\n\
             smtpd_client_restrictions = permit_sasl_authenticated, reject\n\
             smtpd_helo_required = yes\nsmtpd_helo_restrictions = reject_non_fqdn_helo_hostname\n\
             local_header_rewrite_clients =\nsmtpd_error_sleep_time = 0\nin_flow_delay = 0\n{}\n",
            changes.join("\n")
        );
        ["queue", "data", "sasl"]
            .into_iter()
            .try_for_each(|name| fs::create_dir(folder.path().join(name)))?;
        for (name, text) in [
            ("main.cf", settings),
            ("master.cf", format!("{} inet n - n - - smtpd\n{SERVICES}{services}", port.address())),
            ("tls.pem", tls::key_pem() + tls::CERTIFICATE),
            (
                "sasl/smtpd.conf",
                format!("pwcheck_method: auxprop\nsasldb_path: {path}/sasldb\nmech_list: {mechanisms}\n"),
            ),
        ] {
            let file = fs::File::create(folder.path().join(name))?;
            std::io::Write::write_all(&mut &file, text.as_bytes())?;
            // Postfix waits until its settings have not changed for a moment.
            file.set_modified(std::time::UNIX_EPOCH)?;
        }
        let programs = find_program("postconf")?;
        let mut command = isolated(&find_program("sh")?);
        command.args(["-c", START]).current_dir(folder.path());
        command.envs([("USERNAME", Self::USERNAME), ("PASSWORD", Self::PASSWORD)]);
        command.env("PATH", format!("{}:/usr/bin:/bin", programs.parent().context("no folder")?.display()));
        let mut process = Process::spawn_ended_by(Signal::SIGTERM, command, &folder.path().join("log"))?;
        process.wait_until(async || TcpStream::connect(port.address()).await.is_ok()).await?;
        Ok(Self { process, folder, port })
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Connections that have logged in stay.
    pub async fn change_password(&self, password: &str) -> Result<()> {
        let mut command = isolated(&find_program("sh")?);
        command.args(["-c", r#"printf %s "$1" | "$0" -f sasldb -p -c -u example.com "$2""#]);
        command
            .arg(find_program("saslpasswd2")?)
            .args([password, Self::USERNAME])
            .current_dir(self.folder.path());
        Process::spawn(command, &self.folder.path().join("saslpasswd2.log"))?.finish().await
    }

    /// The recipient of each mail that was delivered.
    pub fn recipients(&self) -> Result<Vec<String>> {
        let files = self.folder.path().join("mail/new").read_dir().into_iter().flatten().flatten();
        let recipient = |file: fs::DirEntry| {
            let mail = fs::read_to_string(file.path())?;
            Ok(mail
                .lines()
                .find_map(|line| line.strip_prefix("Delivered-To: "))
                .context("no recipient")?
                .into())
        };
        files.map(recipient).collect()
    }

    pub fn log(&self) -> Result<String> {
        self.process.output()
    }

    /// The file of the delivered mail that holds this text, such as its Message-ID.
    pub async fn wait_for_mail(&self, text: &str) -> Result<PathBuf> {
        let find = async || {
            let files = self.folder.path().join("mail/new").read_dir().into_iter().flatten().flatten();
            Ok(files
                .map(|file| file.path())
                .find(|file| fs::read_to_string(file).is_ok_and(|mail| mail.contains(text))))
        };
        wait_for("Postfix to deliver a mail", find).await
    }
}
