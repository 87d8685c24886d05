//! The page that shows who did what.

use actix_web::HttpResponse;
use onceword_store::console::log;
use serde_json::json;

use crate::page_error::Result;
use crate::visit::Visit;

const PAGE_SIZE: usize = 100;

pub async fn show(visit: Visit) -> Result<HttpResponse> {
    let before = visit.field("before").parse().ok();
    let read = visit.transaction("read log", move |Visit { person, .. }, conn| {
        Ok(log::page(
            conn,
            &person.address,
            &person.reach(),
            before.unwrap_or(i64::MAX),
            PAGE_SIZE as i64 + 1,
        )?)
    });
    let mut entries = read.await?;
    let older = (entries.len() > PAGE_SIZE).then(|| entries[PAGE_SIZE - 1].id);
    entries.truncate(PAGE_SIZE);
    Ok(visit
        .show("log.html", json!({ "entries": entries, "older": older, "is_first_page": before.is_none() })))
}
