//! `POST /v1/password-reset/completions` and `POST /v1/email-change/completions`. Each revokes the user's link,
//! even if the request is refused: the password or address has changed all the same.

use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use onceword_contracts::reset::{CompletionAccepted, CompletionRequest, EmailChangeRequest};
use onceword_contracts::signup::Queued;
use onceword_contracts::{MailContent, MailKind, Mailbox, Problem, Reason, Scope, Secret, Timestamp};
use onceword_domain::RequestContent;
use onceword_domain::quotas::Counter;
use onceword_store::messages::NewMessage;
use onceword_store::{Connection, reset_links};
use uuid::Uuid;

use super::{limits, policy, tokens};
use crate::app::App;
use crate::audit::{self, Asked};
use crate::compose::NewMail;
use crate::controls::Controls;
use crate::failure::{Failure, Result};
use crate::fields;
use crate::http::{Backend, Call};
use crate::replay::{APPLICATION, IdempotencyKey, KeyUse, Success};

const NOTICE_TTL: Duration = Duration::from_hours(24);

/// What differs between the two routes.
struct Change {
    /// Names the route in idempotency keys, so it is a stored format.
    name: &'static str,
    counter: Counter,
    notice: MailContent,
    /// Compared as well, to tell a repeat from another request.
    new_email: Option<Secret>,
    request: CompletionRequest,
}

struct Completion {
    name: &'static str,
    counter: Counter,
    notice: MailContent,
    message_id: Uuid,
    /// Remembers the message's id, or none when the quota skipped the mail.
    key: IdempotencyKey,
    user_hash: Vec<u8>,
    to: Mailbox,
    locale_wishes: Vec<String>,
    time_zone: Option<String>,
    controls: Arc<Controls>,
    route: String,
    correlation_id: Option<String>,
    traceparent: Option<String>,
}

pub async fn complete(call: Call) -> Result<HttpResponse> {
    run(&call, MailKind::PASSWORD_CHANGED, |_| {
        let counter = Counter::Notice;
        let notice = MailContent::PasswordChanged;
        Ok(Change { name: "complete reset", counter, notice, new_email: None, request: call.json()? })
    })
    .await
}

pub async fn complete_email_change(call: Call) -> Result<HttpResponse> {
    run(&call, MailKind::EMAIL_CHANGED, |app| {
        let EmailChangeRequest { user_id, to, new_email, locale, time_zone, correlation_id } = call.json()?;
        let new_email = fields::address("new_email", &new_email, &app.settings.mail)?;
        Ok(Change {
            name: "complete email change",
            counter: Counter::EmailChangeNotice,
            notice: MailContent::EmailChanged { new_email_hint: new_email.masked() },
            new_email: Some(new_email.canonical()),
            request: CompletionRequest { user_id, to, locale, time_zone, correlation_id },
        })
    })
    .await
}

async fn run(
    call: &Call,
    kind: MailKind,
    read: impl FnOnce(&App) -> Result<Change, Box<Problem>>,
) -> Result<HttpResponse> {
    let backend = call.backend().await?;
    let answer = async {
        backend.require(Scope::Reset)?;
        let answer = revoke_and_notify(call, &backend, kind, read(&backend.app)).await;
        if let (Err(Failure::Refused(_)), Some(user_id)) = (&answer, call.lenient_json()["user_id"].as_str())
        {
            tokens::revoke_link_of(&backend.app, &Secret::new(user_id)).await?;
        }
        answer
    };
    audit::record(call, &backend, Asked::Mail(kind), answer.await).await
}

async fn revoke_and_notify(
    call: &Call,
    backend: &Backend,
    kind: MailKind,
    change: Result<Change, Box<Problem>>,
) -> Result<HttpResponse> {
    let completion = validate(call, backend, change?)?;
    let _turn = backend.app.contention.turn(completion.name, &completion.user_hash).await?;
    let answer = backend.app.transaction(completion.name, move |app, conn| completion.run(app, conn)).await?;
    if !answer.is_replay && answer.body.message_id.is_some() {
        backend.app.queued(kind);
    }
    Ok(answer.respond(StatusCode::ACCEPTED))
}

fn validate(call: &Call, backend: &Backend, change: Change) -> Result<Completion, Box<Problem>> {
    let Change { name, counter, notice, new_email, request } = change;
    let CompletionRequest { user_id, to, locale, time_zone, correlation_id } = request;
    let app = &backend.app;
    let key = call.key()?;
    let message_id = Uuid::now_v7();
    fields::user_id(&user_id)?;
    let correlation_id = fields::correlation_id(correlation_id)?;
    let to = fields::mailbox("to", &to, &app.settings.mail)?;
    let content = RequestContent::of(&(&user_id, policy::canonical(&to), &locale))
        .and_if_given("new_email", new_email.as_ref())
        .and_if_given("correlation_id", correlation_id.as_ref());
    let key = IdempotencyKey::new(&app.index, name, APPLICATION, &key, content);
    Ok(Completion {
        key: key.expecting(message_id, &message_id),
        user_hash: app.index.user(&user_id),
        locale_wishes: call.locale_wishes(locale),
        route: call.route(),
        traceparent: call.traceparent(),
        correlation_id,
        name,
        counter,
        notice,
        time_zone,
        message_id,
        to,
        controls: backend.controls.clone(),
    })
}

impl Completion {
    fn run(&self, app: &App, conn: &mut Connection) -> Result<Success<CompletionAccepted>> {
        let accepted = |message_id| CompletionAccepted { status: Queued::Queued, message_id };
        let now = match self.key.claim(conn)? {
            KeyUse::Repeat(earlier) => return Ok(Success::replay(accepted(earlier.outcome()?))),
            KeyUse::First { now } => now,
        };
        let revoked = reset_links::remove(conn, &self.user_hash)?;
        let notice = self.notice(app, conn, now)?;
        let message_id = self.queue(app, conn, notice)?;
        if let Some(link) = revoked {
            app.withdraw(conn, link.message_id, Reason::Revoked)?;
        }
        Ok(Success::new(accepted(message_id)))
    }

    /// Gives the notice's id, or `None` if the address's quota keeps it from being sent.
    fn queue(&self, app: &App, conn: &mut Connection, mut notice: NewMessage) -> Result<Option<Uuid>> {
        match limits::admit_notice(app, conn, self.counter, &self.to.address, &mut notice) {
            Ok(()) => {
                app.enqueue(conn, &notice, &self.to.address)?;
                Ok(Some(notice.id))
            }
            Err(Failure::Refused(limited)) => {
                audit::record_withheld(app, conn, &self.route, &self.to.address, &limited)?;
                self.key.remember(conn, &None::<Uuid>)?;
                Ok(None)
            }
            Err(failure) => Err(failure),
        }
    }

    fn notice(&self, app: &App, conn: &mut Connection, now: Timestamp) -> Result<NewMessage> {
        let template = app.chosen_template(conn, &self.controls, self.notice.kind(), &self.to.address)?;
        Ok(app.compose(NewMail {
            message_id: self.message_id,
            template: &template,
            locale: app.locale(&template, &self.locale_wishes),
            time_zone: self.time_zone.as_deref(),
            from: &app.sender,
            to: &self.to,
            content: self.notice.clone(),
            variables: Default::default(),
            only_newest_link: false,
            now,
            expires_at: now + NOTICE_TTL,
            correlation_id: self.correlation_id.clone(),
            traceparent: self.traceparent.clone(),
        })?)
    }
}
