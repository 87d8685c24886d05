//! Bodies of the routes that mail another system's code, link or notice.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::reset::RequestVariables;
use crate::signup::Queued;
use crate::{MailKind, Secret, Timestamp};

/// Mails one person a code, link or notice that the caller made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MessageRequest {
    #[schemars(with = "MailKind")]
    pub kind: String,
    /// An address or `Name <address>`.
    pub to: Secret,
    /// 4 to 512 ASCII letters, digits, `-` and `_`.
    pub code: Option<Secret>,
    /// At one of `identity.link_origins`. It is mailed unchanged.
    pub link: Option<Secret>,
    /// When the code or link stops working: RFC 3339, with any offset, up to 30 days ahead.
    #[schemars(with = "Option<Timestamp>")]
    pub expires_at: Option<String>,
    /// The same in seconds from now. With neither, the mail states no lifetime.
    pub expires_in: Option<f64>,
    /// For callers that cannot set the header `Idempotency-Key`. One of the two is required.
    pub idempotency_key: Option<Secret>,
    pub locale: Option<String>,
    /// The reader's IANA time zone, such as `Europe/Lisbon`. An unknown name means UTC.
    pub time_zone: Option<String>,
    pub variables: Option<RequestVariables>,
    /// The caller's own id for this request, repeated in its events: 1 to 128 letters, digits and `._:-`. Not a secret.
    pub correlation_id: Option<String>,
    /// The IP address of the person who asked for the mail.
    pub client_ip: Option<Secret>,
    /// Without it, the rollout decides.
    pub template_version: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MessageQueued {
    pub status: Queued,
    pub message_id: Uuid,
}

/// Names the mail whose code or link was used: by `message_id`, or as the newest of a `kind` that went `to` an address.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UsedRequest {
    #[schemars(with = "Option<Uuid>")]
    pub message_id: Option<String>,
    #[schemars(with = "Option<MailKind>")]
    pub kind: Option<String>,
    pub to: Option<Secret>,
}

crate::text_enum! {
    pub enum Recorded {
        Recorded = "recorded",
    }
}

/// The same whether or not `kind` and `to` match a mail.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct UseRecorded {
    pub status: Recorded,
}
