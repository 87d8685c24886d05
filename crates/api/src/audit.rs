//! Keeps a redacted record of each refusal that a backend's request for a mail meets.

use std::net::IpAddr;

use actix_web::{HttpMessage, HttpResponse};
use onceword_contracts::reset::SCHEMA_VERSION;
use onceword_contracts::{Address, ErrorCode, MailKind, Mailbox, Problem, Secret};
use onceword_instruments::trace;
use onceword_store::refusals::{self, RefusedRequest};
use onceword_store::{Connection, StoreError, tags};
use onceword_templates::is_version_name;
use serde_json::Value;

use crate::app::App;
use crate::failure::{Failure, Result};
use crate::fields;
use crate::http::{Backend, Call};
use crate::metrics::Versions;

/// What a route was asked for, as far as its body does not say.
pub enum Asked {
    Command,
    Message,
    /// The rollout chooses its version.
    Mail(MailKind),
    /// The kind and recipient of the mail at which it stopped, if it came that far.
    Hook(Option<(MailKind, Secret)>),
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
        let address = |typed: Option<&str>| {
            Some(Mailbox::parse_pasted(typed?, app.settings.mail.allow_non_ascii_local_part).ok()?.address)
        };
        let (kind, to) = match &asked {
            Asked::Command => (Some(MailKind::PASSWORD_RESET), text("to")),
            Asked::Message => (text("kind").and_then(|typed| typed.parse().ok()), text("to")),
            Asked::Mail(kind) => (Some(*kind), text("to")),
            Asked::Hook(mail) => mail.as_ref().map(|(kind, to)| (*kind, to.expose())).unzip(),
        };
        let recipient = address(to).or_else(|| address(text("email")));
        refused.recipient_hash = recipient.as_ref().map(|address| app.index.recipient(address));
        let ip = text("client_ip").and_then(crate::spellings::ip_address);
        refused.quota_subject = recipient.as_ref().and_then(|to| quota_subject(app, &problem, to, ip));
        tags::note(conn, recipient.as_ref().and_then(|address| app.tagged(address)))?;
        if problem.code == ErrorCode::LinkOriginNotAllowed {
            let link = ["reset_url", "link_url", "link"]
                .into_iter()
                .find_map(text)
                .and_then(|link| url::Url::parse(link).ok());
            refused.link_domain = link.and_then(|link| Some(link.host_str()?.chars().take(253).collect()));
        }
        let named = text("template_version").filter(|name| is_version_name(name));
        let rolled_out = kind.zip(recipient).and_then(|(kind, to)| controls.template_version(app, kind, &to));
        let own_sender = Some(app.sender.address.clone());
        let (version, sender) = match asked {
            Asked::Command => {
                refused.schema_version = Some(SCHEMA_VERSION);
                refused.command_id =
                    text("command_id").filter(|id| fields::command_id(id).is_ok()).map(Into::into);
                (named, address(text("from")))
            }
            Asked::Message => (named.or(rolled_out), own_sender),
            Asked::Mail(_) | Asked::Hook(_) => (rolled_out, own_sender),
        };
        refused.expires_at = text("expires_at").and_then(|typed| fields::instant("", typed).ok());
        refused.template_version = version.map(Into::into);
        refused.sender_domain = sender.map(|address| address.domain().to_owned());
        refusals::record(conn, &app.name, &refused, &problem)?;
        let published =
            kind.zip(version).map(|(kind, version)| app.template(conn, kind, version)).transpose()?.flatten();
        Ok(Versions {
            schema: refused.schema_version,
            template: published.map(|template| template.version().into()),
        })
    };
    let versions = backend.app.query("record refusal", record).await?;
    call.request.extensions_mut().insert(versions);
    answer
}

/// Records that a quota kept a mail from being sent, inside a transaction that will commit. The caller notes
/// the address's `+tag`.
pub fn record_withheld(
    app: &App,
    conn: &mut Connection,
    route: &str,
    (to, ip): (&Address, Option<IpAddr>),
    problem: &Problem,
) -> Result<(), StoreError> {
    let refused = RefusedRequest {
        recipient_hash: Some(app.index.recipient(to)),
        quota_subject: quota_subject(app, problem, to, ip),
        ..refused_request(app, route.to_owned())
    };
    refusals::record(conn, &app.name, &refused, problem)
}

/// Whose counter refused the request, if it is an address's or a network's.
fn quota_subject(app: &App, problem: &Problem, to: &Address, ip: Option<IpAddr>) -> Option<Vec<u8>> {
    match problem.limit.as_deref()? {
        "signup.ip_sends_per_hour" => Some(app.index.network(ip?)),
        "signup.anonymous_sends_per_hour" => None,
        setting => setting.contains("sends_per_").then(|| app.index.mailbox(to)),
    }
}

fn refused_request(app: &App, route: String) -> RefusedRequest {
    let policy_version = app.policy_version.clone();
    let trace_id = Some(trace::current_trace_id());
    RefusedRequest { route, policy_version, trace_id, ..RefusedRequest::default() }
}
