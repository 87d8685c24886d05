//! A locked row slows only the requests that need it.

use anyhow::Result;
use diesel::connection::SimpleConnection;
use diesel::{Connection, PgConnection};
use onceword_testkit::{Api, PgBouncer, Request, Role, Servers, Service, at_once, random_key, wait_until};
use serde_json::json;

use super::*;
use crate::reset;

/// More than `api.max_in_flight`, which is 256.
const RETRIES: usize = 300;
/// Half of `api.max_in_flight`.
const LONGEST_LINE: usize = 128;

/// Requests wait for as long as the test holds its lock.
fn patient() -> StackBuilder {
    reset::api_only().set("database.timeout", "10m").set("signup.allow_anonymous", true)
}

/// Its locks last until the connection is dropped.
pub fn hold(stack: &Stack, statement: &str) -> Result<PgConnection> {
    let mut holder = PgConnection::establish(&stack.database().url(Role::Owner))?;
    holder.batch_execute(&format!("BEGIN; {statement}"))?;
    Ok(holder)
}

fn stranger() -> String {
    format!("{}@example.org", random_key())
}

async fn others_are_served(stack: &Stack) -> Result<()> {
    let signups = (0..30).map(|_| stack.api().start(&stranger()));
    let answers = at_once(signups.chain([reset::issue(stack, &random_key(), &stranger())])).await?;
    assert_eq!(tally(&answers), "31 202");
    Ok(())
}

/// Sends a crowd of requests that need the rows of `table`, and others that do not.
async fn crowd_at_locked(stack: &Stack, table: &str, request: impl Fn() -> Request) -> Result<()> {
    let holder = hold(stack, &format!("SELECT FROM {table} FOR UPDATE"))?;
    let mut crowd = Vec::from_iter((0..RETRIES).map(|_| tokio::spawn(request().into_future())));
    wait_until(&format!("the excess at {table} to be refused"), async || {
        Ok(crowd.iter().filter(|request| !request.is_finished()).count() <= LONGEST_LINE)
    })
    .await?;
    others_are_served(stack).await?;

    for refused in Vec::from_iter(crowd.extract_if(.., |request| request.is_finished())) {
        refused.await??.assert_refused(503, "UNAVAILABLE");
    }
    assert!(!crowd.is_empty(), "nothing waited for {table}");
    drop(holder);
    for waiting in crowd {
        let answer = waiting.await??;
        assert!(answer.status < 500, "{table}: {}", answer.text);
    }
    Ok(())
}

#[tokio::test]
async fn a_locked_quota_row_refuses_only_its_own_mailbox() -> Result<()> {
    let stack = patient().start().await?;
    stack.api().start(ANA).await?.assert_status(202);
    let holder = hold(&stack, "SELECT FROM quota_counters FOR UPDATE")?;
    let mut waiting = Vec::new();
    // More than the batches that run at once.
    for _ in 0..3 {
        waiting.push(tokio::spawn(stack.api().start(ANA).into_future()));
        others_are_served(&stack).await?;
    }

    let hasty = stack.prepare(Service::Api).await?;
    hasty.set("database.timeout", "1s").start().await?;
    let hasty = Api::new(vec![hasty.url()], stack.api_key());
    wait_until("the refusal to name the lock", async || {
        Ok(hasty.start(ANA).await?.assert_refused(503, "UNAVAILABLE").text.contains("holds a row"))
    })
    .await?;

    assert!(!waiting.iter().any(|start| start.is_finished()));
    drop(holder);
    for start in waiting {
        start.await??.assert_status(202);
    }
    let counted = stack.api().post("/v1/messages/search").json(json!({ "email": ANA })).await?;
    assert_eq!(counted["quotas"][0]["used"], 4, "a rolled back try was counted: {}", counted.text);
    Ok(())
}

#[tokio::test]
async fn a_crowd_of_starts_at_a_locked_row_leaves_room_for_others() -> Result<()> {
    let stack = patient().start().await?;
    let (api, first) = (stack.api(), stack.api().start(ANA));
    first.clone().await?.assert_status(202);
    api.start(&stranger()).anonymous().await?.assert_status(202);
    crowd_at_locked(&stack, "quota_counters", || api.start(ANA)).await?;
    crowd_at_locked(&stack, "quota_counters", || api.start(&stranger()).anonymous()).await?;
    crowd_at_locked(&stack, "idempotency_keys", || first.clone()).await
}

#[tokio::test]
async fn a_crowd_at_a_locked_signup_or_user_leaves_room_for_others() -> Result<()> {
    let stack = patient().start().await?;
    let api = stack.api();
    let session = api.start(ANA).await?.assert_status(202).string("session_token");
    reset::issue(&stack, "ana", ANA).await?.assert_status(202);
    crowd_at_locked(&stack, "signups", || api.confirm(&session, "00000000")).await?;
    crowd_at_locked(&stack, "signups", || api.cancel(&session)).await?;
    crowd_at_locked(&stack, "quota_counters", || reset::issue(&stack, "ana", ANA)).await?;
    crowd_at_locked(&stack, "reset_links", || {
        reset::post(&stack, "links/revoke", json!({ "user_id": "ana" }))
    })
    .await
}

#[tokio::test]
async fn a_locked_row_stops_no_one_else_behind_pgbouncer() -> Result<()> {
    let pooler = PgBouncer::start(&Servers::shared().await?.postgres).await?;
    let stack = patient().behind(&pooler).start().await?;
    let session = stack.api().start(ANA).await?.assert_status(202).string("session_token");
    crowd_at_locked(&stack, "quota_counters", || stack.api().start(ANA)).await?;
    crowd_at_locked(&stack, "signups", || stack.api().resend(&session)).await
}

#[tokio::test]
async fn a_resend_at_a_locked_quota_row_holds_up_no_other_resend() -> Result<()> {
    let stack = patient().set("signup.resend_cooldown", "0s").start().await?;
    let api = stack.api();
    let session = api.start(ANA).await?.assert_status(202).string("session_token");
    let holder = hold(&stack, "SELECT FROM quota_counters FOR UPDATE")?;
    let others = at_once((0..30).map(|_| api.start(&stranger()))).await?;
    let waiting = tokio::spawn(api.resend(&session).into_future());
    for _ in 0..3 {
        let resends = others.iter().map(|started| api.resend(&started.string("session_token")));
        assert_eq!(tally(&at_once(resends).await?), "30 202");
    }
    assert!(!waiting.is_finished());
    drop(holder);
    waiting.await??.assert_status(202);
    Ok(())
}

#[tokio::test]
async fn a_resend_that_comes_too_soon_does_not_wait_for_a_locked_quota_row() -> Result<()> {
    let stack = patient().start().await?;
    let api = stack.api();
    let session = api.start(ANA).await?.assert_status(202).string("session_token");
    let _holder = hold(&stack, "SELECT FROM quota_counters FOR UPDATE")?;
    let crowd = Vec::from_iter((0..RETRIES).map(|_| tokio::spawn(api.start(ANA).into_future())));
    wait_until("the line to be full", async || {
        Ok(crowd.iter().filter(|request| !request.is_finished()).count() <= LONGEST_LINE)
    })
    .await?;
    api.resend(&session).await?.assert_refused(429, "RESEND_LIMITED");
    Ok(())
}
