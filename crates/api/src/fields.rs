//! Checks the fields that need more than the right JSON type. No error repeats the value, which may be
//! secret.

use std::fmt::Display;
use std::net::IpAddr;

use onceword_contracts::reset::RequestVariables;
use onceword_contracts::strict_json::printable_name;
use onceword_contracts::{Address, ErrorCode, Mailbox, Problem, Secret, Timestamp, Variables};
use onceword_settings::MailSettings;

use crate::spellings;

type Parsed<T> = Result<T, Box<Problem>>;

pub const MAX_TEXT_CHARS: usize = 255;
const MAX_PLAIN_ID_CHARS: usize = 128;
const MAX_VARIABLES: usize = 50;
pub const MAX_VARIABLE_CHARS: usize = 2000;
/// A stranger chooses both the text and who gets it.
pub const MAX_SIGNUP_VARIABLE_CHARS: usize = 100;

pub fn address(field: &str, typed: &Secret, mail: &MailSettings) -> Parsed<Address> {
    let address = Address::parse_pasted(typed.expose(), mail.allow_non_ascii_local_part);
    let address = address.map_err(|cause| invalid_address(field, cause))?;
    check_local_part(field, &address, mail).map(|()| address)
}

pub fn mailbox(field: &str, typed: &Secret, mail: &MailSettings) -> Parsed<Mailbox> {
    let mailbox = Mailbox::parse_pasted(typed.expose(), mail.allow_non_ascii_local_part);
    let mailbox = mailbox.map_err(|cause| invalid_address(field, cause))?;
    check_local_part(field, &mailbox.address, mail).map(|()| mailbox)
}

fn check_local_part(field: &str, address: &Address, mail: &MailSettings) -> Parsed<()> {
    if mail.allow_non_ascii_local_part {
        return Ok(());
    }
    address.require_ascii().map_err(|cause| invalid_address(field, cause))
}

fn invalid_address(field: &str, cause: impl Display) -> Box<Problem> {
    Problem::new(ErrorCode::InvalidAddress, format!("`{field}` is not a usable address: {cause}."))
        .field(field)
}

pub fn client_ip(typed: &Secret) -> Parsed<IpAddr> {
    let ip = spellings::ip_address(typed.expose());
    ip.ok_or_else(|| Problem::invalid_field("client_ip", "must be one IP address"))
}

pub fn instant(field: &str, typed: &str) -> Parsed<Timestamp> {
    spellings::instant(typed).map_err(|rule| Problem::invalid_field(field, rule))
}

pub fn reference(typed: &Secret) -> Parsed<()> {
    if typed.expose().chars().count() > MAX_TEXT_CHARS {
        return Err(Problem::invalid_field(
            "reference",
            format_args!("must have at most {MAX_TEXT_CHARS} characters"),
        ));
    }
    Ok(())
}

pub fn user_id(typed: &Secret) -> Parsed<()> {
    if typed.expose().trim().is_empty() || typed.expose().chars().count() > MAX_TEXT_CHARS {
        return Err(Problem::invalid_field(
            "user_id",
            format_args!("must have 1 to {MAX_TEXT_CHARS} characters"),
        ));
    }
    Ok(())
}

pub fn command_id(typed: &str) -> Parsed<()> {
    plain_id("command_id", typed)
}

pub fn correlation_id(typed: Option<String>) -> Parsed<Option<String>> {
    typed.as_deref().map(|typed| plain_id("correlation_id", typed)).transpose().map(|_| typed)
}

/// It is stored unencrypted, so it may not hold the characters of an address or a link.
fn plain_id(field: &str, typed: &str) -> Parsed<()> {
    let is_plain = typed.bytes().all(|b| b.is_ascii_alphanumeric() || b"._:-".contains(&b));
    if !is_plain || !(1..=MAX_PLAIN_ID_CHARS).contains(&typed.len()) {
        let rule = format!("must be 1 to {MAX_PLAIN_ID_CHARS} ASCII letters, digits or any of . _ : -");
        return Err(Problem::invalid_field(field, rule));
    }
    Ok(())
}

/// Bare or in double quotes.
pub fn idempotency_key(field: &str, typed: &[u8]) -> Parsed<Secret> {
    let typed = typed.trim_ascii();
    let key = typed.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(typed);
    if !(1..=MAX_TEXT_CHARS).contains(&key.len()) || !key.iter().all(u8::is_ascii_graphic) {
        let rule = format!("must be 1 to {MAX_TEXT_CHARS} visible ASCII characters");
        return Err(Problem::invalid_field(field, rule));
    }
    Ok(Secret::new(String::from_utf8_lossy(key)))
}

pub fn variables(given: Option<RequestVariables>, max_chars: usize) -> Parsed<Variables> {
    let variables: Variables =
        given.into_iter().flatten().filter_map(|(name, value)| Some((name, value?))).collect();
    if variables.len() > MAX_VARIABLES {
        return Err(Problem::invalid_field(
            "variables",
            format_args!("must have at most {MAX_VARIABLES} entries"),
        ));
    }
    for (name, value) in &variables {
        if !is_one_line(value, max_chars) {
            let rule =
                format!("must be one line of at most {max_chars} characters, with no control character");
            return Err(Problem::invalid_field(&format!("variables.{}", printable_name(name)), rule));
        }
    }
    Ok(variables)
}

pub fn is_one_line(value: &Secret, max_chars: usize) -> bool {
    let breaks_lines = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    !value.expose().contains(breaks_lines) && value.expose().chars().count() <= max_chars
}
