//! The one path of every mail but Onceword's own codes. A route parses its request into an [`Order`], and
//! [`Orders::place`] decides on it and writes it, in a batch with others.

mod batch;
mod draft;
mod limits;
mod order;
mod route;
mod used;

use std::sync::Arc;

use onceword_contracts::Queue;
use onceword_store::Database;

pub use self::order::{Lifetime, Mail, Order, Placed, Source, TypedMail};
pub use self::route::{kind_in, send};
pub use self::used::used;
use crate::batches::Batches;
use crate::failure::Result;

/// Recovery mail has batches of its own, so that it waits behind no other kind.
pub struct Orders {
    recovery: Batches<Order>,
    other: Batches<Order>,
}

impl Orders {
    pub fn spawn(database: &Database) -> Self {
        Self {
            recovery: Batches::spawn(database, "queue recovery mail"),
            other: Batches::spawn(database, "queue mail"),
        }
    }

    pub async fn place(&self, order: Order) -> Result<Placed> {
        let order = Arc::new(order);
        let Order { app, mail, .. } = &*order;
        // The limits read a mailbox's earlier mail of the kind, so no batch may hold two such orders.
        let subject = [mail.kind.as_str().as_bytes(), &app.index.mailbox(&mail.to.address)].concat();
        let _turn = app.contention.turn("queue mail", subject).await?;
        let batches = match mail.kind.queue() {
            Queue::Recovery => &self.recovery,
            Queue::Signup => &self.other,
        };
        let placed = batches.run(&order).await?;
        if let Placed::Queued { .. } = placed {
            app.metrics.queued(mail.kind);
        }
        Ok(placed)
    }
}
