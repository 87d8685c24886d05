//! Keys and what is made with them. Every digest and ciphertext starts with the id of its key.

mod code_ring;
mod from_settings;
mod index_key;
mod payload_ring;
mod ring;

pub mod held_keys;
pub mod random;

pub use code_ring::{CodeRing, TokenKind};
pub use from_settings::KeySettingError;
pub use index_key::IndexKey;
pub use payload_ring::{OpenError, PayloadRing, SealedIn};
pub use ring::{Key, KeyId, Ring, RingError};
