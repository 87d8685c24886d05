//! Signing in, with a personal key or through the provider, and signing out.

use actix_web::http::StatusCode;
use actix_web::web::{Data, Form, Query};
use actix_web::{HttpRequest, HttpResponse};
use askama::Template;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use onceword_contracts::Secret;
use onceword_keys::random::{self, api_key_digest};
use onceword_settings::{ConsoleRole, ConsoleSettings, unquoted};
use onceword_store::Connection;
use onceword_store::console::log::{self, NewEntry};
use onceword_store::console::sign_in::{self, Session};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::cookies::CookieKind;
use crate::error::{PageError, Result};
use crate::format::Text;
use crate::oidc::{Attempt, Identity};
use crate::page::{self, Frame, see_other, with_query};
use crate::person::Grant;
use crate::state::Console;
use crate::visit::Visit;

/// It must fit into a cookie.
const MAX_NEXT_BYTES: usize = 1500;

/// The page of the console that the person wanted. Anything else reads as the start page.
#[derive(Default, Deserialize)]
#[serde(from = "String")]
struct Next(String);

impl From<String> for Next {
    fn from(path: String) -> Self {
        // A browser takes `//` and `/\` for another host.
        let is_own = path.starts_with('/') && !path.starts_with("//") && path.len() <= MAX_NEXT_BYTES;
        let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        Self(if is_own && is_plain { path } else { String::new() })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Arrival {
    next: Next,
    ended: bool,
}

#[derive(Deserialize)]
pub struct KeyForm {
    key: Secret,
    #[serde(default)]
    next: Next,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ProviderAnswer {
    state: String,
    code: Option<Secret>,
    error: String,
    error_description: String,
}

enum Credential {
    Key { digest: Vec<u8> },
    Oidc { account: String, groups: Vec<String> },
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    frame: Frame,
    to_provider: Option<String>,
    next: &'a str,
    has_ended: bool,
    refusal: Option<&'a str>,
}

impl<'a> SignInPage<'a> {
    fn new(console: &Console, Next(next): &'a Next) -> Self {
        Self {
            frame: Frame::new(&console.settings.console, None, ""),
            to_provider: console.oidc.as_ref().map(|_| with_query("/oidc/start", &[("next", next)])),
            next,
            has_ended: false,
            refusal: None,
        }
    }

    fn refuse(self, status: StatusCode, refusal: &'a str) -> Result<HttpResponse> {
        page::show_with(status, &Self { refusal: Some(refusal), ..self })
    }
}

pub async fn form(console: Data<Console>, arrival: Option<Query<Arrival>>) -> Result<HttpResponse> {
    let Arrival { next, ended } = arrival.map(Query::into_inner).unwrap_or_default();
    page::show(&SignInPage { has_ended: ended, ..SignInPage::new(&console, &next) })
}

pub async fn with_key(console: Data<Console>, form: Option<Form<KeyForm>>) -> Result<HttpResponse> {
    let digest = api_key_digest(form.as_ref().map_or("", |form| unquoted(form.key.expose())));
    let next = form.map(|form| form.into_inner().next).unwrap_or_default();
    let opened = console.transaction("sign in", move |console, conn| {
        let key = sign_in::live_key(conn, &digest)?;
        key.map(|key| open_session(console, conn, key.person, Credential::Key { digest })).transpose()
    });
    let refusal = "This key is unknown, has expired, or was revoked. A personal key begins with owc_.";
    match opened.await? {
        Some(token) => Ok(enter(&console, &token, &next)),
        None => SignInPage::new(&console, &next).refuse(StatusCode::UNAUTHORIZED, refusal),
    }
}

pub async fn to_provider(console: Data<Console>, arrival: Option<Query<Arrival>>) -> Result<HttpResponse> {
    let Arrival { next, .. } = arrival.map(Query::into_inner).unwrap_or_default();
    match console.oidc.as_ref().ok_or(PageError::NotFound)?.begin().await {
        Ok((url, attempt)) => {
            let kept =
                serde_json::to_vec(&(attempt, next.0)).map_err(|error| PageError::Internal(error.into()))?;
            let kept = Secret::new(BASE64_URL_SAFE_NO_PAD.encode(kept));
            Ok(CookieKind::SigningIn.set(&console.settings.console, see_other(url.as_str()), Some(&kept)))
        }
        Err(error) => {
            log_failure(&format!("{error:#}"));
            let refusal = "Your sign-in provider cannot be reached, or gave an answer that the console cannot use. \
                           `onceword doctor` has the cause. A personal key still works.";
            SignInPage::new(&console, &next).refuse(StatusCode::BAD_GATEWAY, refusal)
        }
    }
}

pub async fn from_provider(
    console: Data<Console>,
    request: HttpRequest,
    answer: Option<Query<ProviderAnswer>>,
) -> Result<HttpResponse> {
    let provider = console.oidc.as_ref().ok_or(PageError::NotFound)?;
    let settings = &console.settings.console;
    let answer = answer.map(Query::into_inner).unwrap_or_default();
    let kept = CookieKind::SigningIn.read(settings, &request).and_then(|kept| {
        serde_json::from_slice::<(Attempt, Next)>(&BASE64_URL_SAFE_NO_PAD.decode(kept.expose()).ok()?).ok()
    });
    let is_own = |attempt: &Attempt| attempt.state.expose().as_bytes().ct_eq(answer.state.as_bytes()).into();
    let Some((attempt, next)) = kept.filter(|(attempt, _)| is_own(attempt)) else {
        let refusal = "This sign-in was not begun in this browser, or a newer one replaced it. Try again.";
        return SignInPage::new(&console, &Next::default()).refuse(StatusCode::FORBIDDEN, refusal);
    };
    let admitted = match &answer.code {
        Some(code) => match provider.identify(code, &attempt).await {
            Ok(identity) => admit(settings, identity).map_err(|why| (StatusCode::FORBIDDEN, why)),
            Err(error) => Err((StatusCode::BAD_GATEWAY, format!("The sign-in failed: {error:#}."))),
        },
        None => Err((StatusCode::FORBIDDEN, refusal_in(&answer))),
    };
    let response = match admitted {
        Ok((person, credential)) => {
            let open = move |console: &Console, conn: &mut _| open_session(console, conn, person, credential);
            enter(&console, &console.transaction("sign in", open).await?, &next)
        }
        Err((status, why)) => {
            log_failure(&why);
            SignInPage::new(&console, &next).refuse(status, &why)?
        }
    };
    Ok(CookieKind::SigningIn.set(settings, response, None))
}

fn refusal_in(ProviderAnswer { error, error_description, .. }: &ProviderAnswer) -> String {
    let (start, remedy) = match error.as_str() {
        "access_denied" => ("The sign-in was cancelled, or your provider refused it", ""),
        "invalid_scope" => {
            ("Your provider refused the sign-in", " An operator should check console.oidc.scopes.")
        }
        _ => ("Your provider refused the sign-in", ""),
    };
    format!(
        "{start}. It says: “{}”.{remedy}",
        format!("{error:.60}: {error_description:.400}").trim_end_matches([':', ' ', '.'])
    )
}

/// The error says why the person has no role.
fn admit(settings: &ConsoleSettings, identity: Identity) -> Result<(String, Credential), String> {
    let Identity { subject, name, mut groups, gaps, is_admitted } = identity;
    if !is_admitted {
        return Err(
            "This account belongs to no organisation of console.oidc.hosted_domains. Use your work account."
                .into(),
        );
    }
    groups.retain(|group| settings.access.values().any(|rule| rule.groups.contains(group)));
    if Grant::by_rules(settings, &name, &groups).is_empty() {
        let advice = "Ask whoever runs Onceword to list you in console.access.";
        return Err(format!("{name} has no role here. {advice} {}", gaps.join(" ")).trim_end().to_owned());
    }
    Ok((name, Credential::Oidc { account: subject, groups }))
}

/// A provider's text may hold an address.
fn log_failure(why: &str) {
    let words = why.split_whitespace().map(|word| if word.contains('@') { "…" } else { word });
    tracing::warn!(error = Vec::from_iter(words).join(" "), "a sign-in by OpenID Connect failed");
}

/// Returns the session's token.
fn open_session(
    console: &Console,
    conn: &mut Connection,
    person: String,
    credential: Credential,
) -> Result<Secret> {
    let (how, key_digest, account, groups) = match credential {
        Credential::Key { digest } => ("with a personal key", Some(digest), None, Vec::new()),
        Credential::Oidc { account, groups } => ("by OpenID Connect", None, Some(account), groups),
    };
    log::append(conn, &log_entry(&person, "signed in", how))?;
    let token = random::reset_token();
    let expires_at = onceword_store::now(conn)? + console.settings.console.session_ttl;
    let digest = api_key_digest(token.expose());
    sign_in::insert_session(conn, &Session { digest, person, key_digest, account, groups, expires_at })?;
    Ok(token)
}

fn enter(console: &Console, token: &Secret, Next(next): &Next) -> HttpResponse {
    let response = see_other(if next.is_empty() { "/" } else { next });
    CookieKind::Session.set(&console.settings.console, response, Some(token))
}

pub async fn home(visit: Visit) -> HttpResponse {
    see_other(if visit.person.has(ConsoleRole::Support) { "/find" } else { "/templates" })
}

pub async fn sign_out(visit: Visit) -> Result<HttpResponse> {
    let ended = visit.transaction("sign out", |visit, conn| {
        sign_in::delete_session(conn, &visit.person.session_digest)?;
        Ok(log::append(conn, &log_entry(&visit.person.name, "signed out", ""))?)
    });
    ended.await?;
    Ok(CookieKind::Session.set(&visit.console.settings.console, see_other("/sign-in"), None))
}

fn log_entry(person: &str, action: &str, detail: &str) -> NewEntry {
    NewEntry { person: person.into(), role: None, app: None, action: action.into(), detail: detail.into() }
}
