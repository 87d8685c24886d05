//! Which sentences a mail has, and which of them a language still lacks.

use std::sync::{Arc, LazyLock};

use moka::sync::Cache;
use onceword_templates::{SentenceText, Template, TemplateSource, duration_keys};

use super::draft::Mail;

/// By digest. Finding them takes a render of every case.
static SHOWN: LazyLock<Cache<String, Arc<Vec<SentenceText>>>> = LazyLock::new(|| Cache::new(256));

fn shown_by(source: &TemplateSource) -> Arc<Vec<SentenceText>> {
    let find = || Template::compile(source).map(|template| template.sentences("en")).unwrap_or_default();
    SHOWN.get_with(source.digest(), || Arc::new(find()))
}

impl Mail {
    /// In the order of the mail. A typo in the draft hides none.
    pub fn sentence_keys(&self) -> Vec<String> {
        let mut without_own_words = self.source().clone();
        without_own_words.files.retain(|path, _| !path.starts_with("languages/"));
        let mut keys = Vec::new();
        for source in [&self.base, &without_own_words, self.source()] {
            for SentenceText { key, .. } in shown_by(source).iter() {
                keys.extend(Some(key.clone()).filter(|key| !keys.contains(key)));
            }
        }
        keys
    }

    /// Each with an example. None if no sentence states a lifetime.
    pub fn durations(&self, tag: &str) -> Vec<SentenceText> {
        let has_one = |source| shown_by(source).iter().any(|sentence| sentence.text.contains("{duration}"));
        if has_one(&self.base) || has_one(self.source()) { duration_keys(tag) } else { Vec::new() }
    }

    pub fn has_language(&self, tag: &str) -> bool {
        self.source().languages().contains(&tag)
    }

    /// Each language that lacks some of the English sentences, with their keys.
    pub fn untranslated(&self) -> Vec<(&str, Vec<String>)> {
        let source = self.source();
        let keys = self.sentence_keys();
        let english = source.phrases("en");
        let has_durations = !self.durations("en").is_empty();
        let lacking = |tag| {
            let own = source.phrases(tag);
            let durations = has_durations.then(|| duration_keys(tag)).into_iter().flatten().map(|it| it.key);
            let keys = keys.iter().cloned().chain(durations);
            Vec::from_iter(keys.filter(|key| own.get(key).is_none() && english.get(key).is_some()))
        };
        let has_own_files = |tag: &&str| source.files.keys().any(|path| path.starts_with(&format!("{tag}/")));
        let languages = source.languages().into_iter().filter(|tag| !has_own_files(tag));
        languages.map(|tag| (tag, lacking(tag))).filter(|(_, keys)| !keys.is_empty()).collect()
    }

    /// With English in the gaps, so that a translation can be looked at and checked before it is finished.
    pub fn completed(&self) -> TemplateSource {
        let mut source = self.source().clone();
        for (tag, keys) in self.untranslated() {
            // A file that takes no sentence fails the check by itself.
            _ = source.fill_gaps(tag, "en", keys.into_iter());
        }
        source
    }
}
