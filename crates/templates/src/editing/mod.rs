//! Changing a version one sentence, colour or file at a time, as the console's editor does.

mod design;
mod languages;
mod sentences;

use toml_edit::DocumentMut;

pub use self::design::{BrandKey, FRAME};
pub use self::sentences::{Phrases, SentenceText, duration_keys, is_shared_sentence};
use crate::engine::{MAX_FILES, MAX_SOURCE_BYTES, too_large};
use crate::manifest::{self, Manifest};
use crate::source::{is_template_file, normalize};
use crate::{Fault, Faults, Template, TemplateSource, check, locale};

/// Like [`crate::check`], for files that came from no folder: the manifest must also name this very version.
/// Trying `only` one locale is quick enough for each pause in typing, but does not make a draft fit to publish.
pub fn check_draft(source: &TemplateSource, only: Option<&str>) -> Result<Template, Faults> {
    let manifest = Manifest::read(&source.files)?;
    if (manifest.kind(), manifest.version.get_ref()) != (source.kind, &source.version) {
        let message = format!("`kind` must stay \"{}\" and `version` \"{}\"", source.kind, source.version);
        return Err(Fault::in_file(manifest::FILE, message).into());
    }
    // Built-in sentences in a built-in design are known to pass.
    let is_proven = source.has_built_in_design();
    check::check_in(source, |locale| {
        only.is_none_or(|tag| tag == locale.tag) && !(is_proven && locale.catalogues.are_built_in())
    })
}

impl Template {
    /// The paths of a locale's subject, text body and HTML body.
    pub fn files_of(&self, tag: &str) -> [&str; 3] {
        let locale = locale::named(&self.locales, tag);
        [&locale.subject, &locale.text, &locale.html]
    }
}

impl TemplateSource {
    /// Refuses only what no folder could hold. Whether the text is right is for [`check_draft`] to say.
    pub fn set_file(&mut self, path: &str, text: &str) -> Result<(), Fault> {
        let is_name = |name: &str| {
            !name.starts_with('.')
                && (1..=64).contains(&name.len())
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
        };
        let is_path = is_template_file(path) && path.split('/').count() <= 2 && path.split('/').all(is_name);
        if !is_path && !self.files.contains_key(path) {
            return Err(Fault::in_file(
                path,
                "a file is named like body.html, de/subject.txt or languages/de.toml",
            ));
        }
        if text.contains('\0') {
            return Err(Fault::in_file(path, "the text holds a null character"));
        }
        let others = || self.files.iter().filter(|(other, _)| *other != path).map(|(_, text)| text.len());
        if others().count() >= MAX_FILES || others().sum::<usize>() + text.len() > MAX_SOURCE_BYTES {
            return Err(too_large());
        }
        self.files.insert(path.to_owned(), normalize(text));
        Ok(())
    }

    /// Keeps the file's comments and order. `change` gives `None` if a table that it needs is something else.
    fn change_toml(
        &mut self,
        path: &str,
        change: impl FnOnce(&mut DocumentMut) -> Option<()>,
    ) -> Result<(), Fault> {
        let written = self.files.get(path).map_or("", String::as_str);
        let broken = || Fault::in_file(path, "this file is not valid TOML; mend it under Files first");
        let mut document: DocumentMut = written.parse().map_err(|_| broken())?;
        change(&mut document).ok_or_else(broken)?;
        self.set_file(path, &document.to_string())
    }

    fn toml(&self, path: &str) -> Option<toml::Table> {
        self.files.get(path)?.parse().ok()
    }
}
