//! Measures the backlog in the database, where it shows even while the broker is down.

use std::time::Duration;

use onceword_contracts::Queue;
use onceword_service::Service;
use onceword_service::metrics::{self, label};
use onceword_store::outbox;

const INTERVAL: Duration = Duration::from_secs(2);

pub async fn watch(service: &Service) {
    let waiting = metrics::gauge("messages_waiting", "Messages that are not in a final state");
    let due = metrics::gauge("messages_due", "Waiting messages that are not put off until later");
    let oldest = metrics::gauge("oldest_waiting_age_seconds", "Age of the oldest waiting message");
    loop {
        for &queue in Queue::ALL {
            // The publishing loop reports an outage.
            if let Ok(backlog) =
                service.database.run("measure backlog", move |conn| outbox::backlog(conn, queue)).await
            {
                let labels = [label("queue", queue.as_str())];
                waiting.record(backlog.waiting as f64, &labels);
                due.record(backlog.due as f64, &labels);
                oldest.record(backlog.oldest_age_seconds, &labels);
            }
        }
        tokio::time::sleep(INTERVAL).await;
    }
}
