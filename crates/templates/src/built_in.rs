//! The versions that ship with Onceword. None changes once it is released.
//!
//! `v1` is a folder `built-in/KIND/v1` for each kind that had it. A later version is one folder
//! `built-in/VERSION` for all kinds. Its languages stay in the program, where every kind and every copy of
//! the version shares them.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use include_dir::{Dir, DirEntry, include_dir};
use onceword_contracts::{MailForm, MailKind};

use crate::catalogue::{self, Catalogue};
use crate::locale::same_tag;
use crate::source::{digest_of, is_template_file, normalize};
use crate::{TemplateSource, manifest};

/// The oldest version. See [`first_built_in`] for the kinds that came later.
pub const BUILT_IN_VERSION: &str = "v1";
/// What a new deployment starts on.
pub const NEWEST_BUILT_IN: &str = LATER_VERSIONS[LATER_VERSIONS.len() - 1];
/// Oldest first.
const LATER_VERSIONS: [&str; 1] = ["onceword-2"];

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/built-in");
static LANGUAGES: LazyLock<[Languages; LATER_VERSIONS.len()]> =
    LazyLock::new(|| LATER_VERSIONS.map(Languages::of));

/// The version that a kind uses while it has no rollout.
pub fn first_built_in(kind: MailKind) -> &'static str {
    let has_v1 = BUILT_IN.dirs().any(|folder| folder.path().as_os_str() == kind.as_str());
    if has_v1 { BUILT_IN_VERSION } else { LATER_VERSIONS[0] }
}

/// [`BUILT_IN_VERSION`] of each kind that has it.
pub fn built_in() -> Vec<TemplateSource> {
    let source_of = |&kind: &MailKind| {
        let mut files = BTreeMap::new();
        collect(BUILT_IN.get_dir(format!("{kind}/{BUILT_IN_VERSION}"))?, "", &mut files);
        Some(TemplateSource { kind, version: BUILT_IN_VERSION.to_owned(), files })
    };
    MailKind::ALL.iter().filter_map(source_of).collect()
}

/// Every version that ships with Onceword, oldest first.
pub fn all_built_in() -> Vec<TemplateSource> {
    let mut sources = built_in();
    for version in LATER_VERSIONS {
        let mut shared = BTreeMap::new();
        collect(BUILT_IN.get_dir(version).expect("a built-in version has a folder"), "", &mut shared);
        sources.extend(MailKind::ALL.iter().map(|&kind| {
            let mut files = shared.clone();
            files.insert(manifest::FILE.to_owned(), manifest_of(kind, version));
            TemplateSource { kind, version: version.to_owned(), files }
        }));
    }
    sources
}

fn manifest_of(kind: MailKind, version: &str) -> String {
    let variables = match kind.form() {
        MailForm::Notice => "",
        MailForm::Code | MailForm::Link => {
            "\n# What a request may give in `variables`.\n[variables]\nname = \"optional\"\n"
        }
    };
    format!(
        "kind = \"{kind}\"\nversion = \"{version}\"\n\n\
         # The built-in sentences. A file languages/TAG.toml changes some of them, or adds a language.\n\
         languages = \"{version}\"\n{variables}"
    )
}

fn collect(folder: &Dir<'_>, prefix: &str, files: &mut BTreeMap<String, String>) {
    for entry in folder.entries() {
        let path = format!("{prefix}{}", entry.path().file_name().unwrap_or_default().display());
        match entry {
            DirEntry::Dir(inner) => collect(inner, &format!("{path}/"), files),
            // English stays in, so that a copy has the sentences to edit or to translate.
            DirEntry::File(_) if catalogue::tag_of(&path).is_some_and(|tag| tag != "en") => {}
            DirEntry::File(file) if is_template_file(&path) => {
                files.insert(path, normalize(file.contents_utf8().expect("built-in templates are UTF-8")));
            }
            DirEntry::File(_) => {}
        }
    }
}

pub(crate) fn languages(version: &str) -> Option<&'static Languages> {
    LATER_VERSIONS.iter().position(|known| *known == version).map(|at| &LANGUAGES[at])
}

pub(crate) fn newest_languages() -> &'static Languages {
    &LANGUAGES[LATER_VERSIONS.len() - 1]
}

pub(crate) struct Languages {
    /// Sorted by tag.
    pub all: Vec<Language>,
    digest: OnceLock<String>,
}

#[derive(Debug)]
pub(crate) struct Language {
    pub tag: &'static str,
    text: &'static str,
    catalogue: OnceLock<Catalogue>,
}

impl Languages {
    fn of(version: &str) -> Self {
        let folder = BUILT_IN.get_dir(format!("{version}/{}", catalogue::FOLDER));
        let files = folder.into_iter().flat_map(Dir::files);
        let mut all = Vec::from_iter(files.filter_map(|file| {
            let tag = file.path().file_name()?.to_str()?.strip_suffix(".toml")?;
            Some(Language { tag, text: file.contents_utf8()?, catalogue: OnceLock::new() })
        }));
        all.sort_by_key(|language| language.tag);
        Self { all, digest: OnceLock::new() }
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
            digest_of(Vec::from_iter(self.all.iter().map(of_one)).iter().map(String::as_str))
        })
    }
}

impl Language {
    /// Read when the first mail in this language needs it.
    pub fn catalogue(&self) -> &Catalogue {
        let read = || Catalogue::read(self.tag, self.text).expect("tests read every built-in catalogue");
        self.catalogue.get_or_init(read)
    }
}
