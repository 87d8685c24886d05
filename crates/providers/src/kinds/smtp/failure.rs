//! The ways in which a conversation with the server ends badly, and what each means for the mail.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use lettre::transport::smtp::Error;
use onceword_contracts::SubmitOutcome::{AccountRefused, NotTaken, Rejected, Unknown};
use onceword_contracts::{Reason, SubmitOutcome};
use tokio::time::{Instant, timeout_at};

use super::message::Envelope;
use super::refusal::{Refusal, Scope};
use crate::provider::Reply;

/// SMTP has no `Retry-After`. A pause also makes the sender begin again with one call at a time.
const PAUSE_WHEN_THROTTLED: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SmtpStage {
    /// Connecting, any TLS from the start, the server's first line and `EHLO`.
    Greeting,
    StartTls,
    Login,
    MailFrom,
    RcptTo,
    /// `DATA`, and the mail without its last line.
    Data,
    /// From the moment at which the closing dot may have left. Only now can the server have taken the mail.
    EndOfData,
}

pub enum Failure {
    Refused(Refusal),
    Silence(SmtpStage),
    /// The connection ended, or what came over it was not SMTP.
    BrokeOff(SmtpStage),
    /// With the system's words for the cause.
    Unreachable(String),
    Tls(rustls::Error),
    NoStartTls,
    NoLogin,
    /// It offers no login as it is, and the settings forbid the STARTTLS that it offers.
    NoLoginInTheClear,
    /// It went on asking after the credentials were given, which is how Gmail refuses a token.
    LoginUnfinished,
    NoUtf8,
    NoFreeConnection,
    NoTokenServer(Reason),
    TokenServerBusy(Reply),
    TokenRefused(Reply),
    RefreshTokenDead(Reply),
}

/// lettre has no deadline for anything but the TCP connection.
pub async fn within<T>(
    deadline: Instant,
    step: SmtpStage,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Failure> {
    timeout_at(deadline, work)
        .await
        .or(Err(Failure::Silence(step)))?
        .map_err(|error| Failure::of(step, &error))
}

impl Failure {
    fn of(step: SmtpStage, error: &Error) -> Self {
        if let Some(status) = error.status() {
            let text = error.source().map(ToString::to_string).unwrap_or_default();
            return Self::Refused(Refusal::new(step, status.into(), text));
        }
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        let Some(cause) = causes.find_map(|cause| cause.downcast_ref::<io::Error>()) else {
            return if step == SmtpStage::Login && error.is_client() {
                Self::LoginUnfinished
            } else {
                Self::BrokeOff(step)
            };
        };
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        let was_connected = matches!(cause.kind(), BrokenPipe | ConnectionReset | UnexpectedEof);
        match cause.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
            Some(tls) if step <= SmtpStage::StartTls => Self::Tls(tls.clone()),
            _ if step == SmtpStage::Greeting && !was_connected => Self::Unreachable(cause.to_string()),
            _ => Self::BrokeOff(step),
        }
    }

    /// The same failure, for one that turned out to have come at `later`.
    pub fn at(self, later: SmtpStage) -> Self {
        match self {
            Self::Silence(_) => Self::Silence(later),
            Self::BrokeOff(_) => Self::BrokeOff(later),
            other => other,
        }
    }

    pub fn outcome(&self, envelope: &Envelope) -> SubmitOutcome {
        let not_taken = |reason| NotTaken { reason, retry_after: None };
        match self {
            Self::Silence(SmtpStage::EndOfData) => Unknown(Reason::Timeout),
            Self::BrokeOff(SmtpStage::EndOfData) => Unknown(Reason::ConnectionLost),
            // Servers look the recipient up here, and one whose DNS is dead must not count against the server.
            Self::Silence(SmtpStage::RcptTo) => not_taken(Reason::Deferred),
            Self::Silence(_) => not_taken(Reason::Timeout),
            Self::BrokeOff(_) => not_taken(Reason::ConnectionLost),
            Self::Unreachable(_) | Self::Tls(_) | Self::NoTokenServer(_) | Self::TokenServerBusy(_) => {
                not_taken(Reason::ConnectionFailed)
            }
            Self::NoFreeConnection => not_taken(Reason::RateLimited),
            Self::NoStartTls | Self::NoLogin | Self::NoLoginInTheClear => {
                AccountRefused(Reason::ProviderMisconfigured)
            }
            Self::LoginUnfinished | Self::TokenRefused(_) | Self::RefreshTokenDead(_) => {
                AccountRefused(Reason::CredentialsRefused)
            }
            Self::NoUtf8 => Rejected(Reason::InvalidMessage),
            Self::Refused(refusal) => match refusal.scope(envelope) {
                Scope::Throttled => {
                    NotTaken { reason: Reason::RateLimited, retry_after: Some(PAUSE_WHEN_THROTTLED) }
                }
                Scope::ServerForNow => not_taken(Reason::ProviderUnavailable),
                Scope::MailForNow => not_taken(Reason::Deferred),
                Scope::Relaying => not_taken(Reason::RelayDenied),
                Scope::Login => AccountRefused(Reason::CredentialsRefused),
                Scope::Blocked => AccountRefused(Reason::AccountBlocked),
                Scope::Encryption | Scope::Client => AccountRefused(Reason::ProviderMisconfigured),
                Scope::Quota => AccountRefused(Reason::QuotaExhausted),
                Scope::Sender => AccountRefused(Reason::SenderNotVerified),
                Scope::Mail(reason) => Rejected(reason),
            },
        }
    }
}
