//! Tells what happened to messages, from their rows and their audit trail. A message or event whose kind or
//! state only a newer release knows is left out.

use std::collections::BTreeMap;

use diesel::dsl::{array, sql};
use diesel::expression::SqlLiteral;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::sql_types::{Nullable, Text, Timestamptz};
use onceword_contracts::lookup::{AttemptReport, EventReport, MessageReport};
use onceword_contracts::{
    AppName, AttemptId, Disposition, MailKind, MailboxHost, MessageState, Reason, Timestamp,
};
use uuid::Uuid;

use crate::messages::ProgressRow;
use crate::names::{AnyReasonOrNull, Known, KnownOrNone, LoadKnown};
use crate::tables::{message_events, messages};
use crate::{Connection, REPORT_LIMIT, Result, app_names};

/// How many messages [`last_accepted_at`] looks at.
const LATEST: i64 = 1000;

type UsedAt = SqlLiteral<Nullable<Timestamptz>>;

/// `tables.rs` says why this column is text.
fn used_at() -> UsedAt {
    sql("used_at")
}

type Mailbox = SqlLiteral<Nullable<Text>>;

fn mailbox() -> Mailbox {
    sql("mailbox")
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = messages)]
struct MessageRow {
    id: Uuid,
    #[diesel(deserialize_as = Known<MailKind>)]
    kind: MailKind,
    signup_id: Option<Uuid>,
    command_id: Option<String>,
    correlation_id: Option<String>,
    code_label: Option<String>,
    schema_version: Option<String>,
    policy_version: String,
    template_version: String,
    sender_domain: String,
    recipient_hash: Vec<u8>,
    trace_id: Option<String>,
    created_at: Timestamp,
    expires_at: Timestamp,
    #[diesel(select_expression = used_at(), select_expression_type = UsedAt)]
    used_at: Option<Timestamp>,
    #[diesel(select_expression = mailbox(), select_expression_type = Mailbox, deserialize_as = KnownOrNone<MailboxHost>)]
    mailbox: Option<MailboxHost>,
    #[diesel(embed)]
    progress: ProgressRow,
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = message_events)]
struct EventRow {
    message_id: Uuid,
    at: Timestamp,
    #[diesel(deserialize_as = Known<MessageState>)]
    state: MessageState,
    #[diesel(deserialize_as = AnyReasonOrNull)]
    reason: Option<Reason>,
    attempt_number: Option<i32>,
    provider: Option<String>,
    attempt_started_at: Option<Timestamp>,
    #[diesel(deserialize_as = KnownOrNone<Disposition>)]
    disposition: Option<Disposition>,
    provider_message_id: Option<String>,
    provider_code: Option<String>,
}

impl EventRow {
    fn report(self) -> EventReport {
        let Self { at, state, reason, attempt_number, provider, disposition, provider_code, .. } = self;
        EventReport { at, state, reason, attempt_number, provider, disposition, provider_code }
    }
}

/// What decides when a mail's recipient may get the next, and whether its secret can be used.
#[derive(Queryable, Selectable)]
#[diesel(table_name = messages)]
pub struct LastMail {
    pub id: Uuid,
    pub template_version: String,
    #[diesel(select_expression = used_at(), select_expression_type = UsedAt)]
    pub used_at: Option<Timestamp>,
    #[diesel(deserialize_as = Known<MailKind>)]
    pub kind: MailKind,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    #[diesel(deserialize_as = Known<MessageState>)]
    pub state: MessageState,
    pub due_at: Option<Timestamp>,
    pub attempt_started_at: Option<Timestamp>,
}

/// The recipient's newest mail of these kinds.
pub fn last_mail(
    conn: &mut Connection,
    recipient_hash: &[u8],
    kinds: &[MailKind],
) -> Result<Option<LastMail>> {
    let kinds = Vec::from_iter(kinds.iter().map(|kind| kind.as_str()));
    let chosen = newest_first().filter(messages::recipient_hash.eq(recipient_hash));
    let chosen = chosen.filter(messages::kind.eq_any(kinds)).select(LastMail::as_select());
    Ok(chosen.limit(1).load_known(conn)?.pop())
}

