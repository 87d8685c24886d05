//! The database is away, or too slow for the load.

use futures_util::future::select_all;
use onceword_testkit::Request;

use super::*;
use crate::signup::locks::hold;

/// Repeats the request with its key, as a 503 asks.
pub async fn retry(request: &Request) -> Result<Answer> {
    wait_for("an answer but 503", async || Ok(Some(request.clone().await?).filter(|it| it.status != 503)))
        .await
}

#[tokio::test]
async fn with_the_database_down_a_start_gets_503_and_the_same_key_works_afterwards() -> Result<()> {
    let hosted = start(StackBuilder::with_proxies).await?;
    let (stack, link) = (&hosted.stack, hosted.stack.database_link());
    for (email, is_silent) in [(ANA, false), (BO, true)] {
        let request = stack.api().start(email);
        if is_silent {
            link.stall()
        } else {
            link.cut().await
        }
        let refused = request.clone().await?.assert_refused(503, "UNAVAILABLE");
        assert_eq!(refused["retryable"], true);
        try_join_all(Service::ALL.map(|service| hosted.wait_until_unready(service))).await?;

        link.restore().await?;
        let started = retry(&request).await?.assert_status(202);
        let repeated = retry(&request).await?.assert_status(202);
        assert!(repeated.is_replay());
        assert_eq!(repeated["session_token"], started["session_token"]);
        stack.wait_until_settled().await?;
        assert_eq!(hosted.fake.received_by(email).len(), 1);
    }
    try_join_all(stack.all_replicas().iter().map(|replica| replica.wait_until_ready())).await?;
    Ok(())
}

