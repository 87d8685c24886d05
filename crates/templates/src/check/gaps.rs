//! Sentences after which a reader would find something missing: a button's words, an address, a name.

use super::pasted::merge_tags;
use crate::catalogue::{self, Catalogue, Catalogues, Entry, Table};
use crate::html::Page;
use crate::locale::Locale;
use crate::sample::FULL_CIRCUMSTANCES;
use crate::sentence::Placeholder;
use crate::variables::Need;
use crate::{Fault, Template, TemplateSource};

/// A mail is whole without these, so they may be left empty.
const OPTIONAL: [&str; 14] = [
    "attempt_not_you",
    "both_last",
    "both_unrequested",
    "code_lasts",
    "code_newest",
    "code_unrequested",
    "enter_code",
    "greeting",
    "if_you",
    "link_fallback",
    "link_lasts",
    "link_newest",
    "link_unrequested",
    "unrequested",
];

pub(super) fn in_sentences(source: &TemplateSource) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (path, text) in source.files.iter().filter(|(path, _)| catalogue::tag_of(path).is_some()) {
        let Ok(catalogue) = Catalogue::read(path, text) else { continue };
        let is_read = |it: &&Entry| !matches!(it.table, Table::Kind(kind) if kind != source.kind);
        let gaps =
            catalogue.entries.iter().filter(is_read).filter_map(|it| Some((it.offset, gap_in(it, source)?)));
        let gaps = gaps.take(super::MAX_FAULTS);
        faults.extend(gaps.map(|(offset, message)| Fault::after(path, &text.as_bytes()[..offset], message)));
    }
    faults
}

fn gap_in(Entry { table, key, sentence, .. }: &Entry, source: &TemplateSource) -> Option<String> {
    let written = sentence.written();
    if let Some((_, tag)) = merge_tags(&written).find(|(_, tag)| !tag.starts_with('{')) {
        return Some(format!(
            "nothing fills in `{tag}`; a sentence takes only words in braces, such as {{brand}}"
        ));
    }
    let english = Catalogues::built_in_english();
    let built_in = english.sentence(source.kind, key);
    if !written.contains(char::is_alphanumeric) {
        let is_needed =
            matches!(table, Table::Duration(_)) || built_in.is_some() && !OPTIONAL.contains(&&**key);
        return is_needed.then(|| format!("`{key}` has no words, and the mail needs them"));
    }
    let (_, lost) = built_in?.pieces.iter().find(|(_, it)| {
        let is_its_point = match it {
            Placeholder::Label => &**key == "code_label",
            Placeholder::Address | Placeholder::Duration | Placeholder::Time | Placeholder::Variable(_) => {
                true
            }
            _ => [" .", " ,"].iter().any(|gap| written.replace(" ...", "").contains(gap)),
        };
        is_its_point && !sentence.has(it)
    })?;
    Some(format!("`{key}` must hold {{{}}}, or the reader is not told", lost.name()))
}

/// Moves a fault of rendering to the version's own line of that sentence, if it has one.
pub(super) fn at_sentence(source: &TemplateSource, tag: &str, key: &str, message: &str) -> Option<Fault> {
    crate::locale::with_parents(tag).find_map(|tag| {
        let (path, text) = source.files.get_key_value(&catalogue::path_of(tag))?;
        let catalogue = Catalogue::read(path, text).ok()?;
        let is_it =
            |it: &&Entry| *it.key == *key && [Table::Shared, Table::Kind(source.kind)].contains(&it.table);
        Some(Fault::after(path, &text.as_bytes()[..catalogue.entries.iter().find(is_it)?.offset], message))
    })
}

/// As in "Hi ,". A sentence's placeholder is refused when it is rendered, but a file's value is not.
pub(super) fn without_optional_values(
    source: &TemplateSource,
    template: &Template,
    locale: &Locale,
) -> Vec<Fault> {
    let strays = |keeps_optional: bool| {
        let mut model = template.unworded_sample(&locale.tag);
        model.variables.retain(|name, _| keeps_optional || template.variables[name] == Need::Required);
        template.localize(&mut model, FULL_CIRCUMSTANCES).ok()?;
        let mail = template.render(&model).ok()?;
        let parts = [mail.subject.expose(), mail.text.expose(), &Page::read(mail.html.expose()).text];
        let is_stray = |word: &&str| word.starts_with([',', '.', '!', '?', ':', ';']);
        // French puts a no-break space before some of them.
        Some(parts.map(|text| text.split_ascii_whitespace().filter(is_stray).count()))
    };
    let (Some(with), Some(without)) = (strays(true), strays(false)) else { return Vec::new() };
    let message = "not every request gives a name or another optional value, and the mail then has a gap such as \
                   “Hi ,”; put the words around it between `{% if variables.name %}` and `{% endif %}`";
    let files = [&locale.subject, &locale.text, &locale.html].into_iter().enumerate();
    let fault = |path: &String| {
        let same_type = source
            .files
            .iter()
            .filter(|(other, _)| !other.contains('/') && other.ends_with(&path[path.len() - 4..]));
        let mut candidates = source.files.get_key_value(path).into_iter().chain(same_type);
        let place = candidates.find_map(|(path, text)| {
            let at = ["{{ greeting_name", "{{greeting_name", "{{ variables.", "{{variables."]
                .iter()
                .find_map(|it| text.find(it))?;
            Some(Fault::after(path, &text.as_bytes()[..at], message))
        });
        place.unwrap_or_else(|| Fault::in_file(path, message))
    };
    files.filter(|(part, _)| without[*part] > with[*part]).map(|(_, path)| fault(path)).collect()
}
