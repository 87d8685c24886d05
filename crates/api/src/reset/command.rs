//! `POST /v1/password-reset/emails`: validate, authorize, render, persist. Each step fails in its own way.

use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use onceword_contracts::reset::{ResetCommand, ResetQueued, SCHEMA_VERSION};
use onceword_contracts::signup::Queued;
use onceword_contracts::{ErrorCode, MailContent, MailKind, Mailbox, Problem, Scope, Timestamp, Variables};
use onceword_domain::RequestContent;
use onceword_settings::show_duration;
use onceword_store::messages::{self, COMMAND_ID_CONSTRAINT, NewMessage};
use onceword_store::{Connection, StoreError};
use uuid::Uuid;

use super::limits;
use super::policy::{self, Link};
use crate::app::App;
use crate::audit::{self, Asked};
use crate::compose::NewMail;
use crate::failure::Result;
use crate::fields;
use crate::http::{Backend, Call};
use crate::replay::{APPLICATION, IdempotencyKey, KeyUse, Success};

/// How far the application's clock may be ahead, so that a link of exactly `reset.max_lifetime` passes.
const CLOCK_SKEW: Duration = Duration::from_mins(1);

struct Command {
    id: String,
    message_id: Uuid,
    key: IdempotencyKey,
    template_version: String,
    from: Mailbox,
    to: Mailbox,
    link: Link,
    expires_at: Timestamp,
    locale_wishes: Vec<String>,
    time_zone: Option<String>,
    variables: Variables,
    correlation_id: Option<String>,
    traceparent: Option<String>,
}

pub async fn send(call: Call) -> Result<HttpResponse> {
    let backend = call.backend().await?;
    let answer = async {
        backend.require(Scope::Reset)?;
        let command = validate(&call, &backend)?;
        let _turn = backend
            .app
            .contention
            .turn("queue reset mail", backend.app.index.mailbox(&command.to.address))
            .await?;
        let answer =
            backend.app.transaction("queue reset mail", move |app, conn| command.run(app, conn)).await?;
        if !answer.is_replay {
            backend.app.queued(MailKind::PASSWORD_RESET);
        }
        Ok(answer.respond(StatusCode::ACCEPTED))
    };
    audit::record(&call, &backend, Asked::Command, answer.await).await
}

/// Makes the checks whose result cannot change between a request and its repeat: none depends on time or
/// policy.
fn validate(call: &Call, backend: &Backend) -> Result<Command, Box<Problem>> {
    let request: ResetCommand = call.json()?;
    let app = &backend.app;
    let ResetCommand { command_id, template_version, locale, time_zone, .. } = request;
    fields::command_id(&command_id)?;
    let correlation_id = fields::correlation_id(request.correlation_id)?;
    let key = fields::idempotency_key("idempotency_key", request.idempotency_key.expose().as_bytes())?;
    let from = fields::mailbox("from", &request.from, &app.settings.mail)?;
    let to = fields::mailbox("to", &request.to, &app.settings.mail)?;
    let link = Link::parse("reset_url", request.reset_url.expose())?;
    let expires_at = fields::instant("expires_at", &request.expires_at)?;
    let variables = fields::variables(request.variables, fields::MAX_VARIABLE_CHARS)?;

    let mailboxes = [&from, &to].map(policy::canonical);
    let content = RequestContent::of(&(
        &command_id,
        &template_version,
        mailboxes,
        &link.text,
        expires_at,
        &locale,
        &variables,
    ))
    .and_if_given("correlation_id", correlation_id.as_ref());
    let message_id = Uuid::now_v7();
    Ok(Command {
        key: IdempotencyKey::new(&app.index, "reset command", APPLICATION, &key, content)
            .expecting(message_id, &()),
        id: command_id,
        locale_wishes: call.locale_wishes(locale),
        traceparent: call.traceparent(),
        correlation_id,
        time_zone,
        message_id,
        template_version,
        from,
        to,
        link,
        expires_at,
        variables,
    })
}

impl Command {
    fn run(&self, app: &App, conn: &mut Connection) -> Result<Success<ResetQueued>> {
        let queued =
            |message_id| ResetQueued { status: Queued::Queued, command_id: self.id.clone(), message_id };
        let now = match self.key.claim(conn)? {
            KeyUse::Repeat(earlier) => return Ok(Success::replay(queued(earlier.subject_id()))),
            KeyUse::First { now } => now,
        };
        self.check_expiry(app, now)?;
        if messages::command_exists(conn, &app.name, &self.id)? {
            return Err(command_id_reused().into());
        }
        policy::authorize_sender(&app.settings.identity, &self.from)?;
        self.link.authorize(&app.settings.identity)?;
        let message = self.render(app, conn, now)?;
        let live_until = |conn: &mut Connection| limits::last_link_expiry(conn, &self.to.address, &message);
        limits::admit_reset(app, conn, (&self.to.address, &message), live_until)?;
        match app.enqueue(conn, &message, &self.to.address) {
            // A command of the same id, under another key, has committed since the check above.
            Err(StoreError::Duplicate(name)) if name == COMMAND_ID_CONSTRAINT => {
                Err(command_id_reused().into())
            }
            written => Ok(written.map(|()| Success::new(queued(message.id)))?),
        }
    }

    fn check_expiry(&self, app: &App, now: Timestamp) -> Result<(), Box<Problem>> {
        let refuse = |code, detail| Err(Problem::new(code, detail).field("expires_at"));
        let max_lifetime = app.settings.reset.max_lifetime;
        if self.expires_at <= now {
            refuse(ErrorCode::LinkExpired, format!("`expires_at` is not in the future: it is now {now}."))
        } else if self.expires_at > now + max_lifetime + CLOCK_SKEW {
            let limit = show_duration(max_lifetime);
            let detail = format!("`expires_at` is further off than reset.max_lifetime ({limit}) allows.");
            refuse(ErrorCode::LinkLifetimeTooLong, detail)
        } else {
            Ok(())
        }
    }

    fn render(&self, app: &App, conn: &mut Connection, now: Timestamp) -> Result<NewMessage> {
        let template =
            app.template(conn, MailKind::PASSWORD_RESET, &self.template_version)?.ok_or_else(|| {
                let detail =
                    "No password_reset template has this version. `onceword templates list` shows them.";
                Problem::new(ErrorCode::UnknownTemplateVersion, detail).field("template_version")
            })?;
        let message = app.compose(NewMail {
            message_id: self.message_id,
            template: &template,
            locale: app.locale(&template, &self.locale_wishes),
            time_zone: self.time_zone.as_deref(),
            from: &self.from,
            to: &self.to,
            content: MailContent::PasswordReset { reset_url: self.link.text.clone() },
            variables: self.variables.clone(),
            only_newest_link: false,
            now,
            expires_at: self.expires_at,
            correlation_id: self.correlation_id.clone(),
            traceparent: self.traceparent.clone(),
        })?;
        Ok(NewMessage { command_id: Some(self.id.clone()), schema_version: Some(SCHEMA_VERSION), ..message })
    }
}

fn command_id_reused() -> Box<Problem> {
    let detail = "A command of this id was accepted under another idempotency key, or over 24 hours ago.";
    Problem::new(ErrorCode::CommandIdReused, detail).field("command_id")
}
