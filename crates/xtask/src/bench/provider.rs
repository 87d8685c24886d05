//! A provider that takes every mail and notes when it came. It shares the cores with what is measured,
//! so it does less than the strict fakes: it reads only the recipient, and a code that somebody waits for.
//! It also counts the events and the bytes of traces that are posted to it.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use actix_web::dev::ServerHandle;
use actix_web::web::{self, Bytes, Data};
use actix_web::{App, HttpResponse, HttpServer};
use anyhow::{Context, Result, ensure};
use onceword_testkit::{StackBuilder, code_in, tls};
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use super::smtp_sink;

/// The time without a new mail after which the rest count as lost.
const PATIENCE: Duration = Duration::from_secs(60);

/// How the sender reaches the provider. The first two speak Resend's protocol.
#[derive(Clone, Copy)]
pub enum Wire {
    Http,
    Https,
    Smtp,
}

pub struct Provider {
    pub url: String,
    https_url: String,
    pub smtp_address: SocketAddr,
    state: Data<Mutex<State>>,
    server: ServerHandle,
    smtp_server: AbortHandle,
}

#[derive(Default)]
struct State {
    delay: Duration,
    /// By the number in the recipient's address.
    arrivals: HashMap<u64, Instant>,
    duplicates: usize,
    /// Of all mail so far.
    mails: usize,
    mail_bytes: usize,
    readers: HashMap<u64, oneshot::Sender<String>>,
    events: usize,
    trace_bytes: usize,
}

impl State {
    fn note_arrival(&mut self, number: u64, bytes: usize) {
        self.mails += 1;
        self.mail_bytes += bytes;
        self.duplicates += usize::from(self.arrivals.insert(number, Instant::now()).is_some());
    }
}

pub fn address(number: u64) -> String {
    format!("person{number}@example.com")
}

fn number_in(address: &str) -> Option<u64> {
    address.strip_prefix("person")?.split_once('@')?.0.parse().ok()
}

impl Provider {
    pub async fn start() -> Result<Self> {
        let state = Data::new(Mutex::new(State::default()));
        let shared = state.clone();
        let server = HttpServer::new(move || {
            App::new()
                .app_data(shared.clone())
                .route("/emails", web::post().to(take))
                .route("/events", web::post().to(take_event))
                .route("/v1/traces", web::post().to(take_traces))
                .app_data(web::PayloadConfig::new(16 << 20))
        });
        let server = server.workers(1).disable_signals().keep_alive(Duration::from_secs(75)).backlog(4096);
        let server = server.bind("127.0.0.1:0")?.bind_rustls_0_23("127.0.0.1:0", tls::config())?;
        let (url, https_url) =
            (format!("http://{}", server.addrs()[0]), format!("https://{}", server.addrs()[1]));
        let server = server.run();
        let handle = server.handle();
        tokio::spawn(server);

        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").await?, state.clone());
        let smtp_address = listener.local_addr()?;
        let take = move |to: &str, bytes| {
            number_in(to).into_iter().for_each(|it| shared.lock().unwrap().note_arrival(it, bytes))
        };
        let smtp_server = tokio::spawn(smtp_sink::serve(listener, take)).abort_handle();
        Ok(Self { url, https_url, smtp_address, state, server: handle, smtp_server })
    }

    pub fn add_to(&self, builder: StackBuilder, wire: Wire) -> StackBuilder {
        let smtp_url = format!("smtp://{}", self.smtp_address);
        let settings: &[_] = match wire {
            Wire::Http => &[("kind", "resend"), ("api_key", "re_bench"), ("url", &self.url)],
            Wire::Https => {
                &[("kind", "resend"), ("api_key", "re_bench"), ("url", &self.https_url), ("ca_cert", tls::CA)]
            }
            Wire::Smtp => &[("kind", "smtp"), ("url", &smtp_url), ("max_connections", "64")],
        };
        settings
            .iter()
            .fold(builder, |builder, (key, value)| builder.set(&format!("providers.bench.{key}"), value))
    }

    pub fn answer_after(&self, delay: Duration) {
        self.state.lock().unwrap().delay = delay;
    }

    /// Since the last [`Self::collect`].
    pub fn received(&self) -> usize {
        self.state.lock().unwrap().arrivals.len()
    }

    pub fn arrival(&self, number: u64) -> Option<Instant> {
        self.state.lock().unwrap().arrivals.get(&number).copied()
    }

    /// Ask before the mail can come.
    pub fn code_of(&self, number: u64) -> oneshot::Receiver<String> {
        let (reader, code) = oneshot::channel();
        self.state.lock().unwrap().readers.insert(number, reader);
        code
    }

    /// Of the bodies that were posted, or the messages that came by SMTP.
    pub fn mean_mail_bytes(&self) -> usize {
        let state = self.state.lock().unwrap();
        state.mail_bytes / state.mails.max(1)
    }

    pub fn events(&self) -> usize {
        self.state.lock().unwrap().events
    }

    pub fn trace_bytes(&self) -> usize {
        self.state.lock().unwrap().trace_bytes
    }

    /// Waits for these mails, and gives the arrival of each. Fails if one is lost, or came twice or unasked.
    pub async fn collect(&self, numbers: &[u64]) -> Result<Vec<Instant>> {
        let (mut seen, mut progress_at) = (0, Instant::now());
        while seen < numbers.len() {
            ensure!(progress_at.elapsed() < PATIENCE, "{} accepted mails never came", numbers.len() - seen);
            tokio::time::sleep(Duration::from_millis(20)).await;
            if self.received() > seen {
                (seen, progress_at) = (self.received(), Instant::now());
            }
        }
        let mut state = self.state.lock().unwrap();
        let arrivals = std::mem::take(&mut state.arrivals);
        ensure!(state.duplicates == 0, "{} mails came twice", state.duplicates);
        ensure!(arrivals.len() == numbers.len(), "a mail came whose request was not accepted");
        numbers
            .iter()
            .map(|number| arrivals.get(number).copied().context("an accepted mail never came"))
            .collect()
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        drop(self.server.stop(false));
        self.smtp_server.abort();
    }
}

#[derive(Deserialize)]
struct Mail<'a> {
    #[serde(borrow)]
    to: [&'a str; 1],
}

#[derive(Deserialize)]
struct Text {
    text: String,
}

async fn take_event(state: Data<Mutex<State>>, _event: Bytes) -> HttpResponse {
    state.lock().unwrap().events += 1;
    HttpResponse::NoContent().finish()
}

async fn take_traces(state: Data<Mutex<State>>, spans: Bytes) -> HttpResponse {
    state.lock().unwrap().trace_bytes += spans.len();
    HttpResponse::Ok().content_type("application/x-protobuf").finish()
}

async fn take(state: Data<Mutex<State>>, body: Bytes) -> HttpResponse {
    let number = |mail: Mail<'_>| number_in(mail.to[0]);
    let Some(number) = serde_json::from_slice(&body).ok().and_then(number) else {
        return HttpResponse::BadRequest().finish();
    };
    let delay = {
        let mut state = state.lock().unwrap();
        state.note_arrival(number, body.len());
        if let Some(reader) = state.readers.remove(&number) {
            let code = serde_json::from_slice(&body).ok().and_then(|Text { text }| code_in(&text).ok());
            _ = reader.send(code.unwrap_or_default());
        }
        state.delay
    };
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    HttpResponse::Ok().content_type("application/json").body(format!(r#"{{"id":"{number:036}"}}"#))
}
