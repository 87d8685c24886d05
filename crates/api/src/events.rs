//! `GET /v1/events`.

use actix_web::HttpResponse;
use onceword_contracts::events::{Cursor, DEFAULT_LIMIT, MAX_LIMIT};
use onceword_contracts::strict_json::printable_name;
use onceword_contracts::{ErrorCode, Problem, Scope};
use onceword_store::events::feed::{self, FeedOutcome};

use crate::failure::Result;
use crate::http::Call;

pub async fn feed(call: Call) -> Result<HttpResponse> {
    let backend = call.backend().await?;
    backend.require(Scope::Events)?;
    if !backend.app.settings.events.enabled {
        let detail = format!("The setting {} is off.", backend.app.settings.path("events.enabled"));
        return Err(Problem::new(ErrorCode::EventsDisabled, detail).into());
    }
    let (after, limit) = paging(call.request.query_string())?;
    let read =
        backend.app.query("read events", move |app, conn| Ok(feed::read(conn, &app.name, after, limit)?));
    match read.await? {
        FeedOutcome::Page(page) => Ok(HttpResponse::Ok().json(page)),
        FeedOutcome::CursorExpired => {
            let detail = "Events after this cursor are gone: it is older than retention.events, from before a restore, \
                          or not of this feed. Leave out `after` to begin at the oldest event that is kept.";
            Err(Problem::new(ErrorCode::CursorExpired, detail).field("after").into())
        }
    }
}

/// An empty value counts as none, as from a reader that has no cursor yet.
fn paging(query: &str) -> Result<(Option<Cursor>, u32), Box<Problem>> {
    let mut after = None;
    let mut limit = None;
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        let given = match &*name {
            "after" => &mut after,
            "limit" => &mut limit,
            _ => {
                let detail = "This route takes only `after` and `limit`.";
                return Err(Problem::new(ErrorCode::UnknownField, detail).field(printable_name(&name)));
            }
        };
        if !value.is_empty() && given.replace(value).is_some() {
            return Err(Problem::invalid_field(&name, "appears more than once"));
        }
    }
    let after = after.map(|cursor| cursor.parse()).transpose();
    let after =
        after.map_err(|_| Problem::invalid_field("after", "must be the `next` of an earlier answer"))?;
    let limit = limit.map_or(Ok(DEFAULT_LIMIT), |limit| limit.trim().parse()).ok();
    let limit = limit.filter(|limit| (1..=MAX_LIMIT).contains(limit));
    Ok((
        after,
        limit.ok_or_else(|| Problem::invalid_field("limit", format_args!("must be 1 to {MAX_LIMIT}")))?,
    ))
}
