//! Signatures as <https://www.standardwebhooks.com> specifies them.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::HeaderMap;
use onceword_contracts::{Secret, Timestamp};
use ring::hmac;
use subtle::ConstantTimeEq;

use crate::webhook::{CLOCK_TOLERANCE, Post, WebhookError, authentic_if};

/// The specification's minimum, for a key that the operator chooses.
pub(crate) const LEAST_OWN_KEY_BYTES: usize = 24;
pub(crate) const OWN_KEY_FORM: &str =
    "must be whsec_ and then at least 24 bytes in base64, as from `openssl rand -base64 32`";

pub(crate) struct SigningKey(hmac::Key);

impl SigningKey {
    /// `None` unless `secret` is `whsec_` and then at least `least_bytes` in base64.
    pub fn parse(secret: &Secret, least_bytes: usize) -> Option<Self> {
        let key = BASE64_STANDARD.decode(secret.expose().strip_prefix("whsec_")?).ok()?;
        (key.len() >= least_bytes).then(|| Self(hmac::Key::new(hmac::HMAC_SHA256, &key)))
    }

    /// `signed_at` is in Unix seconds.
    pub fn sign(&self, id: &str, signed_at: &str, body: &[u8]) -> String {
        let tag = hmac::sign(&self.0, &[format!("{id}.{signed_at}.").as_bytes(), body].concat());
        format!("v1,{}", BASE64_STANDARD.encode(tag))
    }

    /// `prefix` begins the headers' names: `webhook` in the specification.
    pub fn verify(&self, post: &Post<'_>, prefix: &str) -> Result<(), WebhookError> {
        let header = |name| post.credential(&format!("{prefix}-{name}"));
        let signed_at = header("timestamp")?;
        post.require_fresh(signed_at, CLOCK_TOLERANCE)?;
        let expected = self.sign(header("id")?, signed_at, post.body);
        // There are several while the secret is being rotated. Supabase puts a comma before each space.
        let mut signatures = header("signature")?.split(' ').map(|given| given.trim_end_matches(','));
        authentic_if(signatures.any(|given| given.as_bytes().ct_eq(expected.as_bytes()).into()))
    }
}

/// The secrets with which another system signs its calls. Any one of them will do.
pub struct HookSecrets(Vec<SigningKey>);

impl HookSecrets {
    /// Each may begin with `v1,`, and `|` or white space separates them: so Supabase writes its own.
    pub fn parse(secrets: &Secret) -> Option<Self> {
        let secrets =
            secrets.expose().split(|c: char| c == '|' || c.is_whitespace()).filter(|it| !it.is_empty());
        let key = |secret: &str| {
            SigningKey::parse(&Secret::new(secret.trim_start_matches("v1,")), LEAST_OWN_KEY_BYTES)
        };
        secrets.map(key).collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty()).map(Self)
    }

    pub fn verify(&self, headers: &HeaderMap, body: &[u8], now: Timestamp) -> Result<(), WebhookError> {
        authentic_if(self.0.iter().any(|key| key.verify(&Post { headers, body, now }, "webhook").is_ok()))
    }
}
