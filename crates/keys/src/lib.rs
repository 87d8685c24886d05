//! Keys and what is made with them. Every digest and ciphertext starts with the id of its key.

mod code_ring;
mod index_key;
mod payload_ring;
mod ring;
mod setting;

pub mod random;

pub use code_ring::{CodeRing, TokenKind};
pub use index_key::IndexKey;
pub use payload_ring::{OpenError, PayloadRing, SealedIn};
pub use ring::{Key, KeyId, Ring, RingError};
pub use setting::{SecretSetting, SecretSettingError};
