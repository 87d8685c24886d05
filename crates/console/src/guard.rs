//! Stands before every route, so that no handler can forget the sign-in or the check against forged requests.

use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpMessage;
use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{HOST, ORIGIN};
use actix_web::middleware::Next;
use actix_web::web::{Bytes, Data};
use subtle::ConstantTimeEq;

use super::Person;
use super::cookies::CookieKind;
use crate::page_error::{PageError, Result};
use crate::pages::see_other;
use crate::routes;
use crate::server::{Console, MAX_FORM_BYTES};
use crate::visit::{Fields, Visit};

const FORM_DEADLINE: Duration = Duration::from_secs(60);

enum Access {
    Admitted,
    SignInFirst,
}

pub async fn guard(
    console: Data<Console>,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let mut person = None;
    let response = match admit(&console.into_inner(), &mut request, &mut person).await {
        Ok(Access::Admitted) => next.call(request).await?,
        Ok(Access::SignInFirst) => request.into_response(see_other("/sign-in")),
        Err(trouble) => request.error_response(trouble),
    };
    let Some(trouble) = response.response().error().and_then(|error| error.as_error::<PageError>()) else {
        return Ok(response);
    };
    trouble.log_if_fault();
    let page = trouble.page(person.as_deref());
    Ok(response.into_response(page))
}

async fn admit(
    console: &Arc<Console>,
    request: &mut ServiceRequest,
    known: &mut Option<Arc<Person>>,
) -> Result<Access> {
    let changes = !request.method().is_safe();
    if changes && is_from_elsewhere(console, request) {
        return Err(forged());
    }
    if request.match_pattern().is_some_and(|pattern| routes::is_open(&pattern)) {
        return Ok(Access::Admitted);
    }
    let Some(token) = CookieKind::Session.read(&console.settings.console, request.request()) else {
        return Ok(Access::SignInFirst);
    };
    let found = console.transaction("read session", move |console, conn| {
        Ok(Person::of_session(conn, &console.settings.console, &token)?)
    });
    let Some(person) = found.await? else { return Ok(Access::SignInFirst) };
    let person = known.insert(Arc::new(person)).clone();

    let encoded = if changes {
        read_form(request).await?
    } else {
        Bytes::copy_from_slice(request.query_string().as_bytes())
    };
    let fields: Fields = url::form_urlencoded::parse(&encoded).into_owned().collect();
    let has_token = fields
        .get("form_token")
        .is_some_and(|given| given.as_bytes().ct_eq(person.form_token.as_bytes()).into());
    if changes && !has_token {
        return Err(forged());
    }
    let visit = Visit { console: console.clone(), person, fields: Arc::new(fields), path: Arc::default() };
    request.extensions_mut().insert(visit);
    Ok(Access::Admitted)
}

/// Browsers say where a request comes from in `Sec-Fetch-Site`, but only over HTTPS or to loopback. This also
/// covers the sign-in form, which has no session and so no token.
fn is_from_elsewhere(console: &Console, request: &ServiceRequest) -> bool {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let is_own = |origin: &str| match &console.settings.console.url {
        Some(url) => origin == url.origin().ascii_serialization(),
        None => origin.split_once("://").map(|(_, host)| host) == header(HOST.as_str()),
    };
    match header("sec-fetch-site") {
        Some(site) => !matches!(site, "same-origin" | "none"),
        None => header(ORIGIN.as_str()).is_some_and(|origin| !is_own(origin)),
    }
}

async fn read_form(request: &mut ServiceRequest) -> Result<Bytes> {
    let read = tokio::time::timeout(FORM_DEADLINE, request.extract::<Bytes>()).await;
    read.ok().and_then(Result::ok).ok_or_else(|| {
        PageError::Invalid(format!("The form is over {} MiB, or did not arrive whole.", MAX_FORM_BYTES >> 20))
    })
}

fn forged() -> PageError {
    let detail = "This request came from another site, or from a page of an earlier sign-in. Reload the page and try again.";
    PageError::Forbidden(detail.into())
}
