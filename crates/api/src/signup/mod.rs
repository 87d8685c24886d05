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
mod steps;

pub use confirm::confirm;
pub use redeem::redeem;
pub use resend::resend;
pub use session::{cancel, status};
pub use start::start;

use crate::batches::Batches;

pub type Starts = Batches<batch::Start>;
pub type Confirms = Batches<steps::OnSignup<confirm::Confirm>>;
pub type Redeems = Batches<steps::OnSignup<redeem::Redeem>>;
