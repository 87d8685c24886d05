//! Takes deliveries from the doorbell and hands their mail to a provider, at most once where that can be known.
//!
//! The decisions are pure, and are in `onceword_domain`: `transitions` for a message, `schedule` for when it goes
//! where, and `health` for what works. The modules here only move data between them, the database and the providers.

mod allowlist;
mod attempt;
mod check;
mod courier;
mod dispatch;
mod events;
mod idle;
mod intake;
mod ledger;
mod line;
mod mailboxes;
mod metrics;
mod opener;
mod reconcile;
mod task;

pub use intake::{prepare, prepare_on};
