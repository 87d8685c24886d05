//! One sentence for an operator about a failure, naming the setting to look at.

use rustls::AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
use rustls::Error::{AlertReceived, PeerIncompatible};

use super::failure::{Failure, SmtpStage};
use super::message::Envelope;
use super::refusal::Cause;
use super::server::Server;

const CIPHERS: &str = "it needs TLS 1.3, or TLS 1.2 with ECDHE and AES-GCM or ChaCha20";

/// `table` is such as `providers.smtp`. `None` where no setting is likely to be at fault.
pub fn advice(failure: &Failure, envelope: &Envelope, server: &Server, table: &str) -> Option<String> {
    let place = format!("{}:{}", server.host, server.port);
    let login = server.login_setting();
    let check_login = format!("check {table}.username and {table}.{login}");
    let other_scheme = match server.is_encrypted_from_the_start() {
        true => format!("if that port uses STARTTLS, begin {table}.url with smtp://"),
        false => format!("if that port uses TLS from the start, begin {table}.url with smtps://"),
    };
    Some(match failure {
        Failure::Unreachable(cause) => {
            format!("cannot connect to {place} ({cause}): check the host and port in {table}.url")
        }
        Failure::Silence(SmtpStage::Greeting) => {
            format!(
                "{place} did not greet in time: if it is only slow, raise {table}.timeout; else check the port, and {other_scheme}"
            )
        }
        Failure::BrokeOff(SmtpStage::Greeting) => format!(
            "{place} hung up or is no mail server: check the port and {table}.hello_name, and {other_scheme}"
        ),
        Failure::Silence(step @ (SmtpStage::RcptTo | SmtpStage::Data)) => {
            format!(
                "{place} went silent {}: the recipient's domain may be dead; if all are slow, raise {table}.timeout",
                when(*step)
            )
        }
        Failure::Silence(step) => {
            format!("{place} went silent {}: if it is only slow, raise {table}.timeout", when(*step))
        }
        Failure::Tls(rustls::Error::InvalidCertificate(cause)) => certificate(cause, &place, table),
        Failure::Tls(rustls::Error::InvalidMessage(_)) => {
            format!("{place} did not answer in TLS: {other_scheme}")
        }
        Failure::Tls(
            AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion) | PeerIncompatible(_),
        ) => {
            format!("{place} has no ciphers in common with Onceword: {CIPHERS}")
        }
        Failure::BrokeOff(SmtpStage::StartTls) => {
            format!("{place} hung up during the TLS handshake: check the port and its ciphers; {CIPHERS}")
        }
        Failure::Tls(cause) => format!("TLS 1.2 or later failed with {place} ({cause}): check {table}.url"),
        Failure::NoStartTls => format!(
            "{place} does not offer STARTTLS: check the port in {table}.url, or set {table}.tls = \"none\" if the network to it is private"
        ),
        Failure::NoLogin => format!(
            "{place} offers no login with {table}.{login}: check the port in {table}.url, or remove the credentials if it needs none"
        ),
        Failure::NoLoginInTheClear => {
            format!("{place} may offer a login only after STARTTLS: set {table}.tls = \"starttls\"")
        }
        Failure::LoginUnfinished => format!("{place} refused the login: {check_login}"),
        Failure::NoUtf8 => {
            format!("{place} lacks SMTPUTF8, which an address with non-ASCII characters before its @ needs")
        }
        Failure::NoTokenServer(reason) => {
            format!("no token came from {table}.oauth.token_url ({reason}): check it, and the network to it")
        }
        Failure::TokenServerBusy(reply) => {
            format!("no token came from {table}.oauth.token_url (it answered {})", reply.code.as_str())
        }
        Failure::RefreshTokenDead(reply) => format!(
            "the token server refused ({}): renew {table}.oauth.refresh_token, which has expired, was revoked or worked only once",
            reply.code.as_str()
        ),
        Failure::TokenRefused(reply) => token_refusal(reply.code.as_str(), table),
        Failure::Refused(refusal) => match refusal.cause(envelope) {
            Cause::Throttled => {
                format!(
                    "{place} limits this client: lower {table}.max_connections, or set {table}.max_per_second"
                )
            }
            Cause::Login => format!("{place} refused the login, or needs one: {check_login}"),
            Cause::Relaying => format!("{place} does not pass on mail for this client: {check_login}"),
            Cause::Encryption => format!("{place} needs encryption: set {table}.tls = \"starttls\""),
            Cause::Client => format!(
                "{place} refuses this client: check {table}.hello_name, and whether it needs a login or a listed IP address"
            ),
            Cause::Sender => format!(
                "{place} does not send mail from this address: check mail.from, and any {table}.return_path"
            ),
            Cause::Quota | Cause::Blocked | Cause::ServerForNow | Cause::MailForNow | Cause::Mail(_) => {
                return None;
            }
        },
        Failure::BrokeOff(_) | Failure::NotStarted => return None,
    })
}

fn when(step: SmtpStage) -> &'static str {
    match step {
        SmtpStage::Greeting => "at the greeting",
        SmtpStage::StartTls => "at the TLS handshake",
        SmtpStage::Login => "at the login",
        SmtpStage::MailFrom => "at MAIL FROM",
        SmtpStage::RcptTo => "at RCPT TO",
        SmtpStage::Data => "at DATA",
        SmtpStage::EndOfData => "after the end of the mail",
    }
}

/// The names of the errors are those of RFC 6749, section 5.2.
fn token_refusal(code: &str, table: &str) -> String {
    let remedy = match code.rsplit(' ').next() {
        Some("invalid_client") => format!("check {table}.oauth.client_id and .client_secret"),
        Some("invalid_scope") => format!("check {table}.oauth.scope"),
        _ => format!("check the settings under {table}.oauth"),
    };
    format!("the token server refused ({code}): {remedy}")
}

fn certificate(cause: &rustls::CertificateError, place: &str, table: &str) -> String {
    use rustls::CertificateError::*;
    let remedy = match cause {
        NotValidForNameContext { presented, .. } if presented.is_empty() => {
            "make it again with the host as its subjectAltName".into()
        }
        NotValidForName | NotValidForNameContext { .. } => format!("use one of its names in {table}.url"),
        Expired | ExpiredContext { .. } => format!("renew it on the server that {table}.url names"),
        _ => format!("give it, or the certificate of the private CA that issued it, in {table}.ca_cert"),
    };
    format!("the certificate of {place} is not trusted ({cause}): {remedy}")
}
