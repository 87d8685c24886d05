//! Bodies of the signup routes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::reset::RequestVariables;
use crate::{Code, MailContent, MailKind, NextAction, Secret, Timestamp, text_enum};

text_enum! {
    /// Stored durably, not yet delivered.
    pub enum Queued {
        Queued = "queued",
    }
}

text_enum! {
    /// `locked` means that only a new signup helps.
    pub enum SignupState {
        Pending = "pending",
        Verified = "verified",
        Locked = "locked",
    }
}

text_enum! {
    /// How far the newest mail has come. `delayed` means waiting for a provider, retrying, or outcome unknown.
    pub enum Delivery {
        Queued = "queued",
        Sent = "sent",
        Delivered = "delivered",
        Delayed = "delayed",
        Failed = "failed",
    }
}

text_enum! {
    /// Why an address is to be proved. A proof fits only its own purpose.
    #[derive(Default)]
    pub enum Purpose {
        #[default]
        Signup = "signup",
        ChangeEmail = "change_email",
        ConfirmEmail = "confirm_email",
    }
}

impl Purpose {
    pub fn is_signup(&self) -> bool {
        *self == Self::Signup
    }

    pub fn mail_kind(self) -> MailKind {
        match self {
            Self::Signup => MailKind::SIGNUP,
            Self::ChangeEmail => MailKind::CHANGE_EMAIL,
            Self::ConfirmEmail => MailKind::CONFIRM_EMAIL,
        }
    }

    pub fn mail(self, code: Code, code_label: String) -> MailContent {
        match self {
            Self::Signup => MailContent::Signup { code, code_label },
            Self::ChangeEmail => MailContent::ChangeEmail { code, code_label },
            Self::ConfirmEmail => MailContent::ConfirmEmail { code, code_label },
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartRequest {
    /// One address, also as it is pasted: `Name <address>` or `mailto:address`.
    pub email: Secret,
    /// Else `Accept-Language`, else the default.
    pub locale: Option<String>,
    /// The application's own note, up to 255 characters, returned by redeem. Needs an API key.
    pub reference: Option<Secret>,
    /// The person's IP address, for the IP quota. Needs an API key.
    pub client_ip: Option<Secret>,
    /// A code that the system being replaced has already mailed. It becomes the live code, and no
    /// mail is sent. Needs an API key.
    pub existing_code: Option<ExistingCode>,
    /// The application of an anonymous start. Else `default`. An API key has its own.
    pub app: Option<String>,
    /// Else `signup`. The others need an API key, and the user's id as `reference`.
    pub purpose: Option<Purpose>,
    /// For the template, such as `name`: up to 100 characters each. Needs an API key.
    pub variables: Option<RequestVariables>,
    /// From the page's widget, for an anonymous start where `signup.challenge` is set.
    pub challenge_token: Option<Secret>,
    /// The reader's IANA time zone, such as `Europe/Lisbon`. An unknown name means UTC.
    pub time_zone: Option<String>,
    /// The caller's own id for this request, repeated in its events: 1 to 128 letters, digits and `._:-`. Not a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct ExistingCode {
    /// 6 to 12 digits.
    pub code: Secret,
    /// RFC 3339. The code lives until then, but no longer than the session.
    #[schemars(with = "Timestamp")]
    pub expires_at: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Started {
    pub status: Queued,
    pub signup_id: Uuid,
    pub session_token: Secret,
    pub session_expires_at: Timestamp,
    /// Shown in the mail too, so that people can tell which mail is the newest. Empty for an `existing_code`.
    pub code_label: String,
    pub code_length: u32,
    /// When the code expires.
    pub expires_at: Timestamp,
    /// Until a resend would be allowed.
    pub retry_after_seconds: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResendRequest {
    /// For this mail and the signup's later ones. Else, or if no language fits, that of the last mail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locale: Option<String>,
    /// The caller's own id for this request, repeated in its events: 1 to 128 letters, digits and `._:-`. Not a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Resent {
    pub status: Queued,
    /// Until another resend would be allowed.
    pub retry_after_seconds: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfirmRequest {
    /// In the digits of any script. Spaces, dashes and invisible marks are ignored.
    pub code: Secret,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Confirmed {
    pub status: SignupState,
    /// For the application's backend to redeem.
    pub proof: Secret,
    pub proof_expires_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SignupStatus {
    pub status: SignupState,
    #[serde(default)]
    pub purpose: Purpose,
    pub next_action: NextAction,
    pub delivery: Delivery,
    /// Present if DNS says that the address's domain does not exist, or takes no mail. It blocks nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain_takes_no_mail: Option<bool>,
    /// The masked address.
    pub email_hint: String,
    pub code_label: String,
    pub code_length: u32,
    /// When the code expires.
    pub expires_at: Timestamp,
    /// Until a resend would be allowed, given `sends_left`.
    pub retry_after_seconds: u32,
    pub attempts_left: u32,
    pub sends_left: u32,
    /// Present once verified, while it can be redeemed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Secret>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof_expires_at: Option<Timestamp>,
    /// Present once verified. When `proof` is gone, it tells a redeemed proof from an expired one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof_redeemed: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProofRequest {
    pub proof: Secret,
    /// That of the start. Else `signup`.
    pub purpose: Option<Purpose>,
    /// That of the start. Only a `signup` may leave it out.
    pub reference: Option<Secret>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ProofRedeemed {
    pub signup_id: Uuid,
    /// Where the mail went.
    pub email: Secret,
    /// The form to compare accounts by.
    pub canonical_email: Secret,
    pub verified_at: Timestamp,
    pub reference: Option<Secret>,
    #[serde(default)]
    pub purpose: Purpose,
    /// Present for one of `testing.recipients`, whose mailbox nobody has proved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<bool>,
}
