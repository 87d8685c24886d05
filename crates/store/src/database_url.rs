//! Reads `database.url`, and adds the defaults that libpq lacks.

use std::env;
use std::net::IpAddr;

use onceword_settings::ENCODING_ADVICE;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::upgrade::APPLICATION_NAME;

/// Without these, libpq waits for many minutes on a server that has vanished. The URL's own values win.
const KEEPALIVES: &str = "keepalives_idle=10&keepalives_interval=2&keepalives_count=3";
pub const CONNECT_TIMEOUT_SECONDS: u32 = 5;

/// Parameters of Prisma, JDBC, asyncpg, pgx and others, each group with what takes its place.
const FOREIGN_PARAMETERS: [(&[&str], &str); 6] = [
    (&["search_path", "schema", "currentSchema"], "write options=-csearch_path%3DNAME"),
    (
        &[
            "pgbouncer",
            "prepareThreshold",
            "statement_cache_size",
            "prepared_statement_cache_size",
            "prepared_statements",
        ],
        "set database.transaction_pooler = true behind a pooler in transaction mode",
    ),
    (&["connection_limit", "pool", "pool_size", "pool_max_conns"], "set database.pool_size"),
    (&["pool_timeout", "socket_timeout", "socketTimeout", "statement_timeout"], "set database.timeout"),
    (&["connectTimeout", "loginTimeout"], "write connect_timeout=SECONDS"),
    (&["ssl", "sslaccept", "sslfactory"], "choose the kind of TLS with sslmode"),
];

/// Takes other drivers' schemes. Refuses what libpq would, but with the remedy, and before part of a password is
/// looked up as a host.
pub fn for_libpq(typed: &str) -> anyhow::Result<String> {
    let (scheme, rest) = typed.split_once("://").unwrap_or_default();
    let scheme = scheme.to_ascii_lowercase();
    // SQLAlchemy writes `postgresql+asyncpg`.
    let scheme = scheme.trim_start_matches("jdbc:").split('+').next().unwrap_or_default();
    anyhow::ensure!(
        ["postgres", "postgresql", "postgis"].contains(&scheme),
        "the setting database.url must look like postgres://user:password@host/database"
    );
    let text = format!("postgres://{rest}");
    let url = Url::split(&text);
    // A leading @ names an abstract Unix socket.
    let has_stray_at_sign = url.hosts.trim_start_matches('@').contains('@');
    anyhow::ensure!(!has_stray_at_sign, "the setting database.url has an @ in its host; {ENCODING_ADVICE}");
    // libpq itself takes JDBC's `ssl=true`.
    let is_foreign =
        |name: &&&str| url.parameter(name).is_some_and(|value| (**name, value) != ("ssl", "true"));
    let remedies = Vec::from_iter(FOREIGN_PARAMETERS.iter().filter_map(|(names, remedy)| {
        names.iter().find(is_foreign).map(|name| format!("remove {name}, and {remedy}"))
    }));
    anyhow::ensure!(
        remedies.is_empty(),
        "the setting database.url has parameters of another driver: {}",
        remedies.join("; ")
    );
    Ok(text)
}

/// Split as libpq does it. Other parsers refuse a list of hosts.
pub struct Url<'a> {
    /// The scheme, user and password.
    login: &'a str,
    hosts: &'a str,
    path: &'a str,
    parameters: Vec<&'a str>,
}

