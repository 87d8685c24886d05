//! Nothing that a stranger does keeps a person from recovering their account.

use std::time::Duration;

use onceword_contracts::Feedback;
use onceword_settings::ProviderKind;
use onceword_testkit::FakeProvider;

use super::*;
use crate::hosted::Hosted;

const MINUTE: Duration = Duration::from_mins(1);

/// Its clock stands still, and Ana's provider has reported `feedback` on a stranger's reset for `spelling`.
async fn after_report(feedback: Feedback, spelling: &str) -> Result<Hosted> {
    let fake = FakeProvider::start(ProviderKind::Postmark).await;
    let hosted = Hosted::start_with(fake, |builder| builder.set("reset.link_url", PAGE)).await?;
    hosted.stack.database().freeze_clock().await?;
    let strangers = issue(&hosted.stack, "ana", spelling).await?.assert_status(202).string("message_id");
    hosted.report(&hosted.sent(&strangers).await?, feedback).await?;
    hosted.stack.database().advance_clock(MINUTE).await?;
    Ok(hosted)
}

async fn sent(hosted: &Hosted, request: Request) -> Result<onceword_testkit::fake_provider::ReceivedMail> {
    hosted.sent(&request.await?.assert_status(202).string("message_id")).await
}

#[tokio::test]
async fn a_bounce_or_complaint_slows_resets_and_never_leaves_the_owner_without_a_link() -> Result<()> {
    for (feedback, spelling) in [(Feedback::Complaint, ANA), (Feedback::HardBounce, "ANA@example.org")] {
        let hosted = after_report(feedback, spelling).await?;
        let (stack, own) = (&hosted.stack, || issue(&hosted.stack, "ana", ANA));
        let mail = sent(&hosted, own()).await?;
        stack.database().advance_clock(MINUTE).await?;
        // A further report does not begin the hour anew.
        hosted.report(&mail, feedback).await?;
        let refused = own().await?.assert_refused(429, "RESET_LIMITED");
        assert_eq!(refused["retry_after_seconds"], 29 * 60, "until her link expires");
        stack.database().advance_clock(29 * MINUTE).await?;
        sent(&hosted, own()).await?;

        // The application's own link lives for hours.
        let command = || send(stack, &command(json!({})));
        stack.database().advance_clock(61 * MINUTE).await?;
        sent(&hosted, command()).await?;
        stack.database().advance_clock(59 * MINUTE).await?;
        command().await?.assert_refused(429, "RESET_LIMITED");
        stack.database().advance_clock(2 * MINUTE).await?;
        sent(&hosted, command()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn after_a_complaint_notices_of_each_kind_leave_an_hour_apart_and_none_is_dropped() -> Result<()> {
    let hosted = after_report(Feedback::Complaint, ANA).await?;
    let stack = &hosted.stack;
    let password_changed = || post(stack, "completions", json!({ "user_id": "ana", "to": ANA }));
    sent(&hosted, password_changed()).await?;
    let email_changed = json!({ "user_id": "ana", "to": ANA, "new_email": "thief@example.net" });
    sent(&hosted, stack.api().post("/v1/email-change/completions").key(&random_key()).json(email_changed))
        .await?;

    let (second, third) = (password_changed().await?, password_changed().await?);
    let now = stack.database().now().await?;
    for (notice, hours) in [(&second, 1), (&third, 2)] {
        let wait = instant(&report(stack, notice).await?["next_attempt_at"])? - now;
        assert_eq!(wait.num_minutes(), 60 * hours);
    }
    let explained = stack.cli(&["explain", &second.string("message_id")]).await?.success()?;
    assert!(explained.contains("one an hour"), "{explained}");
    for notice in [second, third] {
        assert_eq!(hosted.copies(&notice.string("message_id")), []);
        stack.database().advance_clock(61 * MINUTE).await?;
        hosted.sent(&notice.string("message_id")).await?;
    }
    Ok(())
}

#[tokio::test]
async fn past_the_quota_a_reset_is_allowed_whenever_no_link_is_live() -> Result<()> {
    let stack = &builder().start().await?;
    stack.database().freeze_clock().await?;
    let ask = || issue(stack, "ana", ANA);
    for _ in 0..5 {
        ask().await?.assert_status(202);
        stack.wait_until_settled().await?;
    }
    assert_eq!(ask().await?.assert_refused(429, "RESET_LIMITED")["retry_after_seconds"], 30 * 60);
    stack.database().advance_clock(30 * MINUTE).await?;
    ask().await?.assert_status(202);
    ask().await?.assert_refused(429, "RESET_LIMITED");

    let token = token_in(&stack.inbox().wait_for_mail(ANA, 6).await?)?;
    post(stack, "links/redeem", json!({ "token": token })).await?.assert_status(200);
    ask().await?.assert_status(202);
    post(stack, "links/revoke", json!({ "user_id": "ana" })).await?.assert_status(204);
    ask().await?.assert_status(202);
    // Another account's link to the same address is of no use to this one.
    issue(stack, "ana at work", ANA).await?.assert_status(202);
    Ok(())
}

#[tokio::test]
async fn past_the_quota_a_command_is_allowed_once_the_last_link_has_expired_or_served() -> Result<()> {
    let stack = &api_only().start().await?;
    let now = stack.database().freeze_clock().await?;
    let ask = |minutes| send(stack, &command(json!({ "expires_at": now + TimeDelta::minutes(minutes) })));
    for _ in 0..5 {
        ask(10).await?.assert_status(202);
    }
    assert_eq!(ask(10).await?.assert_refused(429, "RESET_LIMITED")["retry_after_seconds"], 600);
    stack.database().advance_clock(10 * MINUTE).await?;
    ask(50).await?.assert_status(202);
    ask(50).await?.assert_refused(429, "RESET_LIMITED");
    post(stack, "completions", json!({ "user_id": "ana", "to": ANA })).await?.assert_status(202);
    ask(50).await?.assert_status(202);
    Ok(())
}

#[tokio::test]
async fn accounts_at_its_tags_use_up_neither_the_resets_nor_the_notices_of_an_address() -> Result<()> {
    let stack = &api_only().start().await?;
    for number in 0..5 {
        let account =
            json!({ "user_id": format!("stranger {number}"), "to": format!("ana+{number}@example.org") });
        post(stack, "links", account.clone()).await?.assert_status(202);
        post(stack, "completions", account).await?.assert_status(202);
    }
    for _ in 0..2 {
        issue(stack, "ana", ANA).await?.assert_status(202);
    }
    post(stack, "completions", json!({ "user_id": "ana", "to": ANA })).await?.string("message_id");
    Ok(())
}

#[tokio::test]
async fn made_up_tags_do_not_escape_the_quota() -> Result<()> {
    let stack = &api_only().start().await?;
    let (mut issued, mut commanded) = (Vec::new(), Vec::new());
    for number in 0..7 {
        issued.push(issue(stack, "ana", &format!("ana+{number}@example.org")).await?.status);
        commanded
            .push(send(stack, &command(json!({ "to": format!("bo+{number}@example.org") }))).await?.status);
    }
    assert_eq!([issued, commanded], [[202, 202, 202, 202, 202, 429, 429]; 2]);
    Ok(())
}

#[tokio::test]
async fn a_key_made_from_the_token_or_proof_does_not_let_it_redeem_twice() -> Result<()> {
    let stack = &builder().start().await?;
    let keys: [fn(&str) -> String; 4] = [
        |secret| secret.to_owned(),
        |secret| format!("redeem:{secret}"),
        |secret| secret[secret.len() - 20..].to_owned(),
        |secret| hex::encode(ring::digest::digest(&ring::digest::SHA256, secret.as_bytes())),
    ];
    for (number, key_for) in keys.into_iter().enumerate() {
        let to = format!("user{number}@example.org");
        issue(stack, &to, &to).await?.assert_status(202);
        let token = token_in(&stack.inbox().wait_for_mail(&to, 1).await?)?;
        let signup = stack.signup(&to).await?;
        let proof = stack.api().confirm(&signup.session, &signup.code).await?.string("proof");
        for redeem in [
            post(stack, "links/redeem", json!({ "token": token })).key(&key_for(&token)),
            stack.api().redeem(&proof).key(&key_for(&proof)),
        ] {
            assert_eq!([redeem.clone().await?.status, redeem.await?.status], [200, 410], "key {number}");
        }
    }
    Ok(())
}
