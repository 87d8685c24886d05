//! Stands before every route, so that no handler can forget the sign-in or the check against forged requests.

use std::sync::Arc;
use std::time::Duration;

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{HOST, HeaderValue, LOCATION, ORIGIN, REFERER};
use actix_web::middleware::Next;
use actix_web::web::{Bytes, Data};
use actix_web::{HttpMessage, HttpResponse};
use serde::Deserialize;
use subtle::ConstantTimeEq;
use url::{Position, Url};

use crate::cookies::CookieKind;
use crate::error::{PageError, Result};
use crate::page::{self, Frame, see_other, with_query};
use crate::person::Person;
use crate::routes;
use crate::state::Console;
use crate::visit::Visit;

/// A template version's 2 MiB, in a form's encoding.
pub const MAX_FORM_BYTES: usize = 8 << 20;
const FORM_DEADLINE: Duration = Duration::from_secs(60);

enum Access {
    Admitted,
    SignInFirst { had_session: bool },
}

#[derive(Deserialize)]
struct AnyForm {
    form_token: String,
}

pub async fn guard(
    console: Data<Console>,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let settings = &console.settings.console;
    let mut person = None;
    let mut response = match admit(&console, &mut request, &mut person).await {
        Ok(Access::Admitted) => next.call(request).await?,
        Ok(Access::SignInFirst { had_session }) => {
            let sign_in = to_sign_in(&request, settings.root(), had_session);
            request.into_response(sign_in)
        }
        Err(error) => request.error_response(error),
    };
    if let Some(error) = response.response().error().and_then(|error| error.as_error::<PageError>()) {
        error.log_if_fault();
        let page = page::of_error(Frame::new(settings, person, ""), error);
        return Ok(response.into_response(page));
    }
    if let Some(location) =
        response.headers_mut().get_mut(LOCATION).filter(|it| it.as_bytes().starts_with(b"/"))
    {
        *location = HeaderValue::from_bytes(&[settings.root().as_bytes(), location.as_bytes()].concat())?;
    }
    Ok(response)
}

/// The person then comes back to the page that they asked for, or that the form was on.
fn to_sign_in(request: &ServiceRequest, root: &str, had_session: bool) -> HttpResponse {
    let asked = match request.method().is_safe() {
        true => request.uri().path_and_query().map(ToString::to_string),
        false => {
            let referer = request.headers().get(REFERER).and_then(|it| Url::parse(it.to_str().ok()?).ok());
            referer.map(|url| url[Position::BeforePath..].to_owned())
        }
    };
    let next = asked.as_deref().map(|path| below(root, path)).filter(|path| *path != "/").unwrap_or_default();
    see_other(&with_query("/sign-in", &[("next", next), ("ended", if had_session { "true" } else { "" })]))
}

fn below<'a>(root: &str, path: &'a str) -> &'a str {
    path.strip_prefix(root).filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(path)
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
    let settings = &console.settings.console;
    if request.match_pattern().is_some_and(|pattern| routes::is_open(below(settings.root(), &pattern))) {
        return Ok(Access::Admitted);
    }
    let Some(token) = CookieKind::Session.read(settings, request.request()) else {
        return Ok(Access::SignInFirst { had_session: false });
    };
    let found = console.transaction("read session", move |console, conn| {
        Ok(Person::of_session(conn, &console.settings.console, &token)?)
    });
    let Some(person) = found.await? else { return Ok(Access::SignInFirst { had_session: true }) };
    let person = known.insert(Arc::new(person)).clone();

    let encoded_form = if changes {
        read_form(request).await?
    } else {
        Bytes::copy_from_slice(request.query_string().as_bytes())
    };
    let visit = Visit { console: console.clone(), person, encoded_form };
    let is_own = |form: AnyForm| form.form_token.as_bytes().ct_eq(visit.person.form_token.as_bytes()).into();
    if changes && !visit.form().is_ok_and(is_own) {
        return Err(forged());
    }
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
