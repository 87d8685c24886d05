//! A version that changes English alone says one thing to some readers, and another to the rest.

use std::collections::BTreeSet;

use crate::locale::{self, Locale};
use crate::manifest::Manifest;
use crate::sentence::Sentence;
use crate::{BUILT_IN_VERSION, Fault, Template, TemplateSource, all_built_in, catalogue};

const MAX_LANGUAGES_NAMED: usize = 5;

/// A note for each English sentence or file that differs from `base`, while other languages have not changed with
/// it. Without a `base`, the built-in version that the source builds on is one. None is a reason to refuse it.
pub fn untranslated(source: &TemplateSource, base: Option<&TemplateSource>) -> Vec<Fault> {
    let built_in =
        all_built_in().into_iter().find(|it| it.kind == source.kind && it.version == builds_on(source));
    let Some(base) = base.or(built_in.as_ref()) else { return Vec::new() };
    let (Ok(new), Ok(old)) = (Template::compile(source), Template::compile(base)) else { return Vec::new() };
    let pairs =
        new.locales.iter().filter_map(|it| Some((it, old.locales.iter().find(|old| old.tag == it.tag)?)));
    let (english, others): (Vec<_>, Vec<_>) = pairs.partition(|(it, _)| locale::language(&it.tag) == "en");
    let Some(&english) = english.first() else { return Vec::new() };

    let mut notes = Vec::new();
    let mut note = |file: &str, what: &str, has_changed: &dyn Fn((&Locale, &Locale)) -> bool| {
        let left =
            Vec::from_iter(others.iter().filter(|pair| !has_changed(**pair)).map(|(it, _)| it.tag.as_str()));
        if has_changed(english) && !left.is_empty() {
            let message = format!(
                "{what} differs from {} in English, but not in {}; if its meaning changed, translate it",
                base.version,
                listed(&left)
            );
            notes.push(Fault::in_file(file, message));
        }
    };
    let english_catalogue = format!("{}/{}.toml", catalogue::FOLDER, english.0.tag);
    let shown = BTreeSet::from_iter(new.sentences("en").into_iter().map(|sentence| sentence.key));
    for key in &shown {
        let text = |locale: &Locale| locale.catalogues.sentence(source.kind, key).map(Sentence::written);
        note(&english_catalogue, &format!("`{key}`"), &|(new, old)| text(new) != text(old));
    }
    let files = |locale: &'_ Locale| [&locale.subject, &locale.text, &locale.html].map(String::clone);
    for (part, file) in files(english.0).iter().enumerate() {
        note(file, file, &|(new, old)| source.files[&files(new)[part]] != base.files[&files(old)[part]]);
    }
    notes
}

fn builds_on(source: &TemplateSource) -> String {
    let languages = Manifest::read(&source.files).ok().and_then(|manifest| manifest.languages);
    languages.map_or(BUILT_IN_VERSION.to_owned(), |name| name.into_inner())
}

fn listed(tags: &[&str]) -> String {
    match tags.split_at_checked(MAX_LANGUAGES_NAMED) {
        Some((named, more)) if !more.is_empty() => format!("{} and {} more", named.join(", "), more.len()),
        _ => tags.join(", "),
    }
}
