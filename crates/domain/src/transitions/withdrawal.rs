//! What the death of its code or link does to a message.

use onceword_contracts::MessageState::*;
use onceword_contracts::{Disposition, Reason};

use crate::message::{Message, TrailEntry, Transition};

use super::{current_attempt, finish};

/// A queued message ends here. One that a provider may have is only marked, and a sender settles it.
/// Either way the revision moves on, which voids a claim that a sender planned before.
pub fn withdraw(message: &Message, reason: Reason) -> Option<Transition> {
    let transition = match message.progress.state {
        _ if message.withdrawn.is_some() => return None,
        Queued => finish(message, (Superseded, Some(reason)), None),
        Submitting | Unknown => message
            .transition(message.progress.clone(), Some(TrailEntry { reason: Some(reason), attempt: None })),
        _ => return None,
    };
    Some(Transition { withdrawn: Some(reason), ..transition })
}

/// A backup cannot tell what was sent after it was taken, so every open message in it becomes final.
/// A later webhook can still move it on.
pub fn end_after_restore(message: &Message) -> Option<Transition> {
    let (state, attempt) = match message.progress.state {
        Queued => (Superseded, None),
        Submitting | Unknown => (Unresolved, current_attempt(&message.progress, Disposition::Unknown)),
        _ => return None,
    };
    let revoked = Some(Reason::Revoked);
    Some(Transition { withdrawn: revoked, ..finish(message, (state, revoked), attempt) })
}

/// Ends a message that was only just written, and that no sender is to see.
pub fn withhold(message: &Message, reason: Reason) -> Transition {
    finish(message, (Suppressed, Some(reason)), None)
}
