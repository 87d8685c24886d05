//! The built-in catalogues, read as their translators write them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use icu_plurals::PluralRules;

use crate::newest_template;

pub const LANGUAGES: &str = "en pt-BR pt-PT es ca fr de it nl sv da nb fi et lv lt pl cs sk hu ro bg el hr sr sl uk ru tr \
                         ar he fa ur hi bn ta te mr th vi id ms fil sw ja ko zh-Hans zh-Hant";

/// Of both versions that have catalogues, by dotted name.
pub fn catalogue(tag: &str) -> BTreeMap<String, String> {
    fn flatten(prefix: &str, table: &toml::Table, into: &mut BTreeMap<String, String>) {
        for (key, value) in table {
            match value.as_table() {
                Some(inner) => flatten(&format!("{prefix}{key}."), inner, into),
                None => {
                    let earlier = into.insert(format!("{prefix}{key}"), value.as_str().unwrap().to_owned());
                    assert_eq!(earlier, None, "{prefix}{key} is in both");
                }
            }
        }
    }
    let mut sentences = BTreeMap::new();
    for version in ["onceword-2", "onceword-3"] {
        let path = format!("{}/built-in/{version}/languages/{tag}.toml", env!("CARGO_MANIFEST_DIR"));
        flatten("", &fs::read_to_string(path).unwrap().parse().unwrap(), &mut sentences);
    }
    sentences
}

#[test]
fn every_kind_has_every_language() {
    let expected = BTreeSet::from_iter(LANGUAGES.split(' '));
    assert_eq!(expected.len(), 48);
    for &kind in onceword_templates::built_in_kinds() {
        assert_eq!(BTreeSet::from_iter(newest_template(kind).locales()), expected, "{kind}");
    }
}

#[test]
fn every_catalogue_has_the_english_sentences_with_their_placeholders() {
    let placeholders = |tag| {
        let sentences = catalogue(tag).into_iter().filter(|(key, _)| !key.starts_with("duration."));
        BTreeMap::from_iter(sentences.map(|(key, text)| {
            let mut names =
                Vec::from_iter(text.split('{').skip(1).map(|it| it.split('}').next().unwrap().to_owned()));
            names.sort();
            (key, names)
        }))
    };
    for tag in LANGUAGES.split(' ') {
        assert_eq!(placeholders(tag), placeholders("en"), "{tag}");
    }
}

#[test]
fn no_sentence_is_empty_or_left_in_english() {
    let english = catalogue("en");
    for tag in LANGUAGES.split(' ').skip(1) {
        for (key, text) in catalogue(tag).iter().filter(|(key, _)| !key.starts_with("duration.")) {
            assert!(!text.trim().is_empty() && *text != english[key], "{tag} {key}");
        }
    }
}

#[test]
fn every_duration_has_each_plural_form_that_cldr_asks_for() {
    for tag in LANGUAGES.split(' ') {
        let locale: icu_locale::Locale = tag.parse().unwrap();
        let (rules, sentences) = (PluralRules::try_new_cardinal(locale.into()).unwrap(), catalogue(tag));
        for count in 1..=400_u32 {
            let category = format!("{:?}", rules.category_for(count)).to_lowercase();
            for unit in ["second", "minute", "hour", "day"] {
                let key = format!("duration.{unit}.{category}");
                let text = sentences.get(&key).unwrap_or_else(|| panic!("{tag} lacks {key}"));
                let is_a_word = ["ar", "he"].contains(&tag) && count <= 2;
                assert!(text.contains("{count}") || is_a_word, "{tag} {key}");
            }
        }
    }
}
