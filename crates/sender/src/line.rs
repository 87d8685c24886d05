//! Calls mail from the line whenever a provider can take some. Applications take turns, and of each the newest
//! mail goes first: when not all mail can go, the person who asked last is the one who is still looking at the page.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use onceword_contracts::{AppName, Queue};
use onceword_domain::doubt::Trust;
use onceword_instruments::trace;
use onceword_store::line::{self, ProviderRoom};
use onceword_store::outbox::DueMessage;
use onceword_store::{Database, Result, doubts};
use tokio_util::task::TaskTracker;
use tracing::Instrument;
use uuid::Uuid;

use crate::courier::Courier;
use crate::fairness::Fairness;
use crate::task::{INTAKE, Task};

/// Shorter than the time for which the line books turns ahead, so that no turn at a provider goes unused.
const PAUSE: Duration = Duration::from_millis(200);
/// An empty line is looked at this often, and at once when this sender puts a mail in it.
const IDLE_PAUSE: Duration = Duration::from_secs(2);
/// A long line of mail that no provider can take is slow to read, and is read less often.
const PAUSE_PER_WORK: u32 = 5;
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// One mail whose row is locked must not keep the rest of the line from being called.
const LONGEST_HAND_OVER: Duration = Duration::from_millis(500);

pub struct Line {
    pub queue: Queue,
    pub database: Database,
    pub courier: Arc<Courier>,
    pub tasks: TaskTracker,
    /// The called mail that this sender is still working on.
    pub at_work: Arc<Mutex<HashSet<Uuid>>>,
}

/// An application whose mail may go to a provider, once it is this old.
struct Caller<'a> {
    app: &'a AppName,
    trust: Trust,
    older_than: Duration,
    is_passed_over: bool,
    /// `false` once the provider had room for more of its mail than the line held.
    wants_room: bool,
}

/// Whether a round of calls took any mail out of the line.
enum Round {
    Moved,
    /// A healthy provider has all its calls in flight.
    NoFreeSlot,
    StoodStill,
}

impl Line {
    /// Runs until it is dropped.
    pub async fn serve(&self) {
        loop {
            let began = Instant::now();
            let queue = self.queue;
            // An error is not logged here, because the tasks that deliver mail already log it.
            let in_line = self.database.run("look at line", move |conn| line::apps(conn, queue)).await;
            let round = match in_line
                .inspect(|apps| self.fairness().keep_crowded_only(|app| apps.contains(app)))
            {
                Ok(apps) if apps.is_empty() => {
                    _ = tokio::time::timeout(IDLE_PAUSE, self.courier.joined_line[queue as usize].notified())
                        .await;
                    continue;
                }
                Ok(apps) => self.call_for_each_provider(&apps).await.unwrap_or(Round::StoodStill),
                Err(_) => Round::StoodStill,
            };
            let pause = (began.elapsed() * PAUSE_PER_WORK).clamp(PAUSE, LONGEST_PAUSE);
            match round {
                Round::Moved => {}
                // With few slots, as for SMTP, a whole pause would leave them empty most of the time.
                Round::NoFreeSlot => {
                    _ = tokio::time::timeout(pause, self.courier.routes.call_ended[queue as usize].notified())
                        .await
                }
                // Of varying length, so that one queue's line does not always look just after the other's.
                Round::StoodStill => tokio::time::sleep(pause.mul_f64(rand::random_range(0.5..1.5))).await,
            }
        }
    }

    fn fairness(&self) -> &Fairness {
        &self.courier.fairness[self.queue as usize]
    }

    async fn call_for_each_provider(&self, apps: &[AppName]) -> Result<Round> {
        let queue = self.queue;
        let routes = self.courier.routes.all();
        let mut has_moved = false;
        let mut is_full = false;
        let mut callers = self.callers_by_provider(apps).await?;
        for (provider, (route, callers)) in routes.iter().zip(&mut callers).enumerate() {
            let Some(trust) = callers.iter().map(|caller| caller.trust).min() else { continue };
            let mut room = INTAKE.min(route.gate().room(queue, trust, Instant::now()));
            is_full |= room == 0 && trust == Trust::Trusted && route.gate().circuit().cause().is_none();
            if let Some(pacer) = route.pacer.as_ref().filter(|_| room > 0) {
                room = room.min(pacer.free_turns(queue).await?);
            }
            if room > 0 {
                has_moved |= self.hand_over(self.share_out(provider, callers, room).await?).await;
            }
        }
        // What is left of an application that every provider had room for waits for something else than room.
        let wants_room =
            HashSet::<_>::from_iter(callers.iter().flatten().filter(|it| it.wants_room).map(|it| it.app));
        self.fairness().keep_crowded_only(|app| wants_room.contains(app) || !apps.contains(app));
        Ok(match (has_moved, is_full) {
            (true, _) => Round::Moved,
            (false, true) => Round::NoFreeSlot,
            (false, false) => Round::StoodStill,
        })
    }

