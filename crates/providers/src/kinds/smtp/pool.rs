//! The connections to one server. It begins with few, and under a backlog finds out how many the server allows.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};

use super::link::{Link, Offers, Reader, Writer};
use super::message::Envelope;
use crate::http_client::MAX_IDLE_TIME;

/// Microsoft 365 allows three for one mailbox.
const FIRST_CONNECTIONS: usize = 3;
/// What Postfix itself opens to one server. If the server hangs, each connection costs one mail.
const MOST_CONNECTIONS: usize = 20;
/// After a server has refused one more connection, none is added for this long.
const GROWTH_PAUSE: Duration = Duration::from_mins(1);
const SLOW_ANSWER: Duration = Duration::from_secs(1);

pub struct Pool {
    state: Mutex<State>,
    /// `providers.NAME.max_connections`.
    fixed: Option<usize>,
    seats: Arc<Seats>,
    /// Makes mails get their connections in the order in which they asked.
    queue: tokio::sync::Mutex<()>,
    /// Each mail that waits for a connection holds a receiver.
    waiting: watch::Sender<()>,
    began_to_wait: Notify,
}

#[derive(Default)]
struct State {
    /// The most recently used comes last.
    kept: Vec<Kept>,
    limit: usize,
    shrunk_at: Option<Instant>,
    /// How long the server took to accept the latest recipient.
    usual_wait: Duration,
    /// When a mail first gave up its connection, unless a recipient was accepted since.
    giving_way_since: Option<Instant>,
    /// The recipient domains for which it has just taken mail.
    proven_domains: HashSet<String>,
    /// The latest of those that was not the From domain, however long ago.
    last_outside_domain: Option<String>,
}

#[derive(Default)]
struct Seats {
    taken: AtomicUsize,
    logged_in: AtomicUsize,
    freed: Notify,
}

/// The right to hold one connection.
pub struct Seat {
    seats: Arc<Seats>,
    is_logged_in: AtomicBool,
}

impl Seat {
    pub fn note_login(&self) {
        self.seats.logged_in.fetch_add((!self.is_logged_in.swap(true, SeqCst)).into(), SeqCst);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.logged_in.fetch_sub(self.is_logged_in.load(SeqCst).into(), SeqCst);
        self.seats.taken.fetch_sub(1, SeqCst);
        self.seats.freed.notify_one();
    }
}

/// A connection on which the next mail may begin.
pub struct Kept {
    pub writer: Writer,
    pub offers: Offers,
    /// Comes once the mail before has read its last answer. It never comes if that went wrong.
    pub reader: oneshot::Receiver<Reader>,
    seat: Arc<Seat>,
    since: Instant,
}

impl Kept {
    fn is_idle(&self) -> bool {
        !self.reader.is_empty()
    }

    fn is_dead(&mut self) -> bool {
        !self.is_idle() && self.has_lost_reader()
    }

    /// Puts back a reader that arrives while it looks.
    fn has_lost_reader(&mut self) -> bool {
        match self.reader.try_recv() {
            Ok(reader) => {
                let (back, again) = oneshot::channel();
                self.reader = again;
                back.send(reader).is_err()
            }
            Err(error) => error == TryRecvError::Closed,
        }
    }

    pub async fn close(self) {
        if let Ok(reader) = self.reader.await {
            Link { reader, writer: self.writer, offers: self.offers }.close().await;
        }
    }
}

/// What a mail gets from the pool. Without `kept`, it opens a connection.
pub struct Loan {
    pub seat: Arc<Seat>,
    pub kept: Option<Kept>,
    /// No connection was idle, and no more were allowed.
    pub was_scarce: bool,
}

impl Pool {
    pub fn new(fixed: Option<usize>) -> Arc<Self> {
        let pool = Arc::new(Self {
            state: Mutex::new(State { limit: fixed.unwrap_or(FIRST_CONNECTIONS), ..State::default() }),
            fixed,
            seats: Arc::default(),
            queue: Default::default(),
            waiting: watch::Sender::new(()),
            began_to_wait: Notify::new(),
        });
        tokio::spawn(tidy(Arc::downgrade(&pool)));
        pool
    }

    pub fn limit(&self) -> usize {
        self.state.lock().unwrap().limit
    }

    /// How long a recipient may take before it counts as hanging. That grows while none is accepted, because the
    /// server may have become slow for all.
    pub fn patience(&self) -> Duration {
        let state = self.state.lock().unwrap();
        let grown = state.giving_way_since.map_or(Duration::ZERO, |since| since.elapsed() / 2);
        grown.clamp(SLOW_ANSWER, SLOW_ANSWER * 5).max(state.usual_wait * 4)
    }

    pub fn note_recipient_accepted(&self, asked_at: Instant) {
        let mut state = self.state.lock().unwrap();
        state.usual_wait = asked_at.elapsed();
        state.giving_way_since = None;
    }

    pub fn note_gave_way(&self) {
        self.state.lock().unwrap().giving_way_since.get_or_insert_with(Instant::now);
    }

