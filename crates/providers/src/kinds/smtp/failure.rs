//! The ways in which a conversation with the server ends badly, and what each means for the mail.

use onceword_contracts::SubmitOutcome::{AccountRefused, NotTaken, Rejected, Unknown};
use onceword_contracts::{Reason, SubmitOutcome};

use super::message::Envelope;
use super::refusal::{Cause, Refusal};
use crate::provider::Reply;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SmtpStage {
    /// The server's first line, and `EHLO`.
    Greeting,
    /// `STARTTLS`, or TLS from the start.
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
    /// No connection was free, or the caller took the mail back.
    NotStarted,
    NoTokenServer(Reason),
    TokenServerBusy(Reply),
    TokenRefused(Reply),
    RefreshTokenDead(Reply),
}

impl Failure {
    /// Whether this is how a server refuses one connection too many.
    pub fn turns_connection_away(&self) -> bool {
        match self {
            Self::Refused(Refusal { stage, answer, .. }) => match answer.status {
                432 => *stage != SmtpStage::Login,
                421 => *stage != SmtpStage::RcptTo,
                _ => *stage == SmtpStage::Greeting,
            },
            Self::Silence(stage) | Self::BrokeOff(stage) => *stage <= SmtpStage::StartTls,
            Self::Unreachable(_) => true,
            _ => false,
        }
    }

    /// See [`crate::Submitted::is_proven`].
    pub fn is_proven(&self, envelope: &Envelope) -> bool {
        match self {
            Self::Silence(stage) | Self::BrokeOff(stage) => {
                !matches!(stage, SmtpStage::RcptTo | SmtpStage::Data)
            }
            Self::Refused(refusal) => refusal.is_proven(envelope),
            _ => true,
        }
    }

    pub fn outcome(&self, envelope: &Envelope) -> SubmitOutcome {
        let not_taken = |reason| NotTaken { reason, retry_after: None };
        match self {
            Self::Silence(SmtpStage::EndOfData) => Unknown(Reason::Timeout),
            Self::BrokeOff(SmtpStage::EndOfData) => Unknown(Reason::ConnectionLost),
            Self::Silence(SmtpStage::RcptTo | SmtpStage::Data) => not_taken(Reason::RecipientDomainFailing),
            Self::Silence(_) => not_taken(Reason::Timeout),
            Self::BrokeOff(_) => not_taken(Reason::ConnectionLost),
            Self::Unreachable(_) | Self::Tls(_) | Self::NoTokenServer(_) | Self::TokenServerBusy(_) => {
                not_taken(Reason::ConnectionFailed)
            }
            Self::NotStarted => not_taken(Reason::NotStarted),
            Self::NoStartTls | Self::NoLogin | Self::NoLoginInTheClear => {
                AccountRefused(Reason::ProviderMisconfigured)
            }
            Self::LoginUnfinished | Self::TokenRefused(_) | Self::RefreshTokenDead(_) => {
                AccountRefused(Reason::CredentialsRefused)
            }
            Self::NoUtf8 => Rejected(Reason::InvalidMessage),
            Self::Refused(refusal) => match refusal.cause(envelope) {
                Cause::Throttled => not_taken(Reason::RateLimited),
                Cause::ServerForNow => not_taken(Reason::ProviderUnavailable),
                Cause::MailForNow => not_taken(Reason::Deferred),
                Cause::Relaying => not_taken(Reason::RelayDenied),
                Cause::Login => AccountRefused(Reason::CredentialsRefused),
                Cause::Blocked => AccountRefused(Reason::AccountBlocked),
                Cause::Encryption | Cause::Client => AccountRefused(Reason::ProviderMisconfigured),
                Cause::Quota => AccountRefused(Reason::QuotaExhausted),
                Cause::Sender => AccountRefused(Reason::SenderNotVerified),
                Cause::Mail(reason) => Rejected(reason),
            },
        }
    }
}
