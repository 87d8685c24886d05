//! The visible text since the last space, and whether a mail client could make a link of it.
//!
//! Clients differ, and none publishes its rules. So any ending after a dot counts as a top-level domain, and
//! a link runs to the next space.

use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;

use super::finding::{Cause, Finding, Place};
use super::shape::{Secret, Unknown};
use crate::context::Part;

/// Each begins a link without the help of `//` or a host.
const LINK_STARTS: [&str; 12] = [
    "callto:",
    "facetime:",
    "geo:",
    "http:",
    "https:",
    "mailto:",
    "sip:",
    "skype:",
    "sms:",
    "tel:",
    "www.",
    "xmpp:",
];
const OPENING_PUNCTUATION: &str = "([\"'“‘„«";
const CLOSING_PUNCTUATION: &str = ".,;:!?)]\"'”’“»";
const WIDE_PUNCTUATION: &str = "、，：；！？（）「」『』【】";
/// A browser reads these as dots, but mostly they end a sentence.
const WIDE_STOPS: &str = "。．｡";

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Word<'a> {
    last: Last,
    /// The last letters, if they begin one of `LINK_STARTS`.
    link_start: &'static str,
    is_link: bool,
    /// It could be a host, such as `192.0.2.1`, which a path would make a link.
    may_be_host: bool,
    /// A name stands in it, and no script without spaces has come since.
    touches_name: bool,
    /// Whether the reset link could begin here without being joined to a word.
    is_fenced: bool,
    secret: Option<(Held, Place<'a>)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Last {
    #[default]
    Nothing,
    Letter,
    /// One that follows something else than a dot.
    Dot,
    Ellipsis,
    WideStop,
    SlashOrColon,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Held {
    Code,
    /// A script without spaces has come since.
    DistantCode,
    Link,
}

impl<'a> Word<'a> {
    pub fn read_char(&mut self, c: char, part: Part, found: &mut Vec<Finding<'a>>) {
        if c.is_whitespace() || c == '<' || c == '>' {
            *self = Self::default();
            return;
        }
        if !c.is_ascii() && CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c) {
            return;
        }
        let is_wide_sign = !c.is_ascii() && (WIDE_PUNCTUATION.contains(c) || WIDE_STOPS.contains(c));
        if let Some((Held::Link, _)) = self.secret {
            // Plain text has nothing but a space to tell where a link ends.
            match part {
                Part::Html if is_wide_sign => *self = Self::default(),
                Part::Html if CLOSING_PUNCTUATION.contains(c) => {}
                _ => self.refuse(found),
            }
            return;
        }
        self.is_link |= self.completes_link_start(c) || self.is_made_a_link_by(c);
        self.may_be_host |= match self.last {
            Last::Dot => c.is_numeric(),
            Last::WideStop => c.is_ascii_alphabetic(),
            _ => false,
        };
        if is_of_a_script_without_spaces(c) && !WIDE_STOPS.contains(c) {
            self.may_be_host = false;
            self.touches_name = false;
            let ends_a_clause = is_wide_sign || self.last == Last::WideStop;
            self.secret = self.secret.filter(|_| !ends_a_clause).map(|(_, place)| (Held::DistantCode, place));
        }
        self.touches_name &= !is_wide_sign;
        self.is_fenced = is_wide_sign || OPENING_PUNCTUATION.contains(c);
        self.last = match c {
            '.' if matches!(self.last, Last::Nothing | Last::Dot | Last::Ellipsis) => Last::Ellipsis,
            '.' => Last::Dot,
            '/' | '\\' | ':' => Last::SlashOrColon,
            _ if c.is_ascii_alphabetic() => Last::Letter,
            _ if WIDE_STOPS.contains(c) => Last::WideStop,
            _ => Last::Other,
        };
        if self.is_link {
            self.refuse(found);
        }
    }

    pub fn read_unknown(&mut self, unknown: Unknown, part: Part, found: &mut Vec<Finding<'a>>) {
        let touches_secret = matches!(self.secret, Some((Held::Code, _))) && self.last != Last::WideStop;
        // It may begin with a letter, and so end a host.
        self.read_char('q', part, found);
        match unknown {
            Unknown::Harmless => return,
            Unknown::Name => {
                self.touches_name = true;
                self.may_be_host = true;
            }
            Unknown::Anything => self.is_link = true,
        }
        if self.is_link || touches_secret {
            self.refuse(found);
        }
    }

    pub fn read_secret(
        &mut self,
        secret: Secret,
        place: Place<'a>,
        part: Part,
        found: &mut Vec<Finding<'a>>,
    ) {
        let is_apart = self.last == Last::Nothing || part == Part::Html && self.is_fenced;
        let held = match secret {
            Secret::Code | Secret::GivenCode => Held::Code,
            Secret::Link => Held::Link,
        };
        // A caller's code may begin with a letter, and so end a host.
        self.is_link |= secret == Secret::GivenCode && self.is_made_a_link_by('q');
        self.read_char('0', part, found);
        self.secret = Some((held, place));
        if self.is_link || self.touches_name || held == Held::Link && !is_apart {
            self.refuse(found);
        }
    }

    /// A client makes no link of its own inside `<a>`, so the reset link may be the text of one anywhere.
    pub fn pass_anchor(&mut self, is_end: bool) {
        if !is_end {
            self.is_fenced = true;
        } else if let Some((Held::Link, _)) = self.secret {
            *self = Self::default();
        }
    }

    fn is_made_a_link_by(&self, c: char) -> bool {
        match (self.last, c) {
            (_, '@') | (Last::SlashOrColon, '/' | '\\') => true,
            (_, '/' | '?' | '#') => self.may_be_host,
            (Last::Dot, _) => c.is_alphabetic(),
            (Last::WideStop, _) => self.may_be_host && c.is_ascii_alphabetic(),
            _ => false,
        }
    }

    fn completes_link_start(&mut self, c: char) -> bool {
        let so_far = std::mem::take(&mut self.link_start);
        // "Hotel:" is no link.
        if so_far.is_empty() && self.last == Last::Letter {
            return false;
        }
        let continues = |start: &&str| {
            start.strip_prefix(so_far).is_some_and(|rest| rest.starts_with(c.to_ascii_lowercase()))
        };
        let Some(start) = LINK_STARTS.into_iter().find(continues) else { return false };
        self.link_start = &start[..=so_far.len()];
        self.link_start == start
    }

    /// Refuses the secret in this word, if it has one.
    fn refuse(&mut self, found: &mut Vec<Finding<'a>>) {
        found.extend(self.secret.take().map(|(_, place)| Finding { place, cause: Cause::InLinkedText }));
    }
}

/// From Thai to Myanmar, Khmer, and the blocks of Chinese, Japanese and Korean with their punctuation.
fn is_of_a_script_without_spaces(c: char) -> bool {
    matches!(u32::from(c), 0xe00..=0x109f | 0x1780..=0x17ff | 0x2e80..=0xd7ff | 0xf900..=0xfaff | 0x20000..=0x3ffff)
        || WIDE_PUNCTUATION.contains(c)
}