/// The recipient's newest mail of this kind that has left, and whose secret is unexpired and not known to be used.
pub fn last_usable_mail(
    conn: &mut Connection,
    recipient_hash: &[u8],
    kind: MailKind,
) -> Result<Option<LastMail>> {
    use MessageState::{Accepted, Delivered, Submitting, Unknown, Unresolved};
    let has_left = [Submitting, Unknown, Unresolved, Accepted, Delivered].map(MessageState::as_str);
    let chosen = newest_first()
        .filter(messages::recipient_hash.eq(recipient_hash).and(messages::kind.eq(kind.to_string())))
        .filter(messages::state.eq_any(has_left).and(used_at().is_null()))
        .filter(messages::expires_at.gt(crate::functions::onceword_now()));
    Ok(chosen.select(LastMail::as_select()).limit(1).load_known(conn)?.pop())
}

pub fn message(conn: &mut Connection, app: &AppName, id: Uuid) -> Result<Option<MessageReport>> {
    Ok(reports(conn, messages::table.find(id).filter(messages::app.eq(app.as_str())).into_boxed())?.pop())
}

/// Of any applications.
pub fn of_ids(conn: &mut Connection, ids: Vec<Uuid>) -> Result<Vec<MessageReport>> {
    reports(conn, messages::table.filter(messages::id.eq_any(ids)).into_boxed())
}

/// The newest 50.
pub fn of_recipient(conn: &mut Connection, recipient_hash: &[u8]) -> Result<Vec<MessageReport>> {
    reports(conn, newest_first().filter(messages::recipient_hash.eq(recipient_hash)).limit(REPORT_LIMIT))
}

pub fn of_command(conn: &mut Connection, app: &AppName, command_id: &str) -> Result<Vec<MessageReport>> {
    reports(
        conn,
        messages::table.filter(messages::command_id.eq(app_names::stored(app, command_id))).into_boxed(),
    )
}

/// The newest 50.
pub fn of_correlation(
    conn: &mut Connection,
    app: &AppName,
    correlation_id: &str,
) -> Result<Vec<MessageReport>> {
    let chosen = newest_first().filter(messages::correlation_id.eq(correlation_id));
    reports(conn, chosen.filter(messages::app.eq(app.as_str())).limit(REPORT_LIMIT))
}

/// Newest first. The signup's own row may be gone.
pub fn of_signup(conn: &mut Connection, app: &AppName, id: Uuid) -> Result<Vec<MessageReport>> {
    let ids = ids_of_signup(conn, id)?;
    reports(conn, newest_first().filter(messages::id.eq_any(ids)).filter(messages::app.eq(app.as_str())))
}

/// An index of every message by its signup would slow each start. Only resends have one. The first mail's id was
/// made within a minute after the signup's, and such an id begins with its time in milliseconds.
pub(crate) fn ids_of_signup(conn: &mut Connection, id: Uuid) -> Result<Vec<Uuid>> {
    let minute_later = Uuid::from_u128(id.as_u128().saturating_add(60_000 << 80));
    let its_mail = || messages::table.filter(messages::signup_id.eq(id)).select(messages::id);
    let first = its_mail().filter(messages::id.between(id, minute_later)).order(messages::id).limit(1);
    Ok(first.union(its_mail().filter(messages::is_resend)).load(conn)?)
}

/// When `provider` last accepted a mail of these applications, if that is one of the newest 1,000 messages.
pub fn last_accepted_at(
    conn: &mut Connection,
    provider: &str,
    apps: &[&AppName],
) -> Result<Option<Timestamp>> {
    let newest = messages::table.select(messages::id).order(messages::created_at.desc()).limit(LATEST);
    let app = messages::table.filter(messages::id.eq(message_events::message_id)).select(messages::app);
    Ok(message_events::table
        .filter(message_events::message_id.eq_any(array(newest)))
        .filter(app.single_value().eq_any(apps.iter().map(|app| app.as_str())))
        .filter(message_events::provider.eq(provider))
        .filter(message_events::disposition.eq(Disposition::Accepted.as_str()))
        .select(diesel::dsl::max(message_events::at))
        .get_result(conn)?)
}

