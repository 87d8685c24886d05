//! The mail that the fake has taken, indexed so that a drill's look-ups stay cheap.

use std::collections::HashMap;

use chrono::Utc;
use onceword_contracts::{AttemptId, Timestamp};
use uuid::Uuid;

use super::dialects::Refusal;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Person {
    /// As a mail program would show it, or empty.
    pub name: String,
    pub address: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReceivedMail {
    pub attempt: AttemptId,
    /// The id that the provider answered with.
    pub provider_message_id: String,
    /// The bare address.
    pub to: String,
    pub to_name: String,
    /// The bare address.
    pub from: String,
    pub from_name: String,
    pub reply_to: Option<Person>,
    pub subject: String,
    pub text: String,
    pub html: String,
    /// Whether an account with tracking on would have rewritten its links.
    pub is_tracked: bool,
    /// By the wall clock.
    pub at: Timestamp,
}

impl ReceivedMail {
    pub(super) fn new(
        attempt: AttemptId,
        (from, to, reply_to): (Person, Person, Option<Person>),
        (subject, text, html): (String, String, String),
    ) -> Self {
        Self {
            attempt,
            provider_message_id: Uuid::new_v4().to_string(),
            to: to.address,
            to_name: to.name,
            from: from.address,
            from_name: from.name,
            reply_to,
            subject,
            text,
            html,
            is_tracked: false,
            at: Utc::now(),
        }
    }
}

#[derive(Default)]
pub(super) struct Inbox {
    mails: Vec<ReceivedMail>,
    by_attempt: HashMap<AttemptId, Vec<usize>>,
    by_recipient: HashMap<String, Vec<usize>>,
    by_id: HashMap<String, usize>,
}

impl Inbox {
    pub fn add(&mut self, mail: ReceivedMail) {
        let place = self.mails.len();
        self.by_attempt.entry(mail.attempt).or_default().push(place);
        self.by_recipient.entry(mail.to.to_lowercase()).or_default().push(place);
        self.by_id.insert(mail.provider_message_id.clone(), place);
        self.mails.push(mail);
    }

    pub fn all(&self) -> &[ReceivedMail] {
        &self.mails
    }

    pub fn of(&self, attempt: AttemptId) -> impl Iterator<Item = &ReceivedMail> + use<'_> {
        self.at(self.by_attempt.get(&attempt))
    }

    pub fn to(&self, address: &str) -> impl Iterator<Item = &ReceivedMail> + use<'_> {
        self.at(self.by_recipient.get(&address.to_lowercase()))
    }

    pub fn with_id(&self, id: &str) -> Option<&ReceivedMail> {
        self.by_id.get(id).map(|&place| &self.mails[place])
    }

    fn at<'a>(&'a self, places: Option<&'a Vec<usize>>) -> impl Iterator<Item = &'a ReceivedMail> {
        places.into_iter().flatten().map(|&place| &self.mails[place])
    }
}

/// The inbox as a search sees it.
pub(super) struct Search<'a> {
    pub inbox: &'a Inbox,
    pub indexed_until: Timestamp,
    pub is_failing: bool,
}

impl<'a> Search<'a> {
    /// Those of `mails` that the search has caught up with, newest first.
    pub fn visible(
        &self,
        mails: impl Iterator<Item = &'a ReceivedMail>,
    ) -> Result<Vec<&'a ReceivedMail>, Refusal> {
        if self.is_failing {
            return Err(Refusal::ServerError);
        }
        let mut mails: Vec<_> = mails.filter(|mail| mail.at <= self.indexed_until).collect();
        mails.reverse();
        Ok(mails)
    }
}
