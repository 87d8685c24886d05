//! What every route shares: listening, bodies, admission, callers, and the record of each request.

mod admission;
mod body;
mod budget;
mod call;
mod caller;
mod certificate;
mod client_ip;
mod connections;
mod documents;
mod listener;
mod meter;
mod observe;
mod routes;
mod server;

pub use admission::{Area, InFlight};
pub use call::Call;
pub use caller::{Backend, SessionHolder, session_invalid};
pub use certificate::Certificate;
pub use client_ip::Client;
pub use server::{prepare, prepare_on};
