//! A version's locales, and the files and catalogues of each.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::sync::{Arc, OnceLock};

use crate::catalogue::{self, Catalogue, Catalogues, Layer};
use crate::languages::Languages;
use crate::manifest::Manifest;
use crate::matching::Kin;
use crate::{Fault, Faults};

const SUBJECT: &str = "subject.txt";
const TEXT: &str = "body.txt";
const HTML: &str = "body.html";
const DURATION: &str = "duration.txt";

/// The built-in language of tags that do not start with one, as CLDR matches them. It is spelt out because a
/// sender has no locale data, and a version's sentences must not change with that data.
const BUILT_IN_RELATIVES: [(&str, &str); 8] = [
    ("pt-PT", "pt-AO pt-CH pt-CV pt-GQ pt-GW pt-LU pt-MO pt-MZ pt-ST pt-TL"),
    ("pt-BR", "pt"),
    ("zh-Hant", "zh-HK zh-MO zh-TW"),
    ("zh-Hans", "zh"),
    ("nb", "no"),
    ("he", "iw"),
    ("id", "in"),
    ("fil", "tl"),
];

#[derive(Debug)]
pub(crate) struct Locale {
    pub tag: String,
    /// These three are paths: in the locale's folder, or else at the top, where all locales share them.
    pub subject: String,
    pub text: String,
    pub html: String,
    pub duration: Option<String>,
    pub catalogues: Catalogues,
    /// Worked out when a wish first needs it.
    pub kin: OnceLock<Option<Kin>>,
}

impl Locale {
    pub fn shares_files(&self) -> bool {
        [&self.subject, &self.text, &self.html].iter().any(|path| !path.contains('/'))
    }
}

/// A locale has a folder with a subject or a body, or a catalogue. There is at least one, and they are sorted.
pub(crate) fn find_all(files: &BTreeMap<String, String>, manifest: &Manifest) -> Result<Vec<Locale>, Faults> {
    let mut faults = Vec::new();
    let mut own = BTreeMap::new();
    for (tag, path, text) in
        files.iter().filter_map(|(path, text)| Some((catalogue::tag_of(path)?, path, text)))
    {
        match Catalogue::read(path, text) {
            Ok(_) if !is_tag(tag) => {
                faults.push(Fault::in_file(path, "a catalogue is named like `pt-BR.toml`"))
            }
            Ok(catalogue) => _ = own.insert(tag, Arc::new(catalogue)),
            Err(fault) => faults.push(fault),
        }
    }
    let built_in = manifest.built_in_languages();
    let mut tags = tags_in(files, Some(manifest));
    tags.retain(|tag| {
        own.contains_key(tag) || !faults.iter().any(|it| catalogue::tag_of(&it.file) == Some(tag))
    });
    if tags.is_empty() && faults.is_empty() {
        let message = format!("no locale: a folder such as en/ must hold {SUBJECT}, {TEXT} and {HTML}");
        return Err(Fault::in_file(&format!("en/{SUBJECT}"), message).into());
    }

    let mut locales: Vec<Locale> = Vec::new();
    for tag in tags {
        if !is_tag(tag) {
            faults.push(Fault::in_file(tag, "a locale's folder is named like `en` or `pt-BR`"));
        } else if let Some(twin) = locales.iter().find(|known| same_tag(&known.tag, tag)) {
            faults.push(Fault::in_file(tag, format!("this is the same locale as `{}`", twin.tag)));
        }
        let layers = lineage(tag, built_in).flat_map(|tag| {
            let inherited = built_in.and_then(|languages| languages.find(tag)).map(Layer::BuiltIn);
            own.get(tag).cloned().map(Layer::Own).into_iter().chain(inherited)
        });
        let catalogues = Catalogues(layers.collect());
        let [subject, text, html] = [SUBJECT, TEXT, HTML].map(|name| {
            let in_folder = format!("{tag}/{name}");
            let found = [in_folder.as_str(), name].into_iter().find(|path| files.contains_key(*path));
            let missing =
                Fault::in_file(if catalogues.is_empty() { &in_folder } else { name }, "the file is missing");
            if found.is_none() && !faults.contains(&missing) {
                faults.push(missing);
            }
            found.unwrap_or_default().to_owned()
        });
        let duration = Some(format!("{tag}/{DURATION}")).filter(|path| files.contains_key(path));
        locales.push(Locale {
            tag: tag.to_owned(),
            subject,
            text,
            html,
            duration,
            catalogues,
            kin: OnceLock::new(),
        });
    }
    Faults::refuse_any(faults).map(|()| locales)
}

