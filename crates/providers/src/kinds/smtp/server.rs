//! Where the server is, and how a connection to it is opened, encrypted and logged in.

use std::time::Duration;

use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, CertificateStore, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use onceword_contracts::{Address, Reason, Secret};
use onceword_settings::{SmtpSettings, SmtpTls};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::failure::{Failure, SmtpStage, within};
use super::oauth::Tokens;
use crate::http_client::{NOT_PEM, install_tls};
use crate::setup::{Setup, SetupError, bare_host, is_loopback};
use crate::transport::MAX_CONNECT_TIME;

pub struct Server {
    pub host: String,
    pub port: u16,
    encryption: Encryption,
    hello_name: Option<ClientId>,
    login: Option<Login>,
    /// For each of the host's addresses, so that a dead one leaves time for the next.
    connect_time: Duration,
}

enum Encryption {
    None,
    FromTheStart(TlsParameters),
    StartTls(TlsParameters),
    /// On loopback, where a server's certificate is seldom valid: only if it offers no login without.
    ToLogIn(TlsParameters),
}

struct Login {
    username: Secret,
    proof: Proof,
}

enum Proof {
    Password(Secret),
    Token(Box<Tokens>),
}

impl Server {
    pub fn new(setup: &Setup, smtp: &SmtpSettings) -> Result<Self, SetupError> {
        let url = setup.required_url()?;
        let default_port = check_url(url).map_err(|problem| setup.invalid("url", problem))?;
        let login = Login::new(setup, smtp)?;
        Ok(Self {
            host: bare_host(url),
            port: url.port().unwrap_or(default_port),
            encryption: Encryption::new(setup, smtp, url, login.is_some())?,
            hello_name: smtp.hello_name.as_deref().map(|name| hello_name(setup, name)).transpose()?,
            login,
            connect_time: MAX_CONNECT_TIME.min(setup.settings.timeout / 4),
        })
    }

    /// Gives a connection that is ready for `MAIL FROM`.
    pub async fn connect(&self, from: &Address, deadline: Instant) -> Result<AsyncSmtpConnection, Failure> {
        let credentials = match &self.login {
            Some(login) => Some((login, login.credentials(deadline).await?)),
            None => None,
        };
        // A container's own name is no domain, and servers refuse such names.
        let hello = self.hello_name.clone().unwrap_or_else(|| ClientId::Domain(from.domain().to_owned()));
        let implicit_tls = match &self.encryption {
            Encryption::FromTheStart(tls) => Some(tls.clone()),
            _ => None,
        };
        let address = (self.host.as_str(), self.port);
        let greeted =
            AsyncSmtpConnection::connect_tokio1(address, Some(self.connect_time), &hello, implicit_tls, None);
        let mut connection = within(deadline, SmtpStage::Greeting, greeted).await?;

        let offers_login = |connection: &AsyncSmtpConnection| {
            self.login
                .as_ref()
                .and_then(|login| connection.server_info().get_auth_mechanism(login.mechanisms()))
                .is_some()
        };
        let upgrade = match &self.encryption {
            Encryption::StartTls(_) if !connection.can_starttls() => return Err(Failure::NoStartTls),
            Encryption::StartTls(tls) => Some(tls),
            Encryption::ToLogIn(tls) if connection.can_starttls() && !offers_login(&connection) => Some(tls),
            _ => None,
        };
        if let Some(tls) = upgrade {
            within(deadline, SmtpStage::StartTls, connection.starttls(tls.clone(), &hello)).await?;
        }
        if let Some((login, credentials)) = credentials {
            if !offers_login(&connection) {
                return Err(match self.encryption {
                    Encryption::None if connection.can_starttls() => Failure::NoLoginInTheClear,
                    _ => Failure::NoLogin,
                });
            }
            let answer =
                within(deadline, SmtpStage::Login, connection.auth(login.mechanisms(), &credentials)).await;
            if let (Err(_), Proof::Token(tokens)) = (&answer, &login.proof) {
                tokens.forget();
            }
            answer?;
        }
        Ok(connection)
    }

    pub fn logs_in(&self) -> bool {
        self.login.is_some()
    }

    pub fn is_encrypted_from_the_start(&self) -> bool {
        matches!(self.encryption, Encryption::FromTheStart(_))
    }

    /// The setting with which it logs in.
    pub fn login_setting(&self) -> &'static str {
        match self.login {
            Some(Login { proof: Proof::Token(_), .. }) => "oauth",
            _ => "password",
        }
    }
}

