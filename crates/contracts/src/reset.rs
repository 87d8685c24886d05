//! Bodies of the password-reset routes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::signup::Queued;
use crate::{Secret, Timestamp};

/// Of [`ResetCommand`]; recorded in the audit trail.
pub const SCHEMA_VERSION: &str = "1";

/// Values for the template's own variables. `null` is the same as leaving one out.
pub type RequestVariables = BTreeMap<String, Option<Secret>>;

/// Mails a reset link that the application made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-schema-version" = SCHEMA_VERSION))]
pub struct ResetCommand {
    /// Names the command in the audit trail: 1 to 128 letters, digits and `._:-`. Not a secret.
    pub command_id: String,
    /// 1 to 255 visible ASCII characters.
    pub idempotency_key: Secret,
    /// Exactly this version is rendered. The built-in ones are `onceword-3`, `onceword-2` and `v1`.
    pub template_version: String,
    /// An address or `Name <address>`, at one of `identity.sender_domains`.
    pub from: Secret,
    /// An address or `Name <address>`.
    pub to: Secret,
    /// At one of `identity.link_origins`.
    pub reset_url: Secret,
    /// RFC 3339, with any offset.
    #[schemars(with = "Timestamp")]
    pub expires_at: String,
    pub locale: Option<String>,
    /// The reader's IANA time zone, such as `Europe/Lisbon`. An unknown name means UTC.
    pub time_zone: Option<String>,
    pub variables: Option<RequestVariables>,
    /// The caller's own id for this request, repeated in its events: 1 to 128 letters, digits and `._:-`. Not a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ResetQueued {
    pub status: Queued,
    pub command_id: String,
    pub message_id: Uuid,
}

/// Mails a reset link that Onceword makes, and replaces the user's live one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LinkRequest {
    /// 1 to 255 characters, compared exactly.
    pub user_id: Secret,
    pub to: Secret,
    pub locale: Option<String>,
    /// The reader's IANA time zone, such as `Europe/Lisbon`. An unknown name means UTC.
    pub time_zone: Option<String>,
    pub variables: Option<RequestVariables>,
    /// The reset page. Else `reset.link_url`. The token replaces `{token}`, or else becomes the query
    /// parameter `token`.
    pub link_url: Option<Secret>,
    /// The caller's own id for this request, repeated in its events: 1 to 128 letters, digits and `._:-`. Not a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LinkIssued {
    pub status: Queued,
    pub message_id: Uuid,
    pub expires_at: Timestamp,
    /// The link itself, for one of `testing.recipients`. A replay does not have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_link: Option<Secret>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    pub token: Secret,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LinkInspected {
    pub user_id: Secret,
    pub expires_at: Timestamp,
    /// Present for one of `testing.recipients`, whose mailbox nobody has proved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LinkRedeemed {
    pub user_id: Secret,
    /// Present for one of `testing.recipients`, whose mailbox nobody has proved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevokeRequest {
    pub user_id: Secret,
}

/// Revokes the user's links and mails "your password was changed".
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompletionRequest {
    pub user_id: Secret,
    pub to: Secret,
    pub locale: Option<String>,
    /// The reader's IANA time zone, such as `Europe/Lisbon`. An unknown name means UTC.
    pub time_zone: Option<String>,
    /// The caller's own id for this request, repeated in its events: 1 to 128 letters, digits and `._:-`. Not a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
}

/// Revokes the user's links and tells the old address of the change.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EmailChangeRequest {
    pub user_id: Secret,
    /// The old address.
    pub to: Secret,
    /// The mail shows it masked.
    pub new_email: Secret,
    pub locale: Option<String>,
    /// The reader's IANA time zone, such as `Europe/Lisbon`. An unknown name means UTC.
    pub time_zone: Option<String>,
    /// The caller's own id for this request, repeated in its events: 1 to 128 letters, digits and `._:-`. Not a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CompletionAccepted {
    pub status: Queued,
    /// `null` when `reset.notice_sends_per_hour` skipped the mail. The links are revoked either way.
    pub message_id: Option<Uuid>,
}
