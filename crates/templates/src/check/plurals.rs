//! A real mail may have any lifetime, and a trial has only a few.

use crate::catalogue::FOLDER;
use crate::engine::Detail;
use crate::lifetime::{Lifetime, UNITS};
use crate::locale::Locale;
use crate::wording::Formats;
use crate::{Fault, Template};

pub(super) fn missing(template: &Template, locale: &Locale) -> Vec<Fault> {
    let formats = Formats::of(&locale.tag);
    let mut counts = formats.plural_examples();
    counts.sort_unstable();

    let mut lacking = Vec::new();
    for unit in UNITS {
        for &(category, count) in &counts {
            match template.duration(locale, &formats, Lifetime { count, unit }, Detail::Shown) {
                Ok(Some(_)) => {}
                Ok(None) => lacking.push(format!("`{unit}.{category}`")),
                Err(fault) => return vec![fault],
            }
        }
    }
    // A version may do without durations. One that shows them has failed its trials by now.
    if lacking.is_empty() || lacking.len() == UNITS.len() * counts.len() {
        return Vec::new();
    }
    let message = format!("[duration] lacks {}; add each, or `other` for its unit", lacking.join(", "));
    vec![Fault::in_file(&format!("{FOLDER}/{}.toml", locale.tag), message)]
}
