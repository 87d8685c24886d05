//! How the api's new mail reaches a sender. As a rule the relay finds it in the outbox, and the sender reads it back.
//! Within one process both steps are skipped while the sender keeps up. The rows are written either way, so a mail that
//! is lost on the shortcut is rescued like any other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use onceword_contracts::Queue;
use uuid::Uuid;

use super::enqueue::enqueue;
use super::{Loaded, NewMessage};
use crate::outbox::{self, DueMessage};
use crate::{Connection, Result};

/// An older copy may have missed a suppression, or a step of the clock. Any other change voids the sender's claim.
const COPY_LASTS: Duration = Duration::from_secs(1);

/// A relay in the api's process.
pub trait NearbyRelay: Send + Sync {
    /// Whether it would publish new mail at once.
    fn has_room(&self, queue: Queue) -> bool;

    /// `false` if it has stopped.
    fn publish(&self, queue: Queue, due: &[DueMessage]) -> bool;

    /// Makes it look at the outbox now.
    fn nudge(&self, queue: Queue);
}

/// What the services of one process share. By default they are apart, and it does nothing.
#[derive(Clone, Default)]
pub struct Shortcut {
    relay: Option<Arc<dyn NearbyRelay>>,
    /// One for each id in the doorbell at most.
    copies: Arc<Mutex<HashMap<Uuid, (Loaded, Instant)>>>,
}

impl Shortcut {
    pub fn through(relay: impl NearbyRelay + 'static) -> Self {
        Self { relay: Some(Arc::new(relay)), ..Self::default() }
    }

    /// Call it before the transaction begins.
    pub fn outgoing(&self) -> Outgoing<'_> {
        Outgoing { shortcut: self, began: Instant::now(), queues: Default::default() }
    }

    /// The message as it was committed a moment ago, and a time before the database's clock was read for it.
    pub fn take_copy(&self, id: Uuid) -> Option<(Loaded, Instant)> {
        self.copies.lock().unwrap().remove(&id).filter(|(_, began)| began.elapsed() < COPY_LASTS)
    }
}

/// The new mail of one transaction.
pub struct Outgoing<'a> {
    shortcut: &'a Shortcut,
    began: Instant,
    queues: [Written; Queue::ALL.len()],
}

#[derive(Default)]
struct Written {
    direct: Vec<NewMessage>,
    is_any_left_to_relay: bool,
}

impl Outgoing<'_> {
    /// `stays` is true of a message that this transaction goes on to change. Costs nothing if there is none.
    pub fn enqueue(
        &mut self,
        conn: &mut Connection,
        messages: Vec<NewMessage>,
        stays: impl Fn(Uuid) -> bool,
    ) -> Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        let with_room = |relay: &Arc<dyn NearbyRelay>| {
            Vec::from_iter(Queue::ALL.iter().filter(|it| relay.has_room(**it)))
        };
        let with_room = self.shortcut.relay.as_ref().map(with_room).unwrap_or_default();
        let is_direct =
            |it: &NewMessage| with_room.contains(&&it.kind.queue()) && it.turn.is_none() && !stays(it.id);
        let direct = enqueue(conn, &messages, &Vec::from_iter(messages.iter().map(is_direct)))?;
        for message in messages {
            let written = &mut self.queues[message.kind.queue() as usize];
            match direct.contains(&message.id) {
                true => written.direct.push(message),
                false => written.is_any_left_to_relay = true,
            }
        }
        Ok(())
    }

    /// Call it after the transaction, even one whose commit may have lost only its answer. The sender then reads what
    /// is there.
    pub fn publish(self, conn: &mut Connection, is_committed: bool) {
        let Shortcut { relay: Some(relay), copies } = self.shortcut else { return };
        for (&queue, Written { mut direct, is_any_left_to_relay }) in Queue::ALL.iter().zip(self.queues) {
            let due = Vec::from_iter(direct.iter_mut().map(|message| DueMessage {
                message_id: message.id,
                app: message.app.clone(),
                traceparent: message.traceparent.take(),
            }));
            if is_committed {
                copies
                    .lock()
                    .unwrap()
                    .extend(direct.into_iter().map(|it| (it.id, (it.into_loaded(), self.began))));
            }
            if !due.is_empty() && !relay.publish(queue, &due) {
                // If this fails, the rescue sweep publishes these rows.
                _ = outbox::unclaim(conn, due.iter().map(|it| it.message_id).collect());
            }
            if is_any_left_to_relay {
                relay.nudge(queue);
            }
        }
    }
}
