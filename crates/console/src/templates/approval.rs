//! Who wrote a draft, and whose changes still need approval. A template sees each reset link, so its author could
//! send the links elsewhere. Every change is therefore approved by somebody who did not make it.

use onceword_store::console::drafts::{Author, DraftRow};

use crate::person::Person;

#[derive(Clone, Default)]
pub struct Approval {
    /// The one who changed it last comes last.
    pub authors: Vec<String>,
    pub accounts: Vec<String>,
    pub unapproved: Vec<Author>,
    /// Those who have approved since the last change.
    pub approved_by: Option<String>,
}

impl Approval {
    /// `digest` is that of the row's content, if it has any.
    pub fn add_row(&mut self, row: &DraftRow, digest: Option<&str>) {
        add_new(&mut self.authors, &row.authors);
        add_new(&mut self.accounts, &row.author_accounts);
        add_new(&mut self.unapproved, &row.unapproved.0);
        // Content that no approval names needs one, even if the row does not say whose it is.
        if digest.is_some() && digest != row.approved_digest.as_deref() && row.unapproved.0.is_empty() {
            let author = |name: &String| Author { name: name.clone(), accounts: row.author_accounts.clone() };
            add_new(&mut self.unapproved, &Vec::from_iter(row.authors.iter().map(author)));
        }
        self.approved_by = self.approved_by.take().or(row.approved_by.clone());
    }

    pub fn join(&mut self, person: &Person) {
        self.authors.retain(|name| *name != person.name);
        self.authors.push(person.name.clone());
        add_new(&mut self.accounts, person.account.as_slice());
    }

    pub fn note_change(&mut self, person: &Person) {
        self.join(person);
        add_new(&mut self.unapproved, &[person.as_author()]);
        self.approved_by = None;
    }

    pub fn is_complete(&self) -> bool {
        self.unapproved.is_empty()
    }

    /// Those whose changes wait, other than this person, or only this person.
    pub fn waiting(&self, person: &Person, are_own: bool) -> Vec<&str> {
        let authors = self.unapproved.iter().filter(|author| person.is(author) == are_own);
        authors.map(|author| author.name.as_str()).collect()
    }

    pub fn has_approved(&self, person: &Person) -> bool {
        self.approved_by.iter().any(|names| names.split(" and ").any(|name| name == person.name))
    }

    /// The person has seen the whole content, and so everybody else's changes.
    pub fn approve(&mut self, person: &Person) {
        self.unapproved.retain(|author| person.is(author));
        let earlier = self.approved_by.take().map(|names| names + " and ").unwrap_or_default();
        self.approved_by = Some(earlier + &person.name);
    }
}

fn add_new<T: Clone + PartialEq>(known: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !known.contains(item) {
            known.push(item.clone());
        }
    }
}
