//! Takes one delivery through the steps that the rules give it. No database connection is held across a wait.

use std::collections::HashMap;
use std::sync::Arc;

use onceword_contracts::{AppName, Reason};
use onceword_domain::message::Transition;
use onceword_domain::transitions::{Rules, Step};
use onceword_instruments::trace;
use onceword_runtime::Outage;
use onceword_store::Result;
use onceword_store::messages::SaveOutcome;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::dispatch::Dispatcher;
use crate::ledger::{Ledger, Snapshot};
use crate::metrics::Metrics;
use crate::opener::Opener;
use crate::task::{AtWork, Task};

pub struct Courier {
    /// Each application's index in the scheduler, and its rules.
    pub apps: HashMap<AppName, (usize, Rules)>,
    pub ledger: Ledger,
    pub opener: Opener,
    pub dispatcher: Arc<Dispatcher>,
    pub at_work: Arc<AtWork>,
    /// Tells that this sender has put a mail in line.
    pub joined_line: Notify,
    pub metrics: Metrics,
    pub stopping: CancellationToken,
}

pub enum Next {
    Done,
    /// The message has changed since the step was planned.
    PlanAgain,
}

impl From<SaveOutcome> for Next {
    fn from(outcome: SaveOutcome) -> Self {
        match outcome {
            SaveOutcome::Saved { .. } => Self::Done,
            SaveOutcome::Outdated => Self::PlanAgain,
        }
    }
}

impl Courier {
    /// When the service is stopping, a step that has not begun is left for another sender.
    pub async fn deliver(&self, mut task: Task) {
        task.begin(&self.at_work).await;
        let mut outage = Outage::default();
        while !self.stopping.is_cancelled() {
            match self.take_step(&mut task).await {
                Ok(Next::Done) => {
                    self.ledger.forget(task.message_id);
                    return task.acknowledge();
                }
                Ok(Next::PlanAgain) => {}
                Err(error) => outage.wait("delivering", &error.into(), &self.stopping).await,
            }
        }
        task.give_back().await;
    }

    /// Mail of an application that the settings lack is held, and needs rules only to wait and to end.
    pub fn rules(&self, snapshot: &Snapshot) -> &Rules {
        &self.apps.get(&snapshot.row.app).unwrap_or_else(|| &self.apps[&AppName::default()]).1
    }

    pub async fn load(&self, id: Uuid) -> Result<Option<Snapshot>> {
        let mut snapshot = self.ledger.load(id).await?;
        snapshot
            .iter_mut()
            .for_each(|it| it.avoided = self.dispatcher.read(|scheduler, now| scheduler.avoided(now)));
        Ok(snapshot)
    }

    async fn take_step(&self, task: &mut Task) -> Result<Next> {
        let Some(mut snapshot) = self.load(task.message_id).await? else { return Ok(Next::Done) };
        trace::name_app(&tracing::Span::current(), &snapshot.row.app);
        match self.rules(&snapshot).plan(&snapshot.row.message, snapshot.moment()) {
            Step::Nothing => {
                tracing::debug!(message_id = %task.message_id, "nothing to do");
                Ok(Next::Done)
            }
            Step::Write(transition) => self.ledger.save(&mut snapshot, transition).await.map(Next::from),
            Step::Submit { providers } => self.submit(snapshot, providers, task).await,
            Step::LookUp { provider } => {
                task.leave_intake();
                // Boxed because it is large and rare, and would else be part of every delivery's task.
                Box::pin(self.look_up(snapshot, &self.dispatcher.outlets[provider])).await
            }
        }
    }

    pub async fn hold(&self, mut snapshot: Snapshot, reason: Reason) -> Result<Next> {
        let transition = self.rules(&snapshot).hold(&snapshot.row.message, reason, snapshot.moment());
        self.metrics.held(reason);
        self.ledger.save(&mut snapshot, transition).await.map(Next::from)
    }

    pub async fn put_in_line(&self, mut snapshot: Snapshot, reason: Reason) -> Result<Next> {
        let transition = self.rules(&snapshot).put_in_line(&snapshot.row.message, reason, snapshot.moment());
        self.metrics.held(reason);
        let outcome = self.ledger.save(&mut snapshot, transition).await?;
        self.joined_line.notify_one();
        Ok(outcome.into())
    }

    /// Writes what a provider said. No other task has heard it, so this one keeps trying until it is written,
    /// also after a lost race or during a database outage.
    pub async fn record(
        &self,
        snapshot: Snapshot,
        transition_for: impl Fn(&Snapshot) -> Option<Transition>,
    ) -> Result<Next> {
        let id = snapshot.row.message.id;
        let mut known = Some(snapshot);
        let mut outage = Outage::default();
        loop {
            let written = async {
                let current = match known.take() {
                    Some(snapshot) => Some(snapshot),
                    None => self.load(id).await?,
                };
                match current.and_then(|snapshot| Some((transition_for(&snapshot)?, snapshot))) {
                    Some((transition, mut snapshot)) => {
                        self.ledger.save(&mut snapshot, transition).await.map(Next::from)
                    }
                    None => Ok(Next::Done),
                }
            };
            match written.await {
                Ok(Next::Done) => return Ok(Next::Done),
                Ok(Next::PlanAgain) => {}
                Err(error) if self.stopping.is_cancelled() => return Err(error),
                Err(error) => outage.wait("recording an outcome", &error.into(), &self.stopping).await,
            }
        }
    }
}
