//! A stranger chooses both the names in a mail and its recipient, so a name must not carry a link.

use icu_properties::CodePointSetData;
use icu_properties::props::{BidiControl, DefaultIgnorableCodePoint};
use onceword_contracts::Secret;
use unicode_normalization::UnicodeNormalization;

use crate::context::one_line;

const MAX_CHARS: usize = 100;
/// Clients make links of phone numbers and IP addresses, and phones take a number for the code.
const MAX_DIGITS_IN_GREETING: usize = 3;
/// Enough for "Team 2027" and "Q1 2027", and too few for a phone number.
const MAX_DIGITS: usize = 6;
const MAX_DIGITS_IN_A_ROW: usize = 4;

/// A person's name without direction controls, or `None` if a mail client might make a link of some of it.
pub(super) fn to_greet(given: &str) -> Option<Secret> {
    kept_if(given, |seen| digits(seen) <= MAX_DIGITS_IN_GREETING && !seen.contains(['@', ':']))
}

/// The same for other text, such as a team's name, which may also hold a year or a colon.
pub(crate) fn to_show(given: &str) -> Option<Secret> {
    kept_if(given, |seen| {
        digits(seen) <= MAX_DIGITS
            && seen.split(|c: char| !c.is_numeric()).all(|run| digits(run) <= MAX_DIGITS_IN_A_ROW)
            && !seen.split(' ').any(holds_an_ip_address)
            && !seen.replace(": ", " ").replace(" @ ", " ").contains(['@', ':'])
    })
}

fn kept_if(given: &str, is_harmless: impl Fn(&str) -> bool) -> Option<Secret> {
    let text = one_line(&given.replace(|c| CodePointSetData::new::<BidiControl>().contains(c), ""));
    // As a browser reads a host: without invisible characters, and with full-width ones made plain.
    let invisible = CodePointSetData::new::<DefaultIgnorableCodePoint>();
    let seen: String = text.nfkc().filter(|c| !invisible.contains(*c)).collect();
    let is_kept = !seen.trim().is_empty()
        && text.chars().count() <= MAX_CHARS
        && !seen.contains('\\')
        && !seen.contains("//")
        && !seen.split(' ').any(holds_a_host)
        && is_harmless(&seen);
    is_kept.then(|| Secret::new(text))
}

fn digits(text: &str) -> usize {
    text.chars().filter(|c| c.is_numeric()).count()
}

fn holds_an_ip_address(word: &str) -> bool {
    word.split(['.', '。']).skip(1).filter(|part| part.starts_with(char::is_numeric)).count() >= 3
}

/// A top-level domain has two letters or more, which lets "J.R.R. Tolkien" through.
fn holds_a_host(word: &str) -> bool {
    let could_be_top_level = |label: &str| {
        label.starts_with(char::is_alphabetic)
            && label.chars().nth(1).is_some_and(|c| !c.is_ascii_punctuation())
    };
    word.trim_start_matches(['.', '。']).split(['.', '。']).skip(1).any(could_be_top_level)
}
