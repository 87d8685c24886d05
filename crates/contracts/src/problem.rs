//! Refusals, as RFC 9457 problem documents with stable codes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text_enum;

text_enum! {
    /// The step that refused a request.
    pub enum Layer {
        Request = "request",
        Identity = "identity",
        Template = "template",
        Policy = "policy",
        Transport = "transport",
        Service = "service",
    }
}

text_enum! {
    /// What the person should do next.
    pub enum NextAction {
        Confirm = "confirm",
        Resend = "resend",
        Wait = "wait",
        Restart = "restart",
        None = "none",
    }
}

macro_rules! error_codes {
    ($($variant:ident = $text:literal, $status:literal, $layer:ident, $title:literal;)+) => {
        text_enum! {
            pub enum ErrorCode { $($variant = $text,)+ }
        }

        impl ErrorCode {
            pub fn status(self) -> u16 {
                match self { $(Self::$variant => $status,)+ }
            }

            pub fn layer(self) -> Layer {
                match self { $(Self::$variant => Layer::$layer,)+ }
            }

            pub fn title(self) -> &'static str {
                match self { $(Self::$variant => $title,)+ }
            }
        }
    };
}

error_codes! {
    MalformedJson = "MALFORMED_JSON", 400, Request, "Malformed JSON";
    UnknownField = "UNKNOWN_FIELD", 400, Request, "Unknown field";
    MissingField = "MISSING_FIELD", 400, Request, "Missing field";
    InvalidField = "INVALID_FIELD", 400, Request, "Invalid field";
    InvalidAddress = "INVALID_ADDRESS", 400, Request, "Invalid e-mail address";
    IdempotencyKeyRequired = "IDEMPOTENCY_KEY_REQUIRED", 400, Request, "Idempotency key required";
    IdempotencyKeyReused = "IDEMPOTENCY_KEY_REUSED", 422, Request, "Idempotency key reused";
    NotFound = "NOT_FOUND", 404, Request, "Not found";
    MethodNotAllowed = "METHOD_NOT_ALLOWED", 405, Request, "Method not allowed";
    BodyTooLarge = "BODY_TOO_LARGE", 413, Request, "Body too large";
    UnsupportedMediaType = "UNSUPPORTED_MEDIA_TYPE", 415, Request, "Unsupported media type";

    ApiKeyInvalid = "API_KEY_INVALID", 401, Identity, "API key missing or invalid";
    ScopeMissing = "SCOPE_MISSING", 403, Identity, "API key lacks a scope";
    SessionInvalid = "SESSION_INVALID", 401, Identity, "Session invalid";
    WebhookInvalid = "WEBHOOK_INVALID", 401, Identity, "Webhook not authentic";

    SignupLimited = "SIGNUP_LIMITED", 429, Policy, "Too many signups";
    ResendLimited = "RESEND_LIMITED", 429, Policy, "Resend not allowed yet";
    CodeInvalid = "CODE_INVALID", 422, Policy, "Wrong code";
    CodeSuperseded = "CODE_SUPERSEDED", 422, Policy, "Code replaced by a newer one";
    CodeExpired = "CODE_EXPIRED", 410, Policy, "Code expired";
    AttemptsExhausted = "ATTEMPTS_EXHAUSTED", 429, Policy, "Too many wrong codes";
    AlreadyVerified = "ALREADY_VERIFIED", 409, Policy, "Already verified";
    ProofInvalid = "PROOF_INVALID", 410, Policy, "Proof invalid";
    SignupPaused = "SIGNUP_PAUSED", 503, Policy, "Signups are paused";
    ResendPaused = "RESEND_PAUSED", 503, Policy, "Resends are paused";
    SignupNotAdmitted = "SIGNUP_NOT_ADMITTED", 409, Policy, "Signup outside the admitted cohort";
    AddressNotAllowed = "ADDRESS_NOT_ALLOWED", 422, Policy, "Address not allowed";
    ChallengeFailed = "CHALLENGE_FAILED", 403, Policy, "Challenge failed";

    LinkExpired = "LINK_EXPIRED", 422, Request, "Link already expired";
    LinkLifetimeTooLong = "LINK_LIFETIME_TOO_LONG", 422, Request, "Link lives too long";
    CommandIdReused = "COMMAND_ID_REUSED", 409, Request, "Command id reused";
    SenderDomainNotAllowed = "SENDER_DOMAIN_NOT_ALLOWED", 403, Identity, "Sender domain not allowed";
    LinkOriginNotAllowed = "LINK_ORIGIN_NOT_ALLOWED", 403, Identity, "Link origin not allowed";
    UnknownTemplateVersion = "UNKNOWN_TEMPLATE_VERSION", 422, Template, "Unknown template version";
    MissingTemplateField = "MISSING_TEMPLATE_FIELD", 422, Template, "Missing template value";
    UnknownTemplateField = "UNKNOWN_TEMPLATE_FIELD", 422, Template, "Unknown template value";
    TemplateRenderFailed = "TEMPLATE_RENDER_FAILED", 422, Template, "Template failed to render";
    ResetLimited = "RESET_LIMITED", 429, Policy, "Too many reset mails";
    TokenInvalid = "TOKEN_INVALID", 410, Policy, "Token invalid";

    UnknownKind = "UNKNOWN_KIND", 422, Template, "Unknown kind of mail";
    SendLimited = "SEND_LIMITED", 429, Policy, "Too many mails of this kind";

    EventsDisabled = "EVENTS_DISABLED", 409, Policy, "Events are off";
    CursorExpired = "CURSOR_EXPIRED", 410, Request, "Cursor expired";

    Unavailable = "UNAVAILABLE", 503, Service, "Service unavailable";
    ChallengeUnavailable = "CHALLENGE_UNAVAILABLE", 503, Service, "Challenge cannot be checked";
    Internal = "INTERNAL", 500, Service, "Internal error";
}

