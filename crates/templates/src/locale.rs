//! A version's locales, and choosing among them.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Fault, Faults};

const SUBJECT: &str = "subject.txt";
const TEXT: &str = "body.txt";
const HTML: &str = "body.html";
const DURATION: &str = "duration.txt";

/// A locale's tag and the paths of its files.
#[derive(Debug)]
pub(crate) struct Locale {
    pub tag: String,
    pub subject: String,
    pub text: String,
    pub html: String,
    pub duration: Option<String>,
}

/// Every folder with a subject or a body is a locale. There is at least one, and they are sorted.
pub(crate) fn find_all(files: &BTreeMap<String, String>) -> Result<Vec<Locale>, Faults> {
    let tags: BTreeSet<&str> = files
        .keys()
        .filter_map(|path| path.split_once('/'))
        .filter_map(|(folder, name)| [SUBJECT, TEXT, HTML].contains(&name).then_some(folder))
        .collect();
    if tags.is_empty() {
        let message = format!("no locale: a folder such as en/ must hold {SUBJECT}, {TEXT} and {HTML}");
        return Err(Fault::in_file(&format!("en/{SUBJECT}"), message).into());
    }

    let mut faults = Vec::new();
    let mut locales: Vec<Locale> = Vec::new();
    for tag in tags {
        if !is_tag(tag) {
            faults.push(Fault::in_file(tag, "a locale's folder is named like `en` or `pt-BR`"));
        } else if let Some(twin) = locales.iter().find(|known| same_tag(&known.tag, tag)) {
            faults.push(Fault::in_file(tag, format!("this is the same locale as `{}`", twin.tag)));
        }
        let [subject, text, html, duration] =
            [SUBJECT, TEXT, HTML, DURATION].map(|name| format!("{tag}/{name}"));
        let missing = [&subject, &text, &html].into_iter().filter(|path| !files.contains_key(*path));
        faults.extend(missing.map(|path| Fault::in_file(path, "the file is missing")));
        let duration = files.contains_key(&duration).then_some(duration);
        locales.push(Locale { tag: tag.to_owned(), subject, text, html, duration });
    }
    Faults::refuse_any(faults).map(|()| locales)
}

pub(crate) fn resolve<'a>(locales: &'a [Locale], wanted: &[&str]) -> &'a Locale {
    let fit = |wish: &str| {
        let exact = locales.iter().find(|locale| same_tag(&locale.tag, wish));
        exact.or_else(|| locales.iter().find(|locale| same_tag(language(&locale.tag), language(wish))))
    };
    wanted.iter().chain(&["en"]).find_map(|wish| fit(wish.trim())).unwrap_or(&locales[0])
}

fn subtags(tag: &str) -> impl Iterator<Item = &str> {
    tag.split(['-', '_'])
}

fn language(tag: &str) -> &str {
    subtags(tag).next().unwrap_or(tag)
}

fn same_tag(a: &str, b: &str) -> bool {
    a.len() == b.len() && subtags(a).zip(subtags(b)).all(|(a, b)| a.eq_ignore_ascii_case(b))
}

fn is_tag(tag: &str) -> bool {
    let is_subtag =
        |part: &str| (1..=8).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_alphanumeric());
    (2..=3).contains(&language(tag).len()) && subtags(tag).all(is_subtag)
}
