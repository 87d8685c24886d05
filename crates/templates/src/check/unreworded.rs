//! A kind of the operator's own starts as a copy of another, and a sentence that nobody reworded still speaks of that.

use crate::catalogue::Table;
use crate::editing::catalogue_path;
use crate::{Fault, Template, TemplateSource, all_built_in, built_in_kinds, locale};

/// A note for each English sentence that is a built-in kind's own. None is a reason to refuse the version.
pub fn unreworded(source: &TemplateSource) -> Vec<Fault> {
    if built_in_kinds().contains(&source.kind) {
        return Vec::new();
    }
    let newest = all_built_in().pop().and_then(|source| Template::compile(&source).ok());
    let (Ok(own), Some(newest)) = (Template::compile(source), newest) else { return Vec::new() };
    let english = &locale::named(&newest.locales, "en").catalogues;
    let notes = own.sentences("en").into_iter().filter_map(|sentence| {
        let kind = built_in_kinds().iter().rev().find(|kind| {
            let entry = english.entry(**kind, &sentence.key);
            entry.is_some_and(|it| it.table != Table::Shared && it.sentence.written() == sentence.text)
        })?;
        let message = format!("`{}` is still that of {kind}; reword it unless it fits", sentence.key);
        Some(Fault::in_file(&catalogue_path("en"), message))
    });
    notes.collect()
}
