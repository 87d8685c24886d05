//! The backend's calls to Onceword.

use std::time::Duration;

use onceword_contracts::Problem;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use url::Url;

const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_secs(1);

pub enum Answer<T> {
    Done(T),
    Refused(Box<Problem>),
    /// The call may or may not have taken effect.
    Unreachable,
}

pub struct Onceword {
    http: reqwest::Client,
    url: Url,
    api_key: String,
}

impl Onceword {
    pub fn new(url: Url, api_key: String) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder().timeout(Duration::from_secs(10)).no_proxy().build()?;
        Ok(Self { http, url, api_key })
    }

    /// Every try has the same `key`, so a lost answer cannot cause a second mail or use a token twice.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        key: Option<&str>,
        body: &impl Serialize,
    ) -> Answer<T> {
        for attempt in 1..=ATTEMPTS {
            let is_last = attempt == ATTEMPTS;
            match self.try_once(path, key, body).await {
                Ok(Ok(value)) => return Answer::Done(value),
                Ok(Err(problem)) => {
                    // A problem never repeats a value from the request, so it is safe to log.
                    eprintln!("{path}: {} (trace {}): {}", problem.code, problem.trace_id, problem.detail);
                    let wait = Duration::from_secs(problem.retry_after_seconds.unwrap_or(0).into());
                    if is_last || !problem.retryable || wait > PAUSE {
                        return Answer::Refused(problem);
                    }
                }
                Err(error) => eprintln!("{path}: {error:#}"),
            }
            if !is_last {
                actix_web::rt::time::sleep(PAUSE).await;
            }
        }
        Answer::Unreachable
    }

    async fn try_once<T: DeserializeOwned>(
        &self,
        path: &str,
        key: Option<&str>,
        body: &impl Serialize,
    ) -> anyhow::Result<Result<T, Box<Problem>>> {
        let mut request = self.http.post(self.url.join(path)?).bearer_auth(&self.api_key).json(body);
        if let Some(key) = key {
            request = request.header("Idempotency-Key", key);
        }
        let response = request.send().await?;
        Ok(if response.status().is_success() {
            Ok(response.json().await?)
        } else {
            Err(response.json().await?)
        })
    }
}

/// The same form sent twice, as by a double tap, has one key. With another address in it, it has another.
pub fn key_of_form(form_id: &str, email: &str) -> String {
    hex::encode(Sha256::digest(format!("{form_id}\n{email}")))
}
