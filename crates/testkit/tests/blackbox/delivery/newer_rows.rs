//! Rows that a newer release has written. Each stops only itself, and what it withholds stays withheld.

use super::*;
use crate::reset;

async fn without_sender() -> Result<Hosted> {
    start(|builder| quick_retries(builder).replicas_of(Service::Sender, 0).set("reset.link_url", reset::PAGE))
        .await
}

impl Hosted {
    /// Publishes a version past every check, and rolls it out.
    async fn roll_out_unchecked(&self, kind: &str, percent: u8, files: &Value) -> Result<()> {
        let sql = format!(
            "INSERT INTO template_versions (kind, version, digest, files) VALUES ('{kind}', 'next', '', '{files}');
             INSERT INTO rollout_steps (kind, version, percent) VALUES ('{kind}', 'next', {percent})"
        );
        self.stack.database().execute(&sql).await?;
        // A command that changes a switch returns once the api has read the rollouts again too.
        self.stack.cli(&["switches", "admit", "100"]).await?.success().map(drop)
    }
}

#[tokio::test]
async fn a_template_and_rollout_of_an_unknown_kind_are_passed_over() -> Result<()> {
    let hosted = without_sender().await?;
    hosted.roll_out_unchecked("welcome.mail", 100, &json!({})).await?;
    hosted.signup(ANA).await?;
    hosted.reset(ANA).await?;
    for command in [
        &["templates", "list"][..],
        &["templates", "rollout", "signup", "v1", "--percent", "5"],
        &["templates", "rollback", "signup"],
    ] {
        assert!(!hosted.stack.cli(command).await?.success()?.contains("welcome"));
    }
    hosted.doctor_finds("templates", "ok", &[]).await
}

#[tokio::test]
async fn messages_of_an_unknown_kind_or_state_hold_up_no_other_and_expire_in_time() -> Result<()> {
    let hosted = without_sender().await?;
    let (stack, database) = (&hosted.stack, hosted.stack.database());
    hosted.signups("newer", 300).await?;
    database.execute("UPDATE messages SET kind = 'welcome.back'").await?;
    let paused = hosted.signup(BO).await?.message;
    database.execute(&format!("UPDATE messages SET state = 'paused' WHERE id = '{paused}'")).await?;
    let known = hosted.signup("newer0@example.com").await?.message;

    let sender = stack.add(Service::Sender).await?;
    hosted.sent(&known).await?;
    let held = async || Ok(sender.metric("onceword_holds_total", &["payload_unreadable"]).await? >= 300.0);
    wait_until("each to be held", held).await?;
    assert_eq!(hosted.search(BO).await?["messages"], json!([]));

    database.advance_clock(10 * MINUTE).await?;
    stack.wait_until_settled().await?;
    assert_eq!(database.value::<usize>("SELECT count(*) FROM messages WHERE state = 'expired'").await?, 300);
    assert_eq!(hosted.fake.submits().len(), 1);
    Ok(())
}

#[tokio::test]
async fn mail_that_is_suppressed_or_withdrawn_for_an_unknown_reason_is_withheld() -> Result<()> {
    let hosted = without_sender().await?;
    let (suppressed, withdrawn) = (hosted.signup(ANA).await?.message, hosted.signup(BO).await?.message);
    let withhold = format!(
        "INSERT INTO suppressions SELECT recipient_hash, true, 'legal_hold', now(), now() + interval '1 day'
         FROM messages WHERE id = '{suppressed}';
         UPDATE messages SET withdrawn = 'merged' WHERE id = '{withdrawn}'"
    );
    hosted.stack.database().execute(&withhold).await?;
    hosted.stack.add(Service::Sender).await?;
    hosted.stack.wait_until_settled().await?;
    assert_eq!(hosted.fake.submits().len(), 0);
    for (id, state) in [(&suppressed, "suppressed"), (&withdrawn, "superseded")] {
        assert_eq!(state_and_reason(&hosted.message(id).await?), json!([state, "unrecognised"]));
    }
    assert_eq!(hosted.search(ANA).await?["suppression"]["reason"], "unrecognised");
    Ok(())
}

