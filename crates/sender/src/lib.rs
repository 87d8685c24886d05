//! Takes deliveries from the broker and hands their mail to a provider, at most once where that can be known.
//!
//! [`rules`] and [`circuit`] are pure. The other modules only move data between them, the database
//! and the providers.

pub mod circuit;
pub mod rules;

mod consuming;
mod courier;
mod ledger;
mod metrics;
mod opener;
mod pacer;
mod routes;

pub use consuming::prepare;
