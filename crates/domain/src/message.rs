//! One mail on its way, and a move of it.

use onceword_contracts::{AttemptId, Disposition, MessageState, ProviderCode, Reason, Timestamp};
use uuid::Uuid;

/// The part of a message that changes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Progress {
    pub state: MessageState,
    pub reason: Option<Reason>,
    /// The end of the lease, or the time of the next try.
    pub due_at: Option<Timestamp>,
    /// How often it had to wait. The next wait grows with this.
    pub setbacks: i32,
    /// 0 before the first attempt.
    pub attempt_number: i32,
    pub provider: Option<String>,
    pub attempt_started_at: Option<Timestamp>,
    /// A number by which a sender recognises its own claim.
    pub lease_id: Option<i64>,
    /// Since when the provider may have had this attempt without our knowing.
    pub unknown_since: Option<Timestamp>,
    /// When the provider last answered a search of its sent mail for this attempt.
    pub searched_at: Option<Timestamp>,
    /// The providers that it may no longer go to: each refused it, or never said whether it took it.
    pub ruled_out: Vec<String>,
    /// It went on to another provider, though the one before may have it.
    pub has_failed_over: bool,
    /// It waits for a provider to be free, and may leave before `due_at`.
    pub is_in_line: bool,
}

impl Progress {
    /// Of a message that nothing has happened to yet.
    pub const NEW: Self = Self {
        state: MessageState::Queued,
        reason: None,
        due_at: None,
        setbacks: 0,
        attempt_number: 0,
        provider: None,
        attempt_started_at: None,
        lease_id: None,
        unknown_since: None,
        searched_at: None,
        ruled_out: Vec::new(),
        has_failed_over: false,
        is_in_line: false,
    };
}

/// All that the delivery rules know of a message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub id: Uuid,
    pub revision: i32,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    /// Why its code or link is dead, if it is.
    pub withdrawn: Option<Reason>,
    pub suppression: Option<Reason>,
    pub progress: Progress,
}

/// A line for the audit trail.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrailEntry {
    pub reason: Option<Reason>,
    pub attempt: Option<AttemptResult>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AttemptResult {
    pub number: i32,
    pub provider: String,
    pub started_at: Option<Timestamp>,
    pub disposition: Disposition,
    pub provider_message_id: Option<String>,
    pub provider_code: Option<ProviderCode>,
}

/// One move of a message. It is void if another write came after the read that it was planned on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transition {
    pub id: Uuid,
    /// The revision that was read.
    pub revision: i32,
    pub progress: Progress,
    /// Marks the message's code or link as dead. The first mark stays for good.
    pub withdrawn: Option<Reason>,
    pub event: Option<TrailEntry>,
    /// It reaches a final state that the message was not in. An application with events is told of that.
    pub is_new_final_state: bool,
}

impl Message {
    pub fn transition(&self, progress: Progress, event: Option<TrailEntry>) -> Transition {
        let is_new_final_state = !progress.state.is_open() && progress.state != self.progress.state;
        Transition {
            id: self.id,
            revision: self.revision,
            progress,
            withdrawn: None,
            event,
            is_new_final_state,
        }
    }

    /// The attempt of its next call. For an unknown outcome it is the same attempt again.
    pub fn next_attempt(&self) -> AttemptId {
        let is_new = self.progress.state == MessageState::Queued;
        AttemptId { message_id: self.id, number: self.progress.attempt_number + i32::from(is_new) }
    }

    /// Does to this copy what the store did to the row.
    pub fn apply(&mut self, transition: Transition) {
        self.revision = transition.revision + 1;
        self.progress = transition.progress;
        self.withdrawn = self.withdrawn.or(transition.withdrawn);
    }
}
