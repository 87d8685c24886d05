//! Takes one delivery through the steps that the rules give it. No database connection is held across a wait.

use std::collections::HashMap;
use std::sync::Arc;

use onceword_contracts::AppName;
use onceword_domain::message::Transition;
use onceword_domain::transitions::{Case, Rules, Step, Wait};
use onceword_instruments::trace;
use onceword_runtime::Outage;
use onceword_store::Result;
use onceword_store::messages::SaveOutcome;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::dispatch::Dispatcher;
use crate::ledger::{Ledger, Snapshot};
use crate::mailboxes::Mailboxes;
use crate::metrics::Metrics;
use crate::opener::Opener;
use crate::task::{AtWork, Task};

pub struct Courier {
    /// Each application's index in the scheduler, and its rules.
    pub apps: HashMap<AppName, (usize, Rules)>,
    pub ledger: Ledger,
    pub opener: Opener,
    pub mailboxes: Arc<Mailboxes>,
    pub dispatcher: Arc<Dispatcher>,
    pub at_work: Arc<AtWork>,
    pub metrics: Metrics,
    pub stopping: CancellationToken,
    /// A reload stops a courier too, but leaves it the time to record what it knows.
    pub exiting: CancellationToken,
}

pub enum Next {
    Done,
    /// The message has changed since the step was planned.
    PlanAgain,
}

impl Courier {
    /// When the service is stopping, a step that has not begun is left for another sender.
    pub async fn deliver(self: Arc<Self>, mut task: Task) {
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
    pub fn case<'a>(&'a self, snapshot: &'a Snapshot) -> Case<'a> {
        let Snapshot { row, avoided, .. } = snapshot;
        let (_, rules) = self.apps.get(&row.app).unwrap_or_else(|| &self.apps[&AppName::default()]);
        Case { rules, message: &row.message, now: snapshot.now(), jitter: rand::random(), avoided }
    }

    async fn load(&self, id: Uuid) -> Result<Option<Snapshot>> {
        self.ledger.load(id, self.dispatcher.read(|scheduler, now| scheduler.avoided(now))).await
    }

    async fn take_step(&self, task: &mut Task) -> Result<Next> {
        let Some(mut snapshot) = self.load(task.message_id).await? else { return Ok(Next::Done) };
        trace::name_app(&tracing::Span::current(), &snapshot.row.app);
        match self.case(&snapshot).plan() {
            Step::Nothing => {
                tracing::debug!(message_id = %task.message_id, "nothing to do");
                Ok(Next::Done)
            }
            Step::Write(transition) => self.save(&mut snapshot, transition).await,
            Step::Submit { providers } => self.submit(snapshot, providers, task).await,
            Step::LookUp { provider } => {
                task.leave_intake();
                // Boxed because it is large and rare, and would else be part of every delivery's task.
                Box::pin(self.look_up(snapshot, &self.dispatcher.outlets[provider])).await
            }
        }
    }

    async fn save(&self, snapshot: &mut Snapshot, transition: Transition) -> Result<Next> {
        let is_outdated = self.ledger.save(snapshot, transition).await? == SaveOutcome::Outdated;
        Ok(if is_outdated { Next::PlanAgain } else { Next::Done })
    }

    pub async fn wait(&self, mut snapshot: Snapshot, wait: Wait) -> Result<Next> {
        let (Wait::InLine(reason) | Wait::Alone(reason)) = wait;
        self.metrics.held(reason);
        let transition = self.case(&snapshot).wait(wait);
        self.save(&mut snapshot, transition).await
    }

    /// Writes what only this task knows, and brings `snapshot` up to date. It keeps trying until that is written or
    /// `write` has nothing to add, also after a lost race or during a database outage.
    pub async fn record(
        &self,
        snapshot: &mut Snapshot,
        write: impl Fn(Case) -> Option<Transition>,
    ) -> Result<()> {
        let mut outage = Outage::default();
        let mut is_current = true;
        loop {
            let written = async {
                if !std::mem::take(&mut is_current) {
                    let Some(current) = self.load(snapshot.row.message.id).await? else {
                        return Ok(Next::Done);
                    };
                    *snapshot = current;
                }
                let Some(transition) = write(self.case(snapshot)) else { return Ok(Next::Done) };
                self.save(snapshot, transition).await
            };
            match written.await {
                Ok(Next::Done) => return Ok(()),
                Ok(Next::PlanAgain) => {}
                Err(error) if self.exiting.is_cancelled() => return Err(error),
                Err(error) => outage.wait("recording an outcome", &error.into(), &self.exiting).await,
            }
        }
    }
}
