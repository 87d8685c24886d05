//! The rules that several programs must agree on, and their types. Nothing here knows a database or a network.

mod blocked_domains;
mod request_content;
mod suppression;

pub mod arrival;
pub mod health;
pub mod mailboxes;
pub mod message;
pub mod quotas;
pub mod schedule;
pub mod transitions;

pub use blocked_domains::BlockedDomains;
pub use request_content::RequestContent;
pub use suppression::{Importance, suppression_after};
