//! Any SMTP server. It can be neither searched nor asked twice, so all depends on knowing how far a
//! conversation got: before the mail's closing dot, the server cannot have taken it.

mod advice;
mod conversation;
mod failure;
mod link;
mod login;
mod message;
mod oauth;
mod pool;
mod refusal;
mod returned;
mod server;
mod tls;

use futures_util::future::BoxFuture;
use onceword_contracts::{Address, AttemptId, Mailbox, Reason, Reconciliation, RenderedMail, SubmitOutcome};
use onceword_settings::SmtpSettings;
use tracing::field::Empty;

use crate::answer::message_id;
use crate::provider::{Adapter, Probed, Reply, Submitted};
use crate::setup::{Setup, SetupError};
use conversation::Conversations;
use failure::Failure;
use link::Answer;
use message::{Envelope, Message};
use pool::Pool;
use refusal::{Extent, Refusal};
pub use returned::read_returned_mail;
use server::Server;

pub struct Smtp {
    conversations: Conversations,
    return_path: Option<Address>,
    /// Such as `providers.smtp`.
    table: String,
}

impl Smtp {
    pub fn new(setup: &Setup, smtp: &SmtpSettings) -> Result<Self, SetupError> {
        let conversations = Conversations {
            server: Server::new(setup, smtp)?,
            pool: Pool::new(smtp.max_connections.map(usize::from)),
            timeout: setup.settings.timeout,
        };
        let return_path = smtp.return_path.as_ref().map(|mailbox| mailbox.address.clone());
        Ok(Self { conversations, return_path, table: setup.table() })
    }

    fn envelope(&self, from: &Address, to: &Address) -> Envelope {
        let from = self.return_path.as_ref().unwrap_or(from);
        Envelope {
            needs_utf8: !from.expose().is_ascii() || !to.expose().is_ascii(),
            from: from.clone(),
            to: to.clone(),
            is_logged_in: self.conversations.server.logs_in(),
        }
    }

    fn describe(&self, failure: &Failure, envelope: &Envelope) -> Submitted {
        let reply = match failure {
            Failure::Refused(refusal) => Some(reply(&refusal.answer)),
            Failure::TokenServerBusy(reply)
            | Failure::TokenRefused(reply)
            | Failure::RefreshTokenDead(reply) => Some(reply.clone()),
            _ => None,
        };
        let advice = advice::advice(failure, envelope, &self.conversations.server, &self.table);
        Submitted {
            outcome: failure.outcome(envelope),
            is_proven: failure.is_proven(envelope),
            reply,
            advice,
        }
    }

    fn client_span(&self) -> tracing::Span {
        tracing::info_span!(
            target: "exported",
            "smtp",
            otel.kind = "client",
            otel.status_code = Empty,
            network.protocol.name = "smtp",
            server.address = self.conversations.server.host,
            server.port = i64::from(self.conversations.server.port),
            "error.type" = Empty,
        )
    }
}

impl Adapter for Smtp {
    fn submit<'a>(
        &'a self,
        mail: &RenderedMail,
        attempt: AttemptId,
        may_hand_over: BoxFuture<'a, bool>,
    ) -> BoxFuture<'a, Submitted> {
        let message = Message::new(mail, attempt, self.envelope(&mail.from.address, &mail.to.address));
        Box::pin(async move {
            let span = self.client_span();
            let submitted = match self.conversations.send(&message, may_hand_over).await {
                Ok(answer) => Submitted {
                    outcome: SubmitOutcome::Accepted {
                        provider_message_id: message_id(queue_id(&answer).unwrap_or(&message.id)),
                    },
                    is_proven: true,
                    reply: Some(reply(&answer)),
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
            let envelope = self.envelope(&from.address, &from.address);
            let passed = Probed { result: Ok(()), reply: None, advice: None };
            let Err(failure) = self.conversations.rehearse(&envelope).await else { return passed };
            let Submitted { outcome, reply, advice, .. } = self.describe(&failure, &envelope);
            match failure {
                // The From address need not have a mailbox.
                Failure::Refused(Refusal { extent: Extent::Recipient, .. }) => passed,
                Failure::Refused(Refusal { extent, .. })
                    if extent != Extent::Everybody || outcome.reason() == Some(Reason::Deferred) =>
                {
                    let advice = "it refuses the From address as a recipient, and may refuse others too; try --send-to";
                    Probed { reply, advice: Some(advice.into()), ..passed }
                }
                _ => Probed { result: outcome.reason().map_or(Ok(()), Err), reply, advice },
            }
        })
    }

    fn reconciliation(&self) -> Reconciliation {
        Reconciliation::Never
    }

    /// On each connection, one mail can begin while the one before waits for its last answer.
    fn most_calls_at_once(&self) -> Option<usize> {
        Some(self.conversations.pool.limit() * 2)
    }
}

fn reply(answer: &Answer) -> Reply {
    Reply { code: refusal::code_of(answer), body: answer.text.clone() }
}

/// As Postfix and Exim word it. Other servers log the Message-ID beside theirs.
fn queue_id(answer: &Answer) -> Option<&str> {
    let (_, rest) =
        ["queued as ", "OK id="].into_iter().find_map(|words| answer.text.expose().split_once(words))?;
    rest.split_whitespace().next()
}
