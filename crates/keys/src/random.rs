//! Fresh secrets, from `rand`'s thread-local CSPRNG.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use onceword_contracts::{AppName, Code, Secret};
use rand::distr::{Distribution, Uniform};
use sha2::{Digest, Sha256};

pub fn code(length: u32) -> Code {
    // `Uniform` rejects the samples that would bias it; `random_range` does not.
    let numbers = Uniform::new(0, 10_u64.pow(length)).expect("the range is not empty");
    Code::from_number(numbers.sample(&mut rand::rng()), length as usize)
}

/// Three consonants: no digits, which people would take for the code, and no vowels to spell words with.
pub fn code_label(previous: Option<&str>) -> String {
    const LETTERS: &[u8] = b"BCDFGHJKLMNPQRSTVWXZ";
    loop {
        let letter = |_| char::from(LETTERS[rand::random_range(..LETTERS.len())]);
        let label: String = (0..3).map(letter).collect();
        if previous != Some(&label) {
            return label;
        }
    }
}

/// 256 bits, safe in a URL.
pub fn reset_token() -> Secret {
    Secret::new(BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

pub const API_KEY_PREFIX: &str = "owk_";

pub fn api_key() -> Secret {
    Secret::new(format!("{API_KEY_PREFIX}{}", hex::encode(rand::random::<[u8; 24]>())))
}

/// For a person who signs in to the console. Like an API key, it is stored as its [`api_key_digest`].
pub fn console_key() -> Secret {
    Secret::new(format!("owc_{}", hex::encode(rand::random::<[u8; 24]>())))
}

/// An API key is too random to search for, so a plain hash protects it and it depends on no ring.
pub fn api_key_digest(api_key: &str) -> Vec<u8> {
    Sha256::digest(api_key).to_vec()
}

/// The digest that is stored for a key of `app`. Both forms are stored formats.
pub fn stored_api_key_digest(api_key: &str, app: &AppName) -> Vec<u8> {
    let [of_default, of_another] = api_key_digests(api_key);
    if app.is_default() { of_default } else { of_another }
}

/// The digests under which a presented key may be stored.
pub fn api_key_digests(api_key: &str) -> [Vec<u8>; 2] {
    let digest = api_key_digest(api_key);
    // It is a byte longer, so no text that is presented as a key has it as its own digest.
    let marked = [&digest[..], b"a"].concat();
    [digest, marked]
}
