//! `POST /v1/password-reset/links`: makes a user's one live link, and mails it.

use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use onceword_contracts::reset::{LinkIssued, LinkRequest};
use onceword_contracts::signup::Queued;
use onceword_contracts::{ErrorCode, MailKind, Problem, Scope, Secret};
use onceword_domain::RequestContent;
use onceword_keys::random;

use crate::audit::{self, Asked};
use crate::failure::Result;
use crate::fields;
use crate::http::{Backend, Call};
use crate::links::Link;
use crate::replay::Success;
use crate::sending::{Lifetime, Mail, Order, Orders, Placed, Source, TypedMail};

const KIND: MailKind = MailKind::PASSWORD_RESET;

pub async fn issue(call: Call, orders: Data<Orders>) -> Result<HttpResponse> {
    let backend = call.backend().await?;
    let answer = async {
        backend.require(Scope::Reset)?;
        let order = parse(&call, &backend)?;
        let is_test = backend.app.settings.is_test_recipient(&order.mail.to.address);
        let test_link = order.mail.link.clone().filter(|_| is_test);
        let status = Queued::Queued;
        let answer = match orders.place(order).await? {
            Placed::Queued { message_id, expires_at } => {
                Success::new(LinkIssued { status, message_id, expires_at, test_link })
            }
            Placed::Repeat(earlier) => {
                let expires_at = earlier.at() + Duration::from_secs_f64(earlier.outcome()?);
                Success::replay(LinkIssued {
                    status,
                    message_id: earlier.subject_id(),
                    expires_at,
                    test_link: None,
                })
            }
            Placed::Skipped => unreachable!("only a completion's mail is skipped"),
        };
        Ok(answer.respond(StatusCode::ACCEPTED))
    };
    audit::record(&call, &backend, Asked::Mail(KIND), answer.await).await
}

fn parse(call: &Call, backend: &Backend) -> Result<Order, Box<Problem>> {
    let LinkRequest { user_id, to, locale, time_zone, variables, link_url, correlation_id } = call.json()?;
    let app = &backend.app;
    let key = call.key()?;
    let settings = &app.settings.reset;
    fields::user_id(&user_id)?;
    let mail = Mail::parse(call, app, KIND, TypedMail { to, locale, time_zone, variables, correlation_id })?;
    let page = link_url.as_ref().map(Secret::expose).or(settings.link_url.as_deref());
    let page = page.map(|page| Link::parse("link_url", page)).transpose()?.ok_or_else(|| {
        let setting = app.settings.path("reset.link_url");
        let detail = format!("`link_url` is required, because the setting {setting} is not set.");
        Problem::new(ErrorCode::MissingField, detail).field("link_url")
    });

    let content =
        RequestContent::of(&(&user_id, mail.to.canonical(), &mail.locale, &mail.variables, &link_url));
    let key = mail.key(app, ("issue link", &key), content, &settings.link_ttl.as_secs_f64());
    let token = random::reset_token();
    let link = page.and_then(|page| page.with_token(&app.settings, &token));
    let mail = Mail { link: link.clone().ok(), lifetime: Lifetime::For(settings.link_ttl), ..mail };
    let source = Source::IssuedLink { user_hash: app.index.user(&user_id), user_id, token };
    Ok(Order::new(backend, mail, key, source).unless(link))
}
