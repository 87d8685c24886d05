//! Which news about a mail keeps later codes from its recipient and slows other mail, and for how long.

use onceword_contracts::lookup::SuppressionReport;
use onceword_contracts::{MailKind, Queue, Reason, Timestamp};
use onceword_settings::SuppressionSettings;

/// `reason` is from a provider's webhook, or from its answer to the submit.
pub fn suppression_after(
    reason: Reason,
    kind: Option<MailKind>,
    now: Timestamp,
    settings: &SuppressionSettings,
) -> Option<SuppressionReport> {
    let (blocks_recovery, ttl) = match reason {
        Reason::HardBounce => (true, settings.bounce_ttl),
        // A stranger can cause the other mail, and must not be able to slow a recovery that way.
        Reason::Complaint => (kind.map(MailKind::queue) != Some(Queue::Signup), settings.complaint_ttl),
        _ => return None,
    };
    Some(SuppressionReport { reason, blocks_recovery, created_at: now, expires_at: now + ttl })
}
