//! Runs the scheduler: it gives it the time and the provider's turns, and passes each decision to its mail's task.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::future::join_all;
use onceword_contracts::{Reason, SubmitOutcome};
use onceword_domain::health::Limits;
use onceword_domain::schedule::{Call, Decision, Heard, Mail, Route, Scheduler};
use onceword_domain::transitions::ProviderTerms;
use onceword_providers::{Provider, Submitted};
use onceword_runtime::Service;
use onceword_settings::AppSettings;
use onceword_store::{Database, Result, paces};
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::{sleep, timeout};

pub const TICK: Duration = Duration::from_millis(50);
/// Searches are rate-limited far below sends.
const LOOKUPS_AT_ONCE: usize = 16;

pub struct Outlet {
    pub terms: ProviderTerms,
    pub provider: Provider,
    pub lookups: Semaphore,
    /// The time between turns, at a provider with a rate.
    pub spacing: Option<Duration>,
}

pub struct Dispatcher {
    /// By priority.
    pub outlets: Vec<Outlet>,
    scheduler: Mutex<Scheduler<oneshot::Sender<Answer>>>,
    /// Tells that a mail may need a turn.
    arrived: Notify,
    /// Tells that the line may have mail to give.
    pub wants_mail: Notify,
    database: Database,
}

/// A [`Decision`], whose call cannot be forgotten.
#[expect(clippy::large_enum_variant, reason = "most answers are to go")]
pub enum Answer {
    Go(Slot),
    JoinLine(Reason),
    PutOff(Reason),
}

impl Dispatcher {
    /// Applications have the index of their place in the settings.
    pub async fn new(Service { settings, database, .. }: &Service) -> anyhow::Result<Arc<Self>> {
        let mut tables = Vec::from_iter(&settings.providers);
        ensure!(!tables.is_empty(), "a table providers.NAME is required: the sender has nowhere to send");
        tables.sort_by_key(|(_, table)| table.priority);
        let mut outlets = Vec::new();
        let mut routes = Vec::new();
        for (name, table) in tables {
            let provider = Provider::new(name, table).await?;
            let spacing = table.max_per_second.map(|rate| Duration::from_secs_f64(rate.recip()));
            let mut route = Route::new(settings.sender.concurrency.into(), spacing, Instant::now());
            route.most_calls = provider.most_calls_at_once().unwrap_or(usize::MAX);
            routes.push(route);
            let terms = ProviderTerms {
                name: name.clone(),
                timeout: table.timeout,
                reconciliation: provider.reconciliation(),
                settle_time: provider.settle_time(),
                on_not_found: table.on_not_found,
                fail_over_unknown_after: table.fail_over_unknown_after,
            };
            outlets.push(Outlet { terms, provider, lookups: Semaphore::new(LOOKUPS_AT_ONCE), spacing });
        }
        let usable = |app: &AppSettings| {
            (0..outlets.len()).filter(|&at| app.may_use(&outlets[at].terms.name)).collect()
        };
        let limits = Limits {
            threshold: settings.sender.circuit_threshold,
            cooldown: settings.sender.circuit_cooldown,
        };
        let scheduler =
            Mutex::new(Scheduler::new(routes, settings.apps.iter().map(usable).collect(), limits));
        let database = database.clone();
        Ok(Arc::new(Self { outlets, scheduler, arrived: Notify::new(), wants_mail: Notify::new(), database }))
    }

    pub fn read<T>(&self, read: impl FnOnce(&Scheduler<oneshot::Sender<Answer>>, Instant) -> T) -> T {
        read(&self.scheduler.lock().unwrap(), Instant::now())
    }

