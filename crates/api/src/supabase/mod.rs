//! `POST /v1/hooks/supabase`: Supabase Auth's Send Email Hook.
//!
//! Supabase calls it while the person waits, and stores the new token only if the call succeeds. So a mail that was
//! refused must never be answered as a success: the person's last link would end, with no new one on its way.

mod payload;

use actix_web::HttpResponse;
use actix_web::body::BoxBody;
use actix_web::http::StatusCode;
use actix_web::http::header::{CONTENT_TYPE, HeaderValue};
use actix_web::web::Data;
use anyhow::Context;
use onceword_contracts::{ErrorCode, GivenCode, MailKind, Problem, Secret};
use onceword_domain::RequestContent;
use onceword_providers::HookSecrets;
use onceword_settings::{AppSettings, SecretSetting, Shown, SupabaseSettings};
use serde_json::json;
use url::Url;

use self::payload::{Payload, Wanted};
use crate::audit::{self, Asked};
use crate::failure::{Failure, Result};
use crate::fields;
use crate::http::{Backend, Call};
use crate::sending::{Lifetime, Mail, Order, Orders, Source, TypedMail};

/// `None` if the application has no such hook.
pub fn secrets(app: &AppSettings) -> anyhow::Result<Option<HookSecrets>> {
    let settings = &app.hooks.supabase;
    if settings.verify_url.is_none() {
        return Ok(None);
    }
    let setting = app.path("hooks.supabase.secret");
    let secrets = HookSecrets::parse(&SecretSetting::require(&settings.secret, &setting)?);
    let rule =
        "must be the hook's secret as Supabase shows it: v1,whsec_ and then at least 24 bytes in base64";
    secrets.map(Some).with_context(|| format!("the setting {setting} {rule}"))
}

/// For the admission, which comes before the request is checked.
pub fn kind_in(body: &[u8]) -> Option<MailKind> {
    Some(Payload::parse(body).ok()?.mails().ok()?.first()?.kind)
}

pub async fn receive(call: Call, orders: Data<Orders>) -> Result<HttpResponse> {
    let backend = call.supabase().await?;
    let mut asked = Asked::Hook(None);
    let answer = async {
        let payload = Payload::parse(call.body()?)?;
        // All are checked before the first is sent.
        let mut parsed = Vec::new();
        for (number, wanted) in payload.mails()?.into_iter().enumerate() {
            let about = Some((wanted.kind, wanted.to.clone()));
            asked = Asked::Hook(about.clone());
            parsed.push((about, parse(&call, &backend, &payload, number, wanted)?));
        }
        for (about, order) in parsed {
            asked = Asked::Hook(about);
            orders.place(order).await?;
        }
        Ok(HttpResponse::Ok().json(json!({})))
    };
    let answer = answer.await;
    audit::record(&call, &backend, asked, answer).await.or_else(for_the_person)
}

fn parse(
    call: &Call,
    backend: &Backend,
    payload: &Payload,
    number: usize,
    wanted: Wanted,
) -> Result<Order, Box<Problem>> {
    let app = &backend.app;
    let settings = &app.settings.hooks.supabase;
    let variables = wanted.variable.map(|(name, word)| [(name.to_owned(), Some(Secret::new(word)))].into());
    let typed = TypedMail {
        to: wanted.to,
        locale: payload.locale(&settings.locale_key),
        time_zone: None,
        variables,
        correlation_id: payload.id().and_then(|id| fields::correlation_id(Some(id.to_owned())).ok()?),
    };
    let code = wanted.code.map(|code| GivenCode::parse(code.expose())).transpose();
    let code = code.map_err(|rule| Problem::invalid_field("email_data.token", rule))?;
    let link = wanted.hash.and_then(|hash| link(settings, payload, &hash));
    let (code, link) = match settings.show_only.filter(|_| code.is_some() && link.is_some()) {
        Some(Shown::Code) => (code, None),
        Some(Shown::Link) => (None, link),
        None => (code, link),
    };
    let expiry = settings.otp_expiry.filter(|_| code.is_some() || link.is_some());
    let mut mail = Mail {
        lifetime: expiry.map_or(Lifetime::Unstated, Lifetime::For),
        client_ip: payload.client_ip().and_then(crate::spellings::ip_address),
        code,
        link,
        ..Mail::parse(call, app, wanted.kind, typed)?
    };
    mail.show_new_email(app, wanted.new_email);
    // The header `webhook-id` is new on each try. The body stays the same, and in older releases has no id.
    let key = Secret::new(payload.id().unwrap_or(&String::from_utf8_lossy(call.body()?)));
    let content = RequestContent::of(&(mail.kind, mail.to.canonical()));
    let key = mail.key(app, (&format!("supabase hook {number}"), &key), content, &());
    Ok(Order::new(backend, mail, key, Source::Message))
}

/// The operator chose its origin, so `identity.link_origins` need not list it.
fn link(settings: &SupabaseSettings, payload: &Payload, hash: &Secret) -> Option<Secret> {
    let mut link: Url = settings.verify_url.clone()?;
    link.query_pairs_mut()
        .append_pair("token", hash.expose())
        .append_pair("type", payload.action())
        .extend_pairs(payload.redirect_to().map(|page| ("redirect_to", page.expose())));
    Some(Secret::new(link))
}

/// Supabase makes a 500 of every failing status. Only an error inside a 200 reaches the person, so its text names no
/// setting. A 503 stays, because Supabase then tries again.
fn for_the_person(failure: Failure) -> Result<HttpResponse> {
    let Failure::Refused(problem) = &failure else { return Err(failure) };
    let (status, message) = match problem.code {
        ErrorCode::ResetLimited | ErrorCode::SendLimited => {
            (429, "Too many emails were asked for. Use the last one, or try again later.".to_owned())
        }
        ErrorCode::InvalidAddress => (400, "This email address cannot be used.".to_owned()),
        code => (500, format!("The email could not be sent ({code}).")),
    };
    // The response keeps its failure, by which it is logged and counted.
    let mut response = HttpResponse::from_error(failure);
    *response.status_mut() = StatusCode::OK;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let body = json!({ "error": { "http_code": status, "message": message } });
    Ok(response.set_body(BoxBody::new(body.to_string())))
}
