//! Stands in for the backend that an application's events are posted to.

use std::net::TcpListener;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use actix_web::dev::ServerHandle;
use actix_web::http::StatusCode;
use actix_web::http::header::HttpDate;
use actix_web::web::{self, Data};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use anyhow::Result;
use serde_json::Value;

use crate::StackBuilder;

pub struct EventReceiver {
    pub url: String,
    state: Data<Mutex<State>>,
    server: ServerHandle,
}

#[derive(Debug, Clone, Copy)]
pub enum ReceiverFault {
    Hang,
    Status(u16),
    /// 429, with `Retry-After` in seconds or as a date.
    Busy {
        seconds: u32,
        as_date: bool,
    },
}

#[derive(Debug, Clone)]
pub struct ReceivedPost {
    /// The three headers of Standard Webhooks.
    pub id: String,
    pub timestamp: String,
    pub signature: String,
    pub event: Value,
    /// It was answered with 204.
    pub was_taken: bool,
}

#[derive(Default)]
struct State {
    posts: Vec<ReceivedPost>,
    fault: Option<ReceiverFault>,
    /// The fault begins after this many posts.
    spared: usize,
}

impl EventReceiver {
    pub const SECRET: &str = "whsec_dGhlIHRlc3RzJyBvd24gd2ViaG9vayBzZWNyZXQ=";

    pub fn start() -> Result<Self> {
        let (state, listener) = (Data::new(Mutex::default()), TcpListener::bind("127.0.0.1:0")?);
        let (url, shared) = (format!("http://{}/events", listener.local_addr()?), state.clone());
        let app = move || App::new().app_data(shared.clone()).route("/events", web::post().to(answer));
        let server = HttpServer::new(app).workers(1).disable_signals().listen(listener)?.run();
        let handle = server.handle();
        tokio::spawn(server);
        Ok(Self { url, state, server: handle })
    }

    /// Turns events on, with this as their webhook. `table` is `events` or `apps.NAME.events`.
    pub fn set_in(&self, builder: StackBuilder, table: &str) -> StackBuilder {
        builder
            .set(&format!("{table}.enabled"), true)
            .set(&format!("{table}.webhook_url"), &self.url)
            .set(&format!("{table}.webhook_secret"), Self::SECRET)
    }

    pub fn posts(&self) -> Vec<ReceivedPost> {
        self.state.lock().unwrap().posts.clone()
    }

    /// The events that were answered with 204, repeats included.
    pub fn taken(&self) -> Vec<Value> {
        self.posts().into_iter().filter(|post| post.was_taken).map(|post| post.event).collect()
    }

    pub fn set_fault(&self, fault: Option<ReceiverFault>) {
        self.state.lock().unwrap().fault = fault;
    }

    pub fn fail_after(&self, posts: usize, fault: ReceiverFault) {
        self.state.lock().unwrap().spared = posts;
        self.set_fault(Some(fault));
    }
}

impl Drop for EventReceiver {
    fn drop(&mut self) {
        // The order is sent at once. The future only waits for it to be carried out.
        drop(self.server.stop(false));
    }
}

async fn answer(state: Data<Mutex<State>>, request: HttpRequest, event: web::Json<Value>) -> HttpResponse {
    let header =
        |name| request.headers().get(name).and_then(|it| it.to_str().ok()).unwrap_or_default().to_owned();
    let [id, timestamp, signature] = ["webhook-id", "webhook-timestamp", "webhook-signature"].map(header);
    let fault = {
        let mut state = state.lock().unwrap();
        let fault = state.fault.filter(|_| state.posts.len() >= state.spared);
        let was_taken = fault.is_none();
        state.posts.push(ReceivedPost { id, timestamp, signature, event: event.into_inner(), was_taken });
        fault
    };
    match fault {
        Some(ReceiverFault::Hang) => std::future::pending().await,
        Some(ReceiverFault::Status(status)) => {
            HttpResponse::new(StatusCode::from_u16(status).expect("a test gives a real status"))
        }
        Some(ReceiverFault::Busy { seconds, as_date }) => {
            let date = HttpDate::from(SystemTime::now() + Duration::from_secs(seconds.into()));
            let wait = if as_date { date.to_string() } else { seconds.to_string() };
            HttpResponse::TooManyRequests().insert_header(("retry-after", wait)).finish()
        }
        None => HttpResponse::NoContent().finish(),
    }
}
