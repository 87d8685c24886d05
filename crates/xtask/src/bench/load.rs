//! Sends signups or sign-in links over keep-alive connections, one request at a time on each. It writes HTTP itself,
//! because a full client would take a tenth of the cores that are being measured.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::provider::{Provider, address};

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

pub struct Sent {
    pub number: u64,
    /// When the schedule wanted it sent.
    pub due_at: Instant,
    pub sent_at: Instant,
    pub answered_at: Instant,
    /// Else it got a 503.
    pub is_accepted: bool,
}

/// From four continents. Their count shares no factor with that of the languages, so every pair comes up.
const TIME_ZONES: [&str; 7] = [
    "Europe/Berlin",
    "America/New_York",
    "America/Sao_Paulo",
    "Asia/Kathmandu",
    "Asia/Tokyo",
    "Africa/Nairobi",
    "UTC",
];

pub struct Load {
    /// Requests ask for each in turn.
    pub locales: Vec<String>,
    pub api_address: String,
    /// Requests use each in turn. With none, they are anonymous.
    pub api_keys: RwLock<Vec<String>>,
    /// Requests go to `/v1/messages` instead of starting signups.
    pub sends_messages: AtomicBool,
    pub provider: Provider,
    pub last_number: AtomicU64,
}

struct Round {
    pace: Pace,
    began: Instant,
    turns: AtomicU64,
}

impl Load {
    /// For an address that has not been used.
    pub fn next_number(&self) -> u64 {
        self.last_number.fetch_add(1, Relaxed) + 1
    }

    pub async fn send(self: &Arc<Self>, pace: Pace) -> Result<Vec<Sent>> {
        let count = match pace {
            Pace::Fixed { per_second, .. } => {
                (per_second / 1000.0 * CONNECTIONS_PER_THOUSAND_A_SECOND) as usize
            }
            _ => 0,
        };
        let mut connections = Vec::new();
        for _ in 0..count.max(CONNECTIONS) {
            connections.push(TcpStream::connect(&self.api_address).await?);
        }
        let round = Arc::new(Round { pace, began: Instant::now(), turns: AtomicU64::new(0) });
        let mut callers = JoinSet::new();
        for connection in connections {
            callers.spawn(self.clone().call(round.clone(), connection));
        }
        let mut sent = Vec::new();
        while let Some(caller) = callers.join_next().await {
            sent.extend(caller??);
        }
        Ok(sent)
    }

    async fn call(self: Arc<Self>, round: Arc<Round>, mut connection: TcpStream) -> Result<Vec<Sent>> {
        connection.set_nodelay(true)?;
        let (mut sent, mut answer) = (Vec::new(), Vec::with_capacity(2048));
        while let Some(due_at) = self.wait_for_turn(&round).await {
            let (number, sent_at) = (self.next_number(), Instant::now());
            connection.write_all(self.request(number).as_bytes()).await?;
            let is_accepted = match read_status(&mut connection, &mut answer).await? {
                202 => true,
                503 if matches!(round.pace, Pace::Fixed { .. }) => false,
                _ => bail!("the api answered:\n{}", String::from_utf8_lossy(&answer)),
            };
            sent.push(Sent { number, due_at, sent_at, answered_at: Instant::now(), is_accepted });
        }
        Ok(sent)
    }

    /// `None` when the round is over.
    async fn wait_for_turn(&self, round: &Round) -> Option<Instant> {
        let turn = round.turns.fetch_add(1, Relaxed);
        match round.pace {
            Pace::Burst { count } => (turn < count).then(Instant::now),
            Pace::Sustained { lasting } => {
                while round.began.elapsed() < lasting {
                    if turn < self.provider.received() as u64 + MAX_BACKLOG {
                        return Some(Instant::now());
                    }
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                None
            }
            Pace::Fixed { per_second, lasting } => {
                let (offset, now) =
                    (Duration::from_secs_f64(turn as f64 / per_second), round.began.elapsed());
                if offset.max(now) >= lasting {
                    return None;
                }
                if offset > now {
                    tokio::time::sleep(offset - now).await;
                }
                Some(round.began + offset)
            }
        }
    }

    fn request(&self, number: u64) -> String {
        let (Self { api_address, locales, .. }, api_keys) = (self, self.api_keys.read().unwrap());
        let caller = match api_keys.len() {
            0 => format!("x-forwarded-for: {}", Ipv4Addr::from((10 << 24) + number as u32)),
            count => format!("authorization: Bearer {}", api_keys[number as usize % count]),
        };
        let (locale, zone) =
            (&locales[number as usize % locales.len()], TIME_ZONES[number as usize % TIME_ZONES.len()]);
        let reader = format!(r#""{}","locale":"{locale}","time_zone":"{zone}""#, address(number));
        let (route, body) = if self.sends_messages.load(Relaxed) {
            let link = format!("https://app.example.com/sign-in?token={number:032}");
            ("messages", format!(r#"{{"kind":"sign_in","link":"{link}","expires_in":600,"to":{reader}}}"#))
        } else {
            ("signup", format!(r#"{{"email":{reader}}}"#))
        };
        format!(
            "POST /v1/{route} HTTP/1.1\r\nhost: {api_address}\r\n{caller}\r\n\
             idempotency-key: {number:032}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
    }
}

/// Reads one whole answer into `answer`.
async fn read_status(connection: &mut TcpStream, answer: &mut Vec<u8>) -> Result<u16> {
    answer.clear();
    loop {
        ensure!(connection.read_buf(answer).await? > 0, "the api closed a connection");
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut head = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(head_bytes) = head.parse(answer)? else { continue };
        let length = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
        let body_bytes: usize = str::from_utf8(length.context("an answer has no length")?.value)?.parse()?;
        if answer.len() >= head_bytes + body_bytes {
            return head.code.context("an answer has no status");
        }
    }
}
