//! The `payload` ring: XChaCha20-Poly1305, whose nonces are long enough to be random.
//!
//! A sealed value is the key id, the nonce, and the encrypted JSON with its tag.

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use onceword_contracts::Secret;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{Key, KeyId, Ring};

/// The row that a sealed value belongs to. Copied to any other, it does not open.
#[derive(Debug, Clone, Copy)]
pub enum SealedIn<'a> {
    Message(Uuid),
    Signup(Uuid),
    ResetLink {
        user_hash: &'a [u8],
    },
    /// No row: a page of the console.
    Page,
}

impl SealedIn<'_> {
    fn associated_data(self) -> Vec<u8> {
        match self {
            Self::Message(id) => [b"message:", &id.as_bytes()[..]].concat(),
            Self::Signup(id) => [b"signup:", &id.as_bytes()[..]].concat(),
            Self::ResetLink { user_hash } => [b"reset link:", user_hash].concat(),
            Self::Page => b"page".to_vec(),
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    #[error("key {0} is not in keys.payload")]
    KeyMissing(KeyId),
    #[error("the sealed value is damaged, belongs to another row, or has a newer format")]
    Unreadable,
}

pub struct PayloadRing(pub Ring);

impl PayloadRing {
    /// For what only the browser that holds this session's token may have opened again. No server stores the token.
    pub fn of_session(token: &Secret) -> Self {
        let key =
            Key::new(Sha256::new().chain_update("pages ").chain_update(token.expose()).finalize().into());
        Self(Ring::new(vec![key]).expect("it has a key"))
    }

    pub fn seal(&self, row: SealedIn<'_>, value: &impl Serialize) -> Vec<u8> {
        let key = self.0.active();
        let nonce: [u8; 24] = rand::random();
        let json = serde_json::to_vec(value).expect("sealed types have only text keys");
        let ciphertext = cipher(key)
            .encrypt(&nonce.into(), Payload { msg: &json, aad: &row.associated_data() })
            .expect("a request is far below the cipher's size limit");
        [&key.id().0[..], &nonce, &ciphertext].concat()
    }

    pub fn open<T: DeserializeOwned>(&self, row: SealedIn<'_>, sealed: &[u8]) -> Result<T, OpenError> {
        let (id, rest) = sealed.split_first_chunk().ok_or(OpenError::Unreadable)?;
        let (nonce, ciphertext) = rest.split_first_chunk::<24>().ok_or(OpenError::Unreadable)?;
        let key = self.0.get(KeyId(*id)).ok_or(OpenError::KeyMissing(KeyId(*id)))?;
        let json = cipher(key)
            .decrypt(nonce.into(), Payload { msg: ciphertext, aad: &row.associated_data() })
            .map_err(|_| OpenError::Unreadable)?;
        serde_json::from_slice(&json).map_err(|_| OpenError::Unreadable)
    }
}

fn cipher(key: &Key) -> XChaCha20Poly1305 {
    XChaCha20Poly1305::new(&key.mac("seal", &[]).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_value_opens_only_in_its_row_and_with_its_key() {
        let ring = || PayloadRing(Ring::new(vec![Key::generate()]).unwrap());
        let (ours, id) = (ring(), Uuid::from_u128(1));
        let sealed = ours.seal(SealedIn::Message(id), &"text");
        let open = |ring: &PayloadRing, row| ring.open::<String>(row, &sealed);
        assert_eq!(open(&ours, SealedIn::Message(id)), Ok("text".into()));
        assert_eq!(open(&ours, SealedIn::Signup(id)), Err(OpenError::Unreadable));
        assert_eq!(open(&ours, SealedIn::Message(Uuid::from_u128(2))), Err(OpenError::Unreadable));
        assert_eq!(open(&ring(), SealedIn::Message(id)), Err(OpenError::KeyMissing(ours.0.active().id())));
    }
}
