//! The versions that ship with Onceword. None changes once it is released.
//!
//! `v1` is a folder `built-in/KIND/v1` for each kind that had it. `onceword-2` is one folder for all of its kinds.
//! From `onceword-3` on, a kind is a manifest `kinds/KIND.toml`. It gets the files at the top of the version's
//! folder, and those in `bodies/HOLDS`.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use include_dir::{Dir, DirEntry, include_dir};
use onceword_contracts::{Holds, MailKind};

use crate::manifest::{self, Manifest};
use crate::source::{is_template_file, normalize};
use crate::{TemplateSource, catalogue};

/// The oldest version. See [`first_built_in`] for the kinds that came later.
pub const BUILT_IN_VERSION: &str = "v1";
/// What a new deployment starts on.
pub const NEWEST_BUILT_IN: &str = LATER_VERSIONS[LATER_VERSIONS.len() - 1];
/// Oldest first.
pub(crate) const LATER_VERSIONS: [&str; 2] = [SECOND_VERSION, "onceword-3"];
const SECOND_VERSION: &str = "onceword-2";
const KINDS_OF_SECOND_VERSION: [MailKind; 6] = [
    MailKind::SIGNUP,
    MailKind::PASSWORD_RESET,
    MailKind::PASSWORD_CHANGED,
    MailKind::CHANGE_EMAIL,
    MailKind::CONFIRM_EMAIL,
    MailKind::EMAIL_CHANGED,
];

pub(crate) static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/built-in");

static ALL: LazyLock<Vec<TemplateSource>> = LazyLock::new(|| {
    let from_manifests = LATER_VERSIONS[1..].iter().flat_map(|version| from_manifests(version));
    built_in().into_iter().chain(KINDS_OF_SECOND_VERSION.map(second_version)).chain(from_manifests).collect()
});

/// The kinds of [`NEWEST_BUILT_IN`], the older ones first.
pub fn built_in_kinds() -> &'static [MailKind] {
    static KINDS: LazyLock<Vec<MailKind>> = LazyLock::new(|| {
        let mut seen = HashSet::new();
        ALL.iter().map(|source| source.kind).filter(|kind| seen.insert(*kind)).collect()
    });
    &KINDS
}

/// The oldest version that has this kind. `None` for a kind of an operator's own.
pub fn first_built_in(kind: MailKind) -> Option<&'static str> {
    ALL.iter().find(|source| source.kind == kind).map(|source| source.version.as_str())
}

/// [`BUILT_IN_VERSION`] of each kind that has it.
pub fn built_in() -> Vec<TemplateSource> {
    let source_of = |kind: MailKind| {
        let mut files = BTreeMap::new();
        collect(BUILT_IN.get_dir(format!("{kind}/{BUILT_IN_VERSION}"))?, "", &mut files);
        Some(TemplateSource { kind, version: BUILT_IN_VERSION.to_owned(), files })
    };
    KINDS_OF_SECOND_VERSION.into_iter().filter_map(source_of).collect()
}

/// Every version that ships with Onceword, oldest first.
pub fn all_built_in() -> Vec<TemplateSource> {
    ALL.clone()
}

pub(crate) fn built_in_sources() -> &'static [TemplateSource] {
    &ALL
}

pub fn has_built_in(kind: MailKind, version: &str) -> bool {
    ALL.iter().any(|source| source.kind == kind && source.version == version)
}

impl TemplateSource {
    /// Whether it has the very files of a version that ships with Onceword.
    pub fn is_built_in(&self) -> bool {
        ALL.contains(self)
    }
}

/// What a built-in kind is, whichever version sends it.
pub(crate) fn newest_manifest(kind: MailKind) -> Option<Manifest> {
    Manifest::read(&ALL.iter().rfind(|source| source.kind == kind)?.files).ok()
}

fn folder(path: &str) -> &'static Dir<'static> {
    BUILT_IN.get_dir(path).expect("tests read every built-in version")
}

fn second_version(kind: MailKind) -> TemplateSource {
    let variables = match manifest::implied_holds(kind) {
        Some(Holds::Secret) => {
            "\n# What a request may give in `variables`.\n[variables]\nname = \"optional\"\n"
        }
        _ => "",
    };
    let manifest = format!(
        "kind = \"{kind}\"\nversion = \"{SECOND_VERSION}\"\n\n\
         # The built-in sentences. A file languages/TAG.toml changes some of them, or adds a language.\n\
         languages = \"{SECOND_VERSION}\"\n{variables}"
    );
    let mut files = BTreeMap::from([(manifest::FILE.to_owned(), manifest)]);
    collect(folder(SECOND_VERSION), "", &mut files);
    TemplateSource { kind, version: SECOND_VERSION.to_owned(), files }
}

fn from_manifests(version: &str) -> Vec<TemplateSource> {
    let source_of = |file: &include_dir::File<'_>| {
        let mut files = BTreeMap::from([(manifest::FILE.to_owned(), text_of(file))]);
        let manifest = Manifest::read(&files).expect("tests read every built-in manifest");
        collect(folder(&format!("{version}/bodies/{}", manifest.holds())), "", &mut files);
        folder(version).files().for_each(|file| add(file, "", &mut files));
        TemplateSource { kind: manifest.kind(), version: version.to_owned(), files }
    };
    let mut sources = Vec::from_iter(folder(&format!("{version}/kinds")).files().map(source_of));
    sources.sort_by_key(|source| source.kind);
    sources
}

fn collect(folder: &Dir<'_>, prefix: &str, files: &mut BTreeMap<String, String>) {
    for entry in folder.entries() {
        match entry {
            DirEntry::Dir(inner) => collect(inner, &format!("{}/", path_of(inner.path(), prefix)), files),
            DirEntry::File(file) => add(file, prefix, files),
        }
    }
}

fn add(file: &include_dir::File<'_>, prefix: &str, files: &mut BTreeMap<String, String>) {
    let path = path_of(file.path(), prefix);
    // Languages stay in the program, where every kind and every copy shares them. `onceword-2` has its English too.
    if is_template_file(&path) && catalogue::tag_of(&path).is_none_or(|tag| tag == "en") {
        files.insert(path, text_of(file));
    }
}

fn path_of(path: &std::path::Path, prefix: &str) -> String {
    format!("{prefix}{}", path.file_name().unwrap_or_default().display())
}

fn text_of(file: &include_dir::File<'_>) -> String {
    normalize(file.contents_utf8().expect("built-in templates are UTF-8"))
}
