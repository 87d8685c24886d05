//! Tests of the running product, through its public interfaces, on real servers.

#[macro_use]
mod provider_kinds;

mod apps;
mod arrival;
mod conformance;
mod console;
mod delivery;
mod deploy;
mod docs;
mod events;
mod feedback;
mod hosted;
mod input;
mod kit;
mod layout;
mod observability;
mod one_process;
mod operations;
mod released;
mod reset;
mod restores;
mod send;
mod signup;
mod staging;
mod store;
mod templates;
