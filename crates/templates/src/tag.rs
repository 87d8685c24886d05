//! Language tags as people type them. A country's code is the usual slip: `cz` for Czech, or `jp` for Japanese.

use icu_locale::{LanguageIdentifier, LocaleExpander};

use crate::matching;
use crate::wording::Formats;

/// The usual spelling of a tag, such as `de-CH` for `de_ch`, or what is wrong with it.
pub fn language_tag(typed: &str) -> Result<String, String> {
    let typed = typed.trim();
    let is_whole = typed.replace('_', "-").parse::<LanguageIdentifier>().is_ok();
    let id = matching::parse(typed).filter(|_| is_whole || typed.to_ascii_lowercase().starts_with("zh-ch"));
    let id = id.ok_or("a language goes by its code, such as `cy` for Welsh or `de-CH` for Swiss German")?;
    mistake_in(&id).map_or(Ok(id.to_string()), Err)
}

pub(crate) fn mistake_in(id: &LanguageIdentifier) -> Option<String> {
    let language = id.language.as_str();
    let likely = |tag: &str| {
        let mut id: LanguageIdentifier = tag.parse().ok()?;
        LocaleExpander::new_extended().maximize(&mut id);
        id.script.map(|_| id)
    };
    let is_known = likely(language).is_some();
    if is_known && Formats::of(language).knows_dates {
        return None;
    }
    let as_country = language.to_ascii_uppercase();
    let is_country = language.len() == 2 && id.region.is_none_or(|region| region.as_str() == as_country);
    // A code that is no country's gives English.
    let spoken = likely(&format!("und-{as_country}")).map(|it| it.language);
    match spoken.filter(|spoken| is_country && !["en", "und", language].contains(&spoken.as_str())) {
        Some(spoken) => {
            let home = likely(language).and_then(|it| it.region).filter(|it| it.as_str() != as_country);
            let or_else =
                home.map(|home| format!(" (for the language `{language}`, write `{language}-{home}`)"));
            let or_else = or_else.unwrap_or_default();
            Some(format!("`{language}` is the code of a country; its language is `{spoken}`{or_else}"))
        }
        None if is_known => None,
        None => Some(format!("no language has the code `{language}`")),
    }
}
