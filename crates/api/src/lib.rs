//! Validates, renders, and commits state, sealed message and outbox row together. It knows no broker
//! and sends nothing.

mod app;
mod apps;
mod audit;
mod batches;
mod challenge;
mod compose;
mod contention;
mod controls;
mod events;
mod failure;
mod feedback;
mod fields;
mod http;
mod links;
mod lookup;
mod metrics;
mod quotas;
mod replay;
mod requirements;
mod reset;
mod restore;
mod sending;
mod signup;
mod spellings;
mod supabase;
mod writes;

pub use feedback::record_feedback;
pub use http::{Certificate, prepare, prepare_on};
