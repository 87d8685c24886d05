//! A kind of the operator's own starts as a copy of another, and a sentence that nobody reworded still speaks of that.

use crate::catalogue::{self, Catalogues, Table};
use crate::{Fault, Template, TemplateSource, built_in_kinds};

/// A note for each English sentence that is a built-in kind's own. None is a reason to refuse the version.
pub fn unreworded(source: &TemplateSource) -> Vec<Fault> {
    if built_in_kinds().contains(&source.kind) {
        return Vec::new();
    }
    let Ok(own) = Template::compile(source) else { return Vec::new() };
    let english = Catalogues::built_in_english();
    let notes = own.sentences("en").into_iter().filter_map(|sentence| {
        let kind = built_in_kinds().iter().rev().find(|kind| {
            let entry = english.entry(**kind, &sentence.key);
            entry.is_some_and(|it| it.table != Table::Shared && it.sentence.written() == sentence.text)
        })?;
        let message = format!("`{}` is still that of {kind}; reword it unless it fits", sentence.key);
        Some(Fault::in_file(&catalogue::path_of("en"), message))
    });
    notes.collect()
}
