//! The database: a message's row, its outbox row, and the writes that the store's SQL makes.

use onceword_contracts::{Feedback, MessageState, Queue, Reason};
use onceword_domain::message::{Message, Progress, Transition};
use onceword_domain::transitions::{self, Report};
use rand::RngExt;
use rand::rngs::SmallRng;
use uuid::Uuid;

use crate::outage::{DEAD_DOMAIN, UNVERIFIED_DOMAIN};
use crate::provider::Call;
use crate::world::{APPS, LONG_LIFE, Millis, World, timestamp};

#[derive(Debug)]
pub struct Mail {
    pub row: Message,
    pub outbox: Option<Outbox>,
    /// Deliveries that wait in the broker.
    pub in_queue: u32,
    pub asked_at: Millis,
    pub expires_at: Millis,
    /// Of its From address.
    pub domain: &'static str,
    pub recipient_domain: &'static str,
    pub app: usize,
    pub queue: Queue,
    /// Every provider refuses it.
    pub is_refused: bool,
    /// It was submitted to a provider that was known to fail, while another stood by.
    pub was_probe: bool,
    /// For how long it has waited while a provider would have taken it.
    pub waited: Millis,
    /// When a sender read the clock that dates the current attempt. A repeat keeps it.
    pub attempt_dated_at: Millis,
    /// The calls that put it in its reader's inbox.
    pub received: Vec<Call>,
}

#[derive(Debug)]
pub struct Outbox {
    pub due_at: Millis,
    pub published_at: Option<Millis>,
    pub callable_at: Option<Millis>,
}

impl Mail {
    pub fn new(number: u128, asked_at: Millis, rng: &mut SmallRng) -> Self {
        let expires_at =
            if rng.random_bool(0.3) { asked_at + rng.random_range(1..30_000) } else { LONG_LIFE };
        let progress = Progress {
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
        Self {
            row: Message {
                id: Uuid::from_u128(number),
                revision: 0,
                created_at: timestamp(asked_at),
                expires_at: timestamp(expires_at),
                withdrawn: None,
                suppression: None,
                progress,
            },
            outbox: Some(Outbox { due_at: asked_at, published_at: None, callable_at: None }),
            in_queue: 0,
            asked_at,
            domain: if rng.random() { "example.com" } else { UNVERIFIED_DOMAIN },
            recipient_domain: ["a.example", "b.example", "c.example", DEAD_DOMAIN][rng.random_range(0..4)],
            app: rng.random_range(0..APPS),
            queue: if rng.random() { Queue::Signup } else { Queue::Recovery },
            was_probe: false,
            waited: 0,
            expires_at,
            is_refused: rng.random_bool(0.05),
            attempt_dated_at: 0,
            received: Vec::new(),
        }
    }
}

impl World<'_> {
    /// `false` when another write came first.
    pub fn save(&mut self, mail: usize, transition: Transition) -> bool {
        let Mail { row, outbox, .. } = &mut self.mails[mail];
        if row.revision != transition.revision {
            self.count("lost race");
            return false;
        }
        let (before, after) = (row.progress.state, transition.progress.state);
        let reason = transition.event.as_ref().and_then(|event| event.reason);
        row.apply(transition);
        match after {
            MessageState::Submitting => {}
            MessageState::Queued | MessageState::Unknown => {
                let due_at = row.progress.due_at.expect("a message that waits has a time to go on");
                let callable_at = row.progress.is_in_line.then_some(Millis::MIN);
                *outbox =
                    Some(Outbox { due_at: due_at.timestamp_millis() + 1, published_at: None, callable_at });
            }
            _ => *outbox = None,
        }
        self.require(before.is_open() || before.yields_to(after), "a message moved back");
        if let Some(reason) = reason {
            self.count(reason.as_str());
        }
        true
    }

    pub fn record_feedback(&mut self, mail: usize, feedback: Feedback) {
        let report = Report { feedback, attempt: None, is_reason_on_record: true };
        if let Some(transition) = transitions::record_feedback(&self.mails[mail].row, report) {
            self.save(mail, transition);
        }
    }

    pub fn withdraw(&mut self, mail: usize) {
        if let Some(transition) = transitions::withdraw(&self.mails[mail].row, Reason::Replaced) {
            self.save(mail, transition);
        }
    }
}
