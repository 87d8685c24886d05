//! Links that Onceword owns.

use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;
use onceword_testkit::at_once;
use serde_json::json;

use super::*;

const USER: &str = "Ana.Lima@example.org";

fn inspect(stack: &Stack, token: &str) -> Request {
    post(stack, "links/inspect", json!({ "token": token })).without("Idempotency-Key")
}

fn redeem(stack: &Stack, token: &str) -> Request {
    post(stack, "links/redeem", json!({ "token": token }))
}

fn revoke(stack: &Stack, user_id: &str) -> Request {
    post(stack, "links/revoke", json!({ "user_id": user_id })).without("Idempotency-Key")
}

fn complete(stack: &Stack) -> Request {
    post(stack, "completions", json!({ "user_id": USER, "to": ANA, "locale": "es" }))
}

async fn mailed_token(stack: &Stack, user_id: &str, to: &str) -> Result<String> {
    let earlier = stack.inbox().mails_to(to).await?.len();
    issue(stack, user_id, to).await?.assert_status(202);
    token_in(&stack.inbox().wait_for_mail(to, earlier + 1).await?)
}

async fn assert_dead(stack: &Stack, token: &str) -> Result<()> {
    for request in [inspect(stack, token), redeem(stack, token)] {
        request.await?.assert_refused(410, "TOKEN_INVALID");
    }
    Ok(())
}

#[tokio::test]
async fn a_scanner_or_a_weak_password_does_not_use_up_the_link() -> Result<()> {
    let stack = builder().start().await?;
    let request = issue(&stack, USER, ANA);
    request.clone().without("Idempotency-Key").await?.assert_refused(400, "IDEMPOTENCY_KEY_REQUIRED");
    let issued = request.clone().await?.assert_status(202);
    let replay = request.await?.assert_status(202);
    assert!(replay.is_replay() && replay.body == issued.body);
    let token = token_in(&stack.inbox().wait_for_mail(ANA, 1).await?)?;
    assert!(token.len() >= 22, "{token} cannot hold 128 bits");

    // The page inspects when the scanner opens it, when the person does, and at each try of a password.
    for _ in 0..4 {
        let seen = inspect(&stack, &token).await?.assert_status(200);
        assert_eq!(seen.body, json!({ "user_id": USER, "expires_at": issued["expires_at"] }));
    }
    assert_eq!(redeem(&stack, &token).await?.assert_status(200).body, json!({ "user_id": USER }));
    assert_dead(&stack, &token).await?;
    assert_dead(&stack, "never-issued").await?;

    let report = report_in_state(&stack, &issued, "accepted").await?;
    assert_has(
        &report,
        json!({ "kind": "password_reset", "template_version": "onceword-3", "command_id": null }),
    );
    assert_eq!(count(&stack, "messages").await?, 1);
    let dump = stack.database().dump().await?;
    assert!(
        [&token, USER].iter().all(|secret| !dump.contains(*secret) && !dump.contains(&hex::encode(secret)))
    );
    Ok(())
}

#[tokio::test]
async fn issue_mail_and_redemption_share_one_expiry() -> Result<()> {
    let stack = builder().start().await?;
    stack.database().freeze_clock_at("2040-03-01T12:00:00Z".parse()?).await?;
    let body =
        json!({ "user_id": USER, "to": ANA, "link_url": "https://app.example.com/r?lang=en&token=old#form" });
    let issued = post(&stack, "links", body).await?.assert_status(202);
    assert_eq!(issued["expires_at"], "2040-03-01T12:30:00Z");
    assert_eq!(report(&stack, &issued).await?["expires_at"], issued["expires_at"]);
    let mail = stack.inbox().wait_for_mail(ANA, 1).await?;
    assert!(
        ["for 30 minutes", "March 1, 2040 at 12:30\u{202f}PM UTC"]
            .iter()
            .all(|part| mail.text.contains(part)),
        "{}",
        mail.text
    );
    let token = token_in(&mail)?;
    assert_eq!(mail.link("https://app.")?, format!("https://app.example.com/r?lang=en&token={token}#form"));

    let expiry = instant(&issued["expires_at"])?;
    stack.database().freeze_clock_at(expiry - TimeDelta::microseconds(1)).await?;
    inspect(&stack, &token).await?.assert_status(200);
    stack.database().freeze_clock_at(expiry).await?;
    assert_dead(&stack, &token).await
}

#[tokio::test]
async fn a_redeem_replays_for_a_minute_and_never_after_revocation() -> Result<()> {
    let stack = builder().start().await?;
    stack.database().freeze_clock().await?;
    let request = redeem(&stack, &mailed_token(&stack, USER, ANA).await?);
    let first = request.clone().await?.assert_status(200);
    stack.database().advance_clock(Duration::from_secs(59)).await?;
    let replay = request.clone().await?.assert_status(200);
    assert!(replay.is_replay() && replay.body == first.body);
    request.clone().json(json!({ "token": "another" })).await?.assert_refused(422, "IDEMPOTENCY_KEY_REUSED");
    stack.database().advance_clock(Duration::from_secs(1)).await?;
    request.await?.assert_refused(410, "TOKEN_INVALID");

    for revocation in [revoke(&stack, USER), complete(&stack)] {
        let request = redeem(&stack, &mailed_token(&stack, USER, ANA).await?);
        request.clone().await?.assert_status(200);
        assert!(revocation.await?.status < 300);
        request.await?.assert_refused(410, "TOKEN_INVALID");
    }
    Ok(())
}

