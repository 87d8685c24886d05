//! Idempotency: a key is claimed first in the transaction that it guards, and a repeat finds it there.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use chrono::TimeDelta;
use onceword_contracts::{ErrorCode, Problem, Secret, Timestamp};
use onceword_domain::RequestContent;
use onceword_keys::{IndexKey, random};
use onceword_store::idempotency::{self, NewKey, StoredKey};
use onceword_store::{Connection, StoreError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::failure::{Failure, Result};
use crate::fields;

pub const REPLAYED_HEADER: &str = "idempotent-replayed";

/// Keys on routes that need an API key belong to the whole application, so a retry still matches after the API
/// key was replaced.
pub const APPLICATION: &[u8] = b"";

/// Long enough to retry after a lost answer. Any longer, and the idempotency key would work like a second
/// copy of the token.
const REDEEM_REPLAYS_FOR: TimeDelta = TimeDelta::seconds(60);

/// Two random texts never have this many characters in a row in common.
const TELLING_CHARS: usize = 12;

pub struct IdempotencyKey(pub NewKey);

pub struct Earlier(StoredKey);

impl IdempotencyKey {
    pub fn new(index: &IndexKey, route: &str, scope: &[u8], key: &Secret, content: RequestContent) -> Self {
        let key_digest = index.idempotency_key(route, scope, key);
        let fingerprint = index.fingerprint(&key_digest, content.as_bytes());
        Self(NewKey { key_digest, fingerprint, subject_id: None, outcome: to_json(&()) })
    }

    /// Sets what a repeat of this request will be answered, if it succeeds. `outcome` is stored unencrypted.
    pub fn expecting(self, subject_id: Uuid, outcome: &impl Serialize) -> Self {
        Self(NewKey { subject_id: Some(subject_id), outcome: to_json(outcome), ..self.0 })
    }

    /// `Some` when this is a repeat. It waits for a request that is running under the same key.
    pub fn claim(&self, conn: &mut Connection) -> Result<Option<Earlier>> {
        let is_repeat = idempotency::claim(conn, &[&self.0])?.new_digests.is_empty();
        is_repeat.then(|| self.earlier(conn)).transpose()
    }

    /// The request that claimed this key first. Fails if its content was different.
    pub fn earlier(&self, conn: &mut Connection) -> Result<Earlier> {
        let stored = idempotency::read(conn, &self.0.key_digest)?;
        if stored.fingerprint != self.0.fingerprint {
            let detail = "This idempotency key was used for a request with other content. Use a new key.";
            return Err(Problem::new(ErrorCode::IdempotencyKeyReused, detail).into());
        }
        Ok(Earlier(stored))
    }

    /// Replaces what [`Self::expecting`] stored.
    pub fn remember(&self, conn: &mut Connection, outcome: &impl Serialize) -> Result<(), StoreError> {
        idempotency::remember(conn, &self.0.key_digest, &to_json(outcome))
    }

    /// Frees the key, for a request that is refused although its transaction commits.
    pub fn release(&self, conn: &mut Connection) -> Result<()> {
        Ok(idempotency::release(conn, &[&self.0.key_digest])?)
    }
}

impl Earlier {
    pub fn outcome<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0.outcome)
            .map_err(|_| Failure::Unreadable("a remembered outcome is damaged"))
    }

    pub fn subject_id(&self) -> Uuid {
        self.0.subject_id.unwrap_or_default()
    }

    pub fn at(&self) -> Timestamp {
        self.0.created_at
    }

    pub fn is_recent_redeem(&self, now: Timestamp) -> bool {
        now - self.at() < REDEEM_REPLAYS_FOR
    }
}

/// Whoever has a token or proof also has a key that is made from it, so such a key must not repeat a redeem.
pub fn is_made_from(key: &Secret, redeemed: &str) -> bool {
    let key = key.expose();
    let sha256 = hex::encode(random::api_key_digest(redeemed));
    let shares_part = |text: &str| {
        let mut parts = text.as_bytes().windows(TELLING_CHARS);
        parts.any(|part| key.as_bytes().windows(TELLING_CHARS).any(|own| own.eq_ignore_ascii_case(part)))
    };
    // No real token or proof is longer than a key may be.
    redeemed.len() <= fields::MAX_TEXT_CHARS && (shares_part(redeemed) || shares_part(&sha256))
}

/// [`IdempotencyKey::claim`] for a key that is optional.
pub fn claim_optional(key: Option<&IdempotencyKey>, conn: &mut Connection) -> Result<Option<Earlier>> {
    key.map_or(Ok(None), |key| key.claim(conn))
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("outcomes have only text keys")
}

/// The body of a success, and whether an earlier request did the work.
pub struct Success<T> {
    pub body: T,
    pub is_replay: bool,
}

impl<T: Serialize> Success<T> {
    pub fn new(body: T) -> Self {
        Self { body, is_replay: false }
    }

    pub fn replay(body: T) -> Self {
        Self { body, is_replay: true }
    }

    pub fn respond(self, status: StatusCode) -> HttpResponse {
        let mut response = HttpResponse::build(status);
        if self.is_replay {
            response.insert_header((REPLAYED_HEADER, "true"));
        }
        response.json(self.body)
    }
}
