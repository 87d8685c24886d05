//! Choosing a locale for a reader, by CLDR's aliases, likely scripts and parent locales.

use icu_locale::fallback::LocaleFallbacker;
use icu_locale::subtags::{Language, language};
use icu_locale::{DataLocale, LanguageIdentifier, LocaleCanonicalizer, LocaleExpander};

use crate::locale::{Locale, same_tag, with_parents};

/// Room for a language, a script, a region and variants. The time to read a tag grows with its length.
const MAX_TAG_BYTES: usize = 64;
/// The parent that Bokmål and Nynorsk share.
const NORWEGIAN: Language = language!("no");
/// The .NET Framework still writes these, and CLDR does not know them.
const DOTNET_NAMES: [(&str, &str); 2] = [("zh-CHT", "zh-Hant"), ("zh-CHS", "zh-Hans")];

/// A locale's place in CLDR's tree.
#[derive(Debug)]
pub(crate) struct Kin {
    language: Language,
    /// Itself first: `zh-Hant-HK`, `zh-Hant`; or `es-AR`, `es-419`, `es`.
    ancestors: Vec<DataLocale>,
    /// As Brazil is for Portuguese.
    is_main_region: bool,
}

impl Kin {
    pub fn of(tag: &str) -> Option<Self> {
        let id = parse(tag)?;
        let mut chain = LocaleFallbacker::new().for_config(Default::default()).fallback_for((&id).into());
        let mut ancestors = Vec::new();
        while !chain.get().is_unknown() {
            ancestors.push(*chain.get());
            chain.step();
        }
        let mut likely = LanguageIdentifier { region: None, ..id.clone() };
        LocaleExpander::new_common().maximize(&mut likely);
        let is_main_region = id.region.is_none() || id.region == likely.region;
        Some(Self { language: id.language, ancestors, is_main_region })
    }

    /// Less is closer. `None` for another language, unless CLDR falls back to it.
    fn distance_to(&self, offered: &Self) -> Option<(bool, usize, usize, bool)> {
        // English is an ancestor of `hi-Latn`, but who asks for English cannot read that.
        let is_readable = |ancestor: &DataLocale| [offered.language, NORWEGIAN].contains(&ancestor.language);
        let shared = self.ancestors.iter().enumerate().find_map(|(up, ancestor)| {
            Some((up, offered.ancestors.iter().position(|other| other == ancestor && is_readable(other))?))
        });
        // Within a language, another script is the last resort.
        let is_same_language = self.language == offered.language;
        let (up, down) = shared.or(is_same_language.then_some((usize::MAX, 0)))?;
        Some((!is_same_language, up, down, !offered.is_main_region))
    }
}

/// What a reader must know to read it: `zh-TW` and `zh-Hant` have the same, and `zh` has another.
pub(crate) fn language_and_script(tag: &str) -> Option<LanguageIdentifier> {
    let mut id = parse(tag)?;
    LocaleExpander::new_common().maximize(&mut id);
    Some((id.language, id.script, None).into())
}

/// With today's names: `iw` is `he`. Of a tag such as `de_DE.UTF-8`, the start that makes sense.
pub(crate) fn parse(tag: &str) -> Option<LanguageIdentifier> {
    let plain = tag[..tag.floor_char_boundary(MAX_TAG_BYTES)].split(['.', '@']).next()?.replace('_', "-");
    let older = DOTNET_NAMES.iter().find(|(old, _)| same_tag(old, &plain));
    let plain = older.map_or(&*plain, |(_, today)| today);
    let mut locale: icu_locale::Locale = with_parents(plain).find_map(|start| start.parse().ok())?;
    LocaleCanonicalizer::new_common().canonicalize(&mut locale);
    Some(locale.id).filter(|id| !id.language.is_unknown())
}

/// The closest to the first wish that any fits, else to English.
pub(crate) fn resolve<'a>(
    offered: impl Iterator<Item = &'a Locale> + Clone,
    wanted: &[&str],
) -> Option<&'a Locale> {
    wanted.iter().chain(&["en"]).find_map(|wish| closest(offered.clone(), wish))
}

pub(crate) fn closest<'a>(
    offered: impl Iterator<Item = &'a Locale> + Clone,
    wish: &str,
) -> Option<&'a Locale> {
    let wish = wish.trim();
    offered.clone().find(|locale| same_tag(&locale.tag, wish)).or_else(|| {
        let kin = |locale: &'a Locale| locale.kin.get_or_init(|| Kin::of(&locale.tag)).as_ref();
        nearest(offered.filter_map(|locale| Some((locale, kin(locale)?))), wish)
    })
}

pub(crate) fn nearest<'a, T>(offered: impl Iterator<Item = (T, &'a Kin)>, wish: &str) -> Option<T> {
    let wish = Kin::of(wish)?;
    let distances = offered.filter_map(|(item, kin)| Some((item, wish.distance_to(kin)?)));
    distances.min_by_key(|(_, distance)| *distance).map(|(item, _)| item)
}
