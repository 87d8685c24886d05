//! People and backends who ask for mail, retry with their keys, and remember what they were promised.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::Utc;
use futures_util::{StreamExt, TryStreamExt, stream};
use onceword_contracts::Timestamp;
use onceword_testkit::{Answer, Api, Request, random_key, wait_for};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};
use uuid::Uuid;

/// People of this name are at a domain of their own, whose faults excuse their waits.
pub const UNREACHABLE: &str = "unreachable";
pub const RESET_PAGE: &str = "https://app.example.com/reset";
/// Starts the addresses of people who will ask again, and so replace their first mail.
pub const IMPATIENT: &str = "impatient";
const PEOPLE_AT_ONCE: usize = 200;
const TRICKLE_PAUSE: Duration = Duration::from_millis(100);

/// A request that was answered with 202.
#[derive(Debug, Clone)]
pub struct Promise {
    pub address: String,
    pub subject: Subject,
    pub asked_at: Timestamp,
    /// Only for mail that is meant to expire during the drill.
    pub expires_at: Option<Timestamp>,
    /// When the request that replaced its code or link was answered.
    pub replaced_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Code { signup_id: Uuid, generation: u64 },
    Reset { message_id: Uuid },
}

#[derive(Debug, Clone, Copy)]
enum Errand {
    Signup,
    Link,
    Command,
}

#[derive(Debug, Clone, Copy)]
struct Person {
    errand: Errand,
    /// Asks for a new code or link after this long.
    asks_again_after: Option<Duration>,
    /// Misses the first answer, and so repeats a request that has succeeded.
    misses_answer: bool,
}

pub struct Clients {
    api: Api,
    people: AtomicUsize,
    promises: Mutex<Vec<Promise>>,
    pub retries: AtomicUsize,
    pub replays: AtomicUsize,
}

impl Clients {
    pub fn new(api: &Api) -> Self {
        let (people, retries, replays) = Default::default();
        Self { api: api.clone(), people, promises: Mutex::default(), retries, replays }
    }

    pub fn promises(&self) -> Vec<Promise> {
        self.promises.lock().unwrap().clone()
    }

    /// For a request that was accepted without the help of these clients.
    pub fn expect_mail(&self, address: &str, subject: Subject, asked_at: Timestamp) {
        let promise =
            Promise { address: address.to_owned(), subject, asked_at, expires_at: None, replaced_at: None };
        self.promises.lock().unwrap().push(promise);
    }

    /// A seeded mix of this many requests, spread evenly over `time`.
    pub async fn crowd(&self, requests: u32, time: Duration, seed: u64) -> Result<()> {
        let (mut rng, began) = (StdRng::seed_from_u64(seed), Instant::now());
        let (mut people, mut planned) = (Vec::new(), 0);
        while planned < requests {
            let errand =
                [Errand::Signup, Errand::Signup, Errand::Link, Errand::Command][rng.random_range(0..4)];
            let asks_again =
                !matches!(errand, Errand::Command) && planned + 1 < requests && rng.random_bool(0.4);
            let asks_again_after = asks_again.then(|| Duration::from_millis(rng.random_range(0..500)));
            let person = Person { errand, asks_again_after, misses_answer: rng.random_bool(0.05) };
            people.push((began + time * planned / requests, person));
            planned += 1 + u32::from(asks_again);
        }
        let visit = async |(at, person): (Instant, Person)| {
            sleep_until(at).await;
            self.visit(person, if person.asks_again_after.is_some() { IMPATIENT } else { "person" })
                .await
                .map(drop)
        };
        stream::iter(people).map(Ok).try_for_each_concurrent(PEOPLE_AT_ONCE, visit).await
    }

    /// One signup, by an address that starts with `name`. Gives the address.
    pub async fn sign_up(&self, name: &str) -> Result<String> {
        self.visit(Person { errand: Errand::Signup, asks_again_after: None, misses_answer: false }, name)
            .await
    }

    /// One reset link, for an address that starts with `name`. Gives the address.
    pub async fn ask_for_link(&self, name: &str) -> Result<String> {
        self.visit(Person { errand: Errand::Link, asks_again_after: None, misses_answer: false }, name).await
    }

    /// One signup, and a resend at once.
    pub async fn sign_up_and_resend(&self) -> Result<()> {
        let person =
            Person { errand: Errand::Signup, asks_again_after: Some(Duration::ZERO), misses_answer: false };
        self.visit(person, IMPATIENT).await.map(drop)
    }

