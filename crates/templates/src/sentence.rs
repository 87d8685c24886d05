//! One line of a catalogue, split and escaped once so that a mail need not do it.

use minijinja::Value;

use crate::context::Part;
use crate::engine::Escaped;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Placeholder {
    Brand,
    Name,
    Label,
    Address,
    Duration,
    Time,
    Variable(Box<str>),
    Count,
}

const IN_SENTENCES: [(&str, Placeholder); 6] = [
    ("brand", Placeholder::Brand),
    ("name", Placeholder::Name),
    ("label", Placeholder::Label),
    ("address", Placeholder::Address),
    ("duration", Placeholder::Duration),
    ("time", Placeholder::Time),
];
const IN_DURATIONS: [(&str, Placeholder); 1] = [("count", Placeholder::Count)];

impl Placeholder {
    pub fn name(&self) -> String {
        if let Self::Variable(name) = self {
            return format!("variables.{name}");
        }
        let listed = IN_SENTENCES.into_iter().chain(IN_DURATIONS).find(|(_, known)| known == self);
        listed.map(|(name, _)| name.to_owned()).unwrap_or_default()
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Words {
    text: Value,
    html: Value,
}

impl Words {
    fn new(text: &str) -> Self {
        let escaped = Escaped(text).to_string();
        let is_same = escaped == text;
        let html = Value::from_safe_string(escaped);
        Self { text: if is_same { html.clone() } else { text.into() }, html }
    }

    pub fn for_part(&self, part: Part) -> &Value {
        if part == Part::Html { &self.html } else { &self.text }
    }

    pub fn as_str(&self, part: Part) -> &str {
        self.for_part(part).as_str().unwrap_or_default()
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Sentence {
    /// Each placeholder, after the words that come before it.
    pub pieces: Box<[(Words, Placeholder)]>,
    pub end: Words,
}

impl Sentence {
    pub fn read(mut text: &str, is_duration: bool) -> Result<Self, String> {
        let known: &[_] = if is_duration { &IN_DURATIONS } else { &IN_SENTENCES };
        let placeholder = |name: &str| match name.strip_prefix("variables.") {
            Some(variable) if !is_duration => Some(Placeholder::Variable(variable.into())),
            _ => known.iter().find(|(known, _)| *known == name).map(|(_, placeholder)| placeholder.clone()),
        };
        let refusal = |slip: String| {
            let names = Vec::from_iter(known.iter().map(|(name, _)| format!("{{{name}}}")));
            format!("{slip}; braces here can only be one of {}", names.join(", "))
        };
        let unpaired = || refusal("a brace lacks its partner".to_owned());
        let mut pieces = Vec::new();
        while let Some((before, after)) = text.split_once('}') {
            let (words, name) = before.split_once('{').ok_or_else(unpaired)?;
            let unknown = || refusal(format!("nothing fills in {{{name:.40}}}"));
            pieces.push((Words::new(words), placeholder(name).ok_or_else(unknown)?));
            text = after;
        }
        if text.contains('{') {
            Err(unpaired())
        } else {
            Ok(Self { pieces: pieces.into(), end: Words::new(text) })
        }
    }

    /// As a catalogue has it.
    pub fn written(&self) -> String {
        let pieces =
            self.pieces.iter().map(|(words, it)| format!("{}{{{}}}", words.as_str(Part::Text), it.name()));
        pieces.chain([self.end.as_str(Part::Text).to_owned()]).collect()
    }

    /// Where a mail's text has its longest run of words, if it has all of them.
    pub fn place_in(&self, shown: &str) -> Option<usize> {
        let runs = self.pieces.iter().map(|(words, _)| words).chain([&self.end]);
        let runs = runs.map(|words| words.as_str(Part::Text).trim().trim_start_matches('.'));
        let places: Option<Vec<_>> = runs.map(|run| Some((run.len(), shown.find(run)?))).collect();
        places?.into_iter().max().map(|(_, place)| place)
    }

    pub fn has(&self, placeholder: &Placeholder) -> bool {
        self.pieces.iter().any(|(_, own)| own == placeholder)
    }

    /// For a duration, whose only placeholder is the count.
    pub fn with_count(&self, count: &str) -> String {
        let pieces = self.pieces.iter().flat_map(|(words, _)| [words.as_str(Part::Text), count]);
        pieces.chain([self.end.as_str(Part::Text)]).collect()
    }
}
