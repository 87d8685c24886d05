//! Strict reading of a request to the fake.

use actix_web::{HttpRequest, web};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use onceword_contracts::{Address, AttemptId};
use serde::de::DeserializeOwned;

use super::{Refusal, require};
use crate::fake_provider::Person;

pub struct Request {
    pub http: HttpRequest,
    pub body: web::Bytes,
}

impl Request {
    pub fn route(&self) -> (&str, &str) {
        (self.http.method().as_str(), self.http.path())
    }

    pub fn require_route(&self, method: &str, path: &str) -> Result<(), Refusal> {
        if self.route() == (method, path) { Ok(()) } else { Err(Refusal::NoSuchRoute) }
    }

    /// Empty if it is missing.
    pub fn header(&self, name: &str) -> &str {
        self.http.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn require_key(&self, header: &str, expected: &str) -> Result<(), Refusal> {
        if self.header(header) == expected { Ok(()) } else { Err(Refusal::Key) }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        require(self.header("content-type").starts_with("application/json"), "the body must be JSON")?;
        serde_json::from_slice(&self.body).map_err(Refusal::invalid)
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        web::Query::from_query(self.http.query_string()).map(web::Query::into_inner).map_err(Refusal::invalid)
    }
}

pub fn basic(user_and_password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(user_and_password))
}

pub fn attempt_id(text: &str) -> Result<AttemptId, Refusal> {
    text.parse().map_err(Refusal::invalid)
}

/// The attempt in a `Message-ID`, with or without its angle brackets.
pub fn attempt_in_message_id(id: &str) -> Result<AttemptId, Refusal> {
    let (attempt, _) =
        id.trim_start_matches('<').split_once('@').ok_or(Refusal::invalid("no @ in the id"))?;
    attempt_id(attempt)
}

pub fn person(name: String, address: String) -> Result<Person, Refusal> {
    Address::parse(&address).map_err(Refusal::invalid)?;
    Ok(Person { name, address })
}

/// Reads one mailbox of a mail header. A name must be quoted, or made of RFC 2047 encoded words.
pub fn mailbox(text: &str) -> Result<Person, Refusal> {
    let Some((name, address)) = text.strip_suffix('>').and_then(|text| text.split_once(" <")) else {
        return person(String::new(), text.to_owned());
    };
    let name = match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
        Some(quoted) => (quoted.is_ascii() && !quoted.contains(['"', '\\'])).then(|| quoted.to_owned()),
        None => decoded_words(name),
    };
    person(name.ok_or(Refusal::invalid("a display name is not well quoted"))?, address.to_owned())
}

/// `None` unless all of `text` is RFC 2047 encoded words.
pub fn decoded_words(text: &str) -> Option<String> {
    let decode = |word: &str| {
        let encoded = word.strip_prefix("=?UTF-8?B?")?.strip_suffix("?=").filter(|_| word.len() <= 75)?;
        String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
    };
    text.split(' ').map(decode).collect()
}
