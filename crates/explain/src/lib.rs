//! Says what became of the mail for an address or id. Nothing here holds a code, a link or a whole address.

mod arrival;
mod asker;
mod case;
mod customer;
mod mail;
mod proxy_faults;
mod refusal;
mod stall;

pub mod every_app;
pub mod reports;
pub mod timeline;
pub mod verdict;

use onceword_contracts::Timestamp;

pub use arrival::describe_trouble;
pub use case::{Case, looks_like_address};
pub use proxy_faults::proxy_faults;
pub use stall::{Culprit, Stall};

pub fn show_time(time: Timestamp) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}
