//! OpenID Connect's code flow, with PKCE.
//!
//! Providers differ in nearly all that they send. So only what is used is read, and only the issuer, audience,
//! signature, nonce and expiry can make a token invalid.

mod identity;
mod provider;
mod token;

pub use identity::Identity;
pub use provider::{Attempt, Provider, unlisted_scopes};