#[tokio::test]
async fn racing_requests_leave_one_live_link_that_is_redeemed_once() -> Result<()> {
    let stack = builder().replicas(2).set("reset.address_sends_per_hour", 100).start().await?;
    let mut tokens = vec![mailed_token(&stack, USER, ANA).await?];
    for answer in at_once((0..16).map(|_| issue(&stack, USER, ANA))).await? {
        answer.assert_status(202);
    }
    stack.wait_until_settled().await?;
    for mail in stack.inbox().mails_to(ANA).await?.iter().skip(1) {
        tokens.push(token_in(mail)?);
    }
    let seen = at_once(tokens.iter().map(|token| inspect(&stack, token))).await?;
    let live: Vec<_> = tokens.iter().zip(seen).filter(|(_, seen)| seen.status == 200).collect();
    assert_eq!(live.len(), 1);
    assert_ne!(live[0].0, &tokens[0]);

    let redeems = (0..16).map(|_| redeem(&stack, live[0].0).without("Idempotency-Key"));
    let mut statuses: Vec<_> = at_once(redeems).await?.iter().map(|answer| answer.status).collect();
    statuses.sort();
    assert_eq!(statuses, [[200].as_slice(), &[410; 15]].concat());
    Ok(())
}

#[tokio::test]
async fn a_replaced_or_revoked_link_is_not_mailed() -> Result<()> {
    let stack = builder().replicas_of(Service::Sender, 0).start().await?;
    let replaced = issue(&stack, USER, ANA).await?;
    let revoked = issue(&stack, USER, ANA).await?;
    let of_another_user = issue(&stack, "user-2", ANA).await?;
    for user_id in [USER, USER, "nobody"] {
        revoke(&stack, user_id).await?.assert_status(204);
    }
    stack.add(Service::Sender).await?;
    for (queued, reason) in [(replaced, "replaced"), (revoked, "revoked")] {
        assert_has(
            &report_in_state(&stack, &queued, "superseded").await?,
            json!({ "reason": reason, "attempts": [] }),
        );
    }
    report_in_state(&stack, &of_another_user, "accepted").await?;
    assert_eq!(stack.inbox().count().await?, 1);

    let token = token_in(&stack.inbox().wait_for_mail(ANA, 1).await?)?;
    inspect(&stack, &token).await?.assert_status(200);
    revoke(&stack, "user-2").await?.assert_status(204);
    assert_dead(&stack, &token).await
}

#[tokio::test]
async fn a_limited_request_leaves_the_live_link_alone() -> Result<()> {
    let stack = builder().set("reset.address_sends_per_hour", 1).start().await?;
    let token = mailed_token(&stack, USER, ANA).await?;
    let refused = issue(&stack, USER, ANA).await?.assert_refused(429, "RESET_LIMITED");
    assert_has(
        &audit_row(&stack, &refused).await?,
        json!({ "limit_setting": "reset.address_sends_per_hour" }),
    );
    redeem(&stack, &token).await?.assert_status(200);
    Ok(())
}

#[tokio::test]
async fn a_completion_that_is_refused_still_revokes() -> Result<()> {
    let stack = builder().start().await?;
    let bad_address = post(&stack, "completions", json!({ "user_id": USER, "to": "no address" }));
    let unknown_field = post(&stack, "completions", json!({ "user_id": USER, "to": ANA, "ip": "" }));
    for refused in [bad_address, unknown_field, complete(&stack).without("Idempotency-Key")] {
        let token = mailed_token(&stack, USER, ANA).await?;
        refused.await?.assert_status(400);
        assert_dead(&stack, &token).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_completion_always_revokes_and_its_quota_only_skips_the_notice() -> Result<()> {
    let stack = builder().set("reset.notice_sends_per_hour", 1).start().await?;
    let token = mailed_token(&stack, USER, ANA).await?;
    let completion = complete(&stack);
    completion.clone().without("Idempotency-Key").await?.assert_refused(400, "IDEMPOTENCY_KEY_REQUIRED");
    let done = completion.clone().await?.assert_status(202);
    assert_dead(&stack, &token).await?;
    assert!(stack.inbox().wait_for_mail(ANA, 2).await?.text.starts_with("Se cambió tu contraseña"));
    let report = report_in_state(&stack, &done, "accepted").await?;
    assert_has(&report, json!({ "kind": "password_changed", "template_version": "onceword-3" }));
    assert_eq!(instant(&report["expires_at"])? - instant(&report["created_at"])?, TimeDelta::hours(24));

    let newer = mailed_token(&stack, USER, ANA).await?;
    let replay = completion.await?.assert_status(202);
    assert!(replay.is_replay() && replay.body == done.body);
    inspect(&stack, &newer).await?.assert_status(200);

    assert_eq!(complete(&stack).await?.assert_status(202)["message_id"], Value::Null);
    assert_dead(&stack, &newer).await?;
    assert_eq!(count(&stack, "messages WHERE kind = 'password_changed'").await?, 1);
    Ok(())
}

#[tokio::test]
async fn without_a_reset_page_the_refusal_names_the_setting() -> Result<()> {
    let stack = api_only().set("reset.link_url", "").start().await?;
    let refused = issue(&stack, USER, ANA).await?.assert_refused(400, "MISSING_FIELD");
    assert!(refused.string("detail").contains("reset.link_url"), "{}", refused.text);
    Ok(())
}
