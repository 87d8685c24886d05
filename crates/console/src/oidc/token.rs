//! Verifies an ID token.

use anyhow::{Context, Result, anyhow, bail, ensure};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use onceword_contracts::Secret;
use serde_json::{Map, Value};

pub type Claims = Map<String, Value>;

pub const GOOGLE: &str = "https://accounts.google.com";

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub client_secret: Option<&'a Secret>,
    pub nonce: &'a str,
}

/// The public keys of a key set that we can use, each with its id.
pub fn public_keys(set: &Value) -> Vec<(Option<String>, DecodingKey)> {
    let read = |key: &Value| {
        let jwk: Jwk = serde_json::from_value(key.clone()).ok().filter(|_| key["use"] != "enc")?;
        let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        Some((jwk.common.key_id, key))
    };
    set["keys"].as_array().into_iter().flatten().filter_map(read).collect()
}

pub fn verify(token: &str, key_set: &Value, expected: &Expected<'_>) -> Result<Claims> {
    ensure!(token.split('.').count() == 3, "it is encrypted, or no JWT; turn encryption off at the provider");
    let header =
        jsonwebtoken::decode_header(token).ok().context("it is not signed, or by an unusual algorithm")?;
    let keys = match header.alg.family() {
        AlgorithmFamily::Hmac => {
            let secret =
                expected.client_secret.context("it is signed with a client secret, and none is set")?;
            vec![DecodingKey::from_secret(secret.expose().as_bytes())?]
        }
        family => {
            let fitting = public_keys(key_set).into_iter().filter(|(id, key)| {
                key.family() == family && (id.is_none() || header.kid.is_none() || *id == header.kid)
            });
            fitting.map(|(_, key)| key).collect()
        }
    };
    let mut validation = Validation::new(header.alg);
    validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
    validation.set_audience(&[expected.client_id]);
    // Google documents both spellings.
    let bare = if expected.issuer == GOOGLE { "accounts.google.com" } else { expected.issuer };
    validation.set_issuer(&[expected.issuer, bare]);

    let mut tries = keys.iter().map(|key| jsonwebtoken::decode::<Claims>(token, key, &validation));
    let signed =
        tries.find(|it| !it.as_ref().is_err_and(|error| *error.kind() == ErrorKind::InvalidSignature));
    let signed = signed.context("no key of the provider made its signature")?;
    let claims = signed.map_err(|error| cause(error.kind()))?.claims;

    let has_others =
        claims["aud"].as_array().is_some_and(|all| all.iter().any(|it| it != expected.client_id));
    match claims.get("azp") {
        Some(party) if party == expected.client_id => {}
        None if !has_others => {}
        _ => bail!("its audience includes us, but `azp` does not say that it was given to us"),
    }
    ensure!(
        claims.get("nonce").is_some_and(|it| it == expected.nonce),
        "its nonce is not that of this sign-in"
    );
    Ok(claims)
}

/// The library's own messages may quote a claim.
fn cause(error: &ErrorKind) -> anyhow::Error {
    match error {
        ErrorKind::ExpiredSignature => anyhow!("it has expired; check the clocks of both servers"),
        ErrorKind::InvalidIssuer => anyhow!("its issuer is not console.oidc.issuer"),
        ErrorKind::InvalidAudience => anyhow!("its audience is not console.oidc.client_id"),
        ErrorKind::MissingRequiredClaim(name) | ErrorKind::InvalidClaimFormat(name) => {
            anyhow!("its claim `{name}` is missing or unreadable")
        }
        _ => anyhow!("it is malformed"),
    }
}