    /// Keeps a few signups coming until `probe` gives a value.
    pub async fn trickle_until<T>(
        &self,
        what: &str,
        mut probe: impl AsyncFnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        wait_for(what, async || {
            let found = probe().await?;
            if found.is_none() {
                tokio::join!(self.sign_up("extra"), sleep(TRICKLE_PAUSE)).0?;
            }
            Ok(found)
        })
        .await
    }

    /// Asks for a reset mail that expires after `lifetime`. `None` if it had expired before it was stored.
    pub async fn ask_briefly(&self, lifetime: Duration) -> Result<Option<Timestamp>> {
        let (address, asked_at) = (self.new_address("brief"), Utc::now());
        let expires_at = Some(asked_at + lifetime);
        let answer = self.insist(self.command(&address, asked_at + lifetime)).await?;
        if answer["code"] == "LINK_EXPIRED" {
            return Ok(None);
        }
        let subject = Subject::Reset { message_id: accepted(answer)?.string("message_id").parse()? };
        self.promises.lock().unwrap().push(Promise {
            address,
            subject,
            asked_at,
            expires_at,
            replaced_at: None,
        });
        Ok(expires_at)
    }

    async fn visit(&self, person: Person, name: &str) -> Result<String> {
        let (address, asked_at) = (self.new_address(name), Utc::now());
        let link = || {
            let body = json!({ "user_id": address, "to": address });
            self.api.post("/v1/password-reset/links").key(&random_key()).json(body)
        };
        let ask = async |request: Request| {
            if person.misses_answer {
                self.insist(request.clone()).await?;
            }
            accepted(self.insist(request).await?)
        };
        let first = ask(match person.errand {
            Errand::Signup => self.api.start(&address),
            Errand::Link => link(),
            Errand::Command => self.command(&address, asked_at + Duration::from_mins(30)),
        })
        .await?;
        let promise = |answer: &Answer, generation, asked_at| {
            let subject = match person.errand {
                Errand::Signup => Subject::Code { signup_id: first.string("signup_id").parse()?, generation },
                _ => Subject::Reset { message_id: answer.string("message_id").parse()? },
            };
            anyhow::Ok(Promise {
                address: address.clone(),
                subject,
                asked_at,
                expires_at: None,
                replaced_at: None,
            })
        };
        let mut promises = vec![promise(&first, 1, asked_at)?];
        if let Some(pause) = person.asks_again_after {
            sleep(pause).await;
            let asked_at = Utc::now();
            let second = ask(match person.errand {
                Errand::Signup => self.api.resend(&first.string("session_token")),
                _ => link(),
            })
            .await?;
            promises[0].replaced_at = Some(Utc::now());
            promises.push(promise(&second, 2, asked_at)?);
        }
        self.promises.lock().unwrap().extend(promises);
        Ok(address)
    }

    /// Repeats the request, key and all, until an api gives an answer other than 503. On an overloaded
    /// machine a request can also be so slow to arrive that it gets a 408.
    pub async fn insist(&self, request: Request) -> Result<Answer> {
        wait_for("an api to answer", async || {
            let answer = request.clone().await.ok().filter(|answer| !matches!(answer.status, 408 | 503));
            self.retries.fetch_add(answer.is_none().into(), Relaxed);
            self.replays.fetch_add(answer.as_ref().is_some_and(Answer::is_replay).into(), Relaxed);
            Ok(answer)
        })
        .await
    }

    pub fn command(&self, address: &str, expires_at: Timestamp) -> Request {
        self.api.post("/v1/password-reset/emails").json(json!({
            "command_id": random_key(),
            "idempotency_key": random_key(),
            "template_version": "v1",
            "from": "security@example.com",
            "to": address,
            "reset_url": format!("{RESET_PAGE}?token={}", random_key()),
            "expires_at": expires_at,
        }))
    }

    /// Everyone has an address of their own, so no quota is reached however large the drill.
    pub fn new_address(&self, name: &str) -> String {
        let domain = if name == UNREACHABLE { "dead.example" } else { "example.org" };
        format!("{name}-{}@{domain}", self.people.fetch_add(1, Relaxed))
    }
}

fn accepted(answer: Answer) -> Result<Answer> {
    ensure!(answer.status == 202, "a request was refused with {}: {}", answer.status, answer.text);
    Ok(answer)
}