/// It needs only the files' names, so a mistake in one hides no language.
pub(crate) fn tags_in<'a>(
    files: &'a BTreeMap<String, String>,
    manifest: Option<&Manifest>,
) -> BTreeSet<&'a str> {
    let built_in = manifest.and_then(Manifest::built_in_languages);
    let only = manifest.and_then(|manifest| manifest.only.as_ref());
    let is_kept = |tag: &&str| only.is_none_or(|only| only.iter().any(|kept| same_tag(kept.get_ref(), tag)));
    let mut tags = BTreeSet::from_iter(files.keys().filter_map(|path| tag_of_file(path)));
    for tag in built_in.into_iter().flat_map(Languages::tags).filter(is_kept) {
        tags.insert(tag);
    }
    tags
}

/// The locale to which a catalogue, a subject or a body belongs, unless all share it.
pub(crate) fn tag_of_file(path: &str) -> Option<&str> {
    let in_folder = path.split_once('/').filter(|(_, name)| [SUBJECT, TEXT, HTML].contains(name));
    catalogue::tag_of(path).or(in_folder.map(|(folder, _)| folder))
}

/// The languages from whose catalogues a locale takes its sentences, itself first.
pub(crate) fn lineage<'a>(
    tag: &'a str,
    built_in: Option<&Languages>,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let lacks_parent = built_in.is_some_and(|it| with_parents(tag).all(|tag| it.find(tag).is_none()));
    with_parents(tag).chain(with_parents(tag).find_map(built_in_relative).filter(|_| lacks_parent))
}

/// A model names one of the version's own locales, so this needs no locale data. A sender has none.
pub(crate) fn named<'a>(locales: &'a [Locale], tag: &str) -> &'a Locale {
    let fit = |tag: &str| {
        let exact = locales.iter().find(|locale| same_tag(&locale.tag, tag));
        exact.or_else(|| locales.iter().find(|locale| same_tag(language(&locale.tag), language(tag))))
    };
    fit(tag.trim()).or_else(|| fit("en")).unwrap_or(&locales[0])
}

fn built_in_relative(tag: &str) -> Option<&str> {
    let found = BUILT_IN_RELATIVES.iter().find(|(_, tags)| tags.split(' ').any(|known| same_tag(known, tag)));
    found.map(|(relative, _)| *relative)
}

/// `zh-Hant-HK`, `zh-Hant`, `zh`.
pub(crate) fn with_parents(tag: &str) -> impl Iterator<Item = &str> {
    iter::successors(Some(tag), |tag| tag.rsplit_once(['-', '_']).map(|(parent, _)| parent))
}

fn subtags(tag: &str) -> impl Iterator<Item = &str> {
    tag.split(['-', '_'])
}

pub(crate) fn language(tag: &str) -> &str {
    subtags(tag).next().unwrap_or(tag)
}

pub(crate) fn same_tag(a: &str, b: &str) -> bool {
    let plain = |byte: u8| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
    a.len() == b.len() && a.bytes().map(plain).eq(b.bytes().map(plain))
}

fn is_tag(tag: &str) -> bool {
    let is_subtag =
        |part: &str| (1..=8).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_alphanumeric());
    (2..=3).contains(&language(tag).len()) && subtags(tag).all(is_subtag)
}
