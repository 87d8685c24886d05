//! All that one person's signup asks of Onceword: start, status, confirm and redeem.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tokio::task::JoinSet;

use super::connection::{Caller, Connection, Request};
use super::load::Load;
use super::provider::address;
use super::route::Route;
use super::run::Run;

const PEOPLE_AT_ONCE: usize = 128;
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Started {
    session_token: String,
}

#[derive(Deserialize)]
struct Confirmed {
    proof: String,
}

impl Run {
    pub(super) async fn journey(&mut self) -> Result<()> {
        // Measured again, as the tables have grown since the first phase.
        let mail_rate = self.deliver(self.sustained()).await?.rate();
        let connections = self.load.connect(PEOPLE_AT_ONCE).await?;
        let began = Instant::now();
        let mut callers = JoinSet::new();
        for connection in connections {
            let person = Person { load: self.load.clone(), api_key: self.stack.api_key().into(), connection };
            callers.spawn(person.sign_up_until(began + self.lasting));
        }
        let mut numbers = Vec::new();
        while let Some(caller) = callers.join_next().await {
            numbers.extend(caller??);
        }
        let rate = numbers.len() as f64 / began.elapsed().as_secs_f64();
        self.load.provider.collect(&numbers).await?;
        self.wait_until_recorded().await?;
        self.note("journey_rate", "Start, status, confirm, redeem: journeys a second", rate, None);
        self.note("journey", "Start, status, confirm, redeem: share of the rate", rate / mail_rate, None);
        Ok(())
    }
}

struct Person {
    load: Arc<Load>,
    api_key: String,
    connection: Connection,
}

impl Person {
    /// Gives the numbers of the addresses that it signed up.
    async fn sign_up_until(mut self, end: Instant) -> Result<Vec<u64>> {
        let mut numbers = Vec::new();
        while Instant::now() < end {
            let number = self.load.next_number();
            self.sign_up(number).await?;
            numbers.push(number);
        }
        Ok(numbers)
    }

    async fn sign_up(&mut self, number: u64) -> Result<()> {
        let connection = &mut self.connection;
        let backend = Caller::Bearer(&self.api_key);
        let code = self.load.provider.code_of(number);

        let body = format!(r#"{{"email":"{}"}}"#, address(number));
        let start = Request::new(Route::Signup.method_and_path(), backend, &body);
        let started = succeed(connection, Request { idempotency_key: Some(number), ..start }).await?;
        let Started { session_token } = serde_json::from_slice(started)?;
        let browser = Caller::Bearer(&session_token);

        succeed(connection, Request::new("GET /v1/signup/verification", browser, "")).await?;

        let code = tokio::time::timeout(PATIENCE, code).await.context("an accepted mail never came")??;
        let body = format!(r#"{{"code":"{code}"}}"#);
        let confirm = Request::new("POST /v1/signup/verification/confirm", browser, &body);
        let Confirmed { proof } = serde_json::from_slice(succeed(connection, confirm).await?)?;

        let body = format!(r#"{{"proof":"{proof}"}}"#);
        succeed(connection, Request::new("POST /v1/signup/proofs/redeem", backend, &body)).await.map(drop)
    }
}

/// Gives the answer's body.
async fn succeed<'a>(connection: &'a mut Connection, request: Request<'_>) -> Result<&'a [u8]> {
    let answer = connection.ask(request).await?;
    ensure!(answer.status < 300, answer.unexpected());
    Ok(answer.body)
}
