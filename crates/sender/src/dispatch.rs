//! Runs the scheduler: it gives it the time and the provider's turns, and passes each decision to its mail's task.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::future::join_all;
use onceword_contracts::{AppName, Mailbox, MailboxHost, SubmitOutcome};
use onceword_domain::health::Limits;
use onceword_domain::schedule::{Call, Heard, Mail, Route, Scheduler};
use onceword_domain::transitions::{ProviderTerms, Wait};
use onceword_providers::{Provider, Submitted};
use onceword_runtime::Service;
use onceword_settings::{AppSettings, SenderSettings};
use onceword_store::{Database, paces};
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::{sleep, timeout};

use crate::metrics::Metrics;

pub const TICK: Duration = Duration::from_millis(50);
/// How often it asks the database what the other senders have done.
pub const ROUND: Duration = Duration::from_millis(250);
/// Searches are rate-limited far below sends.
const LOOKUPS_AT_ONCE: usize = 16;
/// For a sender whose settings have no `mail.from`. A check mails nobody.
const NOBODY: &str = "nobody@example.com";

pub struct Outlet {
    pub terms: ProviderTerms,
    pub provider: Provider,
    pub lookups: Semaphore,
    /// The From address of a check.
    pub from: Mailbox,
    pub canary_to: Option<Mailbox>,
    /// The applications that may use it.
    pub users: Vec<AppName>,
    pub avoided_mailboxes: Vec<MailboxHost>,
}

pub struct Dispatcher {
    /// By priority.
    pub outlets: Vec<Outlet>,
    scheduler: Mutex<Tasks>,
    /// Tells that a mail may need a turn.
    arrived: Notify,
    /// Tells that the line may have mail to give.
    pub wants_mail: Notify,
    pub database: Database,
}

/// Each mail's task waits for its slot, or for the reason why it gets none now.
type Tasks = Scheduler<oneshot::Sender<Result<Slot, Wait>>>;

pub fn usable(outlets: &[Outlet], app: &AppSettings) -> Vec<usize> {
    (0..outlets.len()).filter(|&at| app.may_use(&outlets[at].terms.name)).collect()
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
            let mail = &settings.apps.user_of(name, settings.apps.default_app()).mail;
            outlets.push(Outlet {
                terms,
                provider,
                lookups: Semaphore::new(LOOKUPS_AT_ONCE),
                from: mail.from.clone().map_or_else(|| Mailbox::parse(NOBODY), Ok)?,
                canary_to: mail.canary_to.clone(),
                users: settings
                    .apps
                    .iter()
                    .filter(|app| app.may_use(name))
                    .map(|app| app.name.clone())
                    .collect(),
                avoided_mailboxes: table.avoid_mailboxes.to_vec(),
            });
        }
        let SenderSettings { circuit_threshold: threshold, circuit_cooldown: cooldown, .. } = settings.sender;
        let apps = settings.apps.iter().map(|app| usable(&outlets, app)).collect();
        let scheduler = Mutex::new(Scheduler::new(routes, apps, Limits { threshold, cooldown }));
        let database = database.clone();
        Ok(Arc::new(Self { outlets, scheduler, arrived: Notify::new(), wants_mail: Notify::new(), database }))
    }

    pub fn read<T>(&self, read: impl FnOnce(&Tasks, Instant) -> T) -> T {
        read(&self.scheduler.lock().unwrap(), Instant::now())
    }

    /// Changes the scheduler, and carries out what it then decides.
    pub fn change<T>(self: &Arc<Self>, change: impl FnOnce(&mut Tasks, Instant) -> T) -> T {
        let mut scheduler = self.scheduler.lock().unwrap();
        let now = Instant::now();
        let result = change(&mut scheduler, now);
        let decisions = scheduler.decide(now);
        // A slot that nobody waits for any more comes back here when it is dropped.
        drop(scheduler);
        for (task, decision) in decisions {
            self.wants_mail.notify_one();
            _ = task.send(decision.map(|call| Slot { dispatcher: self.clone(), call: Some(call) }));
        }
        result
    }

    pub fn ask(self: &Arc<Self>, mail: Mail) -> oneshot::Receiver<Result<Slot, Wait>> {
        let (task, answer) = oneshot::channel();
        self.change(|scheduler, now| scheduler.arrive(mail, task, now));
        self.arrived.notify_waiters();
        answer
    }

    /// Runs until it is dropped.
    pub async fn run(self: &Arc<Self>, metrics: &Metrics) {
        let tick = async {
            loop {
                sleep(TICK).await;
                self.change(Scheduler::tick);
            }
        };
        let watch = async |at| {
            let checks = async { tokio::join!(self.keep_checking(at), self.keep_checking_if_idle(at)) };
            tokio::join!(self.book_turns(at), checks, self.keep_reporting(at, metrics))
        };
        tokio::join!(tick, self.keep_sharing(), join_all((0..self.outlets.len()).map(watch)));
    }

    /// While it wants no turn, it still learns how far the senders together have booked.
    async fn book_turns(self: &Arc<Self>, provider: usize) {
        let Some(spacing) = self.read(|it, _| Some(it.routes[provider].pace.as_ref()?.spacing)) else {
            return;
        };
        let mut next_look = Instant::now();
        loop {
            let arrived = self.arrived.notified();
            let wanted = self.read(|scheduler, now| scheduler.turns_wanted(provider, now));
            if wanted.is_none() && Instant::now() < next_look {
                // Of varying length, so that no sender is always the first to see a turn come free.
                _ = timeout(TICK.mul_f64(rand::random_range(0.5..1.5)), arrived).await;
                continue;
            }
            let name = self.outlets[provider].terms.name.clone();
            let book = move |conn: &mut _| paces::book(conn, &name, spacing, wanted);
            // An error is not logged here, because the tasks that deliver mail already log it.
            match self.database.run("reserve send turn", book).await {
                Ok((wait, count)) => self.change(|it, now| it.note_turns(provider, now + wait, count)),
                Err(_) => sleep(TICK).await,
            }
            next_look = Instant::now() + ROUND;
        }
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
