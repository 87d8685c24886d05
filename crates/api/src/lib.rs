//! Validates, renders, and commits state, sealed message and outbox row together. It knows no broker
//! and sends nothing.

mod app;
mod apps;
mod audit;
mod challenge;
mod compose;
mod contention;
mod controls;
mod events;
mod failure;
mod feedback;
mod fields;
mod http;
mod lookup;
mod metrics;
mod quotas;
mod replay;
mod requirements;
mod reset;
mod restore;
mod signup;
mod testing;

pub use app::OnQueued;
pub use http::{prepare, prepare_telling};
