//! Any SMTP server. It can be neither searched nor asked twice, so all depends on knowing how far a
//! conversation got: before the mail's closing dot, the server cannot have taken it.

mod advice;
mod commands;
mod failure;
mod message;
mod oauth;
mod pool;
mod refusal;
mod server;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use lettre::transport::smtp::client::AsyncSmtpConnection;
use lettre::transport::smtp::response::Response;
use onceword_contracts::{
    AttemptId, Mailbox, ProviderCode, Reason, Reconciliation, RenderedMail, Secret, SubmitOutcome,
};
use onceword_settings::SmtpSettings;
use tokio::time::{Instant, timeout, timeout_at};
use tracing::field::Empty;

use crate::answer::message_id;
use crate::provider::{Adapter, Probed, Reply, Submitted};
use crate::setup::{Setup, SetupError};
use commands::{data, mail_from, rcpt_to};
use failure::Failure;
use message::{Envelope, Message};
use pool::{Pool, Seat, close};
use server::Server;

/// Microsoft 365 allows three for one mailbox.
const DEFAULT_CONNECTIONS: u16 = 3;
/// A kept connection that is slower than this was probably forgotten by a firewall.
const LONGEST_WAIT_ON_KEPT_CONNECTION: Duration = Duration::from_secs(2);

pub struct Smtp {
    server: Server,
    pool: Arc<Pool>,
    max_connections: usize,
    timeout: Duration,
    /// Such as `providers.smtp`.
    table: String,
}

impl Smtp {
    pub fn new(setup: &Setup, smtp: &SmtpSettings) -> Result<Self, SetupError> {
        let max_connections = smtp.max_connections.unwrap_or(DEFAULT_CONNECTIONS).into();
        Ok(Self {
            server: Server::new(setup, smtp)?,
            pool: Pool::new(max_connections),
            max_connections,
            timeout: setup.settings.timeout,
            table: setup.table(),
        })
    }

    async fn send(&self, message: &Message) -> Result<Response, Failure> {
        // Giving up before the mail is written is safe, and giving up after it is not. So the server has at
        // least half of the time for its last answer.
        let write_by = Instant::now() + self.timeout / 2;
        let deadline = Instant::now() + self.timeout;
        // Signup and recovery mail share the connections, so a mail may have to wait for one.
        let seat = timeout(self.timeout / 8, self.pool.seat()).await.or(Err(Failure::NoFreeConnection))?;
        let mut connection = self.begin(&seat, &message.envelope, write_by).await?;
        let sent = async {
            rcpt_to(&mut connection, &message.envelope, write_by).await?;
            data(&mut connection, &message.bytes, write_by, deadline).await
        };
        let sent = sent.await;
        match &sent {
            Ok(_) => seat.keep(connection),
            Err(Failure::Refused(_)) => close(connection, deadline).await,
            Err(_) => {}
        }
        sent
    }

    /// Gives a connection on which `MAIL FROM` was accepted. A server may have closed a kept connection, or
    /// allow only so many mails on one, so any failure there leads to a new connection.
    async fn begin(
        &self,
        seat: &Seat<'_>,
        envelope: &Envelope,
        deadline: Instant,
    ) -> Result<AsyncSmtpConnection, Failure> {
        if let Some(mut kept) = seat.reuse() {
            let soon = Instant::now() + LONGEST_WAIT_ON_KEPT_CONNECTION.min(self.timeout / 8);
            if mail_from(&mut kept, envelope, deadline.min(soon)).await.is_ok() {
                return Ok(kept);
            }
        }
        let mut connection = self.server.connect(&envelope.from, deadline).await?;
        mail_from(&mut connection, envelope, deadline).await?;
        Ok(connection)
    }

