//! Fetches mail from the line in the database, as much as the scheduler asks for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use onceword_contracts::{AppName, Queue};
use onceword_domain::schedule::QUEUES_BY_URGENCY;
use onceword_instruments::trace;
use onceword_store::outbox::DueMessage;
use onceword_store::{Database, Result, line};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout, timeout_at};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::courier::Courier;
use crate::task::{INTAKE, Task};

/// How often it asks which applications have mail in line. A locked mail holds up the others for no longer.
const ROUND: Duration = Duration::from_millis(250);
/// An empty line is looked at this often, and at once when this sender puts a mail in it.
const IDLE_PAUSE: Duration = Duration::from_secs(2);

pub struct Line {
    pub database: Database,
    pub courier: Arc<Courier>,
    pub tasks: TaskTracker,
}

impl Line {
    /// Runs until it is dropped.
    pub async fn serve(&self) {
        loop {
            // An error is not logged here, because the tasks that deliver mail already log it.
            if self.round().await.is_err() {
                sleep(ROUND).await;
            }
        }
    }

    async fn round(&self) -> Result<()> {
        let Courier { dispatcher, joined_line, .. } = &*self.courier;
        let look = |conn: &mut _| {
            let mut lanes = Vec::new();
            for queue in QUEUES_BY_URGENCY {
                lanes.extend(line::apps(conn, queue)?.into_iter().map(|app| (app, queue)));
            }
            Ok(lanes)
        };
        let mut lanes = self.database.run("look at line", look).await?;
        if lanes.is_empty() {
            _ = timeout(IDLE_PAUSE, joined_line.notified()).await;
            return Ok(());
        }
        let ends_at = Instant::now() + ROUND;
        while Instant::now() < ends_at {
            let mut called = Vec::new();
            for lane in std::mem::take(&mut lanes) {
                let yields_to_recovery = lanes.contains(&(lane.0.clone(), Queue::Recovery));
                let may_have_more = yields_to_recovery || self.call(&lane, &mut called).await?;
                lanes.extend(may_have_more.then_some(lane));
            }
            if called.is_empty() {
                _ = timeout_at(ends_at.into(), dispatcher.wants_mail.notified()).await;
            } else {
                self.hand_over(called).await;
            }
        }
        Ok(())
    }

    /// `false` once the line has given less than was wanted.
    async fn call(&self, (app, queue): &(AppName, Queue), called: &mut Vec<DueMessage>) -> Result<bool> {
        let Courier { apps, dispatcher, .. } = &*self.courier;
        let Some(&(index, _)) = apps.get(app) else { return Ok(false) };
        let wanted = dispatcher.read(|scheduler, now| scheduler.wanted_from_line(index, *queue, now));
        let Some((limit, except)) = wanted else { return Ok(true) };
        let app = app.clone();
        let queue = *queue;
        let own = self
            .database
            .run("call from line", move |conn| line::call(conn, queue, &app, limit, except))
            .await?;
        let is_full = own.len() == limit;
        called.extend(own);
        Ok(is_full)
    }

    /// Returns once the scheduler has each mail, so that its next count is right.
    async fn hand_over(&self, called: Vec<DueMessage>) {
        let intake = Arc::new(Semaphore::new(INTAKE));
        for DueMessage { message_id, app, traceparent } in called {
            let Ok(permit) = intake.clone().acquire_owned().await else { return };
            let span = tracing::info_span!(parent: None, "call from line", messaging.message.id = %message_id, onceword.app = app.as_str());
            trace::continue_trace(&span, traceparent.as_deref());
            let courier = self.courier.clone();
            self.tasks.spawn(async move {
                courier.deliver(Task::new(message_id, permit, None)).instrument(span).await
            });
        }
        _ = timeout(ROUND, intake.acquire_many(INTAKE as u32)).await;
    }
}
