//! Addresses as people paste them from a mail client, a link or a contact card.
//!
//! Text that is an address as it stands is never tidied: its hashes and idempotency fingerprints are stored.

use percent_encoding::percent_decode_str;

use crate::characters::is_invisible;
use crate::{Address, AddressError, Mailbox};

const BRACKETS: [(char, char); 3] = [('<', '>'), ('[', ']'), ('(', ')')];
const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
/// Invisible, but part of the spelling in Persian and Indic domain names.
const JOINERS: [char; 2] = ['\u{200C}', '\u{200D}'];
/// From `！` to `!`, and so on through ASCII.
const FULL_WIDTH_OFFSET: u32 = 0xFEE0;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PastedError {
    #[error("it holds more than one address")]
    Several,
    #[error(transparent)]
    Address(#[from] AddressError),
}

impl Address {
    /// The one address that `typed` plainly is. With `keeps_non_ascii`, a local part may really hold
    /// characters such as `’` or `ａ`, so they are not taken for their ASCII twins.
    pub fn parse_pasted(typed: &str, keeps_non_ascii: bool) -> Result<Self, PastedError> {
        match Self::parse(typed) {
            Ok(address) if needs_no_tidying(&address, keeps_non_ascii) => Ok(address),
            _ => Ok(tidy_mailbox(typed)?.address),
        }
    }
}

impl Mailbox {
    /// As [`Address::parse_pasted`], but keeps the display name.
    pub fn parse_pasted(typed: &str, keeps_non_ascii: bool) -> Result<Self, PastedError> {
        match Self::parse(typed) {
            Ok(mailbox) if needs_no_tidying(&mailbox.address, keeps_non_ascii) => Ok(mailbox),
            _ => tidy_mailbox(typed),
        }
    }
}

fn needs_no_tidying(address: &Address, keeps_non_ascii: bool) -> bool {
    address.require_ascii().is_ok() || keeps_non_ascii && !address.expose().contains(is_stray_mark)
}

fn is_stray_mark(c: char) -> bool {
    is_invisible(c) && !JOINERS.contains(&c)
}

fn tidy_mailbox(typed: &str) -> Result<Mailbox, PastedError> {
    // A mail client ends each recipient with a comma or a semicolon.
    let typed = typed.trim_matches(|c: char| c.is_whitespace() || is_invisible(c) || c == ',' || c == ';');
    let typed = unquoted(typed);
    let (name, address) = split_name(typed).unwrap_or(("", typed));
    let address = tidy_address(address);
    if address.matches('@').count() > 1 {
        return Err(PastedError::Several);
    }
    let address = Address::parse(&address)?;
    let mailbox = Mailbox::parse(&format!("{name}<{}>", address.expose()))?;
    // Outlook repeats the address as its name. Any other address there leaves it open which one is meant.
    let name = tidy_address(name);
    if name.contains('@')
        && !Address::parse(&name).is_ok_and(|named| named.canonical() == address.canonical())
    {
        return Err(PastedError::Several);
    }
    Ok(mailbox)
}

/// `Name <address>`, and the `Name [mailto:address]` and `Name (address)` of quoted mail and contact cards.
fn split_name(typed: &str) -> Option<(&str, &str)> {
    let parts = BRACKETS.iter().find_map(|&(open, close)| typed.strip_suffix(close)?.rsplit_once(open));
    parts.filter(|(_, inside)| tidy_address(inside).contains('@'))
}

fn tidy_address(typed: &str) -> String {
    let typed = unquoted(typed.trim_matches(|c: char| c.is_whitespace() || is_invisible(c)));
    let visible = typed.chars().filter(|&c| !is_stray_mark(c));
    let plain: String = visible.map(ascii_twin).collect();
    match plain.split_once(':') {
        Some((scheme, link)) if scheme.eq_ignore_ascii_case("mailto") => {
            let address = link.split('?').next().unwrap_or_default();
            percent_decode_str(address).decode_utf8().map_or_else(|_| plain.clone(), Into::into)
        }
        _ => plain,
    }
}

/// East Asian keyboards type full-width letters, and phones curl the apostrophe in `o'neil`.
fn ascii_twin(c: char) -> char {
    match c {
        '！'..='～' => char::from_u32(u32::from(c) - FULL_WIDTH_OFFSET).unwrap_or(c),
        '’' => '\'',
        _ => c,
    }
}

fn unquoted(text: &str) -> &str {
    QUOTES.iter().find_map(|&(open, close)| text.strip_prefix(open)?.strip_suffix(close)).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_plainly_one_address_is_that_address() {
        for typed in [
            "Ana O'Neil <o'neil@example.org>",
            "\"O'Neil, Ana\" <o'neil@example.org>;",
            "\"Ana <o'neil@example.org>\"",
            "Ana [mailto:o'neil@example.org]",
            "Ana (o'neil@example.org),",
            "'O'Neil@example.org' <o'neil@example.org>",
            "o'neil@example.org<mailto:o'neil@example.org>",
            "MAILTO:o%27neil%40example.org?cc=bia@example.org",
            "\u{202a}Ana\u{202c} <\u{202a}o'neil@example.org\u{202c}>\u{200f}",
            "\u{feff}o'ne\u{ad}il@example.org\u{a0}",
            "“o’neil@example.org”",
            "ｏ＇ｎｅｉｌ＠ｅｘａｍｐｌｅ。ｏｒｇ",
        ] {
            assert_eq!(
                Address::parse_pasted(typed, false),
                Ok(Address::parse("o'neil@example.org").unwrap()),
                "{typed:?}"
            );
        }
    }

    #[test]
    fn anything_else_is_refused_with_its_cause() {
        for (typed, cause) in [
            ("a@example.org; b@example.org", PastedError::Several),
            ("mailto:a@example.org,b@example.org", PastedError::Several),
            ("A <a@example.org>, B <b@example.org>", PastedError::Several),
            ("a@example.org (b@example.org)", PastedError::Several),
            ("mailto:a@example.org%0D%0ABcc:x", AddressError::Domain.into()),
            ("A\r\nB <a@example.org>", AddressError::Name.into()),
            ("Ana Lima ana@example.org", AddressError::LocalPart.into()),
            ("ana@[127.0.0.1]", AddressError::Domain.into()),
        ] {
            assert_eq!(Address::parse_pasted(typed, false), Err(cause), "{typed:?}");
        }
    }

    #[test]
    fn a_non_ascii_address_loses_its_invisible_marks_too() {
        assert_eq!(
            Address::parse_pasted("\u{feff}jo\u{200b}ão@example.org", true).unwrap().expose(),
            "joão@example.org"
        );
    }

    #[test]
    fn an_address_that_needs_no_tidying_gets_none() {
        for typed in ["'ana@example.org", "a%40b?c@example.org", "o’neil@example.org", "ａ@example.org"] {
            assert_eq!(Address::parse_pasted(typed, true).unwrap().expose(), typed);
        }
        let named = "ana@example.org via Shop <shop@example.org>";
        assert_eq!(Mailbox::parse_pasted(named, false), Ok(Mailbox::parse(named).unwrap()));
    }
}
