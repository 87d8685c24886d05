//! What people, backends and providers held when the release's database was dumped.

use std::collections::BTreeMap;

use onceword_contracts::Timestamp;
use onceword_settings::ProviderKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fake_provider::ReceivedMail;
use crate::{FakeProvider, SavedRequest, Stack, StackBuilder};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Callers {
    /// Where the database's clock stood.
    pub dumped_at: Timestamp,
    /// Besides the settings file.
    pub settings: BTreeMap<String, String>,
    pub api_key: String,

    /// Requests with an idempotency key, and what a repeat of each was answered.
    pub repeats: Vec<Exchange>,
    /// Requests that change nothing: look-ups, and the use of dead codes, proofs, links and API keys.
    pub questions: Vec<Exchange>,
    /// Requests that the switches refuse.
    pub switched_off: Vec<Exchange>,
    /// Requests that a used quota refuses.
    pub limited: Vec<Exchange>,
    pub reports: Vec<Report>,

    pub codes: Vec<PendingCode>,
    /// The code that a resend replaced with the first of `codes`.
    pub replaced_code: String,
    /// Proofs that are not yet redeemed, by address.
    pub proofs: BTreeMap<String, String>,
    /// The tokens of live reset links, by user id.
    pub tokens: BTreeMap<String, String>,
    /// The sessions of signups whose mail has not left, by address.
    pub waiting_sessions: BTreeMap<String, String>,
    /// The version of the reset mail that the rollout gives to each address.
    pub rollout: BTreeMap<String, String>,
    pub suppressed: String,

    /// The waiting mail, as the release sent it after the dump.
    pub queued: Vec<Mail>,
    /// The calls to providers whose outcome the release had not learnt.
    pub unknown: Vec<Submit>,

    /// `None` for commit 1bd3d96.
    pub additions: Option<Additions>,
}

/// What commit 1bd3d96 could not store.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Additions {
    /// The API key of a second application, to which the next three belong.
    pub app_key: String,
    pub app_code: PendingCode,
    /// The user id and the token of a live reset link.
    pub app_link: (String, String),
    /// The body of an accepted reset command.
    pub app_command: Value,

    /// A signup with the purpose `change_email`.
    pub change: PendingCode,

    pub feed_key: String,
    /// The whole feed, as the release gave it after the dump.
    pub events: Vec<Value>,
    /// It stands after the first `events_read` of them.
    pub cursor: String,
    pub events_read: usize,

    /// The key of the editor who wrote the draft.
    pub console_key: String,
    /// The path of a draft that another editor has approved.
    pub draft: String,
    pub draft_digest: String,

    /// A German sentence in the catalogue of the reset mail `worded`.
    pub own_sentence: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub request: SavedRequest,
    pub status: u16,
    pub answer: Value,
}

/// The output of `onceword` with these arguments.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub arguments: Vec<String>,
    pub json: Value,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PendingCode {
    pub email: String,
    pub reference: Option<String>,
    pub session: String,
    pub code: String,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mail {
    pub to: String,
    pub from: String,
    pub subject: String,
    pub text: String,
}

impl From<ReceivedMail> for Mail {
    fn from(mail: ReceivedMail) -> Self {
        Self { to: mail.to, from: mail.from, subject: mail.subject, text: mail.text }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Submit {
    pub to: String,
    /// Which of the two [`Providers`] was called.
    pub deduplicates: bool,
    pub was_taken: bool,
    pub request: SavedRequest,
}

/// The deployment's two providers, one for each way of settling an unknown outcome.
pub struct Providers {
    pub searchable: FakeProvider,
    pub deduplicating: FakeProvider,
}

impl Providers {
    pub async fn start() -> Self {
        let searchable = FakeProvider::start(ProviderKind::Postmark).await;
        Self { searchable, deduplicating: FakeProvider::start(ProviderKind::Resend).await }
    }

    pub fn pick(&self, deduplicates: bool) -> &FakeProvider {
        if deduplicates { &self.deduplicating } else { &self.searchable }
    }

    pub fn received_by(&self, address: &str) -> Vec<ReceivedMail> {
        [self.searchable.received_by(address), self.deduplicating.received_by(address)].concat()
    }

    /// A stack that prefers the searchable one.
    pub fn stack(&self, settings: &BTreeMap<String, String>) -> StackBuilder {
        let builder = Stack::builder().provider("searchable", &self.searchable);
        let builder = builder.provider("deduplicating", &self.deduplicating);
        settings.iter().fold(builder, |builder, (name, value)| builder.set(name, value))
    }
}
