//! Finds out which part is failing to move a message whose next step is due.

use std::time::{Duration, Instant};

use onceword_broker::{Broker, Inspection};
use onceword_explain::{Culprit, Stall};
use onceword_store::{Connection, outbox};
use uuid::Uuid;

use crate::operator::{Operator, block_on};

/// A healthy deployment takes a step in milliseconds, so a message that stands still this long is stuck.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(100);

/// `None` when the message is not due, or moves while it is watched.
pub fn find(operator: &Operator, conn: &mut Connection, message_id: Uuid) -> anyhow::Result<Option<Stall>> {
    let Some(first) = outbox::overdue(conn, message_id)? else { return Ok(None) };
    let began = Instant::now();
    let mut latest = first;
    while began.elapsed() < PATIENCE {
        std::thread::sleep(PAUSE);
        match outbox::overdue(conn, message_id)? {
            Some(still) if still.revision == first.revision => latest = still,
            _ => return Ok(None),
        }
    }
    let is_published = latest.published_at.is_some();
    let is_relay_at_work = latest.relay_seen_at > first.relay_seen_at;
    if !operator.settings.broker.is_set() {
        let culprit = match is_published {
            false if is_relay_at_work => Culprit::ServeBehind,
            _ => Culprit::ServeStopped { is_published },
        };
        return Ok(Some(Stall { since: latest.since, culprit }));
    }
    let Ok(broker) = Broker::from_settings(&operator.settings.broker) else {
        return Ok(Some(Stall { since: latest.since, culprit: Culprit::Unchecked { is_published } }));
    };
    let culprit = match block_on(broker.inspect(latest.queue)) {
        Err(error) => Culprit::BrokerDown(format!("{error:#}")),
        // Senders still take what is already in the queue.
        Ok(Inspection { alarm: Some(alarm), queue }) if !is_published || queue.waiting == 0 => {
            Culprit::BrokerAlarm(alarm.to_string())
        }
        Ok(_) if !is_published && is_relay_at_work => Culprit::RelayBehind,
        Ok(_) if !is_published => Culprit::RelayStopped,
        Ok(Inspection { queue, .. }) if queue.consumers == 0 => Culprit::NoSender,
        Ok(Inspection { queue, .. }) => {
            Culprit::SendersBehind { waiting: queue.waiting, consumers: queue.consumers }
        }
    };
    Ok(Some(Stall { since: latest.since, culprit }))
}
