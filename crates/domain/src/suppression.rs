//! What a bounce or a complaint does to later mail for its recipient, and for how long.

use onceword_contracts::lookup::SuppressionReport;
use onceword_contracts::{Holds, MailKind, Reason, Timestamp};
use onceword_settings::SuppressionSettings;

/// Besides recovery mail, the kinds that are about the reader's own account.
const ABOUT_AN_ACCOUNT: [MailKind; 3] =
    [MailKind::named("sign_in"), MailKind::named("confirm_action"), MailKind::named("security_notice")];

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
    pub fn of(holds: Holds, is_unasked: bool) -> Self {
        match holds {
            _ if is_unasked => Self::Unasked,
            Holds::Secret => Self::Access,
            Holds::Link => Self::Unasked,
            Holds::Nothing => Self::Notice,
        }
    }
}

fn is_about_an_account(kind: MailKind) -> bool {
    MailKind::RECOVERY.contains(&kind) || ABOUT_AN_ACCOUNT.contains(&kind)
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
        Reason::Complaint => (kind.is_none_or(is_about_an_account), settings.complaint_ttl),
        _ => return None,
    };
    Some(SuppressionReport { reason, blocks_recovery, created_at: now, expires_at: now + ttl })
}
