//! A mail on synthetic data, for a frame. An author writes this HTML, so the browser is told to treat it as a
//! stranger's: it can run no script, load nothing, and send no form, even when it is opened by itself.

use actix_web::HttpResponse;
use actix_web::http::header::CONTENT_SECURITY_POLICY;
use onceword_templates::Template;
use serde_json::json;

use super::document::{Document, sample};
use crate::page_error::Result;
use crate::pages;
use crate::visit::Visit;

const POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; \
                      base-uri 'none'; frame-ancestors 'self'";

pub async fn frame(visit: Visit) -> Result<HttpResponse> {
    let document = Document::load(&visit).await?;
    let console = visit.console.clone();
    let html = console.compute(move |_| {
        let mail = Template::compile(&document.source).map_err(anyhow::Error::from).and_then(|template| {
            sample(&visit).render(&template, &document.locale(&visit, &template), &document.app)
        });
        let plain = |text: &str| pages::html("plain_preview.html", None, json!({ "text": text }));
        Ok(match mail {
            Ok(mail) if visit.field("width") == "text" => plain(mail.text.expose()),
            Ok(mail) => mail.html.expose().to_owned(),
            Err(error) => plain(&format!("This mail cannot be shown until this is mended:\n\n{error}")),
        })
    });
    let mut response = HttpResponse::Ok();
    Ok(response
        .insert_header((CONTENT_SECURITY_POLICY, POLICY))
        .content_type("text/html; charset=utf-8")
        .body(html.await?))
}
