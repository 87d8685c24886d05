//! The doorbell by which a relay tells a sender that a message is due: RabbitMQ, or a channel in the process.
//! PostgreSQL knows what must be sent, so what is lost here is published again.

mod channel;
mod consumer;
mod doorbell;
mod publisher;
mod rabbitmq;

pub use channel::Channel;
pub use consumer::{Consumer, Receipt};
pub use doorbell::Doorbell;
pub use publisher::Publisher;
pub use rabbitmq::{Alarm, Broker, Inspection, QueueState};
