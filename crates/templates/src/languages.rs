//! The catalogues of the built-in versions. Each version has the sentences of the one before it, those in its own
//! `languages/`, and those that its `aliases.toml` reuses under another name.

use std::sync::{LazyLock, OnceLock};

use include_dir::{Dir, File};

use crate::built_in::{BUILT_IN, LATER_VERSIONS};
use crate::catalogue::{self, Catalogue, Entry, Table};
use crate::locale::same_tag;
use crate::source::{digest_of, normalize};

static BY_VERSION: LazyLock<[Languages; LATER_VERSIONS.len()]> =
    LazyLock::new(|| std::array::from_fn(Languages::read));

pub(crate) struct Languages {
    /// Sorted by tag.
    pub all: Vec<Language>,
    /// In `LATER_VERSIONS`.
    position: usize,
    aliases: Option<&'static str>,
    digest: OnceLock<String>,
}

#[derive(Debug)]
pub(crate) struct Language {
    pub tag: &'static str,
    position: usize,
    text: &'static str,
    catalogue: OnceLock<Catalogue>,
}

impl Languages {
    pub fn of(version: &str) -> Option<&'static Self> {
        LATER_VERSIONS.iter().position(|known| *known == version).map(|position| &BY_VERSION[position])
    }

    pub fn newest() -> &'static Self {
        &BY_VERSION[LATER_VERSIONS.len() - 1]
    }

    fn read(position: usize) -> Self {
        let version = LATER_VERSIONS[position];
        let folder = BUILT_IN.get_dir(format!("{version}/{}", catalogue::FOLDER));
        let mut all = Vec::from_iter(folder.into_iter().flat_map(Dir::files).filter_map(|file| {
            let tag = file.path().file_name()?.to_str()?.strip_suffix(".toml")?;
            Some(Language { tag, position, text: file.contents_utf8()?, catalogue: OnceLock::new() })
        }));
        all.sort_by_key(|language| language.tag);
        let aliases = BUILT_IN.get_file(format!("{version}/aliases.toml")).and_then(File::contents_utf8);
        Self { all, position, aliases, digest: OnceLock::new() }
    }

    fn earlier(&self) -> Option<&'static Self> {
        self.position.checked_sub(1).map(|position| &BY_VERSION[position])
    }

    pub fn tags(&self) -> impl Iterator<Item = &'static str> {
        self.all.iter().map(|language| language.tag)
    }

    pub fn find(&self, tag: &str) -> Option<&Language> {
        self.all.iter().find(|language| same_tag(language.tag, tag))
    }

    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| {
            let of_one =
                |language: &Language| digest_of([language.tag, &normalize(language.text)].into_iter());
            let mut parts = Vec::from_iter(self.all.iter().map(of_one));
            parts.extend(self.aliases.map(normalize));
            digest_of(parts.iter().map(String::as_str).chain(self.earlier().map(Self::digest)))
        })
    }
}

impl Language {
    /// Read when the first mail in this language needs it.
    pub fn catalogue(&self) -> &Catalogue {
        self.catalogue.get_or_init(|| self.read().expect("tests read every built-in catalogue"))
    }

    fn read(&self) -> Option<Catalogue> {
        let version = &BY_VERSION[self.position];
        let mut entries = Vec::from(Catalogue::read(self.tag, self.text).ok()?.entries);
        if let Some(earlier) = version.earlier() {
            entries.extend_from_slice(&earlier.find(self.tag)?.catalogue().entries);
        }
        for alias in Catalogue::read("aliases.toml", version.aliases.unwrap_or_default()).ok()?.entries {
            let name = alias.sentence.written();
            let (table, key) = match name.split_once('.') {
                Some((kind, key)) => (Table::Kind(kind.parse().ok()?), key),
                None => (Table::Shared, name.as_str()),
            };
            let meant = entries.iter().find(|entry| entry.table == table && *entry.key == *key)?;
            entries.push(Entry { sentence: meant.sentence.clone(), ..alias });
        }
        Some(Catalogue::new(entries))
    }
}
