//! E-mail addresses, parsed once at the edge. No error here repeats its input.

use email_address::{EmailAddress, Options};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::Secret;

/// RFC 5321 allows a path of 256 octets, angle brackets included.
const MAX_ADDRESS_BYTES: usize = 254;
const MAX_NAME_CHARS: usize = 200;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("it has no @")]
    NoAtSign,
    #[error("it is longer than {MAX_ADDRESS_BYTES} bytes")]
    TooLong,
    #[error("the part before the @ is empty, over 64 bytes, or has spaces, quotes or misplaced punctuation")]
    LocalPart,
    #[error("the part after the @ is not a domain name such as example.com")]
    Domain,
    #[error(
        "the part before the @ has non-ASCII characters, which many providers cannot deliver to \
         (the setting mail.allow_non_ascii_local_part allows them)"
    )]
    NonAsciiLocalPart,
    #[error("the name has a line break or control character, or is over {MAX_NAME_CHARS} characters")]
    Name,
}

/// The local part as typed, at the lower-case ASCII form of the domain.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Address(Secret);

impl Address {
    /// Accepts non-ASCII local parts; [`Self::require_ascii`] refuses them.
    pub fn parse(typed: &str) -> Result<Self, AddressError> {
        let typed = typed.trim();
        // Bounds the work below. A Unicode domain can shrink on its way to ASCII.
        if typed.len() > 4 * MAX_ADDRESS_BYTES {
            return Err(AddressError::TooLong);
        }
        let (local, domain) = typed.rsplit_once('@').ok_or(AddressError::NoAtSign)?;
        // Quoting would give one mailbox many spellings, each with a quota of its own.
        let is_plain = !local.contains(|c: char| c == '"' || c.is_whitespace() || c.is_control());
        if !is_plain || !EmailAddress::is_valid_local_part(local) {
            return Err(AddressError::LocalPart);
        }
        let domain = Self::ascii_domain(domain)?;
        let address = format!("{local}@{domain}");
        if address.len() > MAX_ADDRESS_BYTES {
            return Err(AddressError::TooLong);
        }
        let options = Options::default().with_required_tld().without_domain_literal().without_display_text();
        EmailAddress::parse_with_options(&address, options).map_err(|_| AddressError::Domain)?;
        Ok(Self(Secret::new(address)))
    }

    /// The lower-case punycode form in which domains are compared.
    pub fn ascii_domain(domain: &str) -> Result<String, AddressError> {
        use idna::uts46::{AsciiDenyList, DnsLength, Hyphens, Uts46};
        Uts46::new()
            .to_ascii(domain.as_bytes(), AsciiDenyList::STD3, Hyphens::CheckFirstLast, DnsLength::Verify)
            .map(Into::into)
            .map_err(|_| AddressError::Domain)
    }

    pub fn require_ascii(&self) -> Result<(), AddressError> {
        if self.expose().is_ascii() { Ok(()) } else { Err(AddressError::NonAsciiLocalPart) }
    }

    /// Where mail goes.
    pub fn expose(&self) -> &str {
        self.0.expose()
    }

    pub fn domain(&self) -> &str {
        self.parts().1
    }

    /// What identifies a recipient: ASCII letters in lower case, dots and `+tags` kept.
    pub fn canonical(&self) -> Secret {
        Secret::new(self.expose().to_ascii_lowercase())
    }

    pub fn has_tag(&self) -> bool {
        self.parts().0.contains('+')
    }

    /// What quotas count: the canonical form without its `+tag`.
    pub fn untagged(&self) -> Secret {
        let (local, domain) = self.parts();
        let mailbox = local.split_once('+').map_or(local, |(mailbox, _)| mailbox);
        Secret::new(format!("{}@{domain}", mailbox.nfc().collect::<String>().to_lowercase()))
    }

    /// Enough to notice a typo in the domain, such as `a***@example.com`.
    pub fn masked(&self) -> String {
        let (local, domain) = self.parts();
        let shown = usize::from(local.chars().count() > 1);
        format!("{}***@{domain}", local.chars().take(shown).collect::<String>())
    }

    fn parts(&self) -> (&str, &str) {
        self.expose().rsplit_once('@').unwrap_or_default()
    }
}

/// An address with an optional display name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mailbox {
    pub name: Option<Secret>,
    pub address: Address,
}

impl Mailbox {
    /// Reads `address`, `Name <address>` or `"Name" <address>`.
    pub fn parse(typed: &str) -> Result<Self, AddressError> {
        let typed = typed.trim();
        let Some((name, address)) = typed.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')) else {
            return Address::parse(typed).map(Self::from);
        };
        let breaks_lines = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        if name.contains(breaks_lines) || name.chars().count() > MAX_NAME_CHARS {
            return Err(AddressError::Name);
        }
        let name = unquote(name.trim());
        Ok(Self { name: (!name.is_empty()).then(|| Secret::new(name)), address: Address::parse(address)? })
    }

    /// As idempotency compares it.
    pub fn canonical(&self) -> (Option<&Secret>, Secret) {
        (self.name.as_ref(), self.address.canonical())
    }
}

impl From<Address> for Mailbox {
    fn from(address: Address) -> Self {
        Self { name: None, address }
    }
}

fn unquote(name: &str) -> String {
    let Some(quoted) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return name.to_owned();
    };
    let mut chars = quoted.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) })).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_an_address_serves_its_purpose() {
        let address = Address::parse(" Ana.Lima+Shop@Bücher.Example\r\n").unwrap();
        assert_eq!(address.expose(), "Ana.Lima+Shop@xn--bcher-kva.example");
        assert_eq!(address.canonical().expose(), "ana.lima+shop@xn--bcher-kva.example");
        assert_eq!(address.untagged().expose(), "ana.lima@xn--bcher-kva.example");
        assert_eq!(address.masked(), "A***@xn--bcher-kva.example");
        assert!(!format!("{address:?}").contains("Ana"));
    }

    #[test]
    fn a_bad_address_is_refused_with_its_cause() {
        for (typed, cause) in [
            ("ana.example.com", AddressError::NoAtSign),
            ("@example.com", AddressError::LocalPart),
            ("a..b@example.com", AddressError::LocalPart),
            ("\"ana\"@example.com", AddressError::LocalPart),
            ("a@example.com,b@example.com", AddressError::LocalPart),
            ("ana@localhost", AddressError::Domain),
            ("ana@example.com.", AddressError::Domain),
            ("ana@[127.0.0.1]", AddressError::Domain),
            ("ana@example.com\r\nBcc: x", AddressError::Domain),
        ] {
            assert_eq!(Address::parse(typed), Err(cause), "{typed:?}");
        }
        let accented = Address::parse("joão@example.com").unwrap();
        assert_eq!(accented.require_ascii(), Err(AddressError::NonAsciiLocalPart));
    }

    #[test]
    fn a_display_name_stays_text() {
        let name = |typed| Mailbox::parse(typed).map(|mailbox| mailbox.name.map(|n| n.expose().to_owned()));
        assert_eq!(name("<a@example.com>"), Ok(None));
        assert_eq!(name("João <b> <a@example.com>"), Ok(Some("João <b>".into())));
        assert_eq!(name(r#""Lima, \"Ana\"" <a@example.com>"#), Ok(Some(r#"Lima, "Ana""#.into())));
        assert_eq!(name("Ana\r\nBcc: x <a@example.com>"), Err(AddressError::Name));
    }
}
