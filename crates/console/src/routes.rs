//! Every route. `access::guard` stands before all of them.

use actix_web::HttpResponse;
use actix_web::web::{self, ServiceConfig, get, post};

use crate::access::{oidc, sign_in};
use crate::page_error::{PageError, Result};
use crate::templates::{editor, preview, review, test_mail, versions};
use crate::{find, log, overview};

const FILES: [(&str, &str, &str); 3] = [
    ("/static/console.css", "text/css; charset=utf-8", include_str!("../static/console.css")),
    ("/static/console.js", "text/javascript; charset=utf-8", include_str!("../static/console.js")),
    ("/static/icon.svg", "image/svg+xml", include_str!("../static/icon.svg")),
];

/// The only routes that need no sign-in.
pub fn is_open(pattern: &str) -> bool {
    ["/sign-in", "/oidc/start", "/oidc/callback"].contains(&pattern)
        || FILES.iter().any(|(path, ..)| *path == pattern)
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
        .route("/oidc/start", get().to(oidc::start))
        .route("/oidc/callback", get().to(oidc::callback))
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
        .route("/templates/{app}/{kind}/{version}/preview", get().to(preview::frame))
        .route("/templates/{app}/{kind}/{version}/test", post().to(test_mail::send))
        .route("/templates/{app}/{kind}/{version}/copy", post().to(editor::copy))
        .route("/templates/{app}/{kind}/{version}/roll-out", post().to(versions::roll_out))
        .route("/templates/{app}/{kind}/{version}/roll-back", post().to(versions::roll_back))
        .route("/drafts/{draft}", get().to(editor::show))
        .route("/drafts/{draft}/preview", get().to(preview::frame))
        .route("/drafts/{draft}/test", post().to(test_mail::send))
        .route("/drafts/{draft}/save", post().to(editor::save))
        .route("/drafts/{draft}/discard", post().to(editor::discard))
        .route("/drafts/{draft}/review", get().to(review::show))
        .route("/drafts/{draft}/approve", post().to(review::approve))
        .route("/drafts/{draft}/publish", post().to(review::publish))
        .default_service(web::to(async || -> Result<HttpResponse> { Err(PageError::NotFound) }));
}
