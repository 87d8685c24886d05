//! The page that shows who did what.

use actix_web::HttpResponse;
use askama::Template;
use onceword_store::console::log::{self, Entry};
use serde::Deserialize;

use crate::error::Result;
use crate::format::{Text, Time};
use crate::page::{self, Frame};
use crate::visit::Visit;

const PAGE_SIZE: usize = 100;

#[derive(Deserialize)]
struct Query {
    before: Option<i64>,
}

#[derive(Template)]
#[template(path = "log.html")]
struct LogPage {
    frame: Frame,
    entries: Vec<Entry>,
    older: Option<i64>,
    is_first_page: bool,
}

pub async fn show(visit: Visit) -> Result<HttpResponse> {
    let Query { before } = visit.form()?;
    let read = visit.transaction("read log", move |Visit { person, .. }, conn| {
        Ok(log::page(conn, &person.name, &person.reach(), before.unwrap_or(i64::MAX), PAGE_SIZE as i64 + 1)?)
    });
    let mut entries = read.await?;
    let older = (entries.len() > PAGE_SIZE).then(|| entries[PAGE_SIZE - 1].id);
    entries.truncate(PAGE_SIZE);
    page::show(&LogPage { frame: visit.frame("log"), entries, older, is_first_page: before.is_none() })
}
