//! A mail on synthetic data, for a frame. An author writes this HTML, so the browser is told to treat it as a
//! stranger's: it can run no script, send no form, and load nothing but pictures, even when it is opened by itself.

use actix_web::HttpResponse;
use actix_web::http::header::CONTENT_SECURITY_POLICY;
use actix_web::web::Path;
use askama::Template as _;
use onceword_settings::AppSettings;
use onceword_templates::{BrandKey, Template, TemplateSource};
use serde::Deserialize;
use url::Url;

use super::draft::Draft;
use super::published::{Published, VersionPath};
use super::view::View;
use crate::error::Result;
use crate::visit::Visit;

/// The page around it keeps its place when it is loaded again, which needs one origin.
const POLICY: &str = "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; form-action 'none'; \
                      base-uri 'none'; frame-ancestors 'self'; img-src data: https:";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Format {
    text: bool,
}

#[derive(askama::Template)]
#[template(path = "plain_preview.html")]
struct PlainPage<'a> {
    text: &'a str,
}

pub async fn of_version(visit: Visit, path: Path<VersionPath>) -> Result<HttpResponse> {
    let Published { app, source } = Published::load(&visit, path.into_inner()).await?;
    visit.compute(move |visit| Picture::of(visit, &source, &app)).await.map(Picture::into_response)
}

pub async fn of_draft(visit: Visit, id: Path<String>) -> Result<HttpResponse> {
    let draft = Draft::load(&visit, &id).await?;
    let picture = move |visit: &Visit| {
        Picture::of(visit, &draft.mail(visit.form::<View>()?.kind).completed(), &draft.app)
    };
    visit.compute(picture).await.map(Picture::into_response)
}

struct Picture {
    html: String,
    logo: Option<Url>,
}

impl Picture {
    fn of(visit: &Visit, source: &TemplateSource, app: &AppSettings) -> Result<Self> {
        let view = visit.form::<View>()?.of(source, app);
        let template = Template::compile(source).map_err(anyhow::Error::from);
        let html = match template.and_then(|template| view.sample().render(&template, &view.locale, app)) {
            Ok(mail) if visit.form::<Format>()?.text => PlainPage { text: mail.text.expose() }.render()?,
            Ok(mail) => mail.html.expose().to_owned(),
            Err(_) => PlainPage { text: "This mail cannot be shown until what the check names is mended." }
                .render()?,
        };
        Ok(Self { html, logo: source.brand(BrandKey::Logo).parse().ok().or(app.brand.logo_url.clone()) })
    }

    fn into_response(self) -> HttpResponse {
        // On a developer's machine the logo has no HTTPS.
        let logo =
            self.logo.filter(|url| url.scheme() == "http" && url.domain().is_none_or(|it| it == "localhost"));
        let policy =
            format!("{POLICY} {}", logo.map(|url| url.origin().ascii_serialization()).unwrap_or_default());
        let mut response = HttpResponse::Ok();
        response
            .insert_header((CONTENT_SECURITY_POLICY, policy))
            .content_type("text/html; charset=utf-8")
            .body(self.html)
    }
}
