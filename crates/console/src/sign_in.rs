//! Signing in with a personal key, and signing out.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::{Data, Form};
use onceword_contracts::Secret;
use onceword_keys::random::{self, api_key_digest};
use onceword_settings::{ConsoleRole, unquoted};
use onceword_store::Connection;
use onceword_store::console::log::{self, NewEntry};
use onceword_store::console::sign_in::{self, Session};
use serde::Deserialize;
use serde_json::json;

use super::cookies::CookieKind;
use crate::page_error::Result;
use crate::pages::{self, see_other};
use crate::server::Console;
use crate::visit::Visit;

#[derive(Deserialize)]
pub struct KeyForm {
    key: Secret,
}

pub enum Credential {
    Key { digest: Vec<u8> },
    Oidc { account: String, groups: Vec<String> },
}

pub async fn form(console: Data<Console>) -> HttpResponse {
    page(&console, StatusCode::OK, None)
}

pub fn page(console: &Console, status: StatusCode, refusal: Option<&str>) -> HttpResponse {
    pages::render(
        status,
        "sign_in.html",
        None,
        json!({ "has_oidc": console.oidc.is_some(), "refusal": refusal }),
    )
}

pub async fn with_key(console: Data<Console>, form: Option<Form<KeyForm>>) -> Result<HttpResponse> {
    let digest = api_key_digest(form.as_ref().map_or("", |form| unquoted(form.key.expose())));
    let opened = console.transaction("sign in", move |console, conn| {
        let key = sign_in::live_key(conn, &digest)?;
        key.map(|key| open_session(console, conn, key.person, Credential::Key { digest })).transpose()
    });
    Ok(match opened.await? {
        Some(token) => enter(&console, &token),
        None => {
            let refusal =
                "This key is unknown, has expired, or was revoked. A personal key begins with owc_.";
            page(&console, StatusCode::UNAUTHORIZED, Some(refusal))
        }
    })
}

/// Returns the session's token.
pub fn open_session(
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

pub fn enter(console: &Console, token: &Secret) -> HttpResponse {
    CookieKind::Session.set(&console.settings.console, see_other("/"), Some(token))
}

pub async fn home(visit: Visit) -> HttpResponse {
    see_other(if visit.person.has(ConsoleRole::Support) { "/find" } else { "/templates" })
}

pub async fn sign_out(visit: Visit) -> Result<HttpResponse> {
    let ended = visit.transaction("sign out", |visit, conn| {
        sign_in::delete_session(conn, &visit.person.session_digest)?;
        Ok(log::append(conn, &log_entry(&visit.person.address, "signed out", ""))?)
    });
    ended.await?;
    Ok(CookieKind::Session.set(&visit.console.settings.console, see_other("/sign-in"), None))
}

fn log_entry(person: &str, action: &str, detail: &str) -> NewEntry {
    NewEntry { person: person.into(), role: None, app: None, action: action.into(), detail: detail.into() }
}
