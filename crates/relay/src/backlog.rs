//! Measures the backlog in the database, where it shows even while the broker is down.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use onceword_contracts::{AppName, MessageState, Queue};
use onceword_instruments::metrics::{self, Gauge, app_label, label, reason_label};
use onceword_runtime::Service;
use onceword_store::{StoreError, outbox};

const INTERVAL: Duration = Duration::from_secs(2);
/// A long backlog is slow to count, and is counted less often.
const PAUSE_PER_WORK: u32 = 10;

pub async fn watch(service: &Service) {
    let waiting = metrics::gauge("messages_waiting", "Messages that are not in a final state");
    let due = metrics::gauge("messages_due", "Waiting messages that are not put off until later");
    let held = metrics::gauge("messages_held", "Waiting messages that a sender has put off");
    let oldest = metrics::gauge("oldest_waiting_age_seconds", "Age of the oldest waiting message");
    let overdue = metrics::gauge("longest_due_seconds", "The longest that a waiting message has been due");
    let database_up = metrics::gauge("database_up", "0 while the backlog cannot be measured");
    let read_only = metrics::gauge("database_read_only", "1 while the database answers but takes no writes");
    // A gauge keeps its last value, so a cause that has passed must be set to zero.
    let mut causes = HashSet::from([(MessageState::Queued, None), (MessageState::Unknown, None)]);
    let mut by_app = ByApp::new(service);
    loop {
        let began = Instant::now();
        for &queue in Queue::ALL {
            let measure = move |conn: &mut _| Ok((outbox::backlog(conn, queue)?, outbox::held(conn, queue)?));
            let measured = service.database.run("measure backlog", measure).await;
            database_up.record(f64::from(measured.is_ok()), &[]);
            read_only.record(
                f64::from(matches!(measured, Err(StoreError::ReadOnly(_) | StoreError::NoStandby))),
                &[],
            );
            // An error is not logged here, because the publishing loop already logs it.
            let Ok((backlog, groups)) = measured else { continue };
            let queue = label("queue", queue.as_str());
            let labels = std::slice::from_ref(&queue);
            waiting.record(backlog.waiting as f64, labels);
            due.record(backlog.due as f64, labels);
            oldest.record(backlog.oldest_age_seconds, labels);
            overdue.record(backlog.longest_due_seconds, labels);
            causes.extend(groups.iter().map(|group| (group.state, group.reason)));
            for &(state, reason) in &causes {
                let same = groups.iter().filter(|group| (group.state, group.reason) == (state, reason));
                let labels = [queue.clone(), label("state", state.as_str()), reason_label(reason)];
                held.record(same.map(|group| group.messages).sum::<i64>() as f64, &labels);
            }
        }
        by_app.measure(service).await;
        tokio::time::sleep((began.elapsed() * PAUSE_PER_WORK).clamp(INTERVAL, INTERVAL * 5)).await;
    }
}

/// Gauges of their own, because autoscalers read the others as one series for each queue.
struct ByApp {
    waiting: Gauge,
    oldest: Gauge,
    /// Each is set at every round, since a gauge keeps its last value.
    seen: HashSet<AppName>,
}

impl ByApp {
    fn new(service: &Service) -> Self {
        Self {
            waiting: metrics::gauge("app_messages_waiting", "An application's messages that are not final"),
            oldest: metrics::gauge(
                "app_oldest_waiting_age_seconds",
                "Age of an application's oldest waiting message",
            ),
            seen: service.settings.apps.iter().map(|app| app.name.clone()).collect(),
        }
    }

    async fn measure(&mut self, service: &Service) {
        let measure = |conn: &mut _| Ok((outbox::backlog_by_app(conn)?, onceword_store::now(conn)?));
        let Ok((backlogs, now)) = service.database.run("measure backlog", measure).await else { return };
        let backlogs = HashMap::<_, _>::from_iter(backlogs.iter().map(|backlog| (&backlog.app, backlog)));
        self.seen.extend(backlogs.keys().copied().cloned());
        for app in &self.seen {
            let (waiting, oldest) = backlogs.get(app).map_or((0, now), |it| (it.waiting, it.oldest));
            self.waiting.record(waiting as f64, &[app_label(app)]);
            self.oldest.record((now - oldest).as_seconds_f64().max(0.0), &[app_label(app)]);
        }
    }
}
