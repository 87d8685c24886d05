//! Where in an HTML tag a mail client is, and whether a secret may stand there.

use super::finding::{Cause, Finding, Place};
use crate::html::CLICKED;

/// Any other attribute is taken to be one that a client may fetch.
const ONLY_READ_OUT: [&str; 3] = ["alt", "aria-label", "title"];
/// A longer name is none of those that matter.
const MAX_NAME_BYTES: usize = 16;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Tag<'a> {
    pub name: String,
    pub is_end: bool,
    at: At<'a>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum At<'a> {
    Name,
    Gap,
    Attribute {
        name: String,
        is_complete: bool,
    },
    Equals(Value<'a>),
    /// With its quote, if it has one.
    Value(Value<'a>, Option<char>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value<'a> {
    ReadOut,
    Fetched,
    EmptyHref,
    /// So far it holds just the reset link, which was printed there.
    ResetHref(Place<'a>),
    OtherHref,
}

impl<'a> Tag<'a> {
    pub fn new(first: char, is_end: bool) -> Self {
        Self { name: first.to_ascii_lowercase().into(), is_end, at: At::Name }
    }

    /// Tells whether the tag has ended.
    pub fn read_char(&mut self, c: char, found: &mut Vec<Finding<'a>>) -> bool {
        let is_space = c.is_ascii_whitespace();
        match (&mut self.at, c) {
            (At::Value(_, Some(quote)), _) if c == *quote => self.at = At::Gap,
            (At::Value(_, Some(_)), _) if is_space => {}
            (At::Value(value, Some(_)), _) => value.add_text(found),
            (_, '>') => return true,
            (At::Equals(_), _) if is_space => {}
            (At::Equals(value), '"' | '\'') => self.at = At::Value(*value, Some(c)),
            (At::Equals(value), _) => {
                value.add_text(found);
                self.at = At::Value(*value, None);
            }
            (At::Attribute { is_complete, .. }, _) if is_space => *is_complete = true,
            _ if is_space => self.at = At::Gap,
            (At::Value(value, None), _) => value.add_text(found),
            (_, '/') => self.at = At::Gap,
            (At::Name, _) => extend(&mut self.name, c),
            (At::Attribute { name, .. }, '=') => self.at = At::Equals(Value::of(&self.name, name)),
            (At::Attribute { name, is_complete: false }, _) => extend(name, c),
            (At::Attribute { .. } | At::Gap, _) => {
                self.at = At::Attribute { name: c.to_ascii_lowercase().into(), is_complete: false };
            }
        }
        false
    }

    /// For escaped text that may be anything. Tells whether the element is still known.
    pub fn read_unknown(&mut self, found: &mut Vec<Finding<'a>>) -> bool {
        self.read_char('?', found);
        match self.at {
            At::Name => return false,
            At::Value(_, Some(_)) => {}
            // Without quotes, it may have begun any attribute.
            _ => self.at = At::Attribute { name: "?".to_owned(), is_complete: false },
        }
        true
    }

    /// Tells why the secret must not stand here.
    pub fn read_secret(&mut self, is_exact_link: bool, place: Place<'a>) -> Option<Cause> {
        if let At::Equals(value) = self.at {
            self.at = At::Value(value, None);
        }
        match &mut self.at {
            At::Value(Value::ReadOut, _) => None,
            At::Value(value @ Value::EmptyHref, _) if is_exact_link => {
                *value = Value::ResetHref(place);
                None
            }
            At::Value(Value::EmptyHref | Value::ResetHref(_) | Value::OtherHref, _) => Some(Cause::InHref),
            _ => Some(Cause::InTag),
        }
    }
}

impl<'a> Value<'a> {
    fn of(element: &str, attribute: &str) -> Self {
        match attribute {
            "href" if CLICKED.contains(&element) => Self::EmptyHref,
            _ if ONLY_READ_OUT.contains(&attribute) => Self::ReadOut,
            _ => Self::Fetched,
        }
    }

    fn add_text(&mut self, found: &mut Vec<Finding<'a>>) {
        if let Self::ResetHref(place) = *self {
            found.push(Finding { place, cause: Cause::InHref });
        }
        if matches!(self, Self::EmptyHref | Self::ResetHref(_)) {
            *self = Self::OtherHref;
        }
    }
}

fn extend(name: &mut String, c: char) {
    if name.len() < MAX_NAME_BYTES {
        name.push(c.to_ascii_lowercase());
    }
}
