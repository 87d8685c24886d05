//! `POST /v1/password-reset/emails`: mails a link that the application made, from the sender that it names.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use onceword_contracts::reset::{ResetCommand, ResetQueued};
use onceword_contracts::signup::Queued;
use onceword_contracts::{ErrorCode, MailKind, Mailbox, Problem, Scope};
use onceword_domain::RequestContent;
use onceword_settings::IdentitySettings;

use crate::audit::{self, Asked};
use crate::failure::Result;
use crate::fields;
use crate::http::{Backend, Call};
use crate::links::Link;
use crate::sending::{Lifetime, Mail, Order, Orders, Source, TypedMail};

pub async fn send(call: Call, orders: Data<Orders>) -> Result<HttpResponse> {
    let backend = call.backend().await?;
    let answer = async {
        backend.require(Scope::Reset)?;
        let command: ResetCommand = call.json()?;
        let command_id = command.command_id.clone();
        let placed = orders.place(parse(&call, &backend, command)?).await?;
        let answer =
            placed.answer(|message_id| ResetQueued { status: Queued::Queued, command_id, message_id });
        Ok(answer.respond(StatusCode::ACCEPTED))
    };
    audit::record(&call, &backend, Asked::Command, answer.await).await
}

fn parse(call: &Call, backend: &Backend, command: ResetCommand) -> Result<Order, Box<Problem>> {
    let ResetCommand {
        command_id, template_version, to, locale, time_zone, variables, correlation_id, ..
    } = command;
    let app = &backend.app;
    fields::command_id(&command_id)?;
    let key = fields::idempotency_key("idempotency_key", command.idempotency_key.expose().as_bytes())?;
    let from = fields::mailbox("from", &command.from, &app.settings.mail)?;
    let typed = TypedMail { to, locale, time_zone, variables, correlation_id };
    let mail = Mail::parse(call, app, MailKind::PASSWORD_RESET, typed)?;
    let link = Link::parse("reset_url", command.reset_url.expose())?;
    let expires_at = fields::instant("expires_at", &command.expires_at)?;

    let content = RequestContent::of(&(
        &command_id,
        &template_version,
        [from.canonical(), mail.to.canonical()],
        &link.text,
        expires_at,
        &mail.locale,
        &mail.variables,
    ));
    let key = mail.key(app, ("reset command", &key), content, &());
    let allowed = authorize_sender(&app.settings.identity, &from).and(link.authorize(&app.settings));
    let mail = Mail {
        link: Some(link.text),
        lifetime: Lifetime::Until(expires_at),
        template_version: Some(template_version),
        ..mail
    };
    Ok(Order::new(backend, mail, key, Source::Command { id: command_id, from }).unless(allowed))
}

fn authorize_sender(identity: &IdentitySettings, from: &Mailbox) -> Result<(), Box<Problem>> {
    if identity.allows_sender(from) {
        return Ok(());
    }
    let detail = "`from` must be at a domain that the setting identity.sender_domains lists.";
    Err(Problem::new(ErrorCode::SenderDomainNotAllowed, detail).field("from"))
}