    /// Changes the scheduler, and carries out what it then decides.
    pub fn change<T>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Scheduler<oneshot::Sender<Answer>>, Instant) -> T,
    ) -> T {
        let mut scheduler = self.scheduler.lock().unwrap();
        let now = Instant::now();
        let result = change(&mut scheduler, now);
        let decisions = scheduler.decide(now);
        // A slot that nobody waits for any more comes back here when it is dropped.
        drop(scheduler);
        for (task, decision) in decisions {
            self.wants_mail.notify_one();
            _ = task.send(match decision {
                Decision::Go(call) => Answer::Go(Slot { dispatcher: self.clone(), call: Some(call) }),
                Decision::JoinLine(reason) => Answer::JoinLine(reason),
                Decision::PutOff(reason) => Answer::PutOff(reason),
            });
        }
        result
    }

    pub fn ask(self: &Arc<Self>, mail: Mail) -> oneshot::Receiver<Answer> {
        let (task, answer) = oneshot::channel();
        self.change(|scheduler, now| scheduler.arrive(mail, task, now));
        self.arrived.notify_waiters();
        answer
    }

    /// Runs until it is dropped.
    pub async fn run(self: &Arc<Self>) {
        let tick = async {
            loop {
                sleep(TICK).await;
                self.change(Scheduler::tick);
            }
        };
        let paced = self.outlets.iter().enumerate().filter_map(|(at, outlet)| Some((at, outlet.spacing?)));
        tokio::join!(tick, join_all(paced.map(|(provider, spacing)| self.book_turns(provider, spacing))));
    }

    async fn book_turns(self: &Arc<Self>, provider: usize, spacing: Duration) {
        loop {
            let arrived = self.arrived.notified();
            let Some((count, horizon)) = self.read(|scheduler, now| scheduler.turns_wanted(provider, now))
            else {
                // Of varying length, so that no sender is always the first to see a turn come free.
                _ = timeout(TICK.mul_f64(rand::random_range(0.5..1.5)), arrived).await;
                continue;
            };
            let name = self.outlets[provider].terms.name.clone();
            let reserve = move |conn: &mut _| paces::reserve(conn, &name, spacing * count, horizon);
            // An error is not logged here, because the tasks that deliver mail already log it.
            if let Ok(Some(wait)) = self.database.run("reserve send turn", reserve).await {
                self.change(|scheduler, now| scheduler.note_turns(provider, now + wait, count));
            } else {
                _ = self.look_at_turns(provider).await;
                sleep(TICK).await;
            }
        }
    }

    /// Learns how far the senders together have booked.
    pub async fn look_at_turns(self: &Arc<Self>, provider: usize) -> Result<()> {
        let Outlet { terms, spacing: Some(spacing), .. } = &self.outlets[provider] else { return Ok(()) };
        let name = terms.name.clone();
        let spacing = *spacing;
        let wait =
            self.database.run("read send turns", move |conn| paces::next_free(conn, &name, spacing)).await?;
        self.change(|scheduler, now| scheduler.note_turns(provider, now + wait, 0));
        Ok(())
    }
}

/// The right to one call. Dropping it makes room for the next.
pub struct Slot {
    dispatcher: Arc<Dispatcher>,
    call: Option<Call>,
}

impl Slot {
    pub fn call(&self) -> &Call {
        self.call.as_ref().expect("only dropping it takes the call")
    }

    /// `false` once a fault has made the call unwise.
    pub fn is_honoured(&self) -> bool {
        self.dispatcher.read(|scheduler, _| scheduler.routes[self.call().provider].honours(self.call()))
    }

    /// Gives the outcome to record for the mail.
    pub fn finish(self, submitted: &Submitted) -> SubmitOutcome {
        let code = submitted.reply.as_ref().map(|reply| reply.code.as_str());
        let heard = Heard { outcome: submitted.outcome.clone(), is_proven: submitted.is_proven, code };
        self.dispatcher.change(|scheduler, now| scheduler.weigh(self.call(), heard, now))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(call) = self.call.take() else { return };
        let most_calls = self.dispatcher.outlets[call.provider].provider.most_calls_at_once();
        self.dispatcher.change(|scheduler, _| {
            scheduler.routes[call.provider].most_calls = most_calls.unwrap_or(usize::MAX);
            scheduler.end(call);
        });
    }
}
