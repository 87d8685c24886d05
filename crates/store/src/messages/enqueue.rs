//! How the api puts mail on its way.

use diesel::dsl::exists;
use diesel::prelude::*;
use onceword_contracts::{AppName, MailKind, Timestamp};
use uuid::Uuid;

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
    hot::ENQUEUE_MESSAGES
        .query()
        .column(messages, |m| m.id)
        .column(messages, |m| m.kind.as_str())
        .column(messages, |m| m.signup_id)
        .column(messages, |m| m.command_id.as_ref().map(|id| app_names::stored(&m.app, id)))
        .column(messages, |m| m.code_label.as_deref())
        .column(messages, |m| m.schema_version)
        .column(messages, |m| m.policy_version.as_str())
        .column(messages, |m| m.template_version.as_str())
        .column(messages, |m| m.sender_domain.as_str())
        .column(messages, |m| &m.recipient_hash[..])
        .column(messages, |m| m.is_resend)
        .column(messages, |m| m.traceparent.as_deref().and_then(|parent| parent.split('-').nth(1)))
        .column(messages, |m| m.created_at)
        .column(messages, |m| m.expires_at)
        .column(messages, |m| &m.payload[..])
        .column(messages, |m| m.kind.queue().as_str())
        .column(messages, |m| m.traceparent.as_deref())
        .column(messages, |m| m.app.as_str())
        .column(messages, |m| m.correlation_id.as_deref())
        .column(messages, |m| m.has_events)
        .column(messages, |m| m.turn)
        .execute(conn)?;
    Ok(())
}

pub fn command_exists(conn: &mut Connection, app: &AppName, command_id: &str) -> Result<bool> {
    let command_id = app_names::stored(app, command_id);
    let message = messages::table.filter(messages::command_id.eq(command_id)).select(messages::id);
    Ok(diesel::select(exists(message)).get_result(conn)?)
}
