//! Bodies of the routes that tell what happened to a mail. None holds an address, code or link.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Disposition, ErrorCode, Layer, MailKind, MailboxHost, MessageState, Reason, Secret, Timestamp};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MessageReport {
    pub message_id: Uuid,
    pub state: MessageState,
    pub reason: Option<Reason>,
    pub kind: MailKind,
    pub command_id: Option<String>,
    /// Present if the request had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
    pub signup_id: Option<Uuid>,
    pub code_label: Option<String>,
    /// Of the reset command; `null` for other mail.
    pub schema_version: Option<String>,
    /// A digest of the allowlists that admitted the mail.
    pub policy_version: String,
    pub template_version: String,
    pub sender_domain: String,
    pub recipient_hash: String,
    pub created_at: Timestamp,
    /// It is not sent after this: when its code or link ends, or else after its kind's `send_within`.
    pub expires_at: Timestamp,
    /// Present once its code or link is known to be used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used_at: Option<Timestamp>,
    /// Who hosts the recipient's mail. Absent means `other`, or not yet known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mailbox: Option<MailboxHost>,
    pub next_attempt_at: Option<Timestamp>,
    /// `ok`: a mail that does not render is refused, and is no message.
    pub render_result: String,
    pub trace_id: Option<String>,
    pub attempts: Vec<AttemptReport>,
    /// Everything recorded since the message was accepted, oldest first.
    pub events: Vec<EventReport>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AttemptReport {
    pub id: String,
    pub number: i32,
    pub provider: String,
    pub provider_message_id: Option<String>,
    pub started_at: Timestamp,
    pub disposition: Disposition,
    pub reason: Option<Reason>,
    /// The status of the provider's last answer, and its own name or number for the error, such as `422 300`.
    pub provider_code: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct EventReport {
    pub at: Timestamp,
    /// The message's state after the event.
    pub state: MessageState,
    pub reason: Option<Reason>,
    pub attempt_number: Option<i32>,
    pub provider: Option<String>,
    pub disposition: Option<Disposition>,
    pub provider_code: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchRequest {
    pub email: Secret,
}

/// What is known about one address, newest first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddressReport {
    pub messages: Vec<MessageReport>,
    pub refusals: Vec<RefusalReport>,
    pub quotas: Vec<QuotaReport>,
    pub suppression: Option<SuppressionReport>,
}

/// One refused request, as the audit trail keeps it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RefusalReport {
    pub at: Timestamp,
    /// Such as `POST /v1/password-reset/emails`.
    pub route: String,
    pub layer: Layer,
    pub code: ErrorCode,
    /// The field or template variable at fault.
    pub field: Option<String>,
    pub limit: Option<String>,
    pub command_id: Option<String>,
    pub schema_version: Option<String>,
    pub policy_version: String,
    pub template_version: Option<String>,
    pub sender_domain: Option<String>,
    /// The host of a link that was not allowed.
    pub link_domain: Option<String>,
    pub recipient_hash: Option<String>,
    pub expires_at: Option<Timestamp>,
    /// `failed` when the template refused; `null` when the request never reached it.
    pub render_result: Option<String>,
    pub trace_id: Option<String>,
}

/// One running window of a quota.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct QuotaReport {
    /// Whose counter it is, such as `anonymous_signup`.
    pub counter: String,
    /// The quota's setting.
    pub limit: String,
    pub used: u32,
    pub allowed: u32,
    pub resets_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SuppressionReport {
    pub reason: Reason,
    /// Whether resets, sign-in mail and notices are slowed to one an hour. They are never withheld. `false` after a
    /// complaint about mail that anyone can cause, such as a signup code or an invitation.
    pub blocks_recovery: bool,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExplainRequest {
    /// An address, a mailbox host, a correlation id, or the id of a message, signup, attempt, reset command or event.
    pub subject: Secret,
}

/// What became of the mail for an address or id.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub app: String,
    /// What was asked about. An address is masked.
    pub subject: String,
    pub verdict: VerdictReport,
    /// Oldest first.
    pub timeline: Vec<TimelineEntry>,
    #[serde(flatten)]
    pub report: AddressReport,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct VerdictReport {
    /// A stable name, such as `bounced` or `provider_down`.
    pub cause: String,
    pub summary: String,
    /// For an operator.
    pub remedy: String,
    /// The same in English that can be sent to the person who waits for the mail.
    pub for_customer: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TimelineEntry {
    pub at: Timestamp,
    pub event: String,
}
