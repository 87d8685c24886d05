//! The work on one message, and the acknowledgement that the broker or the line expects for it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use onceword_broker::Receipt;
use tokio::sync::{Notify, OwnedSemaphorePermit};
use uuid::Uuid;

/// Mails of one queue that are being loaded, rendered and claimed at once. Further ones wait as envelopes
/// or in line, so only a slow provider makes the sender hold many mails and connections.
pub const INTAKE: usize = 128;

pub struct Task {
    pub message_id: Uuid,
    /// It was called from the line, and did not come from the broker.
    pub is_called: bool,
    /// The providers that had no connection for it.
    pub passed_over: Vec<usize>,
    intake: Option<OwnedSemaphorePermit>,
    receipt: Option<Receipt>,
    at_work: Option<Arc<AtWork>>,
}

impl Task {
    /// Without a receipt, it was called from the line.
    pub fn new(message_id: Uuid, intake: OwnedSemaphorePermit, receipt: Option<Receipt>) -> Self {
        let is_called = receipt.is_none();
        Self { message_id, is_called, passed_over: Vec::new(), intake: Some(intake), receipt, at_work: None }
    }

    /// Waits for any other task that has the message and has not claimed it.
    pub async fn begin(&mut self, at_work: &Arc<AtWork>) {
        loop {
            let ended = at_work.ended.notified();
            if at_work.messages.lock().unwrap().insert(self.message_id) {
                self.at_work = Some(at_work.clone());
                return;
            }
            self.leave_intake();
            ended.await;
        }
    }

    fn end(&mut self) {
        if let Some(at_work) = self.at_work.take() {
            at_work.messages.lock().unwrap().remove(&self.message_id);
            at_work.ended.notify_waiters();
        }
    }

    /// Lets the next mail be prepared. It comes before any wait for a provider.
    pub fn leave_intake(&mut self) {
        self.intake = None;
    }

    /// Call it once the database can bring the message back without the broker. Further calls do nothing.
    pub fn acknowledge(&mut self) {
        self.end();
        if let Some(receipt) = self.receipt.take() {
            receipt.ack();
        }
    }

    /// Leaves the delivery to another sender.
    pub async fn give_back(mut self) {
        self.end();
        if let Some(receipt) = self.receipt {
            receipt.give_back().await;
        }
    }
}

/// Until a message is claimed, nothing in the database shows that a task has it. It may be delivered again
/// meanwhile, and must not take a second connection.
#[derive(Default)]
pub struct AtWork {
    messages: Mutex<HashSet<Uuid>>,
    ended: Notify,
}
