//! A version's files under another name, to edit.

use std::fmt::Write;

use onceword_contracts::MailKind;
use toml_edit::{Array, DocumentMut, value};

use crate::catalogue::{self, Table};
use crate::languages::Languages;
use crate::manifest::{self, Manifest};
use crate::source::VERSION_NAME_RULE;
use crate::{Fault, Template, TemplateSource, check, is_version_name, locale};

impl TemplateSource {
    /// The same mail as another version.
    pub fn renamed(&self, version: &str) -> Result<Self, Fault> {
        if !is_version_name(version) {
            return Err(Fault::in_file(manifest::FILE, VERSION_NAME_RULE));
        }
        let old_name = Manifest::read(&self.files)?.version.span();
        let mut files = self.files.clone();
        if let Some(text) = files.get_mut(manifest::FILE) {
            text.replace_range(old_name, &format!("\"{version}\""));
        }
        if self.is_built_in()
            && let Some(english) = self.english(self.kind)
        {
            files.entry(catalogue::path_of("en")).or_insert(english);
        }
        Ok(Self { kind: self.kind, version: version.to_owned(), files })
    }

    /// The start of a kind of the operator's own. It has English alone, since the translations speak of the
    /// old kind.
    pub fn as_new_kind(&self, kind: MailKind, version: &str) -> Result<Self, Fault> {
        let refusal = |message| Fault::in_file(manifest::FILE, message);
        let mut files = self.renamed(version)?.files;
        let old = Manifest::read(&files)?;
        if old.stated_holds.is_none() {
            let Self { kind, version, .. } = self;
            return Err(refusal(format!(
                "{kind} {version} has no `holds`, so no new kind can start from it"
            )));
        }
        let mut manifest: DocumentMut =
            files[manifest::FILE].parse().map_err(|_| refusal("this is not valid TOML".to_owned()))?;
        manifest["kind"] = value(kind.as_str());
        if old.languages.is_some() {
            manifest["only"] = value(Array::from_iter(["en"]));
        }
        files.insert(manifest::FILE.to_owned(), manifest.to_string());
        files.retain(|path, _| catalogue::tag_of(path).is_none());
        files.extend(self.english(kind).map(|english| (catalogue::path_of("en"), english)));
        check::misnamed_kind(&Manifest::read(&files)?)
            .map_or(Ok(Self { kind, version: version.to_owned(), files }), Err)
    }

    /// A catalogue of just the sentences that this mail shows, for a version of `kind`.
    fn english(&self, kind: MailKind) -> Option<String> {
        let template = Template::compile(self).ok()?;
        let catalogues = &locale::named(&template.locales, "en").catalogues;
        let mut shared = String::new();
        let mut own = String::new();
        for sentence in template.sentences("en") {
            let is_shared = catalogues.entry(self.kind, &sentence.key)?.table == Table::Shared;
            let lines = if is_shared { &mut shared } else { &mut own };
            _ = writeln!(lines, "{} = {}", toml_edit::Key::new(sentence.key), value(sentence.text));
        }
        if shared.is_empty() && own.is_empty() {
            return None;
        }
        let mut durations = String::new();
        for entry in &Languages::newest().find("en")?.catalogue().entries {
            if let Table::Duration(unit) = entry.table {
                let text = catalogues.duration(unit, &entry.key).unwrap_or(&entry.sentence).written();
                _ = writeln!(durations, "{unit}.{} = {}", entry.key, value(text));
            }
        }
        Some(format!(
            "# Plain text. A word in braces is filled in, and must stay as it is.\n\n\
             # Every built-in language has these, and [duration].\n{shared}\n\
             [{kind}]\n{own}\n\
             # What `{{duration}}` becomes: one line for each plural category of the language.\n\
             [duration]\n{durations}"
        ))
    }
}
