//! The web console. It is off the path of mail, and holds only the index key, so it can find an address's rows but
//! open no mail, code or link.

mod access;
mod counting;
mod find;
mod log;
mod overview;
mod page_error;
mod pages;
mod routes;
mod server;
mod templates;
mod visit;

pub use server::prepare;
