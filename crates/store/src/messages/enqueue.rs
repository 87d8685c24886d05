//! The rows of a new mail.

use std::collections::HashSet;

use diesel::prelude::*;
use onceword_contracts::{AppName, MailKind, MailboxHost, Timestamp};
use onceword_domain::message::{Message, Progress};
use uuid::Uuid;

use super::Loaded;
use crate::hot::HotQuery;
use crate::tables::{messages, outbox};
use crate::{Connection, Result, app_names, hot};

/// The constraint that a new message violates when its command id is taken.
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

impl NewMessage {
    /// What reading it back would give, if its recipient is not suppressed.
    pub(super) fn into_loaded(self) -> Loaded {
        let progress = Progress { due_at: self.turn, ..Progress::NEW };
        let Self { id, created_at, expires_at, .. } = self;
        Loaded {
            message: Message {
                id,
                revision: 0,
                created_at,
                expires_at,
                withdrawn: None,
                suppression: None,
                progress,
            },
            app: self.app,
            kind: Some(self.kind),
            is_resend: self.is_resend,
            template_version: self.template_version,
            sender_domain: self.sender_domain,
            recipient_hash: self.recipient_hash,
            payload: Some(self.payload),
            now: created_at,
        }
    }
}

#[derive(QueryableByName)]
#[diesel(table_name = outbox)]
struct QueuedRow {
    message_id: Uuid,
    published_at: Option<Timestamp>,
}

/// Writes the messages and their outbox rows. `is_direct` says for each whether the caller will publish it itself. It
/// gives the ids that the caller must publish: a sender has to read a mail whose recipient may be suppressed.
pub(super) fn enqueue(
    conn: &mut Connection,
    messages: &[NewMessage],
    is_direct: &[bool],
) -> Result<HashSet<Uuid>> {
    let rows: Vec<QueuedRow> = enqueue_query(messages, is_direct).load(conn)?;
    Ok(rows.into_iter().filter(|row| row.published_at.is_some()).map(|row| row.message_id).collect())
}

pub(crate) fn enqueue_query<'a>(messages: &'a [NewMessage], is_direct: &[bool]) -> HotQuery<'a> {
    hot::ENQUEUE_MESSAGES
        .query()
        .column(messages, |m| m.id)
        .column(messages, |m| m.kind.queue().as_str())
        .column(messages, |m| m.traceparent.as_deref())
        .column(messages, |m| m.turn.unwrap_or(m.created_at))
        .column(messages, |m| m.app.as_str())
        .column(messages, |m| &m.recipient_hash[..])
        .bind(is_direct.to_vec())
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

/// Those of the applications' command ids that a message has. Costs nothing if there is none.
pub fn taken_command_ids<'a>(
    conn: &mut Connection,
    mut ids: Vec<(&'a AppName, &'a str)>,
) -> Result<Vec<(&'a AppName, &'a str)>> {
    if !ids.is_empty() {
        let stored = Vec::from_iter(ids.iter().map(|(app, id)| app_names::stored(app, id)));
        let taken: Vec<Option<String>> = messages::table
            .filter(messages::command_id.eq_any(stored))
            .select(messages::command_id)
            .load(conn)?;
        ids.retain(|(app, id)| taken.contains(&Some(app_names::stored(app, id))));
    }
    Ok(ids)
}
