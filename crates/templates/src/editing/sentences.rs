//! Reading and changing single sentences. A key is a sentence's name, or a duration's, such as `minute.one`.

use std::collections::BTreeSet;

use onceword_contracts::MailKind;
use toml_edit::{Item, table, value};

use crate::catalogue::{self, Catalogues, Layer, Table};
use crate::html::Page;
use crate::lifetime::UNITS;
use crate::manifest::Manifest;
use crate::sample::FULL_CIRCUMSTANCES;
use crate::sentence::Sentence;
use crate::wording::Formats;
use crate::{Fault, Template, TemplateSource, locale};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SentenceText {
    pub key: String,
    /// With its placeholders in braces.
    pub text: String,
}

/// A language's sentences as they are written, also while a typo keeps the version from compiling.
pub struct Phrases {
    kind: MailKind,
    /// The first that has a sentence gives it.
    layers: Vec<Written>,
}

enum Written {
    Own(toml::Table),
    BuiltIn(Catalogues),
}

impl Phrases {
    pub fn get(&self, key: &str) -> Option<String> {
        self.layers.iter().find_map(|layer| match (layer, as_duration(key)) {
            (Written::Own(own), Some((unit, plural))) => {
                let unit = own.get("duration")?.get(unit)?;
                Some(unit.get(plural).or(unit.get("other"))?.as_str()?.to_owned())
            }
            (Written::Own(own), None) => {
                let of_kind = own.get(self.kind.as_str()).and_then(|table| table.get(key));
                Some(of_kind.or(own.get(key))?.as_str()?.to_owned())
            }
            (Written::BuiltIn(it), Some((unit, plural))) => it.duration(unit, plural).map(Sentence::written),
            (Written::BuiltIn(it), None) => it.sentence(self.kind, key).map(Sentence::written),
        })
    }
}

fn as_duration(key: &str) -> Option<(&'static str, &str)> {
    let (unit, plural) = key.split_once('.')?;
    Some((UNITS.into_iter().find(|known| *known == unit)?, plural))
}

/// The keys of a language's durations, each with a lifetime in English that takes it, such as `3 minutes`.
pub fn duration_keys(tag: &str) -> Vec<SentenceText> {
    let examples = Formats::of(tag).plural_examples();
    let of_unit = |unit| {
        examples.iter().map(move |(plural, count)| SentenceText {
            key: format!("{unit}.{plural}"),
            text: format!("{count} {unit}{}", if *count == 1 { "" } else { "s" }),
        })
    };
    UNITS.into_iter().flat_map(of_unit).collect()
}

/// Whether this kind's sentence is one that the built-in mails have in common.
pub fn is_shared_sentence(kind: MailKind, key: &str) -> bool {
    let english = Catalogues::built_in_english();
    let shared = english.shared(key).map(Sentence::written);
    as_duration(key).is_some()
        || shared.is_some() && shared == english.sentence(kind, key).map(Sentence::written)
}

impl Template {
    /// The sentences that this mail can show: first those of a full sample, in the order in which it shows them.
    pub fn sentences(&self, tag: &str) -> Vec<SentenceText> {
        let catalogues = &locale::named(&self.locales, tag).catalogues;
        let shown = self.cases_of(&self.full_sample(tag)).into_iter().filter_map(|(_, mut model)| {
            self.localize(&mut model, FULL_CIRCUMSTANCES).ok()?;
            let mail = self.render(&model).ok()?;
            Some([mail.text.expose(), &Page::read(mail.html.expose()).text].join("\n"))
        });
        let shown = Vec::from_iter(shown).join("\n");
        if shown.is_empty() {
            return Vec::new();
        }
        let placed = BTreeSet::from_iter(catalogues.keys(self.kind())).into_iter().filter_map(|key| {
            let sentence = catalogues.sentence(self.kind(), key)?;
            // A title may repeat the words of the subject, which comes first all the same.
            let place = if key == "subject" { 0 } else { 1 + sentence.place_in(&shown)? };
            Some((place, SentenceText { key: key.to_owned(), text: sentence.written() }))
        });
        let mut placed = Vec::from_iter(placed);
        placed.sort_by_key(|(place, _)| *place);
        placed.into_iter().map(|(_, sentence)| sentence).collect()
    }
}

impl TemplateSource {
    pub fn phrases(&self, tag: &str) -> Phrases {
        let built_in = Manifest::read(&self.files).ok().and_then(|it| it.built_in_languages());
        let layers = locale::lineage(tag, built_in).flat_map(|tag| {
            let inherited = built_in.and_then(|languages| languages.find(tag));
            let inherited = inherited.map(|it| Written::BuiltIn(Catalogues([Layer::BuiltIn(it)].into())));
            self.toml(&catalogue::path_of(tag)).map(Written::Own).into_iter().chain(inherited)
        });
        Phrases { kind: self.kind, layers: layers.collect() }
    }

    /// Changes only that sentence's line where the catalogue has one, and else adds it.
    pub fn set_sentence(&mut self, tag: &str, key: &str, text: &str) -> Result<(), Fault> {
        let kind = self.kind;
        self.change_toml(&catalogue::path_of(tag), |catalogue| {
            let of_kind = catalogue.get(kind.as_str()).and_then(|it| it.get(key));
            let (tables, key) = match as_duration(key) {
                Some((unit, plural)) => (vec!["duration", unit], plural),
                None if catalogue.contains_key(key) && of_kind.is_none() => (vec![], key),
                None => (vec![kind.as_str()], key),
            };
            let mut item = catalogue.as_item_mut();
            for name in tables {
                item = item.as_table_like_mut()?.entry(name).or_insert_with(table);
            }
            *item.as_table_like_mut()?.entry(key).or_insert(Item::None) = value(text);
            Some(())
        })
    }

    /// The language and the key of the sentence that a fault is about, if it is at a catalogue's line.
    pub fn sentence_at<'a>(&self, fault: &'a Fault) -> Option<(&'a str, String)> {
        let tag = catalogue::tag_of(&fault.file)?;
        let text = self.files.get(&fault.file)?;
        let line = fault.line?;
        let is_at_line = |offset: usize| text[..offset].matches('\n').count() + 1 == line;
        let (table, key) = catalogue::key_at(text, is_at_line)?;
        Some((tag, if let Table::Duration(unit) = table { format!("{unit}.{key}") } else { key }))
    }
}
