//! `t` in a template: a catalogue's sentences, with their placeholders filled in.

use std::fmt::{self, Write};
use std::sync::Arc;

use minijinja::value::Object;
use minijinja::{Error, ErrorKind, Value};
use onceword_contracts::{Holds, MailKind};

use crate::catalogue::Catalogues;
use crate::context::{Part, Values};
use crate::engine::Escaped;
use crate::sentence::{Placeholder, Sentence, Words};

/// So that the longest brand leaves a subject room for its words.
const MAX_BRAND_CHARS_IN_SUBJECT: usize = 120;

const LEFT_TO_RIGHT_ISOLATE: &str = "\u{2066}";
const FIRST_STRONG_ISOLATE: &str = "\u{2068}";
const POP_ISOLATE: &str = "\u{2069}";

/// Where a mail's sentences come from.
pub(crate) struct Language {
    pub kind: MailKind,
    pub holds: Holds,
    pub catalogues: Catalogues,
    pub right_to_left: bool,
    /// `check` does, but a published version may have a sentence with an empty value.
    pub refuses_gaps: bool,
}

pub(crate) struct Sentences {
    pub values: Arc<Values>,
    pub part: Part,
}

impl Object for Sentences {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        let language = self.values.language.as_ref()?;
        let sentence = language.catalogues.sentence(language.kind, key)?;
        // The subject has no markup, so that it can also be the <title>.
        let part = if key == "subject" { Part::Subject } else { self.part };
        Some(language.fill(sentence, &self.values, part).unwrap_or_else(|placeholder| {
            let message = format!(
                "the sentence `{key}` has {{{}}}, and this mail has no such value",
                placeholder.name()
            );
            Error::new(ErrorKind::InvalidOperation, message).into()
        }))
    }
}

impl fmt::Debug for Sentences {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mail's sentences")
    }
}

impl Language {
    /// The error is a placeholder that this mail cannot fill.
    fn fill<'a>(
        &self,
        sentence: &'a Sentence,
        values: &Values,
        part: Part,
    ) -> Result<Value, &'a Placeholder> {
        if sentence.pieces.is_empty() {
            return Ok(sentence.end.for_part(part).clone());
        }
        let mut filled = String::with_capacity(256);
        let mut has_stop = false;
        // A brand such as "Acme Inc." brings its own full stop.
        let after = |words: &'a Words, has_stop: bool| {
            let words = words.as_str(part);
            words.strip_prefix('.').filter(|rest| has_stop && !rest.starts_with('.')).unwrap_or(words)
        };
        for (words, placeholder) in &sentence.pieces {
            let value = self.value_of(placeholder, values);
            let text = value.as_ref().and_then(Value::as_str);
            let text = text.filter(|text| !(self.refuses_gaps && text.is_empty())).ok_or(placeholder)?;
            filled.push_str(after(words, has_stop));
            self.push(&mut filled, placeholder, text, part);
            has_stop = text.ends_with('.');
        }
        filled.push_str(after(&sentence.end, has_stop));
        Ok(if part == Part::Html { Value::from_safe_string(filled) } else { filled.into() })
    }

    fn value_of(&self, placeholder: &Placeholder, values: &Values) -> Option<Value> {
        let name = match placeholder {
            Placeholder::Brand => return Some(values.brand_name.clone()),
            Placeholder::Variable(name) => return values.get("variables")?.get_attr(name).ok(),
            Placeholder::Count => return None,
            Placeholder::Name => "greeting_name",
            Placeholder::Label => "code_label",
            Placeholder::Address => "new_email_hint",
            Placeholder::Duration => "duration",
            Placeholder::Time if self.holds != Holds::Secret => "local_requested_at",
            Placeholder::Time => "local_expires_at",
        };
        values.get(name).cloned()
    }

    /// Text from elsewhere keeps its own direction, and leaves the order of the sentence alone.
    fn push(&self, out: &mut String, placeholder: &Placeholder, text: &str, part: Part) {
        use Placeholder::{Address, Brand, Duration, Label, Time};
        let is_isolated = !matches!(placeholder, Duration | Time)
            && (self.right_to_left || !text.is_ascii() && text.contains(is_right_to_left));
        // HTML gets an attribute, since mail clients drop `<bdi>` and some draw these characters as boxes.
        // It has no quotes, which would end an attribute that a template put the sentence in.
        let (open, close) = match (part, placeholder, is_isolated) {
            (Part::Html, Label | Address, true) => ("<b dir=ltr>", "</b>"),
            (Part::Html, Label | Address | Duration, _) => ("<b>", "</b>"),
            (Part::Html, _, true) => ("<span dir=auto>", "</span>"),
            (_, Label | Address, true) => (LEFT_TO_RIGHT_ISOLATE, POP_ISOLATE),
            (_, _, true) => (FIRST_STRONG_ISOLATE, POP_ISOLATE),
            (_, _, false) => ("", ""),
        };
        out.push_str(open);
        match (part, placeholder) {
            (Part::Html, _) => _ = write!(out, "{}", Escaped(text)),
            (Part::Subject, Brand) if text.chars().count() > MAX_BRAND_CHARS_IN_SUBJECT => {
                out.extend(text.chars().take(MAX_BRAND_CHARS_IN_SUBJECT).chain(['…']));
            }
            _ => out.push_str(text),
        }
        out.push_str(close);
    }
}

/// The blocks that Unicode keeps for such scripts. Unlike a character's properties, they are the same in
/// every release.
fn is_right_to_left(c: char) -> bool {
    matches!(u32::from(c), 0x590..=0x8ff | 0xfb1d..=0xfdff | 0xfe70..=0xfefc | 0x10800..=0x10fff | 0x1e800..=0x1efff)
}
