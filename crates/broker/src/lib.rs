//! The broker is only a doorbell: PostgreSQL knows what must be sent, and what is lost here is
//! published again. A link that fails is dropped and built anew, never repaired.

mod consumer;
mod link;
mod publisher;

pub use consumer::{Consumer, Receipt};
pub use link::{Broker, QueueState};
pub use publisher::Publisher;
