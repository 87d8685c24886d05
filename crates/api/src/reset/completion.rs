//! `POST /v1/password-reset/completions` and `POST /v1/email-change/completions`. Each revokes the user's link,
//! even if the request is refused: the password or address has changed all the same.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use onceword_contracts::reset::{CompletionAccepted, CompletionRequest, EmailChangeRequest};
use onceword_contracts::signup::Queued;
use onceword_contracts::{Address, MailKind, Problem, Scope, Secret};
use onceword_domain::RequestContent;

use super::tokens;
use crate::audit::{self, Asked};
use crate::failure::{Failure, Result};
use crate::fields;
use crate::http::{Backend, Call};
use crate::replay::Success;
use crate::sending::{Mail, Order, Orders, Placed, Source, TypedMail};

pub async fn complete(call: Call, orders: Data<Orders>) -> Result<HttpResponse> {
    run(&call, &orders, MailKind::PASSWORD_CHANGED).await
}

pub async fn complete_email_change(call: Call, orders: Data<Orders>) -> Result<HttpResponse> {
    run(&call, &orders, MailKind::EMAIL_CHANGED).await
}

async fn run(call: &Call, orders: &Orders, kind: MailKind) -> Result<HttpResponse> {
    let backend = call.backend().await?;
    let revoke_and_notify = async {
        let accepted = |message_id| CompletionAccepted { status: Queued::Queued, message_id };
        let answer = match orders.place(parse(call, &backend, kind)?).await? {
            Placed::Queued { message_id, .. } => Success::new(accepted(Some(message_id))),
            Placed::Skipped => Success::new(accepted(None)),
            Placed::Repeat(earlier) => Success::replay(accepted(earlier.outcome()?)),
        };
        Ok(answer.respond(StatusCode::ACCEPTED))
    };
    let answer = async {
        backend.require(Scope::Reset)?;
        let answer = revoke_and_notify.await;
        if let (Err(Failure::Refused(_)), Some(user_id)) = (&answer, call.lenient_json()["user_id"].as_str())
        {
            tokens::revoke_link_of(&backend.app, &Secret::new(user_id)).await?;
        }
        answer
    };
    audit::record(call, &backend, Asked::Mail(kind), answer.await).await
}

fn parse(call: &Call, backend: &Backend, kind: MailKind) -> Result<Order, Box<Problem>> {
    let app = &backend.app;
    let (route, request, new_email) = if kind == MailKind::EMAIL_CHANGED {
        let EmailChangeRequest { user_id, to, new_email, locale, time_zone, correlation_id } = call.json()?;
        let new_email = fields::address("new_email", &new_email, &app.settings.mail)?;
        let request = CompletionRequest { user_id, to, locale, time_zone, correlation_id };
        ("complete email change", request, Some(new_email))
    } else {
        ("complete reset", call.json()?, None)
    };
    let CompletionRequest { user_id, to, locale, time_zone, correlation_id } = request;
    let key = call.key()?;
    fields::user_id(&user_id)?;
    let typed = TypedMail { to, locale, time_zone, correlation_id, variables: None };
    let mail = Mail { new_email, ..Mail::parse(call, app, kind, typed)? };

    let content = RequestContent::of(&(&user_id, mail.to.canonical(), &mail.locale))
        .and_if_given("new_email", mail.new_email.as_ref().map(Address::canonical).as_ref());
    let key = mail.key(app, (route, &key), content, &mail.id);
    let source = Source::Completion { user_hash: app.index.user(&user_id), route: call.route() };
    Ok(Order::new(backend, mail, key, source))
}
