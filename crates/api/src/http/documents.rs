//! The two public files that the api serves.

use std::sync::LazyLock;

use actix_web::HttpResponse;
use actix_web::http::header;

pub async fn openapi() -> HttpResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(onceword_contracts::schemas::openapi);
    HttpResponse::Ok().content_type("application/json").body(DOCUMENT.as_str())
}

/// Any page may load it, so that one whose origin is not allowed can still say so.
pub async fn web_component() -> HttpResponse {
    HttpResponse::Ok()
        .content_type("text/javascript; charset=utf-8")
        .insert_header((header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"))
        .insert_header((header::CACHE_CONTROL, "public, max-age=300"))
        .body(include_str!("../../web/dist/onceword.js"))
}