#[tokio::test]
async fn signups_past_the_limit_are_shed_while_recovery_is_let_in() -> Result<()> {
    const PAGE: &str = "https://app.example.com";
    let hosted = start(|stack| {
        stack
            .with_proxies()
            .set("api.max_in_flight", 1)
            .set("api.cors_origins", PAGE)
            .set("database.timeout", "30s")
    })
    .await?;
    let (stack, api) = (&hosted.stack, hosted.stack.replica(Service::Api));
    stack.database_link().stall();
    let signups = [ANA, BO].map(|email| stack.api().start(email).header("Origin", PAGE));
    let racing = signups.clone().map(|signup| tokio::spawn(signup.into_future()));
    let (shed, at, _) = select_all(racing).await;
    let shed = shed??.assert_refused(503, "UNAVAILABLE");
    assert_eq!(shed.header("Retry-After"), Some("1"));
    assert_eq!(shed.header("Access-Control-Allow-Origin"), Some(PAGE));
    let line = api.logged("shedding load").await?;
    assert!(line.contains(&shed.string("trace_id")), "{line}");
    let series = [r#"area="signup""#, r#"outcome="failed""#];
    assert_eq!(api.metric("onceword_requests_total", &series).await?, 1.0);

    // Without a key it needs no database, so its own refusal shows that it was let in.
    stack.api().post("/v1/password-reset/links").anonymous().await?.assert_refused(401, "API_KEY_INVALID");

    stack.database_link().restore().await?;
    assert!(!retry(&signups[at]).await?.assert_status(202).is_replay());
    Ok(())
}

#[tokio::test]
async fn a_call_that_ends_while_the_database_is_down_is_recorded_afterwards() -> Result<()> {
    let hosted = start(StackBuilder::with_proxies).await?;
    let (sender, link) = (hosted.stack.replica(Service::Sender), hosted.stack.database_link());
    hosted.fake.fail_all(Fault::Hang { taken: true });
    let id = hosted.signup(ANA).await?.message;
    hosted.taken(&id).await?;
    // The call is then one of work that has been told to stop.
    crate::deploy::hang_up(&sender, "applied").await?;

    link.cut().await;
    hosted.restart_provider().await;
    wait_until("the sender to miss the database", async || {
        Ok(sender.log()?.contains("recording an outcome failed"))
    })
    .await?;
    link.restore().await?;
    hosted.stack.wait_until_settled().await?;
    let message = retry(&hosted.stack.api().get(&format!("/v1/messages/{id}"))).await?;
    assert_eq!(each(&message, "events", "reason"), ["connection_lost", "reconciled"]);
    assert_eq!(hosted.fake.submits().len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_relay_that_may_not_use_the_outbox_is_not_ready() -> Result<()> {
    let hosted = start(|builder| builder).await?;
    let (stack, relay) = (&hosted.stack, hosted.stack.replica(Service::Relay));
    stack.database().execute("REVOKE ALL ON outbox FROM onceword_relay").await?;
    symptoms::wait_until_unready_for(&relay, "permission denied for table outbox").await?;

    stack.cli(&["migrate"]).await?.success()?;
    relay.wait_until_ready().await?;
    hosted.wait_until_mailed(ANA).await
}

#[tokio::test]
async fn a_locked_message_fails_the_writes_of_no_other() -> Result<()> {
    let hosted = start(|builder| builder.replicas_of(Service::Sender, 0)).await?;
    let locked = hosted.signup(ANA).await?.message;
    hosted.signups("user", 40).await?;
    hosted.wait_for_depth(SIGNUP_QUEUE, 41).await?;
    let holder = hold(&hosted.stack, &format!("SELECT FROM messages WHERE id = '{locked}' FOR UPDATE"))?;
    let sender = hosted.stack.prepare(Service::Sender).await?;
    sender.launch().await?;
    wait_until("the others to leave", async || Ok(hosted.fake.received_count() == 40)).await?;
    sender.logged("statement timeout").await?;

    drop(holder);
    let trace_id = hosted.message_in(&locked, "accepted").await?.string("trace_id");
    let log = sender.log()?;
    assert!(log.lines().all(|line| !line.contains("statement timeout") || line.contains(&trace_id)), "{log}");
    Ok(())
}

#[tokio::test]
async fn a_claim_whose_commit_was_never_heard_of_is_still_carried_out() -> Result<()> {
    // As behind a pooler, a write then outlives its connection.
    let outlives = |builder: StackBuilder| builder.set("database.transaction_pooler", true);
    let hosted = start(|builder| {
        outlives(builder).with_proxies().replicas_of(Service::Sender, 0).set("database.timeout", "2m")
    })
    .await?;
    let (stack, database) = (&hosted.stack, hosted.stack.database());
    let wait_for_writers = async |count: usize| {
        let waiting = "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
                       WHERE datname = current_database() AND NOT granted";
        wait_until("writes to wait", async || Ok(database.value::<usize>(waiting).await? >= count)).await
    };
    let id = hosted.signup(ANA).await?.message;
    let holder = hold(stack, "SELECT FROM messages FOR UPDATE")?;
    stack.add(Service::Sender).await?;
    wait_for_writers(1).await?;
    stack.database_link().cut().await;
    stack.database_link().restore().await?;
    wait_for_writers(2).await?;

    // The first write now commits, with nobody to hear of it.
    drop(holder);
    stack.wait_until_settled().await?;
    let message = retry(&stack.api().get(&format!("/v1/messages/{id}"))).await?;
    assert_eq!(each(&message, "events", "state"), ["accepted"]);
    Ok(())
}

#[tokio::test]
async fn a_locked_message_does_not_stop_the_line() -> Result<()> {
    let hosted = start(|builder| builder.set("providers.main.max_per_second", 1)).await?;
    hosted.set_next_turn(Utc::now() + 60 * MINUTE).await?;
    hosted.signups("user", 4).await?;
    let newest = hosted.signup(ANA).await?.message;
    hosted.wait_for_line(5).await?;
    let _holder = hold(&hosted.stack, &format!("SELECT FROM messages WHERE id = '{newest}' FOR UPDATE"))?;
    hosted.set_next_turn(Utc::now()).await?;
    wait_until("the others to leave", async || Ok(hosted.fake.received_count() == 4)).await
}
