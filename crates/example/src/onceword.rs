//! The backend's calls to Onceword.

use std::time::{Duration, Instant};

use actix_web::HttpRequest;
use actix_web::http::header::ACCEPT_LANGUAGE;
use onceword_contracts::{ErrorCode, Problem};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::sessions::cookie;

const LONGEST_TIME_ZONE: usize = 64;
const TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const PATIENCE_OF_A_PERSON: Duration = Duration::from_secs(3);
const PATIENCE_IN_BACKGROUND: Duration = Duration::from_hours(1);

pub struct Call {
    path: &'static str,
    body: Value,
    headers: Vec<(&'static str, String)>,
}

impl Call {
    pub fn new(path: &'static str, body: Value) -> Self {
        Self { path, body, headers: Vec::new() }
    }

    /// Every try has this idempotency key, so a lost answer cannot cause a second mail or use a token twice.
    pub fn key(mut self, key: &str) -> Self {
        self.headers.push(("Idempotency-Key", key.to_owned()));
        self
    }

    /// Passes on the browser's languages and time zone, in which Onceword then writes the mail.
    pub fn for_reader_of(mut self, request: &HttpRequest) -> Self {
        if let Some(zone) =
            cookie(request, "example_time_zone").filter(|zone| zone.len() <= LONGEST_TIME_ZONE)
        {
            self.body["time_zone"] = zone.into();
        }
        if let Some(Ok(languages)) = request.headers().get(ACCEPT_LANGUAGE).map(|value| value.to_str()) {
            self.headers.push(("Accept-Language", languages.to_owned()));
        }
        self
    }
}

/// The same form sent twice, as by a double tap, has one key. With other content in it, it has another.
pub fn key_of_form(form_id: &str, content: &str) -> String {
    hex::encode(Sha256::digest(format!("{form_id}\n{content}")))
}

pub enum Answer<T> {
    Done(T),
    Refused(Box<Problem>),
    /// The call may or may not have taken effect.
    Unavailable,
}

impl<T> Answer<T> {
    pub fn is_refused_with(&self, code: ErrorCode) -> bool {
        matches!(self, Self::Refused(problem) if problem.code == code)
    }
}

pub struct Onceword {
    http: reqwest::Client,
    url: String,
    api_key: String,
}

impl Onceword {
    /// `url` has no slash at its end.
    pub fn new(url: &str, api_key: &str) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder().timeout(TIMEOUT).no_proxy().build()?;
        Ok(Self { http, url: url.to_owned(), api_key: api_key.to_owned() })
    }

    /// For a call that a person waits for. If it fails, tell them.
    pub async fn ask<T: DeserializeOwned>(&self, call: Call) -> Answer<T> {
        self.keep_trying(&call, PATIENCE_OF_A_PERSON).await
    }

    /// For a call that nobody waits for, which therefore has to outlast an outage.
    /// With a database, make this a job in a queue, so that it also outlasts a restart.
    pub async fn deliver(&self, call: Call) {
        if let Answer::Unavailable = self.keep_trying::<IgnoredAny>(&call, PATIENCE_IN_BACKGROUND).await {
            eprintln!("{}: gave up, so the mail may never be sent", call.path);
        }
    }

    async fn keep_trying<T: DeserializeOwned>(&self, call: &Call, patience: Duration) -> Answer<T> {
        let began = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            let answer = self.try_once(call).await.unwrap_or_else(|error| {
                eprintln!("{}: {error:#}", call.path);
                Answer::Unavailable
            });
            if !matches!(answer, Answer::Unavailable) || began.elapsed() >= patience {
                return answer;
            }
            actix_web::rt::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn try_once<T: DeserializeOwned>(&self, call: &Call) -> anyhow::Result<Answer<T>> {
        let mut request = self.http.post(format!("{}{}", self.url, call.path)).bearer_auth(&self.api_key);
        for (name, value) in &call.headers {
            request = request.header(*name, value);
        }
        let response = request.json(&call.body).send().await?;
        if response.status().is_success() {
            return Ok(Answer::Done(response.json().await?));
        }
        let problem: Box<Problem> = response.json().await?;
        // A problem never repeats a value from the request, so it is safe to log.
        eprintln!("{}: {} (trace {}): {}", call.path, problem.code, problem.trace_id, problem.detail);
        Ok(if problem.code == ErrorCode::Unavailable {
            Answer::Unavailable
        } else {
            Answer::Refused(problem)
        })
    }
}
