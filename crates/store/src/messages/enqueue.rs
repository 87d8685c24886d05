//! How the api puts mail on its way.

use diesel::dsl::exists;
use diesel::prelude::*;
use onceword_contracts::{AppName, MailKind, MailboxHost, Timestamp};
use uuid::Uuid;

use crate::hot::HotQuery;
use crate::tables::messages;
use crate::{Connection, Result, app_names, hot};

/// The constraint that [`enqueue`] violates when a command id is taken.
pub const COMMAND_ID_CONSTRAINT: &str = "messages_command_id";

#[derive(Debug, Clone)]
pub struct NewMessage {
    pub id: Uuid,
    pub app: AppName,
    pub kind: MailKind,
    pub signup_id: Option<Uuid>,
    pub command_id: Option<String>,
    pub correlation_id: Option<String>,
    pub has_events: bool,
    pub code_label: Option<String>,
    pub schema_version: Option<&'static str>,
    pub policy_version: String,
    pub template_version: String,
    pub sender_domain: String,
    pub recipient_hash: Vec<u8>,
    /// `None` if only DNS can tell. A sender then finds out.
    pub mailbox: Option<MailboxHost>,
    pub is_resend: bool,
    pub traceparent: Option<String>,
    pub created_at: Timestamp,
    /// It is not sent before this.
    pub turn: Option<Timestamp>,
    pub expires_at: Timestamp,
    pub payload: Vec<u8>,
}

/// Writes the messages and their outbox rows.
pub fn enqueue(conn: &mut Connection, messages: &[&NewMessage]) -> Result<()> {
    enqueue_query(messages).execute(conn)?;
    Ok(())
}

pub(crate) fn enqueue_query<'a>(messages: &'a [&NewMessage]) -> HotQuery<'a> {
    hot::ENQUEUE_MESSAGES
        .query()
        .column(messages, |m| m.id)
        .column(messages, |m| m.kind.queue().as_str())
        .column(messages, |m| m.traceparent.as_deref())
        .column(messages, |m| m.turn.unwrap_or(m.created_at))
        .column(messages, |m| m.app.as_str())
        .named("id", messages, |m| m.id)
        .named("kind", messages, |m| m.kind.as_str())
        .named("signup_id", messages, |m| m.signup_id)
        .named("command_id", messages, |m| m.command_id.as_ref().map(|id| app_names::stored(&m.app, id)))
        .named("code_label", messages, |m| m.code_label.as_deref())
        .named("schema_version", messages, |m| m.schema_version)
        .named("policy_version", messages, |m| m.policy_version.as_str())
        .named("template_version", messages, |m| m.template_version.as_str())
        .named("sender_domain", messages, |m| m.sender_domain.as_str())
        .named("recipient_hash", messages, |m| &m.recipient_hash[..])
        .named("mailbox", messages, |m| m.mailbox.map(MailboxHost::as_str))
        .named("is_resend", messages, |m| m.is_resend)
        .named("trace_id", messages, |m| m.traceparent.as_deref().and_then(|parent| parent.split('-').nth(1)))
        .named("created_at", messages, |m| m.created_at)
        .named("expires_at", messages, |m| m.expires_at)
        .named("payload", messages, |m| &m.payload[..])
        .named("app", messages, |m| m.app.as_str())
        .named("correlation_id", messages, |m| m.correlation_id.as_deref())
        .named("has_events", messages, |m| m.has_events)
        .named("due_at", messages, |m| m.turn)
}

pub fn command_exists(conn: &mut Connection, app: &AppName, command_id: &str) -> Result<bool> {
    let command_id = app_names::stored(app, command_id);
    let message = messages::table.filter(messages::command_id.eq(command_id)).select(messages::id);
    Ok(diesel::select(exists(message)).get_result(conn)?)
}
