//! A message's row. It is written once by [`enqueue`], and after that only by [`save`], which takes the
//! transitions that `onceword_domain::transitions` decides on.

mod enqueue;
mod load;
mod save;

use diesel::dsl::{auto_type, exists};
use diesel::prelude::*;
use onceword_contracts::{
    AppName, Disposition, MailForm, MailKind, MessageState, ProviderCode, Reason, Timestamp,
};
use uuid::Uuid;

use crate::functions::onceword_now;
use crate::names::{AnyReasonOrNull, Known, KnownOrNone, StoredApp};
use crate::tables::{messages, provider_doubts, suppressions};

pub use enqueue::{COMMAND_ID_CONSTRAINT, NewMessage, command_exists, enqueue};
pub use load::{LockOutcome, load, lock, lock_open, lock_unless_final, open_ids};
pub use save::{SaveOutcome, reseal, save, withdraw_in_unknown_state};

/// The part of a message that changes.
#[derive(Debug, Clone, PartialEq, Eq, Queryable, Selectable)]
#[diesel(table_name = messages)]
pub struct Progress {
    #[diesel(deserialize_as = Known<MessageState>)]
    pub state: MessageState,
    #[diesel(deserialize_as = AnyReasonOrNull)]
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

/// All that the delivery rules know of a message.
#[derive(Debug, Clone, PartialEq, Eq, Queryable, Selectable)]
#[diesel(table_name = messages)]
pub struct Message {
    pub id: Uuid,
    pub revision: i32,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    /// Why its code or link is dead, if it is.
    #[diesel(deserialize_as = AnyReasonOrNull)]
    pub withdrawn: Option<Reason>,
    #[diesel(select_expression = suppression_reason(), deserialize_as = AnyReasonOrNull)]
    pub suppression: Option<Reason>,
    #[diesel(embed)]
    pub progress: Progress,
}

/// A message, with what a sender needs beside the rules to send it.
#[derive(Debug, Clone, Queryable, Selectable)]
#[diesel(table_name = messages)]
pub struct Loaded {
    #[diesel(embed)]
    pub message: Message,
    #[diesel(deserialize_as = StoredApp)]
    pub app: AppName,
    /// `None` for a kind that only a newer release knows.
    #[diesel(deserialize_as = KnownOrNone<MailKind>)]
    pub kind: Option<MailKind>,
    pub is_resend: bool,
    pub template_version: String,
    pub sender_domain: String,
    pub recipient_hash: Vec<u8>,
    pub payload: Option<Vec<u8>>,
    /// Whether any provider has a doubt on record. Usually none has, which saves reading them.
    #[diesel(select_expression = exists(provider_doubts::table.select(provider_doubts::provider)))]
    pub has_doubts: bool,
    #[diesel(select_expression = onceword_now())]
    pub now: Timestamp,
}

impl Loaded {
    pub fn age_seconds(&self) -> f64 {
        (self.now - self.message.created_at).as_seconds_f64().max(0.0)
    }
}

/// Why the message's recipient is suppressed. That withholds only mail with a code: the api slows the rest.
#[auto_type]
fn suppression_reason() -> _ {
    let with_code: Vec<&'static str> = kinds_with_code();
    suppressions::table
        .filter(suppressions::recipient_hash.eq(messages::recipient_hash))
        .filter(suppressions::expires_at.gt(onceword_now()))
        .filter(messages::kind.eq_any(with_code))
        .select(suppressions::reason)
        .single_value()
}

fn kinds_with_code() -> Vec<&'static str> {
    MailKind::ALL.iter().filter(|kind| kind.form() == MailForm::Code).map(|kind| kind.as_str()).collect()
}

/// The names of the states that are not final.
pub(crate) fn open_states() -> Vec<&'static str> {
    MessageState::ALL.iter().filter(|state| state.is_open()).map(|state| state.as_str()).collect()
}

pub(crate) fn final_states() -> Vec<&'static str> {
    MessageState::ALL.iter().filter(|state| !state.is_open()).map(|state| state.as_str()).collect()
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

    /// Does to this copy what [`save`] did to the row.
    pub fn apply(&mut self, transition: Transition) {
        self.revision = transition.revision + 1;
        self.progress = transition.progress;
        self.withdrawn = self.withdrawn.or(transition.withdrawn);
    }
}
