//! What an idempotency key covers, and for how long.

use anyhow::Result;
use onceword_testkit::random_key;
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_key_is_required_and_an_anonymous_one_must_be_long() -> Result<()> {
    let stack = frozen(replicated().set("signup.allow_anonymous", true)).await?;
    let (api, signup) = (stack.api(), stack.signup(ANA).await?);
    for request in [api.start(ANA), api.resend(&signup.session)] {
        request.without("Idempotency-Key").await?.assert_refused(400, "IDEMPOTENCY_KEY_REQUIRED");
    }
    for key in ["", "\"\"", "two words", "clé", &"k".repeat(256)] {
        assert_eq!(api.start(ANA).key(key).await?.assert_status(400)["layer"], "request");
    }
    let short = api.start(ANA).anonymous().key(&"k".repeat(15)).await?.assert_status(400);
    assert!(short.string("detail").contains("16"), "{}", short.text);
    assert_eq!(mail_count(&stack).await?, 1);

    for request in [api.start(ANA).key("k"), api.start(ANA).key(&"k".repeat(255))] {
        request.await?.assert_status(202);
    }
    api.start(ANA).anonymous().key(&"k".repeat(16)).await?.assert_status(202);
    Ok(())
}

#[tokio::test]
async fn quotes_spacing_and_field_order_are_not_content_but_values_are() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let start = |key, body: &str| stack.api().post("/v1/signup").key(key).body(body);
    let first = start("k1", r#"{"email":"ana@example.com","locale":"es"}"#).await?.assert_status(202);
    let again = start("\"k1\"", "{ \"locale\": \"es\",\r\n  \"email\": \"ana@example.com\" }\n").await?;
    assert!(!first.is_replay() && again.is_replay());
    assert_eq!(again.body, first.body);

    for other in [r#"{"email":"bruno@example.com","locale":"es"}"#, r#"{"email":"ana@example.com"}"#] {
        start("k1", other).await?.assert_refused(422, "IDEMPOTENCY_KEY_REUSED");
    }
    assert_eq!(mail_count(&stack).await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_key_is_scoped_by_address_signup_or_deployment() -> Result<()> {
    let stack = frozen(replicated().set("signup.allow_anonymous", true)).await?;
    let (api, key) = (stack.api(), random_key());
    let mut sessions = Vec::new();
    for start in [api.start(ANA), api.start(ANA).anonymous(), api.start("bruno@example.com").anonymous()] {
        let started = start.key(&key).await?.assert_status(202);
        assert!(!started.is_replay());
        sessions.push(started.string("session_token"));
    }
    pass(&stack, COOLDOWN).await?;
    for session in &sessions {
        assert!(!api.resend(session).key(&key).await?.assert_status(202).is_replay());
    }

    let successor = stack.create_api_key("successor", "signup").await?;
    let retried = api.start(ANA).key(&key).bearer(&successor).await?;
    assert!(retried.is_replay());
    assert_eq!(retried.string("session_token"), sessions[0]);
    api.start(ANA).key(&key).bearer("not-a-key").await?.assert_refused(401, "API_KEY_INVALID");
    assert_eq!(mail_count(&stack).await?, 6);
    Ok(())
}

#[tokio::test]
async fn a_replay_recomputes_its_wait_ignores_quotas_and_lasts_a_day() -> Result<()> {
    let stack = frozen(replicated().set("signup.address_sends_per_hour", 2)).await?;
    let start = stack.api().start(ANA);
    let first = start.clone().await?.assert_status(202);
    pass(&stack, SECOND * 45).await?;
    assert_fields(
        &start.clone().await?,
        json!({ "signup_id": first["signup_id"], "retry_after_seconds": 15 }),
    );

    stack.api().start(ANA).await?.assert_status(202);
    stack.api().start(ANA).await?.assert_refused(429, "SIGNUP_LIMITED");
    assert!(start.clone().await?.assert_status(202).is_replay());

    pass(&stack, Duration::from_hours(24) - SECOND * 46).await?;
    assert!(start.clone().await?.assert_status(202).is_replay());
    pass(&stack, SECOND * 2).await?;
    assert_ne!(start.await?.assert_status(202)["signup_id"], first["signup_id"]);
    Ok(())
}

#[tokio::test]
async fn a_refused_start_is_not_remembered() -> Result<()> {
    let stack = Stack::builder().start().await?;
    stack.api().start("ana.example.com").key("k").await?.assert_refused(400, "INVALID_ADDRESS");
    assert!(!stack.api().start(ANA).key("k").await?.assert_status(202).is_replay());
    Ok(())
}

#[tokio::test]
async fn a_late_retry_of_a_refused_resend_cannot_kill_the_code() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let signup = stack.signup(ANA).await?;
    let resend = stack.api().resend(&signup.session);
    let refused = resend.clone().await?.assert_refused(429, "RESEND_LIMITED");
    assert_fields(&refused, json!({ "retryable": false, "retry_after_seconds": 60 }));

    for (time, wait) in [(SECOND * 50, Some("10")), (SECOND * 10, None)] {
        pass(&stack, time).await?;
        let replayed = resend.clone().await?.assert_refused(429, "RESEND_LIMITED");
        assert_eq!((replayed.is_replay(), replayed.header("Retry-After")), (true, wait));
    }
    verify(&stack, &signup).await?;
    assert_eq!(mail_count(&stack).await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_cancelled_session_replays_nothing() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let signup = stack.signup(ANA).await?;
    pass(&stack, COOLDOWN).await?;
    let resend = stack.api().resend(&signup.session);
    resend.clone().await?.assert_status(202);
    stack.api().cancel(&signup.session).await?.assert_status(204);
    resend.await?.assert_refused(401, "SESSION_INVALID");
    Ok(())
}

#[tokio::test]
async fn a_redeem_replays_for_sixty_seconds_under_its_own_key() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let (api, proof) = (stack.api(), verify(&stack, &stack.signup(ANA).await?).await?);
    let other_proof = verify(&stack, &stack.signup(ANA).await?).await?;
    let first = api.redeem(&proof).key("k").await?.assert_status(200);

    pass(&stack, SECOND * 59).await?;
    let again = api.redeem(&proof).key("k").await?.assert_status(200);
    assert!(again.is_replay());
    assert_eq!(again.body, first.body);
    api.redeem(&proof).key("another").await?.assert_refused(410, "PROOF_INVALID");
    api.redeem(&other_proof).key("k").await?.assert_refused(422, "IDEMPOTENCY_KEY_REUSED");

    pass(&stack, SECOND * 2).await?;
    api.redeem(&proof).key("k").await?.assert_refused(410, "PROOF_INVALID");
    api.redeem(&other_proof).await?.assert_status(200);
    Ok(())
}