    pub fn is_proven(&self, domain: &str) -> bool {
        self.state.lock().unwrap().proven_domains.contains(domain)
    }

    pub fn last_outside_domain(&self) -> Option<String> {
        self.state.lock().unwrap().last_outside_domain.clone()
    }

    pub async fn borrow(&self) -> Loan {
        if let Some(loan) = self.queue.try_lock().ok().and_then(|_first| self.try_borrow()) {
            return loan;
        }
        let _waiting = self.waiting.subscribe();
        self.began_to_wait.notify_waiters();
        let _first = self.queue.lock().await;
        loop {
            if let Some(loan) = self.try_borrow() {
                return Loan { was_scarce: true, ..loan };
            }
            self.seats.freed.notified().await;
        }
    }

    /// Ends once a mail is waiting for a connection.
    pub async fn until_wanted(&self) {
        let began = self.began_to_wait.notified();
        if self.waiting.receiver_count() == 0 {
            began.await;
        }
    }

    fn try_borrow(&self) -> Option<Loan> {
        let mut state = self.state.lock().unwrap();
        state.kept.retain_mut(|kept| !kept.is_dead());
        let idle = state.kept.iter().rposition(Kept::is_idle);
        if idle.is_none() && self.seats.taken.load(SeqCst) < state.limit {
            self.seats.taken.fetch_add(1, SeqCst);
            let seat = Arc::new(Seat { seats: self.seats.clone(), is_logged_in: AtomicBool::new(false) });
            return Some(Loan { seat, kept: None, was_scarce: false });
        }
        let chosen = idle.or((!state.kept.is_empty()).then_some(0))?;
        let kept = state.kept.remove(chosen);
        Some(Loan { seat: kept.seat.clone(), kept: Some(kept), was_scarce: idle.is_none() })
    }

    /// Lends the connection on. Send its reader through the result once no answer is outstanding.
    pub fn keep(&self, seat: &Arc<Seat>, writer: Writer, offers: Offers) -> oneshot::Sender<Reader> {
        let (pass_on, reader) = oneshot::channel();
        let kept = Kept { writer, offers, reader, seat: seat.clone(), since: Instant::now() };
        self.state.lock().unwrap().kept.push(kept);
        self.seats.freed.notify_one();
        pass_on
    }

    /// Only a success adds a connection, so a server that hangs gets no more.
    pub fn note_success(&self, Envelope { from, to, .. }: &Envelope, was_scarce: bool) {
        let mut state = self.state.lock().unwrap();
        if state.proven_domains.insert(to.domain().to_owned()) && to.domain() != from.domain() {
            state.last_outside_domain = Some(to.domain().to_owned());
        }
        if was_scarce
            && self.seats.logged_in.load(SeqCst) >= state.limit
            && state.limit < self.fixed.unwrap_or(MOST_CONNECTIONS)
            && state.shrunk_at.is_none_or(|at| at.elapsed() > GROWTH_PAUSE)
        {
            state.limit += 1;
            self.seats.freed.notify_one();
        }
    }

    /// The server has turned away a connection that was borrowed at `borrowed_at`, and that is closed by now.
    /// `true` if our other connections can explain that.
    pub fn shrink(&self, borrowed_at: Instant) -> bool {
        let mut state = self.state.lock().unwrap();
        let others = self.seats.logged_in.load(SeqCst);
        if state.shrunk_at > Some(borrowed_at) {
            return true;
        }
        if others > 0 {
            state.limit = state.limit.min(others);
            state.shrunk_at = Some(Instant::now());
        }
        others > 0
    }

    fn take_stale(&self) -> Vec<Kept> {
        let mut state = self.state.lock().unwrap();
        state.proven_domains.clear();
        if self.seats.taken.load(SeqCst) == 0 {
            state.limit = self.fixed.unwrap_or(FIRST_CONNECTIONS);
        }
        // A dead one cannot be closed: its reader may be awaited only once.
        state.kept.retain_mut(|kept| !kept.is_dead());
        state.kept.extract_if(.., |kept| kept.is_idle() && kept.since.elapsed() >= MAX_IDLE_TIME).collect()
    }
}

/// Servers count idle connections against their limit too, and firewalls forget them.
async fn tidy(pool: Weak<Pool>) {
    loop {
        sleep(MAX_IDLE_TIME / 3).await;
        let Some(pool) = pool.upgrade() else { return };
        futures_util::future::join_all(pool.take_stale().into_iter().map(Kept::close)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn tidying_gives_up_a_connection_whose_last_answer_never_came() {
        let pool = Pool::new(None);
        let (Loan { seat, .. }, link) = (pool.borrow().await, Link::new(tokio::io::duplex(1).0));
        drop((pool.keep(&seat, link.writer, link.offers), seat));
        futures_util::future::join_all(pool.take_stale().into_iter().map(Kept::close)).await;
        assert_eq!(pool.seats.taken.load(SeqCst), 0);
    }
}
