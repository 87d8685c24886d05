//! Every route. `guard` stands before all of them.

use actix_web::HttpResponse;
use actix_web::web::{self, ServiceConfig, get, post};

use crate::error::{PageError, Result};
use crate::templates::{beginning, editor, preview, review, rollout, saving, test_mail, versions};
use crate::{find, log, overview, sign_in};

const SCRIPT: &str = concat!(include_str!("../static/console.js"), include_str!("../static/editor.js"));
const STYLE: &str = concat!(include_str!("../static/console.css"), include_str!("../static/templates.css"));
const FILES: [(&str, &str, &str); 3] = [
    ("/static/console.css", "text/css; charset=utf-8", STYLE),
    ("/static/console.js", "text/javascript; charset=utf-8", SCRIPT),
    ("/static/icon.svg", "image/svg+xml", include_str!("../static/icon.svg")),
];

/// The only routes that need no sign-in.
pub fn is_open(pattern: &str) -> bool {
    ["/sign-in", "/oidc/start", "/oidc/callback"].contains(&pattern)
        || FILES.iter().any(|(path, ..)| *path == pattern)
}

pub fn add_under(routes: &mut ServiceConfig, root: &str) {
    if !root.is_empty() {
        routes.route(root, get().to(sign_in::home)).service(web::scope(root).configure(add));
    }
}

pub fn add(routes: &mut ServiceConfig) {
    for (path, content_type, text) in FILES {
        routes.route(
            path,
            get().to(move || async move { HttpResponse::Ok().content_type(content_type).body(text) }),
        );
    }
    routes
        .route("/sign-in", get().to(sign_in::form))
        .route("/sign-in", post().to(sign_in::with_key))
        .route("/oidc/start", get().to(sign_in::to_provider))
        .route("/oidc/callback", get().to(sign_in::from_provider))
        .route("/sign-out", post().to(sign_in::sign_out))
        .route("/", get().to(sign_in::home))
        .route("/find", get().to(find::show))
        .route("/find", post().to(find::search))
        .route("/find/lift", post().to(find::lift))
        .route("/find/clear", post().to(find::clear))
        .route("/overview", get().to(overview::show))
        .route("/log", get().to(log::show))
        .route("/templates", get().to(versions::list))
        .route("/templates/{app}/{kind}/{version}", get().to(versions::show))
        .route("/templates/{app}/{kind}/{version}/preview", get().to(preview::of_version))
        .route("/templates/{app}/{kind}/{version}/test", post().to(test_mail::of_version))
        .route("/templates/{app}/{kind}/{version}/copy", post().to(beginning::copy))
        .route("/templates/{app}/{kind}/{version}/roll-out", post().to(rollout::roll_out))
        .route("/templates/{app}/{kind}/{version}/roll-back", post().to(rollout::roll_back))
        .route("/drafts", post().to(beginning::begin))
        .route("/drafts/{draft}", get().to(editor::show))
        .route("/drafts/{draft}/preview", get().to(preview::of_draft))
        .route("/drafts/{draft}/test", post().to(test_mail::of_draft))
        .route("/drafts/{draft}/save", post().to(saving::save))
        .route("/drafts/{draft}/change", post().to(saving::change))
        .route("/drafts/{draft}/discard", post().to(beginning::discard))
        .route("/drafts/{draft}/review", get().to(review::show))
        .route("/drafts/{draft}/approve", post().to(review::approve))
        .route("/drafts/{draft}/publish", post().to(review::publish))
        .default_service(web::to(async || -> Result<HttpResponse> { Err(PageError::NotFound) }));
}
