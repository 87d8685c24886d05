//! Fetches mail from the line in the database, as much as the scheduler asks for.

use std::sync::Arc;

use onceword_contracts::{AppName, Queue};
use onceword_instruments::trace;
use onceword_store::outbox::DueMessage;
use onceword_store::{Result, line};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::courier::Courier;
use crate::dispatch::ROUND;
use crate::task::{INTAKE, Task};

impl Courier {
    /// Runs until it is dropped.
    pub async fn serve_line(self: &Arc<Self>, tasks: &TaskTracker) {
        loop {
            // An error is not logged here, because the tasks that deliver mail already log it.
            _ = tokio::join!(self.round(tasks), sleep(ROUND));
        }
    }

    /// A locked mail holds up the others for one round at most.
    async fn round(self: &Arc<Self>, tasks: &TaskTracker) -> Result<()> {
        let mut lanes = self.dispatcher.database.run("look at line", line::lanes).await?;
        let ends_at = Instant::now() + ROUND;
        while !lanes.is_empty() && Instant::now() < ends_at {
            let mut called = Vec::new();
            for lane in std::mem::take(&mut lanes) {
                let yields_to_recovery = lanes.contains(&(lane.0.clone(), Queue::Recovery));
                let may_have_more = yields_to_recovery || self.fetch(&lane, &mut called).await?;
                lanes.extend(may_have_more.then_some(lane));
            }
            if called.is_empty() {
                _ = timeout_at(ends_at, self.dispatcher.wants_mail.notified()).await;
            } else {
                self.hand_over(called, tasks).await;
            }
        }
        Ok(())
    }

    /// `false` once the line has given less than was wanted.
    async fn fetch(&self, lane: &(AppName, Queue), called: &mut Vec<DueMessage>) -> Result<bool> {
        let Courier { apps, dispatcher, .. } = self;
        let Some(&(app, _)) = apps.get(&lane.0) else { return Ok(false) };
        let wanted = dispatcher.read(|scheduler, now| scheduler.wanted_from_line(app, lane.1, now));
        let Some((limit, except)) = wanted else { return Ok(true) };
        let lane = lane.clone();
        let call = move |conn: &mut _| line::call(conn, &lane, limit, except);
        let own = dispatcher.database.run("call from line", call).await?;
        let is_full = own.len() == limit;
        called.extend(own);
        Ok(is_full)
    }

    /// Returns once the scheduler has each mail, so that its next count is right.
    async fn hand_over(self: &Arc<Self>, called: Vec<DueMessage>, tasks: &TaskTracker) {
        let intake = Arc::new(Semaphore::new(INTAKE));
        for DueMessage { message_id, app, traceparent } in called {
            let Ok(permit) = intake.clone().acquire_owned().await else { return };
            let span = tracing::info_span!(
                parent: None, "call from line", messaging.message.id = %message_id, onceword.app = app.as_str()
            );
            trace::continue_trace(&span, traceparent.as_deref());
            let task = Task::new(message_id, permit, None);
            tasks.spawn(self.clone().deliver(task).instrument(span));
        }
        _ = timeout(ROUND, intake.acquire_many(INTAKE as u32)).await;
    }
}
