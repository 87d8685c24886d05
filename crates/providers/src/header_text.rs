//! Mail header values, for providers that take them as text.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use onceword_contracts::{Address, AttemptId, Mailbox};

/// What fits in the 75 characters of an RFC 2047 encoded word.
const WORD_BYTES: usize = 45;

/// `address`, or `Name <address>` with a name that no parser can take for anything but a name.
pub(crate) fn mailbox(mailbox: &Mailbox) -> String {
    let address = mailbox.address.expose();
    let Some(name) = &mailbox.name else { return address.to_owned() };
    let name = name.expose();
    // Everything else is encoded: providers split on commas and brackets with parsers of their own.
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" .'-_&!+".contains(&byte)) {
        format!("\"{name}\" <{address}>")
    } else {
        format!("{} <{address}>", encoded_words(name))
    }
}

pub(crate) fn encoded_words(mut text: &str) -> String {
    let mut words = Vec::new();
    while !text.is_empty() {
        let word;
        (word, text) = text.split_at(text.floor_char_boundary(WORD_BYTES));
        words.push(format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(word)));
    }
    words.join(" ")
}

/// Our own `Message-ID`, without its angle brackets.
pub(crate) fn own_message_id(attempt: AttemptId, from: &Address) -> String {
    format!("{attempt}@{}", from.domain())
}
