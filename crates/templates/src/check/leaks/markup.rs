//! Where in a body a mail client is, one character at a time.
//!
//! `html::Page` needs a whole page. This can stop anywhere, and be copied into each branch. Where clients
//! differ, such as at a conditional comment, it forks.

use std::mem::replace;

use super::finding::{Cause, Finding, Place};
use super::shape::{Secret, Unknown};
use super::tag::Tag;
use super::word::Word;
use crate::context::Part;
use crate::html::{BLOCKS, Page};

/// With `BLOCKS`, the elements that end a word. Any other is taken to be inline.
const BREAKS: &str = "address article aside body br caption center dd dl dt figcaption figure footer \
    header main nav ol section table tr ul";
/// What is in these is text up to their end tag, except in an `<svg>` or to some clients.
const RAW_TEXT_ENDS: [&str; 8] =
    ["</iframe", "</noembed", "</noframes", "</script", "</style", "</textarea", "</title", "</xmp"];
/// More than the longest named entity.
const MAX_ENTITY_BYTES: usize = 40;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Client<'a> {
    spot: Spot<'a>,
    word: Word<'a>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Spot<'a> {
    PlainText,
    Text,
    Entity(String),
    /// After `<`, `</`, `<!` or `<!-`.
    Opening(&'static str),
    Tag(Tag<'a>),
    /// Such as `<!doctype html>` or `<![endif]>`.
    Declaration,
    Comment {
        dashes: u8,
        is_blank: bool,
    },
    RawText {
        end: &'static str,
        matched: usize,
    },
    /// After a value that may hold any markup.
    Lost,
}

impl<'a> Client<'a> {
    pub fn new(part: Part) -> Self {
        Self { spot: if part == Part::Html { Spot::Text } else { Spot::PlainText }, word: Word::default() }
    }

    /// Gives a second client, if some read this character differently.
    pub fn read_char(&mut self, c: char, found: &mut Vec<Finding<'a>>) -> Option<Self> {
        match (&mut self.spot, c) {
            (Spot::PlainText, _) => self.word.read_char(c, Part::Text, found),
            (Spot::Text, '<') => self.spot = Spot::Opening("<"),
            (Spot::Text, '&') => self.spot = Spot::Entity("&".to_owned()),
            (Spot::Text, _) => self.word.read_char(c, Part::Html, found),
            (Spot::Entity(entity), '#' | ';' | '0'..='9' | 'a'..='z' | 'A'..='Z') => {
                entity.push(c);
                if entity.len() > MAX_ENTITY_BYTES {
                    self.read_unknown(Unknown::Anything, true, found);
                } else if c == ';' {
                    self.end_entity(found);
                }
            }
            (Spot::Entity(_), _) => {
                self.end_entity(found);
                return self.read_char(c, found);
            }
            (Spot::Opening(opening @ ("<" | "</")), 'a'..='z' | 'A'..='Z') => {
                self.spot = Spot::Tag(Tag::new(c, *opening == "</"));
            }
            (Spot::Opening("<"), '/') => self.spot = Spot::Opening("</"),
            (Spot::Opening("<"), '!') => self.spot = Spot::Opening("<!"),
            (Spot::Opening("<!"), '-') => self.spot = Spot::Opening("<!-"),
            // `<!-->` is a whole comment.
            (Spot::Opening("<!-"), '-') => self.spot = Spot::Comment { dashes: 2, is_blank: true },
            (Spot::Opening("<"), _) if c != '?' => {
                self.spot = Spot::Text;
                self.word = Word::default();
                return self.read_char(c, found);
            }
            (Spot::Opening(_) | Spot::Declaration | Spot::Comment { dashes: 2, .. }, '>') => {
                self.spot = Spot::Text
            }
            (Spot::Opening(_) | Spot::Declaration, _) => self.spot = Spot::Declaration,
            (Spot::Comment { dashes, is_blank }, _) => {
                let is_conditional = *is_blank && c == '[';
                *is_blank &= c == '-' || c.is_whitespace();
                *dashes = match (c, *dashes) {
                    ('-', 0) => 1,
                    ('-', _) | ('!', 2) => 2,
                    _ => 0,
                };
                return is_conditional.then_some(Self { spot: Spot::Declaration, word: self.word });
            }
            (Spot::Tag(tag), _) => {
                if tag.read_char(c, found) {
                    return self.end_tag();
                }
            }
            (Spot::RawText { end, matched }, _) => match end[*matched..].chars().next() {
                Some(next) if next == c.to_ascii_lowercase() => *matched += 1,
                None if c == '>' => self.spot = Spot::Text,
                None if c == '/' || c.is_ascii_whitespace() => self.spot = Spot::Declaration,
                _ => *matched = usize::from(c == '<'),
            },
            (Spot::Lost, _) => {}
        }
        None
    }

    pub fn read_unknown(&mut self, unknown: Unknown, is_escaped: bool, found: &mut Vec<Finding<'a>>) {
        self.interrupt_entity(found);
        let is_text = unknown != Unknown::Harmless;
        let may_be_markup = match &mut self.spot {
            Spot::PlainText => return self.word.read_unknown(unknown, Part::Text, found),
            Spot::Text => {
                self.word.read_unknown(unknown, Part::Html, found);
                !is_escaped
            }
            Spot::Tag(tag) if is_text => !tag.read_unknown(found) || !is_escaped,
            spot => {
                let opens_a_tag = matches!(spot, Spot::Opening(_));
                self.read_char('0', found);
                opens_a_tag || !is_escaped
            }
        };
        if is_text && may_be_markup {
            *self = Self { spot: Spot::Lost, word: Word::default() };
        }
    }

    pub fn read_secret(
        &mut self,
        secret: Secret,
        place: Place<'a>,
        times_escaped: usize,
        found: &mut Vec<Finding<'a>>,
    ) {
        self.interrupt_entity(found);
        let cause = match &mut self.spot {
            Spot::PlainText if secret == Secret::Link && times_escaped > 0 => Some(Cause::Calculated),
            Spot::PlainText => return self.word.read_secret(secret, place, Part::Text, found),
            Spot::Text | Spot::Entity(_) => return self.word.read_secret(secret, place, Part::Html, found),
            Spot::Tag(tag) => tag.read_secret(secret == Secret::Link && times_escaped == 1, place),
            Spot::Opening(_) | Spot::Declaration => Some(Cause::InTag),
            // A form would post it.
            Spot::RawText { end: "</textarea", .. } => Some(Cause::InTag),
            Spot::RawText { end: "</style", .. } => Some(Cause::InStyleSheet),
            Spot::Comment { .. } | Spot::RawText { .. } => {
                self.read_char('0', found);
                None
            }
            Spot::Lost => Some(Cause::AfterUnescapedValue),
        };
        found.extend(cause.map(|cause| Finding { place, cause }));
    }

    fn end_entity(&mut self, found: &mut Vec<Finding<'a>>) {
        if let Spot::Entity(entity) = replace(&mut self.spot, Spot::Text) {
            Page::read(&entity).text.chars().for_each(|c| self.word.read_char(c, Part::Html, found));
        }
    }

    /// A value could complete a numeric entity to any character.
    fn interrupt_entity(&mut self, found: &mut Vec<Finding<'a>>) {
        if let Spot::Entity(entity) = &self.spot {
            let is_numeric = entity.starts_with("&#");
            self.end_entity(found);
            if is_numeric {
                self.word.read_unknown(Unknown::Anything, Part::Html, found);
            }
        }
    }

    fn end_tag(&mut self) -> Option<Self> {
        let Spot::Tag(Tag { name, is_end, .. }) = replace(&mut self.spot, Spot::Text) else { return None };
        let raw_text_end = RAW_TEXT_ENDS.into_iter().find(|end| end[2..] == name);
        let in_raw_text = raw_text_end
            .filter(|_| !is_end)
            .map(|end| Self { spot: Spot::RawText { end, matched: 0 }, word: self.word });
        if raw_text_end.is_some() || BLOCKS.contains(&&*name) || BREAKS.split(' ').any(|it| it == name) {
            self.word = Word::default();
        } else if name == "a" {
            self.word.pass_anchor(is_end);
        }
        in_raw_text
    }
}
