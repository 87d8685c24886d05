//! Words that are written into a file which several languages share. Every reader gets them as they are.

use super::literal::{FILLER, Literal};
use crate::catalogue::Catalogues;
use crate::html::Page;
use crate::locale::{self, Locale};
use crate::{Fault, Template, TemplateSource};

/// Fewer are most likely a name.
const MIN_LETTERS: usize = 12;
const MAX_NOTES: usize = 5;
/// A mail that shows none of these, and no sentence of its own, says what it is about in fixed words.
const MAIN_SENTENCES: [&str; 4] = ["subject", "title", "intro", "code_intro"];

struct Run {
    place: Fault,
    words: String,
    /// Those that show it, besides the first.
    languages: usize,
    is_instead_of_sentences: bool,
}

/// A note for each run of such words. One in a footer is no reason to refuse the version.
pub fn fixed_words(source: &TemplateSource) -> Vec<Fault> {
    let Ok(template) = Template::compile(source) else { return Vec::new() };
    let runs = runs(&template, &Literal::of_files(source)).into_iter().take(MAX_NOTES);
    let note = |Run { place, words, languages, .. }| Fault {
        message: format!(
            "“{words}” is not translated: readers of {} get it as it is",
            counted(languages, "other ")
        ),
        ..place
    };
    runs.map(note).collect()
}

pub(super) fn instead_of_sentences(template: &Template, files: &[Literal<'_>]) -> Vec<Fault> {
    let mut runs = runs(template, files);
    runs.retain(|run| run.is_instead_of_sentences);
    runs.dedup_by(|one, other| one.place.file == other.place.file);
    let fault = |Run { place, words, languages, .. }| Fault {
        message: format!(
            "“{words}” is written into the file, so {} would lose their translation; put sentences such as \
             `{{{{ t.{} }}}}` in its place, or keep one language (Languages in the console, `only` in manifest.toml)",
            counted(languages, ""),
            if place.file.ends_with("subject.txt") { "subject" } else { "intro" }
        ),
        ..place
    };
    runs.into_iter().map(fault).collect()
}

fn counted(languages: usize, adjective: &str) -> String {
    format!("{languages} {adjective}language{}", if languages == 1 { "" } else { "s" })
}

fn runs(template: &Template, files: &[Literal<'_>]) -> Vec<Run> {
    let first = locale::named(&template.locales, "en");
    let is_other =
        |it: &&Locale| it.shares_files() && locale::language(&it.tag) != locale::language(&first.tag);
    let shared = files.iter().filter(|file| locale::tag_of_file(file.path).is_none());
    let written =
        Vec::from_iter(shared.flat_map(|file| runs_in(file).into_iter().map(move |run| (file, run))));
    let Some(in_first) = Some(first).filter(|_| !written.is_empty()).and_then(|it| shown(template, it))
    else {
        return Vec::new();
    };
    let others = template.locales.iter().filter(is_other);
    let (others, in_others): (Vec<_>, Vec<_>) =
        others.filter_map(|it| Some((it, shown(template, it)?))).unzip();
    // Judged in the other languages, since fixed words may be those of an English sentence.
    let lacks_sentences = [0, 1, 2].map(|part| {
        let lacking = others
            .iter()
            .zip(&in_others)
            .filter(|(it, shown)| !has_main_sentence(template, it, &shown[part]));
        lacking.count() * 2 > others.len()
    });
    let placed = |(file, words): (&Literal<'_>, String)| {
        let part = if file.is_html() { 2 } else { usize::from(file.path != first.subject) };
        let languages = in_others.iter().filter(|other| other[part].contains(&words)).count();
        (in_first[part].contains(&words) && languages > 0).then(|| Run {
            place: place_of(file, &words),
            words: format!("{words:.60}{}", if words.chars().count() > 60 { "…" } else { "" }),
            languages,
            is_instead_of_sentences: lacks_sentences[part],
        })
    };
    written.into_iter().filter_map(placed).take(4 * MAX_NOTES).collect()
}

fn runs_in(file: &Literal<'_>) -> Vec<String> {
    let text = if file.is_html() { Page::read(&file.text).text } else { file.text.clone() };
    let is_prose = |run: &String| {
        let words = run.split(' ').filter(|word| !word.contains(['/', '@']));
        words.flat_map(str::chars).filter(|c| c.is_alphabetic()).count() >= MIN_LETTERS
    };
    text.split([FILLER, '\n']).map(one_spaced).filter(is_prose).take(1000).collect()
}

/// Markup and entities may interrupt the words in the file, so their start is looked for.
fn place_of(file: &Literal<'_>, words: &str) -> Fault {
    let body = file.text.find("<body").unwrap_or(0);
    let starts = (1..=words.len().min(30)).rev().filter_map(|length| words.get(..length));
    file.fault_at(body + starts.into_iter().find_map(|start| file.text[body..].find(start)).unwrap_or(0), "")
}

/// The subject, the text body and the HTML body.
fn shown(template: &Template, locale: &Locale) -> Option<[String; 3]> {
    let mail = template.render(&template.full_sample(&locale.tag)).ok()?;
    Some([mail.subject.expose(), mail.text.expose(), &Page::read(mail.html.expose()).text].map(one_spaced))
}

fn has_main_sentence(template: &Template, locale: &Locale, shown: &str) -> bool {
    let kind = template.kind();
    let english = Catalogues::built_in_english();
    let is_main = |key: &&str| MAIN_SENTENCES.contains(key) || english.sentence(kind, key).is_none();
    let mut main =
        locale.catalogues.keys(kind).filter(is_main).filter_map(|key| locale.catalogues.sentence(kind, key));
    main.any(|it| it.place_in(shown).is_some())
}

fn one_spaced(text: &str) -> String {
    Vec::from_iter(text.split_ascii_whitespace()).join(" ")
}
