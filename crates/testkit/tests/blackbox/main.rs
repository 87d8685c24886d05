//! Tests of the running product, through its public interfaces, on real servers.

mod kit;
mod reset;
mod templates;
