//! Takes deliveries from the doorbell and hands their mail to a provider, at most once where that can be known.
//!
//! The decisions are pure: `onceword_domain::transitions` for a message, and [`gate`] and [`circuit`] for a
//! provider. The other modules only move data between them, the database and the providers.

pub mod circuit;
mod fairness;
pub mod gate;

mod allowlist;
mod consuming;
mod courier;
mod doubting;
mod events;
mod ledger;
mod line;
mod metrics;
mod opener;
mod pacer;
mod routes;
mod task;

pub use consuming::{prepare, prepare_on};
