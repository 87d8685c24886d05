//! Asks for mail in rounds, each with one route, a number of connections and a pace.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::task::JoinSet;

use super::connection::{Caller, Connection, Request};
use super::delivered::{Delivered, Sent};
use super::provider::Provider;
use super::route::{Route, Templates};

#[derive(Clone, Copy)]
pub enum Pace {
    /// As fast as mail leaves: no more than `MAX_BACKLOG` accepted mails are ever waiting.
    Sustained { lasting: Duration },
    /// On a fixed schedule, whatever the answers do.
    Fixed { per_second: f64, lasting: Duration },
    /// As fast as the api answers.
    Burst { count: u64 },
}

/// Enough to keep a slow provider's calls in flight, and under a second of work.
const MAX_BACKLOG: u64 = 2000;
const CONNECTIONS: usize = 128;
/// Connections for a fixed rate must outnumber the requests that the api admits at once.
const CONNECTIONS_PER_THOUSAND_A_SECOND: f64 = 64.0;

#[derive(Clone, Copy)]
pub struct Round {
    pub route: Route,
    pub connections: usize,
    pub pace: Pace,
}

/// The usual round: signups, on enough connections for the pace.
impl From<Pace> for Round {
    fn from(pace: Pace) -> Self {
        let needed = match pace {
            Pace::Fixed { per_second, .. } => per_second / 1000.0 * CONNECTIONS_PER_THOUSAND_A_SECOND,
            Pace::Sustained { .. } | Pace::Burst { .. } => 0.0,
        };
        Self { route: Route::Signup, connections: CONNECTIONS.max(needed as usize), pace }
    }
}

pub struct Load {
    /// Requests use each in turn. With none, they are anonymous.
    pub api_keys: RwLock<Vec<String>>,
    pub provider: Provider,
    server_address: String,
    templates: Templates,
    last_number: AtomicU64,
}

/// What the connections of one round share.
struct Schedule {
    pace: Pace,
    began: Instant,
    turns: AtomicU64,
}

impl Load {
    pub fn new(server_address: String, api_keys: Vec<String>, provider: Provider) -> Result<Arc<Self>> {
        let templates = Templates::newest()?;
        Ok(Arc::new(Self {
            api_keys: api_keys.into(),
            provider,
            server_address,
            templates,
            last_number: 0.into(),
        }))
    }

    /// For an address that has not been used.
    pub fn next_number(&self) -> u64 {
        self.last_number.fetch_add(1, Relaxed) + 1
    }

    pub async fn connect(&self, count: usize) -> Result<Vec<Connection>> {
        let mut connections = Vec::new();
        for _ in 0..count {
            connections.push(Connection::open(&self.server_address).await?);
        }
        Ok(connections)
    }

    /// Sends, and waits until the provider has every mail that was accepted.
    pub async fn deliver(self: &Arc<Self>, round: Round) -> Result<Delivered> {
        let (accepted, shed): (Vec<_>, _) =
            self.send(round).await?.into_iter().partition(|sent| sent.is_accepted);
        let arrivals =
            self.provider.collect(&Vec::from_iter(accepted.iter().map(|sent| sent.number))).await?;
        let began = accepted.iter().map(|sent| sent.due_at).min().context("nothing was accepted")?;
        Ok(Delivered { began, accepted, arrivals, shed })
    }

    pub async fn send(self: &Arc<Self>, round: impl Into<Round>) -> Result<Vec<Sent>> {
        let Round { route, connections, pace } = round.into();
        let connections = self.connect(connections).await?;
        let api_keys = Arc::<[String]>::from(self.api_keys.read().unwrap().clone());
        let schedule = Arc::new(Schedule { pace, began: Instant::now(), turns: AtomicU64::new(0) });
        let mut callers = JoinSet::new();
        for connection in connections {
            callers.spawn(self.clone().call(route, schedule.clone(), api_keys.clone(), connection));
        }
        let mut sent = Vec::new();
        while let Some(caller) = callers.join_next().await {
            sent.extend(caller??);
        }
        Ok(sent)
    }

    async fn call(
        self: Arc<Self>,
        route: Route,
        schedule: Arc<Schedule>,
        api_keys: Arc<[String]>,
        mut connection: Connection,
    ) -> Result<Vec<Sent>> {
        let may_shed = matches!(schedule.pace, Pace::Fixed { .. });
        let mut sent = Vec::new();
        while let Some(due_at) = self.wait_for_turn(&schedule).await {
            let number = self.next_number();
            let sent_at = Instant::now();
            let caller = match api_keys.len() {
                0 => Caller::Forwarded(Ipv4Addr::from((10 << 24) + number as u32)),
                count => Caller::Bearer(&api_keys[number as usize % count]),
            };
            let request = Request {
                method_and_path: route.method_and_path(),
                caller,
                idempotency_key: route.takes_idempotency_header().then_some(number),
                body: &route.body(number, &self.templates),
            };
            let answer = connection.ask(request).await?;
            let is_accepted = answer.status == route.accepting_status();
            ensure!(is_accepted || may_shed && answer.status == 503, answer.unexpected());
            sent.push(Sent { number, due_at, sent_at, answered_at: Instant::now(), is_accepted });
        }
        Ok(sent)
    }

    /// `None` when the round is over.
    async fn wait_for_turn(&self, schedule: &Schedule) -> Option<Instant> {
        let turn = schedule.turns.fetch_add(1, Relaxed);
        match schedule.pace {
            Pace::Burst { count } => (turn < count).then(Instant::now),
            Pace::Sustained { lasting } => {
                while schedule.began.elapsed() < lasting {
                    if turn < self.provider.received() as u64 + MAX_BACKLOG {
                        return Some(Instant::now());
                    }
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                None
            }
            Pace::Fixed { per_second, lasting } => {
                let (offset, now) =
                    (Duration::from_secs_f64(turn as f64 / per_second), schedule.began.elapsed());
                if offset.max(now) >= lasting {
                    return None;
                }
                if offset > now {
                    tokio::time::sleep(offset - now).await;
                }
                Some(schedule.began + offset)
            }
        }
    }
}
