//! Changing a version one sentence or one file at a time, as the console's editor does.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::context::Part;
use crate::engine::{MAX_FILES, MAX_SOURCE_BYTES, too_large};
use crate::html::Page;
use crate::manifest::{self, Manifest};
use crate::sample::FULL_CIRCUMSTANCES;
use crate::sentence::Sentence;
use crate::source::{is_template_file, normalize};
use crate::{Fault, Faults, Template, TemplateSource, catalogue, check, locale};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SentenceText {
    pub key: String,
    /// With its placeholders in braces.
    pub text: String,
}

/// Like [`crate::check`], for files that came from no folder: the manifest must also name this very version.
/// Trying `only` one locale is quick enough for each pause in typing, but does not make a draft fit to publish.
pub fn check_draft(source: &TemplateSource, only: Option<&str>) -> Result<Template, Faults> {
    let manifest = Manifest::read(&source.files)?;
    if (manifest.kind(), manifest.version.get_ref()) != (source.kind, &source.version) {
        let message = format!("`kind` must stay \"{}\" and `version` \"{}\"", source.kind, source.version);
        return Err(Fault::in_file(manifest::FILE, message).into());
    }
    check::check_in(source, only)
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
            let place = if key == "subject" { 0 } else { 1 + place_in(&shown, sentence)? };
            Some((place, SentenceText { key: key.to_owned(), text: sentence.written() }))
        });
        let mut placed = Vec::from_iter(placed);
        placed.sort_by_key(|(place, _)| *place);
        placed.into_iter().map(|(_, sentence)| sentence).collect()
    }

    /// The paths of a locale's subject, text body and HTML body.
    pub fn files_of(&self, tag: &str) -> [&str; 3] {
        let locale = locale::named(&self.locales, tag);
        [&locale.subject, &locale.text, &locale.html]
    }
}

/// Found by its longest run of words.
fn place_in(shown: &str, sentence: &Sentence) -> Option<usize> {
    let words = sentence.pieces.iter().map(|(words, _)| words).chain([&sentence.end]);
    shown.find(words.map(|words| words.as_str(Part::Text).trim()).max_by_key(|words| words.len())?)
}

impl TemplateSource {
    /// What this version's own catalogue of that language has for the key, even if the version does not compile.
    pub fn own_sentence(&self, tag: &str, key: &str) -> Option<String> {
        let catalogue: toml::Table = self.files.get(&catalogue_path(tag))?.parse().ok()?;
        let of_kind = catalogue.get(self.kind.as_str()).and_then(|table| table.get(key));
        Some(of_kind.or(catalogue.get(key))?.as_str()?.to_owned())
    }

    /// Changes only that sentence's line where the catalogue has one, and else adds it.
    pub fn set_sentence(&mut self, tag: &str, key: &str, text: &str) -> Result<(), Fault> {
        let path = catalogue_path(tag);
        let written = self.files.get(&path).map_or("", String::as_str);
        let broken = || Fault::in_file(&path, "this file is not valid TOML; mend it under Files first");
        let mut catalogue: toml_edit::DocumentMut = written.parse().map_err(|_| broken())?;
        let kind = self.kind.as_str();
        let is_shared =
            catalogue.contains_key(key) && catalogue.get(kind).and_then(|it| it.get(key)).is_none();
        let table = match is_shared {
            true => catalogue.as_item_mut(),
            false => catalogue.entry(kind).or_insert_with(toml_edit::table),
        };
        *table.as_table_like_mut().ok_or_else(broken)?.entry(key).or_insert(toml_edit::Item::None) =
            toml_edit::value(text);
        self.set_file(&path, &catalogue.to_string())
    }

    /// Refuses only what no folder could hold. Whether the text is right is for [`check_draft`] to say.
    pub fn set_file(&mut self, path: &str, text: &str) -> Result<(), Fault> {
        let is_name = |name: &str| {
            !name.starts_with('.')
                && (1..=64).contains(&name.len())
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
        };
        let is_path = is_template_file(path) && path.split('/').count() <= 2 && path.split('/').all(is_name);
        if !is_path && !self.files.contains_key(path) {
            return Err(Fault::in_file(
                path,
                "a file is named like body.html, de/subject.txt or languages/de.toml",
            ));
        }
        if text.contains('\0') {
            return Err(Fault::in_file(path, "the text holds a null character"));
        }
        let others = || self.files.iter().filter(|(other, _)| *other != path).map(|(_, text)| text.len());
        if others().count() >= MAX_FILES || others().sum::<usize>() + text.len() > MAX_SOURCE_BYTES {
            return Err(too_large());
        }
        self.files.insert(path.to_owned(), normalize(text));
        Ok(())
    }
}

pub(crate) fn catalogue_path(tag: &str) -> String {
    format!("{}/{tag}.toml", catalogue::FOLDER)
}
