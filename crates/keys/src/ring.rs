//! A ring is a list of keys, written as base64 words. The first is active; the others only verify and open.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use onceword_contracts::{AppName, Secret};
use sha2::Sha256;

/// Derived from its key, so that two deployments cannot give one id to different keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyId(pub [u8; 4]);

impl KeyId {
    /// The id at the start of a digest or ciphertext.
    pub fn of(stamped: &[u8]) -> Option<Self> {
        stamped.first_chunk().copied().map(Self)
    }
}

impl std::fmt::Display for KeyId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

#[derive(Clone)]
pub struct Key {
    id: KeyId,
    bytes: [u8; 32],
    hmac: Hmac<Sha256>,
}

impl Key {
    pub fn generate() -> Self {
        Self::new(rand::random())
    }

    pub(crate) fn new(bytes: [u8; 32]) -> Self {
        let hmac = Hmac::new_from_slice(&bytes).expect("HMAC takes keys of any length");
        let mut key = Self { id: KeyId([0; 4]), bytes, hmac };
        let [a, b, c, d, ..] = key.mac("key id", &[]);
        key.id = KeyId([a, b, c, d]);
        key
    }

    pub fn id(&self) -> KeyId {
        self.id
    }

    /// A key for one application alone. It has this key's id, so that rotation treats the two as one.
    pub(crate) fn for_app(&self, app: &AppName) -> Self {
        if app.is_default() {
            return self.clone();
        }
        Self { id: self.id, ..Self::new(self.mac("application", &[app.as_str().as_bytes()])) }
    }

    /// HMAC-SHA256. Each part carries its length, so that no two inputs run together.
    pub(crate) fn mac(&self, purpose: &str, parts: &[&[u8]]) -> [u8; 32] {
        let mut hmac = self.hmac.clone();
        for part in std::iter::once(&purpose.as_bytes()).chain(parts) {
            hmac.update(&(part.len() as u32).to_be_bytes());
            hmac.update(part);
        }
        hmac.finalize().into_bytes().into()
    }

    /// The key's id, then the MAC.
    pub(crate) fn digest(&self, purpose: &str, parts: &[&[u8]]) -> Vec<u8> {
        [&self.id.0[..], &self.mac(purpose, parts)].concat()
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RingError {
    #[error("it holds no key")]
    Empty,
    #[error("key number {0} is not 32 bytes in base64")]
    BadKey(usize),
}

#[derive(Clone)]
pub struct Ring(Vec<Key>);

impl Ring {
    pub fn new(keys: Vec<Key>) -> Result<Self, RingError> {
        if keys.is_empty() { Err(RingError::Empty) } else { Ok(Self(keys)) }
    }

    /// Reads keys separated by white space or commas.
    pub fn parse(text: &Secret) -> Result<Self, RingError> {
        let words = text.expose().split(|c: char| c == ',' || c.is_whitespace()).filter(|w| !w.is_empty());
        let keys = words.enumerate().map(|(index, word)| {
            let bytes = BASE64_STANDARD.decode(word).ok().and_then(|bytes| bytes.try_into().ok());
            bytes.map(Key::new).ok_or(RingError::BadKey(index + 1))
        });
        Self::new(keys.collect::<Result<_, _>>()?)
    }

    pub fn to_text(&self) -> Secret {
        Secret::new(self.0.iter().map(|key| BASE64_STANDARD.encode(key.bytes) + "\n").collect::<String>())
    }

    pub(crate) fn for_app(&self, app: &AppName) -> Self {
        Self(self.0.iter().map(|key| key.for_app(app)).collect())
    }

    pub fn active(&self) -> &Key {
        &self.0[0]
    }

    pub fn keys(&self) -> &[Key] {
        &self.0
    }

    pub fn get(&self, id: KeyId) -> Option<&Key> {
        self.0.iter().find(|key| key.id == id)
    }
}