/// Why a request was refused. Of the request's values, it repeats at most a link's origin.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub title: String,
    pub status: u16,
    pub detail: String,
    pub code: ErrorCode,
    pub layer: Layer,
    /// Whether this same request may succeed later.
    pub retryable: bool,
    pub trace_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts_left: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_action: Option<NextAction>,
    /// The setting of the quota that was reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<String>,
    /// Also sent as `Retry-After`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
}

/// Boxed, because it travels as the `Err` of most results in the api.
impl Problem {
    pub fn new(code: ErrorCode, detail: impl Into<String>) -> Box<Self> {
        Box::new(Self {
            title: code.title().to_owned(),
            status: code.status(),
            detail: detail.into(),
            code,
            layer: code.layer(),
            retryable: false,
            trace_id: String::new(),
            field: None,
            attempts_left: None,
            next_action: None,
            limit: None,
            retry_after_seconds: None,
        })
    }

    pub fn invalid_field(field: &str, rule: impl std::fmt::Display) -> Box<Self> {
        Self::new(ErrorCode::InvalidField, format!("`{field}` {rule}.")).field(field)
    }

    pub fn field(mut self: Box<Self>, field: impl Into<String>) -> Box<Self> {
        self.field = Some(field.into());
        self
    }

    pub fn attempts_left(mut self: Box<Self>, attempts_left: u32) -> Box<Self> {
        self.attempts_left = Some(attempts_left);
        self
    }

    pub fn next_action(mut self: Box<Self>, next_action: NextAction) -> Box<Self> {
        self.next_action = Some(next_action);
        self
    }

    pub fn limit(mut self: Box<Self>, setting: impl Into<String>) -> Box<Self> {
        self.limit = Some(setting.into());
        self
    }

    /// This same request may succeed after `seconds`.
    pub fn retry_after(mut self: Box<Self>, seconds: u32) -> Box<Self> {
        self.retryable = true;
        self.wait(seconds)
    }

    /// A new request may succeed after `seconds`.
    pub fn wait(mut self: Box<Self>, seconds: u32) -> Box<Self> {
        self.retry_after_seconds = Some(seconds);
        self
    }
}