    /// Goes as far as `RCPT TO`, on a new connection so that the certificate and the login are tried too.
    async fn rehearse(&self, envelope: &Envelope) -> Result<(), Failure> {
        let deadline = Instant::now() + self.timeout / 2;
        let seat = timeout_at(deadline, self.pool.seat()).await.or(Err(Failure::NoFreeConnection))?;
        if let Some(kept) = seat.reuse() {
            close(kept, deadline).await;
        }
        let mut connection = self.server.connect(&envelope.from, deadline).await?;
        let rehearsed = async {
            mail_from(&mut connection, envelope, deadline).await?;
            rcpt_to(&mut connection, envelope, deadline).await
        };
        let rehearsed = rehearsed.await;
        close(connection, deadline).await;
        rehearsed
    }

    fn describe(&self, failure: &Failure, envelope: &Envelope) -> Submitted {
        let reply = match failure {
            Failure::Refused(refusal) => Some(reply(refusal.status, refusal.text.expose())),
            Failure::TokenServerBusy(reply)
            | Failure::TokenRefused(reply)
            | Failure::RefreshTokenDead(reply) => Some(reply.clone()),
            _ => None,
        };
        let advice = advice::advice(failure, envelope, &self.server, &self.table);
        Submitted { outcome: failure.outcome(envelope), reply, advice }
    }

    fn client_span(&self) -> tracing::Span {
        tracing::info_span!(
            target: "exported",
            "smtp",
            otel.kind = "client",
            otel.status_code = Empty,
            network.protocol.name = "smtp",
            server.address = self.server.host,
            server.port = i64::from(self.server.port),
            "error.type" = Empty,
        )
    }
}

impl Adapter for Smtp {
    fn submit(&self, mail: &RenderedMail, attempt: AttemptId) -> BoxFuture<'_, Submitted> {
        let message = Message::new(mail, attempt, self.server.logs_in());
        Box::pin(async move {
            let span = self.client_span();
            let submitted = match self.send(&message).await {
                Ok(response) => Submitted {
                    // A queue id has no fixed place in the answer. Servers log the Message-ID beside it.
                    outcome: SubmitOutcome::Accepted { provider_message_id: message_id(&message.id) },
                    reply: Some(reply(response.code().into(), &Vec::from_iter(response.message()).join(" "))),
                    advice: None,
                },
                Err(failure) => self.describe(&failure, &message.envelope),
            };
            if let Some(reason) = submitted.outcome.reason() {
                span.record("error.type", reason.as_str()).record("otel.status_code", "error");
            }
            submitted
        })
    }

    fn probe<'a>(&'a self, from: &'a Mailbox) -> BoxFuture<'a, Probed> {
        Box::pin(async {
            let needs_utf8 = !from.address.expose().is_ascii();
            let is_logged_in = self.server.logs_in();
            let envelope =
                Envelope { from: from.address.clone(), to: from.address.clone(), needs_utf8, is_logged_in };
            let passed = Probed { result: Ok(()), reply: None, advice: None };
            let Err(failure) = self.rehearse(&envelope).await else { return passed };
            let Submitted { outcome, reply, advice } = self.describe(&failure, &envelope);
            match outcome {
                // The From address need not have a mailbox.
                SubmitOutcome::Rejected(reason) if reason.blames_recipient() => passed,
                SubmitOutcome::Rejected(_) => {
                    let advice = "it refuses the From address as a recipient, and may refuse others too; try --send-to";
                    Probed { reply, advice: Some(advice.into()), ..passed }
                }
                SubmitOutcome::NotTaken { reason: Reason::Deferred, .. } if reply.is_some() => passed,
                _ => Probed { result: outcome.reason().map_or(Ok(()), Err), reply, advice },
            }
        })
    }

    fn reconciliation(&self) -> Reconciliation {
        Reconciliation::Never
    }

    fn most_calls_at_once(&self) -> usize {
        self.max_connections
    }
}

fn reply(status: u16, text: &str) -> Reply {
    Reply { code: ProviderCode::new(status, refusal::enhanced_status(text)), body: Secret::new(text) }
}
