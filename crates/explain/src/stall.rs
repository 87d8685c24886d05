//! Which part is failing to move a message whose next step is due.

use chrono::TimeDelta;
use onceword_contracts::Timestamp;
use onceword_store::outbox::Overdue;

/// A healthy deployment takes a step in milliseconds, so a message that has stood still this long is stuck.
const PATIENCE: TimeDelta = TimeDelta::seconds(5);
/// An SMTP call writes nothing until the mail's closing dot, and a step before that may hang for the whole timeout.
const LONGEST_UNSEEN_CALL: TimeDelta = TimeDelta::seconds(30);

pub struct Stall {
    pub since: Timestamp,
    pub culprit: Culprit,
}

impl Stall {
    pub(super) fn may_be_a_slow_call(&self, now: Timestamp) -> bool {
        let may_be_with_a_sender = matches!(
            self.culprit,
            Culprit::ServeStopped { is_published: true }
                | Culprit::Unchecked { is_published: true }
                | Culprit::SendersBehind { waiting: 0, .. }
        );
        may_be_with_a_sender && now - self.since < LONGEST_UNSEEN_CALL
    }

    pub(super) fn on_record(overdue: Overdue, now: Timestamp) -> Option<Self> {
        let is_published = overdue.published_at.is_some();
        let is_relay_at_work = overdue.relay_seen_at.is_some_and(|at| now - at < PATIENCE);
        let culprit = match is_published {
            false if is_relay_at_work => Culprit::RelayBehind,
            _ => Culprit::Unchecked { is_published },
        };
        (now - overdue.since >= PATIENCE).then_some(Self { since: overdue.since, culprit })
    }
}

pub enum Culprit {
    /// Holds the error.
    BrokerDown(String),
    /// Holds the alarm, as a sentence.
    BrokerAlarm(String),
    RelayStopped,
    /// The relay is at work on older rows.
    RelayBehind,
    NoSender,
    SendersBehind {
        waiting: u32,
        consumers: u32,
    },
    /// No broker is set, so `onceword serve` should be moving it.
    ServeStopped {
        is_published: bool,
    },
    /// No broker is set, and `onceword serve` is at work on older rows.
    ServeBehind,
    /// The broker was not asked, or `broker.url` cannot be read.
    Unchecked {
        is_published: bool,
    },
}
