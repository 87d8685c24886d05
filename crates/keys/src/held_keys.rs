//! Each key setting in the form in which the database checks it.

use onceword_contracts::HeldKeys;

use crate::{CodeRing, IndexKey, Key, PayloadRing};

pub fn code(ring: &CodeRing) -> HeldKeys {
    held("keys.code", ring.0.keys())
}

pub fn payload(ring: &PayloadRing) -> HeldKeys {
    held("keys.payload", ring.0.keys())
}

pub fn index(key: &IndexKey) -> HeldKeys {
    held("keys.index", std::slice::from_ref(&key.0))
}

fn held(setting: &'static str, keys: &[Key]) -> HeldKeys {
    HeldKeys { setting, ids: keys.iter().map(|key| key.id().0.to_vec()).collect() }
}
