//! What a bounce or a complaint does to later mail for its recipient, and for how long.

use onceword_contracts::lookup::SuppressionReport;
use onceword_contracts::{Holds, MailKind, Reason, Timestamp};
use onceword_settings::SuppressionSettings;

/// Besides Onceword's own codes, the kinds that anyone can have sent to an address that has no account.
const UNASKED: [MailKind; 4] = [
    MailKind::named("verify_address"),
    MailKind::named("invitation"),
    MailKind::named("account_exists"),
    MailKind::named("no_account"),
];

/// How much a person needs a kind of mail. It decides what quotas and suppressions may do to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Importance {
    /// It lets them into their account. It is refused only while an earlier secret still works.
    Access,
    /// It warns them of a change. To a suppressed address it goes slowly.
    Notice,
    /// They may never have asked for it. To a suppressed address it does not go.
    Unasked,
}

impl Importance {
    pub fn of(kind: MailKind, holds: Holds) -> Self {
        match holds {
            _ if is_unasked(kind) => Self::Unasked,
            Holds::Secret => Self::Access,
            Holds::Link => Self::Unasked,
            Holds::Nothing => Self::Notice,
        }
    }
}

fn is_unasked(kind: MailKind) -> bool {
    kind.has_own_code() || UNASKED.contains(&kind)
}

/// `reason` is from a provider's webhook, or from its answer to the submit.
pub fn suppression_after(
    reason: Reason,
    kind: Option<MailKind>,
    now: Timestamp,
    settings: &SuppressionSettings,
) -> Option<SuppressionReport> {
    let (blocks_recovery, ttl) = match reason {
        Reason::HardBounce => (true, settings.bounce_ttl),
        // A stranger must not be able to slow a recovery by causing other mail.
        Reason::Complaint => (!kind.is_some_and(is_unasked), settings.complaint_ttl),
        _ => return None,
    };
    Some(SuppressionReport { reason, blocks_recovery, created_at: now, expires_at: now + ttl })
}
