//! `languages/TAG.toml`: the sentences of one language, as plain text with placeholders.

use std::hash::BuildHasher;
use std::sync::Arc;

use onceword_contracts::MailKind;
use toml::de::{DeTable, DeValue};

use crate::languages::{Language, Languages};
use crate::lifetime::UNITS;
use crate::sentence::Sentence;
use crate::{Fault, built_in_kinds};

pub(crate) const FOLDER: &str = "languages";
const PLURAL_CATEGORIES: [&str; 6] = ["zero", "one", "two", "few", "many", "other"];

/// The language of a catalogue at this path.
pub(crate) fn tag_of(path: &str) -> Option<&str> {
    path.strip_prefix(FOLDER)?.strip_prefix('/')?.strip_suffix(".toml")
}

pub(crate) fn path_of(tag: &str) -> String {
    format!("{FOLDER}/{tag}.toml")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    /// The lines before the first table, which every kind has.
    Shared,
    Kind(MailKind),
    /// Its keys are plural categories.
    Duration(&'static str),
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub table: Table,
    pub key: Box<str>,
    pub sentence: Sentence,
    /// In the file.
    pub offset: usize,
}

#[derive(Debug)]
pub(crate) struct Catalogue {
    pub entries: Box<[Entry]>,
    /// Each key's hash and its entry's place, in order. A mail looks up many keys, and this way reads few entries.
    by_key: Box<[(u32, u32)]>,
}

impl Catalogue {
    pub fn read(path: &str, text: &str) -> Result<Self, Fault> {
        let at = |offset: usize, message: &str| Fault::after(path, &text.as_bytes()[..offset], message);
        let root = DeTable::parse(text).map_err(|error| {
            at(error.span().map_or(0, |span| span.start), error.message()).with_pasted_hint(text)
        })?;
        let mut entries = Vec::new();
        collect(root.get_ref(), &[], &mut entries).map_err(|(offset, message)| at(offset, &message))?;
        Ok(Self::new(entries))
    }

    pub fn new(mut entries: Vec<Entry>) -> Self {
        // So that a kind's own sentence is found before a shared one.
        entries.sort_by_key(|entry| !matches!(entry.table, Table::Kind(_)));
        let mut by_key = Box::from_iter(entries.iter().map(|entry| hash(&entry.key)).zip(0..));
        by_key.sort();
        Self { entries: entries.into(), by_key }
    }

    fn with_hash(&self, hash: u32) -> impl Iterator<Item = &Entry> {
        let first = self.by_key.partition_point(|&(other, _)| other < hash);
        let places = self.by_key[first..].iter().take_while(move |&&(other, _)| other == hash);
        places.map(|&(_, at)| &self.entries[at as usize])
    }
}

fn hash(key: &str) -> u32 {
    fnv::FnvBuildHasher::default().hash_one(key) as u32
}

fn collect(table: &DeTable<'_>, path: &[&str], entries: &mut Vec<Entry>) -> Result<(), (usize, String)> {
    for (key, value) in table {
        let offset = key.span().start;
        let key = key.get_ref().as_ref();
        match value.get_ref() {
            DeValue::Table(inner) => collect(inner, &[path, &[key]].concat(), entries)?,
            DeValue::String(text) => {
                let table = table_of(path, key).map_err(|message| (offset, message))?;
                let sentence = Sentence::read(text, matches!(table, Table::Duration(_)));
                let sentence = sentence.map_err(|message| (offset, format!("in `{key:.40}`, {message}")))?;
                entries.push(Entry { table, key: key.into(), sentence, offset });
            }
            _ => return Err((offset, format!("`{key:.40}` must be a text in quotes"))),
        }
    }
    Ok(())
}

/// The first key whose place in the file fits. Its sentence may be one that [`Catalogue::read`] refuses.
pub(crate) fn key_at(text: &str, fits: impl Fn(usize) -> bool) -> Option<(Table, String)> {
    fn find(table: &DeTable<'_>, path: &[&str], fits: &dyn Fn(usize) -> bool) -> Option<(Table, String)> {
        table.iter().find_map(|(key, value)| {
            let name = key.get_ref().as_ref();
            match value.get_ref() {
                DeValue::Table(inner) => find(inner, &[path, &[name]].concat(), fits),
                _ if fits(key.span().start) => Some((table_of(path, name).ok()?, name.to_owned())),
                _ => None,
            }
        })
    }
    find(DeTable::parse(text).ok()?.get_ref(), &[], &fits)
}

fn table_of(path: &[&str], key: &str) -> Result<Table, String> {
    match path {
        [] => Ok(Table::Shared),
        ["duration", rest @ ..] => {
            let unit = UNITS.into_iter().find(|unit| rest == [*unit] && PLURAL_CATEGORIES.contains(&key));
            unit.map(Table::Duration).ok_or_else(|| {
                let units = UNITS.join(", ");
                let categories = PLURAL_CATEGORIES.join(", ");
                format!("a duration is named like `minute.one`: one of {units}, then one of {categories}")
            })
        }
        _ => {
            let kind = path[0].parse().ok().filter(|kind: &MailKind| path == [kind.as_str()]);
            kind.map(Table::Kind).ok_or_else(misplaced)
        }
    }
}

pub(crate) fn misplaced() -> String {
    let kinds = Vec::from_iter(built_in_kinds().iter().map(MailKind::as_str)).join(", ");
    format!("this line must be in [duration], in the table of this version's kind or in one of {kinds}")
}

#[derive(Debug, Clone)]
pub(crate) enum Layer {
    Own(Arc<Catalogue>),
    BuiltIn(&'static Language),
}

impl Layer {
    fn catalogue(&self) -> &Catalogue {
        match self {
            Self::Own(catalogue) => catalogue,
            Self::BuiltIn(language) => language.catalogue(),
        }
    }
}

/// The catalogues of one locale. The first that has a sentence gives it.
#[derive(Debug, Clone)]
pub(crate) struct Catalogues(pub Arc<[Layer]>);

impl Catalogues {
    pub fn built_in_english() -> Self {
        Self(Languages::newest().find("en").map(Layer::BuiltIn).into_iter().collect())
    }

    pub fn are_built_in(&self) -> bool {
        self.0.iter().all(|layer| matches!(layer, Layer::BuiltIn(_)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn sentence(&self, kind: MailKind, key: &str) -> Option<&Sentence> {
        self.entry(kind, key).map(|entry| &entry.sentence)
    }

    pub fn shared(&self, key: &str) -> Option<&Sentence> {
        self.find(key, |table| table == Table::Shared).map(|entry| &entry.sentence)
    }

    pub fn entry(&self, kind: MailKind, key: &str) -> Option<&Entry> {
        self.find(key, |table| match table {
            Table::Kind(own) => own == kind,
            Table::Shared => true,
            Table::Duration(_) => false,
        })
    }

    /// Those of this kind's sentences, once for each catalogue that has it.
    pub fn keys(&self, kind: MailKind) -> impl Iterator<Item = &str> {
        let entries = self.0.iter().flat_map(|layer| &layer.catalogue().entries);
        entries
            .filter(move |entry| [Table::Shared, Table::Kind(kind)].contains(&entry.table))
            .map(|it| &*it.key)
    }

    pub fn duration(&self, unit: &'static str, plural: &str) -> Option<&Sentence> {
        let find = |key| self.find(key, |table| table == Table::Duration(unit));
        [plural, "other"].into_iter().find_map(find).map(|entry| &entry.sentence)
    }

    /// Every wording of a duration in the version's own files.
    pub fn own_durations(&self) -> impl Iterator<Item = &Sentence> {
        let own = self.0.iter().filter(|layer| matches!(layer, Layer::Own(_)));
        let entries = own.flat_map(|layer| &layer.catalogue().entries);
        entries.filter(|entry| matches!(entry.table, Table::Duration(_))).map(|entry| &entry.sentence)
    }

    fn find(&self, key: &str, fits: impl Fn(Table) -> bool) -> Option<&Entry> {
        let hash = hash(key);
        let mut entries = self.0.iter().flat_map(|layer| layer.catalogue().with_hash(hash));
        entries.find(|entry| fits(entry.table) && *entry.key == *key)
    }
}
