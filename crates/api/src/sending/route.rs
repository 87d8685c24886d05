//! `POST /v1/messages`: mails a code, link or notice that the caller made.

use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use onceword_contracts::send::{MessageQueued, MessageRequest};
use onceword_contracts::signup::Queued;
use onceword_contracts::{ErrorCode, GivenCode, MailKind, Problem, Scope, Secret};
use onceword_domain::RequestContent;

use super::draft::check_life;
use super::{Lifetime, Mail, Order, Orders, Source, TypedMail};
use crate::audit::{self, Asked};
use crate::failure::Result;
use crate::fields;
use crate::http::{Backend, Call};
use crate::links::Link;

pub async fn send(call: Call, orders: Data<Orders>) -> Result<HttpResponse> {
    let backend = call.backend().await?;
    let answer = async {
        backend.require(Scope::Send)?;
        let placed = orders.place(parse(&call, &backend)?).await?;
        let answer = placed.answer(|message_id| MessageQueued { status: Queued::Queued, message_id });
        Ok(answer.respond(StatusCode::ACCEPTED))
    };
    audit::record(&call, &backend, Asked::Message, answer.await).await
}

/// For the admission, which comes before the request is parsed.
pub fn kind_in(body: &[u8]) -> Option<MailKind> {
    #[derive(serde::Deserialize)]
    struct Body {
        kind: String,
    }
    serde_json::from_slice::<Body>(body).ok()?.kind.parse().ok()
}

fn parse(call: &Call, backend: &Backend) -> Result<Order, Box<Problem>> {
    let request: MessageRequest = call.json()?;
    let MessageRequest { to, locale, time_zone, mut variables, correlation_id, .. } = request;
    let app = &backend.app;
    let key = key(call, request.idempotency_key)?;
    let kind = backend.controls.parse_kind(&request.kind)?;
    // Whoever breaks into an account can choose these two, so neither may stop its mail.
    let mut take = |name| variables.as_mut()?.remove(name)?;
    let name = take("name").map(|name| Secret::new(name.expose().trim()));
    let name = name.filter(|name| fields::is_one_line(name, fields::MAX_VARIABLE_CHARS));
    let new_email = take("new_email");
    let mut mail =
        Mail::parse(call, app, kind, TypedMail { to, locale, time_zone, variables, correlation_id })?;
    mail.variables.extend(name.map(|name| ("name".to_owned(), name)));
    mail.show_new_email(app, new_email);
    let link = request.link.map(|link| Link::parse("link", link.expose())).transpose()?;
    let code = request.code.map(|code| GivenCode::parse(code.expose())).transpose();
    let expires_at = request.expires_at.map(|typed| fields::instant("expires_at", &typed)).transpose()?;
    let expires_in = request.expires_in.map(seconds).transpose()?;
    let mail = Mail {
        code: code.map_err(|rule| Problem::invalid_field("code", rule))?,
        link: link.as_ref().map(|link| link.text.clone()),
        lifetime: match (expires_at, expires_in) {
            (Some(_), Some(_)) => {
                return Err(Problem::invalid_field("expires_in", "cannot go with `expires_at`"));
            }
            (Some(end), None) => Lifetime::Until(end),
            (None, Some(life)) => Lifetime::For(life),
            (None, None) => Lifetime::Unstated,
        },
        client_ip: request.client_ip.as_ref().map(fields::client_ip).transpose()?,
        template_version: request.template_version,
        ..mail
    };

    let content = RequestContent::of(&(
        (kind, mail.to.canonical(), &mail.template_version),
        (mail.code.as_ref().map(GivenCode::expose), &mail.link, expires_at, expires_in),
        (&mail.locale, &mail.variables, mail.new_email.as_ref().map(|it| it.canonical()), mail.client_ip),
    ));
    let key = mail.key(app, ("send message", &key), content, &());
    Ok(Order::new(backend, mail, key, Source::Message)
        .unless(expires_in.map_or(Ok(()), |life| check_life(app, kind, "expires_in", life)))
        .unless(link.map(|link| link.authorize(&app.settings)).transpose()))
}

fn key(call: &Call, field: Option<Secret>) -> Result<Secret, Box<Problem>> {
    let Some(field) = field else { return call.key() };
    let key = fields::idempotency_key("idempotency_key", field.expose().as_bytes())?;
    if call.optional_key()?.is_some_and(|header| header != key) {
        return Err(Problem::invalid_field("idempotency_key", "differs from the header Idempotency-Key"));
    }
    Ok(key)
}

/// Rounded down to the microseconds that the database keeps.
fn seconds(given: f64) -> Result<Duration, Box<Problem>> {
    match (given * 1e6) as u64 {
        0 => {
            Err(Problem::new(ErrorCode::LinkExpired, "`expires_in` must be above 0 seconds.")
                .field("expires_in"))
        }
        microseconds => Ok(Duration::from_micros(microseconds)),
    }
}
