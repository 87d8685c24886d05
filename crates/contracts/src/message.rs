//! The words that describe one mail on its way.

use crate::text_enum;

text_enum! {
    /// Recovery mail has its own queue, so that it never waits behind signup mail.
    pub enum Queue {
        Signup = "signup",
        Recovery = "recovery",
    }
}

impl Queue {
    pub fn broker_name(self) -> &'static str {
        match self {
            Self::Signup => "onceword.signup",
            Self::Recovery => "onceword.recovery",
        }
    }
}

text_enum! {
    pub enum MessageState {
        Queued = "queued",
        Submitting = "submitting",
        Unknown = "unknown",
        Accepted = "accepted",
        Delivered = "delivered",
        Bounced = "bounced",
        Complained = "complained",
        Rejected = "rejected",
        Expired = "expired",
        Superseded = "superseded",
        Suppressed = "suppressed",
        Unresolved = "unresolved",
    }
}

impl MessageState {
    /// Whether a sender still has work to do.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Submitting | Self::Unknown)
    }

    /// Whether a provider's report of `reported` says more than this state does. Reports form one
    /// ladder, so that their order of arrival makes no difference.
    pub fn yields_to(self, reported: Self) -> bool {
        let rung = |state| match state {
            Self::Accepted => 1,
            Self::Delivered => 2,
            Self::Bounced => 3,
            Self::Complained => 4,
            _ => 0,
        };
        rung(self) < rung(reported)
    }
}

text_enum! {
    /// Why a message is in its state. The set is closed, so that no provider's text is stored or
    /// becomes a metric label.
    pub enum Reason {
        InvalidRecipient = "invalid_recipient",
        RecipientSuppressed = "recipient_suppressed",
        InvalidMessage = "invalid_message",
        MessageTooLarge = "message_too_large",

        ConnectionFailed = "connection_failed",
        RateLimited = "rate_limited",
        ProviderUnavailable = "provider_unavailable",
        Deferred = "deferred",
        RelayDenied = "relay_denied",
        RecipientDomainFailing = "recipient_domain_failing",

        CredentialsRefused = "credentials_refused",
        SenderNotVerified = "sender_not_verified",
        AccountBlocked = "account_blocked",
        QuotaExhausted = "quota_exhausted",
        ProviderMisconfigured = "provider_misconfigured",

        Timeout = "timeout",
        ConnectionLost = "connection_lost",
        ServerError = "server_error",
        UnreadableAnswer = "unreadable_answer",
        StillProcessing = "still_processing",
        LeaseExpired = "lease_expired",

        Reconciled = "reconciled",
        NotFound = "not_found",
        LookupFailed = "lookup_failed",
        AwaitingWebhook = "awaiting_webhook",
        FailedOver = "failed_over",

        ProviderRemoved = "provider_removed",
        Backlog = "backlog",
        ApplicationUnknown = "application_unknown",
        KeyMissing = "key_missing",
        PayloadUnreadable = "payload_unreadable",
        RenderFailed = "render_failed",
        NotStarted = "not_started",

        Replaced = "replaced",
        Used = "used",
        Cancelled = "cancelled",
        Revoked = "revoked",

        RecipientNotAllowed = "recipient_not_allowed",
        TestRecipient = "test_recipient",

        HardBounce = "hard_bounce",
        SoftBounce = "soft_bounce",
        Dropped = "dropped",
        Complaint = "complaint",

        // Stands for a reason that only a newer release knows.
        Unrecognised = "unrecognised",
    }
}

impl Reason {
    /// Whether a provider that refuses a mail for this reason blames its recipient.
    pub fn blames_recipient(self) -> bool {
        matches!(
            self,
            Self::InvalidRecipient | Self::RecipientSuppressed | Self::HardBounce | Self::SoftBounce
        )
    }
}
