//! Keeps a redacted record of each refusal that a backend's request for a mail meets.

use actix_web::{HttpMessage, HttpResponse};
use onceword_contracts::reset::SCHEMA_VERSION;
use onceword_contracts::{Address, ErrorCode, MailKind, Mailbox, Problem};
use onceword_instruments::trace;
use onceword_store::refusals::{self, RefusedRequest};
use onceword_store::{Connection, tags};
use onceword_templates::is_version_name;
use serde_json::Value;

use crate::app::App;
use crate::failure::{Failure, Result};
use crate::fields;
use crate::http::{Backend, Call};
use crate::metrics::Versions;

/// The kind of mail that a route sends. A command names its own template version; other routes use the
/// rollout.
#[derive(Clone, Copy)]
pub enum Asked {
    Command,
    Mail(MailKind),
}

/// Passes `answer` on. A refusal that cannot be recorded becomes a 503.
pub async fn record(
    call: &Call,
    backend: &Backend,
    asked: Asked,
    answer: Result<HttpResponse>,
) -> Result<HttpResponse> {
    let Err(Failure::Refused(problem)) = &answer else { return answer };
    let problem = problem.clone();
    let controls = backend.controls.clone();
    let body = call.lenient_json();
    let mut refused = refused_request(&backend.app, call.route());
    let record = move |app: &App, conn: &mut Connection| {
        let text = |field| body.get(field).and_then(Value::as_str);
        let address = |field| {
            Some(
                Mailbox::parse_pasted(text(field)?, app.settings.mail.allow_non_ascii_local_part)
                    .ok()?
                    .address,
            )
        };
        let recipient = address("to").or_else(|| address("email"));
        refused.recipient_hash = recipient.as_ref().map(|address| app.index.recipient(address));
        tags::note(conn, recipient.as_ref().and_then(|address| app.tagged(address)))?;
        if problem.code == ErrorCode::LinkOriginNotAllowed {
            let link = text("reset_url").or(text("link_url")).and_then(|link| url::Url::parse(link).ok());
            refused.link_domain = link.and_then(|link| Some(link.host_str()?.chars().take(253).collect()));
        }
        let (kind, version, sender) = match asked {
            Asked::Command => {
                refused.schema_version = Some(SCHEMA_VERSION);
                refused.command_id =
                    text("command_id").filter(|id| fields::command_id(id).is_ok()).map(Into::into);
                refused.expires_at = text("expires_at").and_then(|typed| fields::instant("", typed).ok());
                (
                    MailKind::PASSWORD_RESET,
                    text("template_version").filter(|name| is_version_name(name)),
                    address("from"),
                )
            }
            Asked::Mail(kind) => {
                let version = recipient.and_then(|to| controls.template_version(app, kind, &to));
                (kind, version, Some(app.sender.address.clone()))
            }
        };
        refused.template_version = version.map(Into::into);
        refused.sender_domain = sender.map(|address| address.domain().to_owned());
        refusals::record(conn, &app.name, &refused, &problem)?;
        let published = version.map(|version| app.template(conn, kind, version)).transpose()?.flatten();
        Ok(Versions {
            schema: refused.schema_version,
            template: published.map(|template| template.version().into()),
        })
    };
    let versions = backend.app.query("record refusal", record).await?;
    call.request.extensions_mut().insert(versions);
    answer
}

/// Records that a quota kept a mail from being sent, inside a transaction that will commit.
pub fn record_withheld(
    app: &App,
    conn: &mut Connection,
    route: &str,
    to: &Address,
    problem: &Problem,
) -> Result<()> {
    let refused = RefusedRequest {
        recipient_hash: Some(app.index.recipient(to)),
        ..refused_request(app, route.to_owned())
    };
    tags::note(conn, app.tagged(to))?;
    Ok(refusals::record(conn, &app.name, &refused, problem)?)
}

fn refused_request(app: &App, route: String) -> RefusedRequest {
    let policy_version = app.policy_version.clone();
    let trace_id = Some(trace::current_trace_id());
    RefusedRequest { route, policy_version, trace_id, ..RefusedRequest::default() }
}