/// Gives the scheme's usual port.
fn check_url(url: &Url) -> Result<u16, &'static str> {
    let port = match url.scheme() {
        "smtps" if url.has_host() => 465,
        "smtp" if url.has_host() => 587,
        _ => return Err("must be smtps://HOST for TLS from the start, or smtp://HOST:PORT for STARTTLS"),
    };
    if !url.username().is_empty() || url.password().is_some() {
        return Err("must hold no credentials: move them to the settings username and password beside it");
    }
    if url.path().len() > 1 || url.query().or(url.fragment()).is_some() {
        return Err("must end after its host and port");
    }
    Ok(port)
}

fn hello_name(setup: &Setup, name: &str) -> Result<ClientId, SetupError> {
    let name = name.trim();
    match name.trim_matches(['[', ']']).parse() {
        Ok(std::net::IpAddr::V4(ip)) => Ok(ClientId::Ipv4(ip)),
        Ok(std::net::IpAddr::V6(ip)) => Ok(ClientId::Ipv6(ip)),
        Err(_) => Address::ascii_domain(name.trim_end_matches('.'))
            .map(ClientId::Domain)
            .map_err(|_| setup.invalid("hello_name", "must be a host name, such as app.example.com")),
    }
}

impl Encryption {
    fn new(setup: &Setup, smtp: &SmtpSettings, url: &Url, logs_in: bool) -> Result<Self, SetupError> {
        let tls = || tls_parameters(setup, bare_host(url));
        Ok(match (url.scheme(), smtp.tls) {
            ("smtps", None) => Self::FromTheStart(tls()?),
            ("smtps", Some(_)) => {
                return Err(setup.invalid("tls", "applies only to a url that begins with smtp://"));
            }
            (_, Some(SmtpTls::None)) => Self::None,
            (_, None) if is_loopback(url) && setup.settings.ca_cert.is_none() => match logs_in {
                true => Self::ToLogIn(tls()?),
                false => Self::None,
            },
            _ => Self::StartTls(tls()?),
        })
    }
}

fn tls_parameters(setup: &Setup, host: String) -> Result<TlsParameters, SetupError> {
    install_tls();
    let mut builder = TlsParameters::builder(host);
    if setup.settings.ca_cert.is_some() {
        let pem = setup.secret("ca_cert", &setup.settings.ca_cert)?;
        let certificates = Certificate::from_pem(pem.expose().as_bytes());
        let certificates = certificates.map_err(|_| setup.invalid("ca_cert", NOT_PEM))?;
        builder = builder.certificate_store(CertificateStore::None).add_root_certificate(certificates);
    }
    let problem = "must hold a valid certificate, unless the system's CA bundle is installed";
    builder.build_rustls().map_err(|_| setup.invalid("ca_cert", problem))
}

impl Login {
    fn new(setup: &Setup, smtp: &SmtpSettings) -> Result<Option<Self>, SetupError> {
        let username = setup.optional_secret("username", &smtp.username)?;
        let proof = match (setup.optional_secret("password", &smtp.password)?, &smtp.oauth) {
            (Some(_), Some(_)) => {
                return Err(setup.invalid("password", "cannot be used together with oauth"));
            }
            (Some(password), None) => Proof::Password(password),
            (None, Some(oauth)) => Proof::Token(Box::new(Tokens::new(setup, oauth)?)),
            (None, None) if username.is_none() => return Ok(None),
            (None, None) => return Err(setup.invalid("password", "is required with a username")),
        };
        let username =
            username.ok_or_else(|| setup.invalid("username", "is required with a password or oauth"))?;
        Ok(Some(Self { username, proof }))
    }

    fn mechanisms(&self) -> &'static [Mechanism] {
        match self.proof {
            Proof::Password(_) => &[Mechanism::Plain, Mechanism::Login],
            Proof::Token(_) => &[Mechanism::Xoauth2],
        }
    }

    async fn credentials(&self, deadline: Instant) -> Result<Credentials, Failure> {
        let secret = match &self.proof {
            Proof::Password(password) => password.clone(),
            Proof::Token(tokens) => timeout_at(deadline, tokens.current())
                .await
                .or(Err(Failure::NoTokenServer(Reason::Timeout)))??,
        };
        Ok(Credentials::new(self.username.expose().to_owned(), secret.expose().to_owned()))
    }
}
