//! `POST /v1/messages/used`: the caller says that a code or link has served.

use actix_web::HttpResponse;
use onceword_contracts::send::{Recorded, UseRecorded, UsedRequest};
use onceword_contracts::{Address, ErrorCode, Holds, MailKind, Problem, Scope};
use onceword_store::{Connection, reports};
use uuid::Uuid;

use crate::app::App;
use crate::failure::Result;
use crate::fields;
use crate::http::{Backend, Call};

enum Named {
    ById(Uuid),
    ByRecipient(MailKind, Address),
}

pub async fn used(call: Call) -> Result<HttpResponse> {
    let backend = call.backend().await?;
    backend.require(Scope::Send)?;
    let named = parse(&backend, call.json()?)?;
    let app = &backend.app;
    if let Some(id) = app.query("find used mail", move |app, conn| find(app, conn, &named)).await? {
        let _turn = app.contention.turn("record use", id).await?;
        app.transaction("record use", move |app, conn| Ok(app.record_use(conn, id)?)).await?;
    }
    Ok(HttpResponse::Ok().json(UseRecorded { status: Recorded::Recorded }))
}

fn parse(backend: &Backend, request: UsedRequest) -> Result<Named, Box<Problem>> {
    let Backend { app, controls, .. } = backend;
    match (request.message_id, request.kind, request.to) {
        (Some(id), None, None) => id
            .trim()
            .parse()
            .map(Named::ById)
            .map_err(|_| Problem::invalid_field("message_id", "must be a UUID")),
        (Some(_), ..) => Err(Problem::invalid_field("message_id", "cannot go with `kind` or `to`")),
        (None, Some(kind), Some(to)) => {
            let kind = controls.parse_kind(&kind)?;
            let to = fields::mailbox("to", &to, &app.settings.mail)?.address;
            controls.template_version(app, kind, &to).ok_or_else(|| controls.unknown_kind())?;
            Ok(Named::ByRecipient(kind, to))
        }
        (None, kind, to) => {
            let missing = match (kind, to) {
                (Some(_), _) => "to",
                (_, Some(_)) => "kind",
                _ => "message_id",
            };
            Err(Problem::new(ErrorCode::MissingField, "Give `message_id`, or both `kind` and `to`.")
                .field(missing))
        }
    }
}

/// Only a mail that holds a caller's secret: no caller may take back a warning, or one of Onceword's own codes.
fn find(app: &App, conn: &mut Connection, named: &Named) -> Result<Option<Uuid>> {
    let holds_secret = |conn: &mut Connection, kind: MailKind, version: &str| -> Result<bool> {
        let template = app.template(conn, kind, version)?;
        Ok(!kind.has_own_code() && template.is_some_and(|template| template.holds() == Holds::Secret))
    };
    match named {
        Named::ById(id) => {
            let mail = reports::message(conn, &app.name, *id)?.ok_or_else(crate::lookup::no_such_message)?;
            if !holds_secret(conn, mail.kind, &mail.template_version)? {
                return Err(Problem::invalid_field(
                    "message_id",
                    "names a mail that holds no secret of yours",
                )
                .into());
            }
            Ok(Some(*id))
        }
        Named::ByRecipient(kind, to) => {
            let recipient = app.index.recipient(to);
            // A newer mail that still waits, such as another team's invitation, cannot be the one that was used.
            let mail = match reports::last_usable_mail(conn, &recipient, *kind)? {
                None => reports::last_mail(conn, &recipient, &[*kind])?,
                usable => usable,
            };
            let Some(mail) = mail else { return Ok(None) };
            Ok(holds_secret(conn, mail.kind, &mail.template_version)?.then_some(mail.id))
        }
    }
}
