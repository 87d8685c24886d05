//! Closes a connection whose answer is overdue.
//!
//! Behind a proxy that still acknowledges TCP, libpq waits for ever: no timeout of its own or of the server
//! applies. Only shutting the socket down frees the thread. Diesel does not give the socket out, so each
//! connection asks libpq for a `tcp_user_timeout` that no other has, and its socket is found by that.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use diesel::Connection as _;
use diesel::connection::InstrumentationEvent;

use crate::Connection;

const TICK: Duration = Duration::from_millis(200);

/// By mark: the connection's `tcp_user_timeout` in milliseconds.
static WATCHED: Mutex<BTreeMap<u32, Arc<Mutex<State>>>> = Mutex::new(BTreeMap::new());
static TIMEOUTS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static LAST_TIMED_OUT: Cell<bool> = const { Cell::new(false) };
}

struct State {
    patience: Duration,
    waiting_since: Option<Instant>,
    has_timed_out: bool,
    /// Its answer is overdue and its socket was not found, as with a Unix socket or `keepalives=0`.
    is_stuck: bool,
}

/// The deadline of one connection.
pub(crate) struct Watch {
    mark: u32,
    state: Arc<Mutex<State>>,
}

impl Watch {
    /// The wait for the login begins at once. The mark is a little above `tcp_user_timeout_ms`.
    pub fn start(tcp_user_timeout_ms: u32, patience: Duration) -> Arc<Self> {
        static PATROL: Once = Once::new();
        PATROL.call_once(|| drop(std::thread::spawn(patrol)));
        let state =
            State { patience, waiting_since: Some(Instant::now()), has_timed_out: false, is_stuck: false };
        let state = Arc::new(Mutex::new(state));
        let mut watched = WATCHED.lock().unwrap();
        let mut mark = tcp_user_timeout_ms;
        // The sockets of other libraries have whole seconds.
        while mark.is_multiple_of(1000) || watched.contains_key(&mark) {
            mark += 1;
        }
        watched.insert(mark, state.clone());
        Arc::new(Self { mark, state })
    }

    pub fn mark(&self) -> u32 {
        self.mark
    }

    /// Ends the wait for the login, and times each statement for as long as the connection lives.
    pub fn follow(self: &Arc<Self>, conn: &mut Connection) {
        self.end_wait();
        // The wait may have been for another address of the same host.
        self.state.lock().unwrap().has_timed_out = false;
        let watch = self.clone();
        conn.set_instrumentation(move |event: InstrumentationEvent<'_>| match event {
            InstrumentationEvent::StartQuery { .. } => {
                watch.state.lock().unwrap().waiting_since = Some(Instant::now());
            }
            InstrumentationEvent::FinishQuery { .. } => {
                watch.end_wait();
                LAST_TIMED_OUT.set(watch.has_timed_out());
            }
            _ => {}
        });
    }

    pub fn set_patience(&self, patience: Duration) {
        self.state.lock().unwrap().patience = patience;
    }

    pub fn has_timed_out(&self) -> bool {
        self.state.lock().unwrap().has_timed_out
    }

    fn end_wait(&self) {
        let mut state = self.state.lock().unwrap();
        (state.waiting_since, state.is_stuck) = (None, false);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        WATCHED.lock().unwrap().remove(&self.mark);
    }
}

/// How many of this process's connections have been given up because an answer was overdue.
pub fn silent_connections() -> u64 {
    TIMEOUTS.load(Ordering::Relaxed)
}

/// How many threads wait on a connection that could not be closed.
pub(crate) fn stuck_connections() -> usize {
    WATCHED.lock().unwrap().values().filter(|state| state.lock().unwrap().is_stuck).count()
}

/// Whether this thread's last statement was ended here. libpq reports that as the server's doing.
pub(crate) fn last_statement_timed_out() -> bool {
    LAST_TIMED_OUT.get()
}

fn patrol() {
    loop {
        std::thread::sleep(TICK);
        // Holding the lock keeps a mark from passing to a new connection meanwhile.
        for (&mark, state) in WATCHED.lock().unwrap().iter() {
            let mut state = state.lock().unwrap();
            if state.waiting_since.is_some_and(|since| since.elapsed() > state.patience) {
                TIMEOUTS.fetch_add(u64::from(!state.has_timed_out), Ordering::Relaxed);
                state.has_timed_out = true;
                // A login goes on to the host's next address, which may be silent too.
                state.waiting_since = Some(Instant::now());
                state.is_stuck = !shut_down_socket(mark);
            }
        }
    }
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn shut_down_socket(mark: u32) -> bool {
    use std::os::fd::{AsFd, BorrowedFd};

    use socket2::SockRef;

    let mark = Duration::from_millis(mark.into());
    let is_marked = |fd: BorrowedFd| SockRef::from(&fd).tcp_user_timeout().is_ok_and(|its| its == Some(mark));
    let open_files = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    open_files.filter_map(|file| file.file_name().to_str()?.parse().ok()).any(|number| {
        // SAFETY: The number may be closed or reused at any moment, so it is only asked for an option and
        // duplicated. What is shut down is our own duplicate, and only if that has the mark too.
        let fd = unsafe { BorrowedFd::borrow_raw(number) };
        is_marked(fd)
            && fd.try_clone_to_owned().is_ok_and(|own| {
                is_marked(own.as_fd()) && SockRef::from(&own).shutdown(std::net::Shutdown::Both).is_ok()
            })
    })
}

/// libpq sets `tcp_user_timeout` only on Linux.
#[cfg(not(target_os = "linux"))]
fn shut_down_socket(_mark: u32) -> bool {
    false
}
