//! Signup verification. [`rules`] are pure; each other module is one route.

mod batch;
mod confirm;
mod details;
mod guards;
mod redeem;
mod resend;
mod rules;
mod session;
mod start;

pub use confirm::confirm;
pub use redeem::redeem;
pub use resend::resend;
pub use session::{cancel, status};
pub use start::start;

pub type Starts = crate::batches::Batches<batch::Start>;
