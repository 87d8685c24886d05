//! A search as a URL holds it, sealed for one sign-in.

use onceword_contracts::Secret;
use onceword_keys::SealedIn;
use serde::{Deserialize, Serialize};

use crate::person::Person;

/// A search that has been logged, and what was then done.
#[derive(Serialize, Deserialize)]
pub struct Search {
    pub typed: Secret,
    pub done: Option<Action>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Action {
    Lift,
    Clear,
}

impl Search {
    pub fn of(typed: impl Into<String>) -> Self {
        Self { typed: Secret::new(typed), done: None }
    }

    /// `None` also for a search of another sign-in.
    pub fn open(person: &Person, sealed: &str) -> Option<Self> {
        person.pages.open(SealedIn::Page, &hex::decode(sealed).ok()?).ok()
    }

    pub fn seal(&self, person: &Person) -> String {
        hex::encode(person.pages.seal(SealedIn::Page, self))
    }
}
