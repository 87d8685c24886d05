//! The routes that tell what happened to a mail.

use actix_web::HttpResponse;
use onceword_contracts::lookup::{ExplainRequest, SearchRequest};
use onceword_contracts::{ErrorCode, Problem, Scope};
use onceword_explain::{Case, looks_like_address};

use crate::failure::Result;
use crate::fields;
use crate::http::Call;

pub async fn message(call: Call) -> Result<HttpResponse> {
    let app = call.backend_app(Scope::Messages).await?;
    let id = call.request.match_info().query("message_id").parse().map_err(|_| no_such_message())?;
    let report = app
        .query("read message", move |app, conn| Ok(onceword_store::reports::message(conn, &app.name, id)?));
    Ok(HttpResponse::Ok().json(report.await?.ok_or_else(no_such_message)?))
}

pub fn no_such_message() -> Box<Problem> {
    Problem::new(ErrorCode::NotFound, "No message has this id, or retention has deleted it.")
}

pub async fn search(call: Call) -> Result<HttpResponse> {
    let app = call.backend_app(Scope::Messages).await?;
    let request: SearchRequest = call.json()?;
    let address = fields::mailbox("email", &request.email, &app.settings.mail)?.address;
    let report = app.query("search messages", move |app, conn| {
        Ok(onceword_explain::reports::of_address(conn, &app.settings, &app.index, &address)?)
    });
    Ok(HttpResponse::Ok().json(report.await?))
}

pub async fn explain(call: Call) -> Result<HttpResponse> {
    let app = call.backend_app(Scope::Messages).await?;
    let ExplainRequest { subject } = call.json()?;
    if subject.expose().trim().is_empty() {
        return Err(Problem::invalid_field("subject", "must be an address or an id").into());
    }
    let address = looks_like_address(subject.expose())
        .then(|| fields::mailbox("subject", &subject, &app.settings.mail));
    let address = address.transpose()?.map(|mailbox| mailbox.address);
    let explanation = app.query("explain", move |app, conn| {
        let case = match address {
            Some(address) => Case::of_address(conn, &app.settings, &app.index, &address)?,
            None => Case::of_id(conn, &app.name, subject.expose().trim())?,
        };
        Ok(case.with_stall_on_record(conn)?.explanation())
    });
    Ok(HttpResponse::Ok().json(explanation.await?))
}