fn newest_first<'a>() -> messages::BoxedQuery<'a, Pg> {
    messages::table.order((messages::created_at.desc(), messages::id.desc())).into_boxed()
}

fn reports(conn: &mut Connection, chosen: messages::BoxedQuery<'_, Pg>) -> Result<Vec<MessageReport>> {
    let messages: Vec<MessageRow> = chosen.select(MessageRow::as_select()).load_known(conn)?;
    let events: Vec<EventRow> = message_events::table
        .filter(message_events::message_id.eq_any(messages.iter().map(|message| message.id)))
        .select(EventRow::as_select())
        .order((message_events::message_id, message_events::revision))
        .load_known(conn)?;
    let mut trails: BTreeMap<Uuid, Vec<EventRow>> = BTreeMap::new();
    for event in events {
        trails.entry(event.message_id).or_default().push(event);
    }
    let report = |message: MessageRow| {
        let trail = trails.remove(&message.id).unwrap_or_default();
        let progress = &message.progress;
        let is_waiting = matches!(progress.state, MessageState::Queued | MessageState::Unknown);
        MessageReport {
            attempts: attempts(&message, &trail),
            events: trail.into_iter().map(EventRow::report).collect(),
            next_attempt_at: is_waiting.then(|| progress.due_at.unwrap_or(message.created_at)),
            state: progress.state,
            reason: progress.reason,
            message_id: message.id,
            kind: message.kind,
            command_id: message.command_id.map(app_names::plain),
            correlation_id: message.correlation_id,
            signup_id: message.signup_id,
            code_label: message.code_label,
            schema_version: message.schema_version,
            policy_version: message.policy_version,
            template_version: message.template_version,
            sender_domain: message.sender_domain,
            recipient_hash: hex::encode(message.recipient_hash),
            created_at: message.created_at,
            expires_at: message.expires_at,
            used_at: message.used_at,
            mailbox: message.mailbox,
            render_result: "ok".into(),
            trace_id: message.trace_id,
        }
    };
    Ok(messages.into_iter().map(report).collect())
}

/// Each attempt as its latest event left it. One that has no event yet is known from the message's own row.
fn attempts(message: &MessageRow, trail: &[EventRow]) -> Vec<AttemptReport> {
    let begun = |number, provider: &str, started_at| AttemptReport {
        id: AttemptId { message_id: message.id, number }.to_string(),
        number,
        provider: provider.to_owned(),
        provider_message_id: None,
        started_at,
        disposition: Disposition::InFlight,
        reason: None,
        provider_code: None,
    };
    let mut attempts = BTreeMap::new();
    for event in trail {
        let EventRow { at, reason, attempt_number, provider, disposition, .. } = event;
        if let (Some(number), Some(provider), Some(disposition)) = (*attempt_number, provider, *disposition) {
            let started_at = event.attempt_started_at.unwrap_or(*at);
            let attempt = attempts.entry(number).or_insert_with(|| begun(number, provider, started_at));
            (attempt.disposition, attempt.reason) = (disposition, *reason);
            attempt.provider_code = event.provider_code.clone().or(attempt.provider_code.take());
            attempt.provider_message_id =
                attempt.provider_message_id.take().or(event.provider_message_id.clone());
        }
    }
    let ProgressRow { attempt_number: number, provider, attempt_started_at, .. } = &message.progress;
    if let (Some(provider), Some(started_at)) = (provider, *attempt_started_at) {
        attempts.entry(*number).or_insert_with(|| begun(*number, provider, started_at));
    }
    attempts.into_values().collect()
}
