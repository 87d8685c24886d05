//! The web console. It is off the path of mail, and holds only the index key, so it can find an address's rows but
//! open no mail, code or link.
//!
//! A module uses only those of its own group and the groups above it, and no two use each other.

mod error;
mod format;
mod oidc;

mod cookies;
mod counting;
mod person;
mod state;

mod page;
mod visit;

mod find;
mod log;
mod overview;
mod sign_in;
mod templates;

mod guard;
mod routes;
mod server;

pub use oidc::unlisted_scopes;
pub use server::prepare;