#[tokio::test]
async fn a_template_that_does_not_compile_refuses_only_its_own_mail_and_a_completion_still_revokes()
-> Result<()> {
    let hosted = without_sender().await?;
    let stack = &hosted.stack;
    let link = reset::issue(stack, "user-1", ANA).await?.assert_status(202).string("message_id");
    for kind in ["signup", "password_changed"] {
        hosted
            .roll_out_unchecked(kind, 100, &json!({ "manifest.toml": "from_a_newer_release = true" }))
            .await?;
    }
    let refused = stack.api().start(ANA).await?.assert_refused(422, "TEMPLATE_RENDER_FAILED");
    assert_eq!(refused["retryable"], false);
    hosted.reset(BO).await?;

    let completion = reset::post(stack, "completions", json!({ "user_id": "user-1", "to": ANA }));
    completion.await?.assert_refused(422, "TEMPLATE_RENDER_FAILED");
    assert_eq!(state_and_reason(&hosted.message(&link).await?), json!(["superseded", "revoked"]));
    hosted.doctor_finds("templates", "failed", &["next does not compile"]).await
}

#[tokio::test]
async fn a_signup_whose_mail_is_in_an_unknown_state_still_has_a_status() -> Result<()> {
    let hosted = without_sender().await?;
    let session = hosted.stack.api().start(ANA).await?.assert_status(202).string("session_token");
    hosted.stack.database().execute("UPDATE messages SET state = 'paused'").await?;
    hosted.stack.api().status(&session).await?.assert_status(200);
    Ok(())
}

#[tokio::test]
async fn a_mail_in_an_unknown_state_is_marked_when_its_link_dies_and_outlives_retention() -> Result<()> {
    let hosted = without_sender().await?;
    let (stack, database) = (&hosted.stack, hosted.stack.database());
    reset::issue(stack, "user-1", ANA).await?.assert_status(202);
    database.execute("UPDATE messages SET state = 'paused'").await?;
    for _ in 0..2 {
        reset::issue(stack, "user-1", ANA).await?.assert_status(202);
    }
    database.advance_clock(Duration::from_hours(400 * 24)).await?;
    stack.replica(Service::Relay).restart().await?;
    let is_swept = "SELECT count(*) = 0 FROM messages WHERE state = 'superseded'";
    wait_until("retention", async || database.value(is_swept).await).await?;
    assert_eq!(
        database.value::<String>("SELECT withdrawn FROM messages WHERE state = 'paused'").await?,
        "replaced"
    );
    Ok(())
}

#[tokio::test]
async fn starts_that_share_a_batch_with_a_template_that_does_not_compile_succeed() -> Result<()> {
    let hosted = without_sender().await?;
    hosted
        .roll_out_unchecked("signup", 50, &json!({ "manifest.toml": "from_a_newer_release = true" }))
        .await?;
    let starts = (0..40).map(|number| hosted.stack.api().start(&format!("user{number}@example.com")));
    let statuses = std::collections::BTreeSet::from_iter(
        onceword_testkit::at_once(starts).await?.iter().map(|answer| answer.status),
    );
    assert_eq!(Vec::from_iter(statuses), [202, 422]);
    Ok(())
}

#[tokio::test]
async fn an_unknown_queue_scope_counter_or_event_fails_no_report() -> Result<()> {
    let hosted = without_sender().await?;
    let (stack, message) = (&hosted.stack, hosted.signup(ANA).await?.message);
    let newer = "
        UPDATE outbox SET queue = 'digest';
        UPDATE api_keys SET scopes = scopes || '{console}';
        INSERT INTO quota_counters SELECT 'welcome.back', subject, 1, hour_ends_at, 1, day_ends_at FROM quota_counters;
        INSERT INTO message_events (message_id, revision, at, state) SELECT id, 8, now(), 'paused' FROM messages;
        INSERT INTO message_events (message_id, revision, at, state, disposition)
        SELECT id, 9, now(), 'queued', 'parked' FROM messages;
        INSERT INTO refusals (route, layer, code, policy_version, recipient_hash)
        SELECT '', 'application', 'APPLICATION_PAUSED', '', recipient_hash FROM messages";
    stack.database().execute(newer).await?;
    stack.cli(&["switches", "admit", "100"]).await?.success()?;

    let found = hosted.search(ANA).await?;
    assert_eq!(found["refusals"], json!([]));
    assert!(!found["quotas"].to_string().contains("welcome"));
    assert_eq!(each(&hosted.message(&message).await?, "events", "disposition"), [&Value::Null]);
    assert!(stack.cli(&["api-keys", "list"]).await?.success()?.contains("console"));
    assert!(stack.cli(&["explain", &message]).await?.success()?.contains(&message));
    Ok(())
}