    async fn callers_by_provider<'a>(&self, apps: &'a [AppName]) -> Result<Vec<Vec<Caller<'a>>>> {
        let Courier { routes, settings, fairness, .. } = &*self.courier;
        let queue = self.queue;
        let read = |conn: &mut _| Ok((doubts::all(conn)?, onceword_store::now(conn)?));
        let (doubts, now) = self.database.run("read doubts", read).await?;
        let is_working = |provider: usize| routes.all()[provider].gate().circuit().is_working(Instant::now());
        let mut callers = Vec::from_iter(routes.all().iter().map(|_| Vec::new()));
        for app in apps {
            // Among several applications both lines book turns equally far ahead, so recovery is put first here.
            let yields_to_recovery = queue == Queue::Signup
                && settings.apps.are_several()
                && fairness[Queue::Recovery as usize].is_crowded(app);
            for (choice, older_than) in self.courier.rules_for(app).line_calls(&doubts, now, is_working) {
                let is_passed_over = yields_to_recovery && routes.all()[choice.provider].pacer.is_some();
                callers[choice.provider].push(Caller {
                    app,
                    trust: choice.trust,
                    older_than,
                    is_passed_over,
                    wants_room: true,
                });
            }
        }
        Ok(callers)
    }

    /// Gives each application an equal part of `room`. What one leaves goes to those after it.
    async fn share_out(
        &self,
        provider: usize,
        callers: &mut [Caller<'_>],
        room: usize,
    ) -> Result<Vec<DueMessage>> {
        let queue = self.queue;
        let route = &self.courier.routes.all()[provider];
        let paused = route.gate().paused_domains(Instant::now());
        // Reading a long line of which no mail can go would slow the round for the others.
        let mut callers = Vec::from_iter(
            callers.iter_mut().filter(|it| !it.is_passed_over && !self.has_only(it.app, &paused)),
        );
        self.fairness().order_by_turn(provider, &mut callers, |caller| caller.app);
        let count = callers.len();
        let mut called = Vec::new();
        for (before, caller) in callers.into_iter().enumerate() {
            let limit = (room - called.len()).div_ceil(count - before);
            if limit == 0 {
                break;
            }
            let provider_room = ProviderRoom {
                provider: route.terms.name.clone(),
                app: caller.app.clone(),
                except_domains: paused.clone(),
                older_than: caller.older_than,
                limit,
            };
            let own = self
                .database
                .run("call from line", move |conn| line::call(conn, queue, &provider_room))
                .await?;
            caller.wants_room = own.len() == limit;
            if !own.is_empty() {
                self.fairness().served(provider, caller.app);
            }
            called.extend(own);
        }
        Ok(called)
    }

    /// Whether the application sends from none but these domains.
    fn has_only(&self, app: &AppName, domains: &[String]) -> bool {
        let own = self.courier.settings.apps.get(app).map_or(&[][..], |app| &app.identity.sender_domains);
        !own.is_empty() && own.iter().all(|own| domains.iter().any(|domain| domain == own.as_str()))
    }

    /// Returns once each mail has its slot or is back in line, so that the next count of room is right.
    /// `true` if any mail has left the line.
    async fn hand_over(&self, called: Vec<DueMessage>) -> bool {
        let start = |DueMessage { message_id, app, traceparent }| {
            let span = tracing::info_span!(parent: None, "call from line", messaging.message.id = %message_id, onceword.app = app.as_str());
            trace::continue_trace(&span, traceparent.as_deref());
            let courier = self.courier.clone();
            let at_work = self.at_work.clone();
            let (task, is_back) = Task::from_line(message_id);
            self.tasks.spawn(async move {
                courier.deliver(task).instrument(span).await;
                at_work.lock().unwrap().remove(&message_id);
            });
            is_back
        };
        let new = called.into_iter().filter(|due| self.at_work.lock().unwrap().insert(due.message_id));
        let handed_over = join_all(Vec::from_iter(new.map(start)));
        let reports = tokio::time::timeout(LONGEST_HAND_OVER, handed_over).await;
        reports.map_or(true, |reports| reports.iter().any(|is_back| is_back.is_err()))
    }
}
