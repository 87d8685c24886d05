//! A mail that another system rendered, saved with its headers.

use std::io::{self, Read};

use mail_parser::{MessageParser, PartType};
use onceword_contracts::{Address, AddressError};

use crate::Reading;

const MAX_BYTES: usize = 10 << 20;

#[derive(Debug, thiserror::Error)]
pub enum EmlError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("the mail is over {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("there is no `To` header; save the whole mail, with its headers, as an .eml file")]
    NoHeaders,
    #[error("a recipient's address is invalid: {0}")]
    Recipient(AddressError),
}

impl Reading {
    pub fn from_eml(version: &str, file: impl Read) -> Result<Self, EmlError> {
        let mut bytes = Vec::new();
        if file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_BYTES {
            return Err(EmlError::TooLarge);
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let mail = MessageParser::default().parse(bytes).filter(|mail| mail.to().is_some());
        let mail = mail.ok_or(EmlError::NoHeaders)?;

        let recipients =
            [mail.to(), mail.cc(), mail.bcc()].into_iter().flatten().flat_map(|list| list.iter());
        let destinations = recipients.filter_map(|recipient| recipient.address()).map(Address::parse);
        // The parser offers each body in place of a missing other, which would hide that it is missing.
        let text = mail.text_bodies().filter_map(|part| match &part.body {
            PartType::Text(text) => Some(text.as_ref()),
            _ => None,
        });
        let html = mail.html_bodies().filter_map(|part| match &part.body {
            PartType::Html(html) => Some(html.as_ref()),
            _ => None,
        });
        Ok(Self {
            version: version.to_owned(),
            destinations: destinations.collect::<Result<_, _>>().map_err(EmlError::Recipient)?,
            subject: mail.subject().unwrap_or_default().to_owned(),
            text: text.collect(),
            html: html.collect(),
        })
    }
}
