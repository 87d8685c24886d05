//! What all pages have in common. They are the templates in `pages/`, which the compiler checks, and which escape
//! every value.

use std::sync::Arc;

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use askama::Template;
use onceword_settings::{ConsoleRole, ConsoleSettings};

use crate::error::{PageError, Result};
use crate::person::Person;

/// For `layout.html`.
#[derive(Clone)]
pub struct Frame {
    /// Every link to the console begins with it.
    pub root: String,
    pub me: Option<Arc<Person>>,
    /// The path of the menu's entry that the page belongs to.
    pub area: &'static str,
}

impl Frame {
    pub fn new(settings: &ConsoleSettings, me: Option<Arc<Person>>, area: &'static str) -> Self {
        Self { root: settings.root().to_owned(), me, area }
    }

    /// The path and the title of each entry.
    pub fn menu(&self) -> Vec<(&'static str, &'static str)> {
        let has = |role| self.me.as_ref().is_some_and(|me| me.has(role));
        let entries = [
            has(ConsoleRole::Support).then_some(("find", "Find")),
            Some(("overview", "Overview")),
            has(ConsoleRole::Editor).then_some(("templates", "Templates")),
            Some(("log", "Log")),
        ];
        entries.into_iter().flatten().collect()
    }

    pub fn form_token(&self) -> &str {
        self.me.as_ref().map_or("", |me| &me.form_token)
    }
}

pub fn show(page: &impl Template) -> Result<HttpResponse> {
    show_with(StatusCode::OK, page)
}

pub fn show_with(status: StatusCode, page: &impl Template) -> Result<HttpResponse> {
    Ok(HttpResponse::build(status).content_type("text/html; charset=utf-8").body(page.render()?))
}

#[derive(Template)]
#[template(path = "trouble.html")]
struct TroublePage<'a> {
    frame: Frame,
    error: &'a PageError,
}

pub fn of_error(frame: Frame, error: &PageError) -> HttpResponse {
    show_with(error.status_code(), &TroublePage { frame, error })
        .unwrap_or_else(|error| error.error_response())
}

/// `guard` puts the console's root before a path.
pub fn see_other(path: &str) -> HttpResponse {
    HttpResponse::SeeOther().insert_header((header::LOCATION, path)).finish()
}

/// Leaves out the empty values.
pub fn with_query(path: &str, values: &[(&str, &str)]) -> String {
    let given = values.iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}
