//! The public files that the api serves.

use actix_web::http::header;
use actix_web::{HttpResponse, web};
use include_dir::{Dir, include_dir};
use onceword_contracts::{ErrorCode, Problem};

use crate::failure::Failure;

static LANGUAGES: Dir = include_dir!("$CARGO_MANIFEST_DIR/web/languages");

pub async fn openapi() -> HttpResponse {
    HttpResponse::Ok().content_type("application/json").body(include_str!("../../openapi.json"))
}

pub async fn web_component() -> HttpResponse {
    for_any_page("text/javascript; charset=utf-8", include_bytes!("../../web/dist/onceword.js"))
}

/// The element's sentences in one language.
pub async fn language(file: web::Path<String>) -> Result<HttpResponse, Failure> {
    let detail = "The element has no such language. The files are named like de.json and pt-BR.json.";
    let file = LANGUAGES.get_file(file.as_str()).ok_or_else(|| Problem::new(ErrorCode::NotFound, detail))?;
    Ok(for_any_page("application/json", file.contents()))
}

/// Any page may load the element, so that one whose origin is not allowed can still say so.
fn for_any_page(content_type: &'static str, body: &'static [u8]) -> HttpResponse {
    HttpResponse::Ok()
        .content_type(content_type)
        .insert_header((header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"))
        .insert_header((header::CACHE_CONTROL, "public, max-age=300"))
        .body(body)
}
