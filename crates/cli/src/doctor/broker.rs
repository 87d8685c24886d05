//! The check of the broker.

use anyhow::bail;
use onceword_broker::{Alarm, Broker, QueueState};
use onceword_contracts::Queue;
use onceword_settings::Settings;

use super::{Outcome, Status, ok};

/// Asks every node, because the services would pass over a dead one without a word.
pub async fn check(settings: &Settings) -> Outcome {
    if !settings.broker.is_set() {
        let why = "broker.url is not set: `onceword serve` needs none, and the three separate services do";
        return Ok((Status::Skipped, why.into()));
    }
    let nodes = Vec::from_iter(
        Broker::from_settings(&settings.broker)?.each_node().map(|node| tokio::spawn(ask(node))),
    );
    let count = nodes.len();
    let mut answers = Vec::new();
    let mut faults = Vec::new();
    for (number, node) in (1..).zip(nodes) {
        match node.await? {
            Ok(answer) => answers.push(answer),
            Err(error) if count == 1 => return Err(error),
            Err(error) => faults.push(format!("node {number} of broker.url: {error:#}")),
        }
    }
    if let Some(alarm) = answers.iter().find_map(|answer| answer.alarm.as_ref()) {
        bail!("{alarm}; no mail leaves until it has more memory or disk");
    }
    let Some(NodeReply { queues, is_served, .. }) = answers.first() else { bail!(faults.join("; ")) };
    faults.extend((!is_served).then(|| "no sender is consuming".into()));
    if faults.is_empty() {
        ok(queues)
    } else {
        Ok((Status::Warning, format!("{}; {queues}", faults.join("; "))))
    }
}

struct NodeReply {
    queues: String,
    is_served: bool,
    alarm: Option<Alarm>,
}

async fn ask(node: Broker) -> anyhow::Result<NodeReply> {
    let mut queues = Vec::new();
    let mut is_served = true;
    let mut alarm = None;
    for &queue in Queue::ALL {
        let found = node.inspect(queue).await?;
        let QueueState { waiting, consumers } = found.queue;
        queues.push(format!("{}: {waiting} waiting, {consumers} consuming", queue.broker_name()));
        is_served &= consumers > 0;
        alarm = alarm.or(found.alarm);
    }
    Ok(NodeReply { queues: queues.join("; "), is_served, alarm })
}
