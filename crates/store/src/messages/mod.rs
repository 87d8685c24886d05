//! A message's row. It is written once by [`Outgoing`], and after that only by [`save`], which takes the
//! transitions that `onceword_domain::transitions` decides on.

mod enqueue;
mod load;
mod outgoing;
mod save;

use diesel::dsl::auto_type;
use diesel::pg::Pg;
use diesel::prelude::*;
use onceword_contracts::{AppName, MailKind, MessageState, Reason, Timestamp};
use onceword_domain::message::{Message, Progress};
use uuid::Uuid;

use crate::functions::onceword_now;
use crate::names::{AnyReasonOrNull, Columns, Known, KnownOrNone, StoredApp, row_of};
use crate::tables::{messages, suppressions};

pub(crate) use enqueue::enqueue_query;
pub use enqueue::{COMMAND_ID_CONSTRAINT, NewMessage, taken_command_ids};
pub use load::{Unfinished, load, lock, lock_open, lock_unless_final, open_ids, providers_tried_before};
pub use outgoing::{NearbyRelay, Outgoing, Shortcut};
pub(crate) use save::save_query;
pub use save::{SaveOutcome, mark_used, note_mailboxes, reseal, save, withdraw_in_unknown_state};

row_of! {
    #[diesel(table_name = messages)]
    ProgressRow for Progress {
        #[diesel(deserialize_as = Known<MessageState>)]
        state: MessageState,
        #[diesel(deserialize_as = AnyReasonOrNull)]
        reason: Option<Reason>,
        due_at: Option<Timestamp>,
        setbacks: i32,
        attempt_number: i32,
        provider: Option<String>,
        attempt_started_at: Option<Timestamp>,
        lease_id: Option<i64>,
        unknown_since: Option<Timestamp>,
        searched_at: Option<Timestamp>,
        ruled_out: Vec<String>,
        has_failed_over: bool,
        is_in_line: bool,
    }
}

row_of! {
    #[diesel(table_name = messages)]
    MessageRow for Message {
        id: Uuid,
        revision: i32,
        created_at: Timestamp,
        expires_at: Timestamp,
        #[diesel(deserialize_as = AnyReasonOrNull)]
        withdrawn: Option<Reason>,
        #[diesel(select_expression = suppression_reason(), deserialize_as = AnyReasonOrNull)]
        suppression: Option<Reason>,
        #[diesel(embed)]
        progress: ProgressRow,
    }
}

/// A message, with what a sender needs beside the rules to send it.
#[derive(Debug, Clone, Queryable, Selectable)]
#[diesel(table_name = messages)]
pub struct Loaded {
    #[diesel(select_expression = <MessageRow as Selectable<Pg>>::construct_selection(), select_expression_type = Columns<MessageRow>)]
    #[diesel(deserialize_as = MessageRow)]
    pub message: Message,
    #[diesel(deserialize_as = StoredApp)]
    pub app: AppName,
    /// `None` for a name that only a newer release can read.
    #[diesel(deserialize_as = KnownOrNone<MailKind>)]
    pub kind: Option<MailKind>,
    pub is_resend: bool,
    pub template_version: String,
    pub sender_domain: String,
    pub recipient_hash: Vec<u8>,
    pub payload: Option<Vec<u8>>,
    #[diesel(select_expression = onceword_now())]
    pub now: Timestamp,
}

impl Loaded {
    pub fn age_seconds(&self) -> f64 {
        (self.now - self.message.created_at).as_seconds_f64().max(0.0)
    }
}

/// Why the message's recipient is suppressed. That withholds only Onceword's own codes: the api rules on the rest.
#[auto_type]
fn suppression_reason() -> _ {
    let own_codes: Vec<&'static str> = kinds_with_own_code();
    suppressions::table
        .filter(suppressions::recipient_hash.eq(messages::recipient_hash))
        .filter(suppressions::expires_at.gt(onceword_now()))
        .filter(messages::kind.eq_any(own_codes))
        .select(suppressions::reason)
        .single_value()
}

fn kinds_with_own_code() -> Vec<&'static str> {
    MailKind::WITH_OWN_CODE.iter().map(MailKind::as_str).collect()
}

/// The names of the states that are not final.
pub(crate) fn open_states() -> Vec<&'static str> {
    MessageState::ALL.iter().filter(|state| state.is_open()).map(|state| state.as_str()).collect()
}

pub(crate) fn final_states() -> Vec<&'static str> {
    MessageState::ALL.iter().filter(|state| !state.is_open()).map(|state| state.as_str()).collect()
}
