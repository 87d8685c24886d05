//! Adding and removing a version's languages.

use toml_edit::{Array, value};

use crate::manifest::{self, Manifest};
use crate::matching::{self, Kin};
use crate::{Fault, Template, TemplateSource, catalogue, duration_keys, locale};

impl TemplateSource {
    /// The tags of its locales, even if it does not compile.
    pub fn languages(&self) -> Vec<&str> {
        locale::tags_in(&self.files, Manifest::read(&self.files).ok().as_ref()).into_iter().collect()
    }

    /// Those of `old` whose readers would get another language or script from this version.
    pub fn languages_lost_from(&self, old: &Self) -> Vec<String> {
        let own = Vec::from_iter(self.languages().into_iter().map(matching::language_and_script));
        let is_lost = |tag: &&str| !own.contains(&matching::language_and_script(tag));
        old.languages().into_iter().filter(is_lost).map(str::to_owned).collect()
    }

    /// Whether its sentences are in catalogues. Otherwise each locale has files of its own.
    pub fn has_catalogues(&self) -> bool {
        self.files.keys().any(|path| catalogue::tag_of(path).is_some())
            || Manifest::read(&self.files).is_ok_and(|manifest| manifest.languages.is_some())
    }

    /// A language starts from the sentences of its parent or a close relative, and else from none.
    pub fn add_language(&mut self, tag: &str) -> Result<(), Fault> {
        let known = Vec::from_iter(self.languages().into_iter().map(str::to_owned));
        if known.iter().any(|known| locale::same_tag(known, tag)) {
            return Ok(());
        }
        let built_in = Manifest::read(&self.files)?.built_in_languages();
        if let Some(language) = built_in.and_then(|it| it.find(tag)) {
            return self.change_toml(manifest::FILE, |manifest| {
                manifest.get_mut("only")?.as_array_mut().map(|only| only.push(language.tag))
            });
        }
        let keys = Template::compile(self).map(|it| it.sentences("en")).unwrap_or_default();
        self.set_file(&catalogue::path_of(tag), "")?;
        let kin = Vec::from_iter(known.iter().filter_map(|known| Some((known, Kin::of(known)?))));
        let Some(relative) = matching::nearest(kin.iter().map(|(known, kin)| (*known, kin)), tag) else {
            return Ok(());
        };
        self.fill_gaps(tag, relative, keys.into_iter().chain(duration_keys(tag)).map(|sentence| sentence.key))
    }

    /// Gives `tag` those of these sentences that it lacks, in the words of `lender`.
    pub fn fill_gaps(
        &mut self,
        tag: &str,
        lender: &str,
        keys: impl Iterator<Item = String>,
    ) -> Result<(), Fault> {
        let own = self.phrases(tag);
        let lent = self.phrases(lender);
        for key in keys {
            if let Some(text) = lent.get(&key).filter(|_| own.get(&key).is_none()) {
                self.set_sentence(tag, &key, &text)?;
            }
        }
        Ok(())
    }

    /// Removes the other languages with their files, unless that would leave none.
    pub fn keep_languages(&mut self, is_kept: impl Fn(&str) -> bool) -> Result<(), Fault> {
        let (kept, dropped): (Vec<String>, Vec<String>) =
            self.languages().into_iter().map(str::to_owned).partition(|tag| is_kept(tag));
        if kept.is_empty() || dropped.is_empty() {
            return Ok(());
        }
        if let Some(built_in) = Manifest::read(&self.files)?.built_in_languages()
            && dropped.iter().any(|tag| built_in.find(tag).is_some())
        {
            let only = Array::from_iter(kept.iter().filter(|tag| built_in.find(tag).is_some()));
            self.change_toml(manifest::FILE, |manifest| {
                manifest["only"] = value(only);
                Some(())
            })?;
        }
        let is_of =
            |path: &str, tag: &str| *path == catalogue::path_of(tag) || path.starts_with(&format!("{tag}/"));
        self.files.retain(|path, _| !dropped.iter().any(|tag| is_of(path, tag)));
        Ok(())
    }
}
