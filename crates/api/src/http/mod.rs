//! What every route shares: listening, admission, callers, and the record of each request.

mod admission;
mod call;
mod caller;
mod client_ip;
mod documents;
mod observe;
mod routes;
mod server;

pub use call::Call;
pub use caller::{Backend, session_invalid};
pub use server::prepare;
