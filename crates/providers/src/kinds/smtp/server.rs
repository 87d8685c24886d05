//! Where the server is, and how a connection to it is opened, encrypted and logged in.

use std::io;
use std::time::Duration;

use onceword_contracts::Address;
use onceword_settings::{SmtpSettings, SmtpTls};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::failure::{Failure, SmtpStage};
use super::link::{Link, Offers};
use super::login::Login;
use super::tls::Tls;
use crate::setup::{Setup, SetupError, bare_host, is_loopback};
use crate::transport::MAX_CONNECT_TIME;

pub struct Server {
    pub host: String,
    pub port: u16,
    encryption: Encryption,
    hello_name: Option<String>,
    login: Option<Login>,
    /// For each of the host's addresses, so that a dead one leaves time for the next.
    connect_time: Duration,
}

enum Encryption {
    None,
    FromTheStart(Tls),
    StartTls(Tls),
    /// On loopback, where a server's certificate is seldom valid: only if it offers no login without.
    ToLogIn(Tls),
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
    pub async fn connect(&self, from: &Address, by: Instant) -> Result<Link, Failure> {
        let credentials = match &self.login {
            Some(login) => Some((login, login.secret(by).await?)),
            None => None,
        };
        let socket = timeout_at(by, self.dial()).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let socket = socket.map_err(|error| Failure::Unreachable(error.to_string()))?;
        let mut link = match &self.encryption {
            Encryption::FromTheStart(tls) => tls.encrypt(socket, by).await?,
            _ => Link::new(socket),
        };
        link.reader.answer(SmtpStage::Greeting, by).await?;
        // A container's own name is no domain, and servers refuse such names.
        let name = self.hello_name.as_deref().unwrap_or(from.domain());
        say_hello(&mut link, name, by).await?;

        let offers_login =
            |link: &Link| self.login.iter().any(|login| login.mechanism(&link.offers).is_some());
        let can_encrypt = link.offers.has("STARTTLS");
        let upgrade = match &self.encryption {
            Encryption::StartTls(_) if !can_encrypt => return Err(Failure::NoStartTls),
            Encryption::StartTls(tls) => Some(tls),
            Encryption::ToLogIn(tls) if can_encrypt && !offers_login(&link) => Some(tls),
            Encryption::None if can_encrypt && self.logs_in() && !offers_login(&link) => {
                return Err(Failure::NoLoginInTheClear);
            }
            _ => None,
        };
        if let Some(tls) = upgrade {
            link.ask("STARTTLS", SmtpStage::StartTls, by).await?;
            link = tls.encrypt(link.into_stream(), by).await?;
            say_hello(&mut link, name, by).await?;
        }
        if let Some((login, secret)) = credentials {
            login.log_in(&mut link, &secret, by).await?;
        }
        Ok(link)
    }

    async fn dial(&self) -> io::Result<TcpStream> {
        let mut failure = io::ErrorKind::NotFound.into();
        for address in lookup_host((self.host.as_str(), self.port)).await? {
            match timeout(self.connect_time, TcpStream::connect(address)).await {
                Ok(Ok(socket)) => return socket.set_nodelay(true).map(|()| socket),
                Ok(Err(error)) => failure = error,
                Err(elapsed) => failure = elapsed.into(),
            }
        }
        Err(failure)
    }

    pub fn logs_in(&self) -> bool {
        self.login.is_some()
    }

    pub fn is_encrypted_from_the_start(&self) -> bool {
        matches!(self.encryption, Encryption::FromTheStart(_))
    }

    /// The setting with which it logs in.
    pub fn login_setting(&self) -> &'static str {
        if self.login.as_ref().is_some_and(Login::uses_oauth) { "oauth" } else { "password" }
    }
}

/// A server that knows only `HELO` offers nothing.
async fn say_hello(link: &mut Link, name: &str, by: Instant) -> Result<(), Failure> {
    link.offers = match link.ask(&format!("EHLO {name}"), SmtpStage::Greeting, by).await {
        Err(Failure::Refused(refusal)) if refusal.answer.status >= 500 => {
            let greeted = link.ask(&format!("HELO {name}"), SmtpStage::Greeting, by).await;
            greeted.map(|_| Offers::default()).or(Err(Failure::Refused(refusal)))?
        }
        answer => Offers::read(&answer?),
    };
    Ok(())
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

fn hello_name(setup: &Setup, name: &str) -> Result<String, SetupError> {
    let name = name.trim();
    match name.trim_matches(['[', ']']).parse() {
        Ok(std::net::IpAddr::V4(ip)) => Ok(format!("[{ip}]")),
        Ok(std::net::IpAddr::V6(ip)) => Ok(format!("[IPv6:{ip}]")),
        Err(_) => Address::ascii_domain(name.trim_end_matches('.'))
            .map_err(|_| setup.invalid("hello_name", "must be a host name, such as app.example.com")),
    }
}

impl Encryption {
    fn new(setup: &Setup, smtp: &SmtpSettings, url: &Url, logs_in: bool) -> Result<Self, SetupError> {
        let tls = || Tls::new(setup, bare_host(url));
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