impl<'a> Url<'a> {
    pub fn split(url: &'a str) -> Self {
        let after_scheme = url.find("://").map_or(0, |at| at + 3);
        let user = url[after_scheme..].split('/').next().and_then(|authority| authority.find('@'));
        let (login, rest) = url.split_at(after_scheme + user.map_or(0, |at| at + 1));
        let (server, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = server.split_at(server.find('/').unwrap_or(server.len()));
        Self { login, hosts, path, parameters: query.split('&').filter(|one| !one.is_empty()).collect() }
    }

    pub fn parameter(&self, name: &str) -> Option<&'a str> {
        self.parameters.iter().rev().find_map(|one| one.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn has_at_sign_after_login(&self) -> bool {
        self.hosts.contains('@') || self.path.contains('@')
    }

    /// Whether a parameter could be the rest of a password with a `?` or `&` in it.
    pub fn may_have_password_in_parameters(&self) -> bool {
        let is_telling = |one: &&str| one.contains('@') || one.contains("password=");
        self.has_at_sign_after_login() || self.parameters.iter().any(is_telling)
    }

    /// A whole URL for each host.
    pub fn to_try(&self) -> Vec<String> {
        let host_parameters = ["host", "hostaddr", "port", "load_balance_hosts"];
        let given = Vec::from_iter(host_parameters.iter().filter_map(|name| self.parameter(name)));
        if given.is_empty() {
            return self.hosts.split(',').map(|host| self.with(host, None)).collect();
        }
        // A list that involves parameters is left to libpq. The second URL lets commands read a standby.
        let is_list = |value: &&str| value.contains(',') || value.to_ascii_uppercase().contains("%2C");
        let has_list = given.iter().chain([&self.hosts]).any(is_list);
        let writable = has_list.then(|| self.with(self.hosts, Some("target_session_attrs=read-write")));
        writable.into_iter().chain([self.with(self.hosts, None)]).collect()
    }

    /// Of two values for a parameter, libpq takes the later.
    fn with(&self, hosts: &str, default: Option<&str>) -> String {
        let tls = self.tls_parameters(hosts);
        let name = format!("fallback_application_name={APPLICATION_NAME}");
        let defaults = [Some(KEEPALIVES), Some(&name[..]), default].into_iter().flatten();
        let query =
            Vec::from_iter(defaults.chain(self.parameters.iter().copied()).chain(tls.as_deref())).join("&");
        format!("{}{hosts}{}?connect_timeout={CONNECT_TIMEOUT_SECONDS}&{query}", self.login, self.path)
    }

    /// Left to itself, libpq checks no certificate, and sends the password to a server that declines TLS.
    fn tls_parameters(&self, hosts: &str) -> Option<String> {
        let has_own_ca = self.parameter("sslrootcert").is_some();
        if self.parameter("sslmode").is_some() || !has_own_ca && self.is_on_this_machine(hosts) {
            return None;
        }
        let in_home = env::home_dir().is_some_and(|home| home.join(".postgresql/root.crt").exists());
        let libpq_finds_ca = has_own_ca || env::var_os("PGSSLROOTCERT").is_some() || in_home;
        // `sslrootcert=system` needs libpq 16.
        let system_cas = openssl_probe::probe().cert_file.filter(|_| !libpq_finds_ca).map(|file| {
            format!("&sslrootcert={}", utf8_percent_encode(&file.to_string_lossy(), NON_ALPHANUMERIC))
        });
        Some(format!("sslmode=verify-full{}", system_cas.unwrap_or_default()))
    }

    /// Looks for the server where libpq does. A service file could name any.
    fn is_on_this_machine(&self, hosts: &str) -> bool {
        let given = |name, variable| {
            let in_url =
                self.parameter(name).map(|value| percent_decode_str(value).decode_utf8_lossy().into());
            in_url.or_else(|| env::var(variable).ok())
        };
        let in_authority = Vec::from_iter(hosts.split(',').map(without_port)).join(",");
        let names = match self.parameter("host").is_none() && !in_authority.is_empty() {
            true => percent_decode_str(&in_authority).decode_utf8_lossy().into(),
            false => given("host", "PGHOST").unwrap_or_default(),
        };
        let addresses = given("hostaddr", "PGHOSTADDR").unwrap_or_default();
        given("service", "PGSERVICE").is_none() && names.split(',').chain(addresses.split(',')).all(is_local)
    }
}

fn without_port(host: &str) -> &str {
    let end = if host.starts_with('[') { ']' } else { ':' };
    host.trim_start_matches('[').split(end).next().unwrap_or_default()
}

/// No host at all, a folder and a name after an @ each mean a Unix socket.
fn is_local(host: &str) -> bool {
    let is_socket = host.is_empty() || host.starts_with(['/', '@']);
    is_socket
        || host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}
