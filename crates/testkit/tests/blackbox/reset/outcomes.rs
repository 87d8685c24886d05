//! What a provider makes of a command, under one idempotency key.

use std::time::Duration;

use anyhow::Result;
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::{FakeProvider, Fault};
use onceword_testkit::wait_until;
use serde_json::json;

use super::*;

fn dispositions(report: &Value, list: &str) -> Vec<Value> {
    let all = report[list].as_array().into_iter().flatten().map(|entry| entry["disposition"].clone());
    let mut dispositions: Vec<Value> = all.filter(|disposition| !disposition.is_null()).collect();
    dispositions.dedup();
    dispositions
}

#[tokio::test]
async fn one_key_gives_one_submit_whether_accepted_rejected_or_unknown() -> Result<()> {
    let provider = FakeProvider::start(ProviderKind::Mailpit).await;
    provider.fail_recipient("refused@example.org", Fault::RecipientRefused);
    provider.fail_recipient("unknown@example.org", Fault::AcceptThenDrop);
    provider.set_search_failing(true);
    let stack = builder().provider("main", &provider).start().await?;

    let mut sent = Vec::new();
    for (to, state) in
        [(ANA, "accepted"), ("refused@example.org", "rejected"), ("unknown@example.org", "unknown")]
    {
        let command = command(json!({ "to": to }));
        let queued = send(&stack, &command).await?.assert_status(202);
        let report = report_in_state(&stack, &queued, state).await?;
        assert_has(&report, json!({ "command_id": command["command_id"], "render_result": "ok" }));
        assert_has(&report["attempts"][0], json!({ "number": 1, "provider": "main", "disposition": state }));
        let replay = send(&stack, &command).await?.assert_status(202);
        assert!(replay.is_replay() && replay.body == queued.body);
        sent.push(queued);
    }
    assert_eq!(report(&stack, &sent[1]).await?["reason"], "invalid_recipient");

    provider.set_search_failing(false);
    let reconciled = report_in_state(&stack, &sent[2], "accepted").await?;
    assert_eq!(dispositions(&reconciled, "events"), ["unknown", "accepted"]);
    assert_eq!(reconciled["attempts"].as_array().map(Vec::len), Some(1));
    assert_eq!(
        (provider.submits().len(), provider.received_count(), count(&stack, "messages").await?),
        (3, 2, 3)
    );
    Ok(())
}

#[tokio::test]
async fn a_provider_outage_is_no_refusal_and_shows_in_the_look_up() -> Result<()> {
    let provider = FakeProvider::start(ProviderKind::Mailpit).await;
    provider.refuse_connections().await;
    let stack = builder().provider("main", &provider).start().await?;
    let queued = send(&stack, &command(json!({}))).await?.assert_status(202);
    let waiting = wait_for("a failed attempt", async || {
        Ok(Some(report(&stack, &queued).await?)
            .filter(|report| report["reason"] == "connection_failed" && report["state"] == "queued"))
    })
    .await?;
    assert!(waiting["next_attempt_at"].is_string());

    provider.listen().await;
    let report = report_in_state(&stack, &queued, "accepted").await?;
    assert_eq!(dispositions(&report, "attempts"), ["not_taken", "accepted"]);
    assert_eq!((provider.received_count(), count(&stack, "refusals").await?), (1, 0));
    Ok(())
}

#[tokio::test]
async fn recovery_mail_does_not_wait_behind_signup_mail() -> Result<()> {
    let provider = FakeProvider::start(ProviderKind::Mailpit).await;
    provider.fail_when(|to| to != ANA, Fault::Delay(Duration::from_hours(1)));
    let stack = builder()
        .provider("main", &provider)
        .set("sender.concurrency", 2)
        .set("providers.main.timeout", "5m")
        .start()
        .await?;
    for n in 0..30 {
        stack.api().start(&format!("stranger{n}@example.org")).await?.assert_status(202);
    }
    wait_until("signup mail to take its slots", async || Ok(provider.submits().len() == 2)).await?;

    let completion = post(&stack, "completions", json!({ "user_id": "user-2", "to": ANA }));
    for request in [send(&stack, &command(json!({}))), issue(&stack, "user-1", ANA), completion] {
        report_in_state(&stack, &request.await?.assert_status(202), "accepted").await?;
    }
    assert_eq!(count(&stack, "messages WHERE kind = 'signup' AND state = 'queued'").await?, 28);
    Ok(())
}
