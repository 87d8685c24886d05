//! What support has pasted.

use std::net::IpAddr;

use onceword_contracts::{Address, Mailbox};
use onceword_explain::{Case, every_app, looks_like_address};
use onceword_settings::AppSettings;
use onceword_settings::ConsoleRole::Support;
use onceword_store::Connection;

use crate::error::{PageError, Result};
use crate::visit::Visit;

pub const MAX_SUBJECT_BYTES: usize = 1000;

pub enum Subject {
    Address(Address),
    /// For its quota of anonymous signups.
    Ip(IpAddr),
    Id(String),
}

impl Subject {
    pub fn of(visit: &Visit, typed: &str) -> Result<Self> {
        let apps = visit.apps(Support)?;
        if typed.is_empty() || typed.len() > MAX_SUBJECT_BYTES {
            return Err(PageError::Invalid("Paste one e-mail address, IP address or id.".into()));
        }
        if !looks_like_address(typed) {
            let id = || Self::Id(without_punctuation(typed).to_owned());
            return Ok(typed.parse().map_or_else(|_| id(), |ip: IpAddr| Self::Ip(ip.to_canonical())));
        }
        let parse =
            |text| Mailbox::parse_pasted(text, apps.iter().any(|app| app.mail.allow_non_ascii_local_part));
        // A line from a ticket will do, if it has just one address.
        let words = Vec::from_iter(typed.split_whitespace().filter(|word| looks_like_address(word)));
        let mailbox = parse(typed).or_else(|cause| match words[..] {
            [word] => parse(without_punctuation(word)),
            _ => Err(cause),
        });
        let mailbox = mailbox
            .map_err(|cause| PageError::Invalid(format!("That is not an e-mail address: {cause}.")))?;
        Ok(Self::Address(mailbox.address))
    }

    /// A caller's id may name a person, and erasure does not reach the log. So an id is logged as what it led to.
    pub fn for_log(&self, case: &Case) -> String {
        match (self, case.newest(), case.signups.first()) {
            (Self::Id(_), Some(mail), _) => mail.message_id.to_string(),
            (Self::Id(_), None, Some(signup)) => signup.id.to_string(),
            (Self::Id(_), None, None) if !case.report.refusals.is_empty() => "a refused command".into(),
            _ => case.subject.clone(),
        }
    }

    pub fn cases(&self, visit: &Visit, conn: &mut Connection, apps: &[&AppSettings]) -> Result<Vec<Case>> {
        let cases = match self {
            Self::Address(address) => every_app::of_address(conn, apps, &visit.console.index, address)?,
            Self::Id(id) => every_app::of_id(conn, apps, id)?,
            Self::Ip(_) => Vec::new(),
        };
        Ok(cases.into_iter().map(|case| case.with_stall_on_record(conn)).collect::<Result<_, _>>()?)
    }
}

/// What clings to a word that is copied from a sentence or from JSON.
fn without_punctuation(word: &str) -> &str {
    word.trim_matches(|c: char| "\"'`“”‘’()[]<>#,;!?".contains(c)).trim_end_matches('.')
}

pub fn masked_ip(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => format!("{}.{}.*.*", ip.octets()[0], ip.octets()[1]),
        IpAddr::V6(ip) => format!("{:x}:{:x}:*", ip.segments()[0], ip.segments()[1]),
    }
}
