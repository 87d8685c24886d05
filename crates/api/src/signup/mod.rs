//! Signup verification. [`rules`] are pure, [`batch`] and [`steps`] are transactions, and most other modules are a route.

mod batch;
mod cancel;
mod confirm;
mod details;
mod guards;
mod redeem;
mod resend;
mod rules;
mod start;
mod status;
mod steps;

pub use cancel::cancel;
pub use confirm::confirm;
use onceword_store::Database;
pub use redeem::redeem;
pub use resend::resend;
pub use start::start;
pub use status::status;

use self::steps::OnSignup;
use crate::batches::Batches;

/// Each route's batches.
pub struct Signups {
    starts: Batches<batch::Start>,
    statuses: status::Statuses,
    resends: Batches<OnSignup<resend::Resend>>,
    confirms: Batches<OnSignup<confirm::Confirm>>,
    redeems: Batches<OnSignup<redeem::Redeem>>,
    cancels: Batches<OnSignup<cancel::Cancel>>,
}

impl Signups {
    pub fn spawn(database: &Database) -> Self {
        Self {
            starts: Batches::spawn(database, "start signup"),
            statuses: status::spawn(database),
            resends: Batches::spawn(database, "resend code"),
            confirms: Batches::spawn(database, "confirm code"),
            redeems: Batches::spawn(database, "redeem proof"),
            cancels: Batches::spawn(database, "cancel signup"),
        }
    }
}
