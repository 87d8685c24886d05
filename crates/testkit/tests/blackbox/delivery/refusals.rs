//! A refusal stops only what it is about.

use onceword_testkit::Collector;

use super::*;
use crate::reset;

const NEW_ERROR: &str = r#"{"ErrorCode": 9876, "Message": "No mail for ana@example.com on Sundays"}"#;

#[tokio::test]
async fn mail_that_one_provider_refuses_leaves_by_the_next_unless_the_recipient_is_blamed() -> Result<()> {
    let second = FakeProvider::start(ProviderKind::Mailgun).await;
    let hosted = start(|builder| builder.provider("second", &second)).await?;
    hosted.fake.fail_recipient(ANA, Fault::RecipientRefused);
    hosted.fake.fail_all(Fault::answer(400, "{}"));
    second.fail_recipient(BO, Fault::answer(400, "{}"));
    let (no_such_person, refused_by_both) = (hosted.signup(ANA).await?, hosted.signup(BO).await?);
    // One at a time: while a trial at the first provider is under way, other mail passes it by.
    for number in 0..20 {
        hosted.stack.wait_until_settled().await?;
        hosted.signup(&format!("user{number}@example.com")).await?;
    }
    hosted.stack.wait_until_settled().await?;
    assert_eq!((hosted.fake.submits().len(), second.submits().len(), second.received_count()), (22, 21, 20));

    for (signup, reason, providers) in [
        (no_such_person, "invalid_recipient", &["main"][..]),
        (refused_by_both, "invalid_message", &["main", "second"]),
    ] {
        let message = hosted.message(&signup.message).await?;
        assert_eq!(state_and_reason(&message), json!(["rejected", reason]));
        assert_eq!(each(&message, "attempts", "provider"), providers);
    }
    hosted.doctor_finds("providers.main", "failed", &["down", "provider_code 400"]).await
}

#[tokio::test]
async fn an_unknown_error_of_the_only_provider_pages_and_its_code_is_shown_everywhere() -> Result<()> {
    let collector = Collector::start()?;
    let hosted = start(|builder| exporting(builder, collector.address())).await?;
    let (stack, prometheus) = (&hosted.stack, start_prometheus(&hosted.stack).await?);
    hosted.fake.fail_all(Fault::answer(422, NEW_ERROR));
    let message = hosted.message_in(&hosted.signup(ANA).await?.message, "rejected").await?;
    assert_eq!(each(&message, "attempts", "provider_code"), ["422 9876"]);

    let alert = r#"ALERTS{alertname="OncewordProviderRefusesMail", provider="main", severity="page"}"#;
    assert_eq!(prometheus.wait_for(alert).await?.labels["reason"], "invalid_message");
    hosted.explains(ANA, "rejected", &["provider_code 422 9876", "doctor --send-to"]).await?;
    hosted.doctor_finds("providers.main", "warning", &["provider_code 422 9876"]).await?;
    let sender = stack.replica(Service::Sender);
    let warning: Value = serde_json::from_str(&sender.logged("a provider refused a mail").await?)?;
    assert_eq!([&warning["level"], &warning["provider_code"]], ["WARN", "422 9876"]);
    let submit =
        wait_for("the span", async || Ok(collector.spans()?.into_iter().find(|it| it.name == "submit main")))
            .await?;
    assert_eq!(submit.attributes["onceword.provider_code"], "422 9876");
    assert!(sender.is_ready().await);
    assert!(!(sender.log()? + &stack.database().dump().await?).contains("Sundays"));
    Ok(())
}

#[tokio::test]
async fn doctor_sends_a_test_mail_through_each_provider_and_prints_each_answer() -> Result<()> {
    let second = FakeProvider::start(ProviderKind::Mailgun).await;
    let hosted = start(|builder| builder.provider("second", &second)).await?;
    hosted.fake.fail_all(Fault::answer(422, format!("{NEW_ERROR}\u{1b}[2J")));
    let report = hosted.stack.cli(&["doctor", "--send-to", " Ana <ana@example.com> "]).await?;
    let line = |check| report.stdout.lines().find(|line| line.contains(check)).unwrap_or_default();
    assert!(
        line("via main").starts_with("failed") && line("via main").contains(NEW_ERROR),
        "{}",
        report.stdout
    );
    assert!(
        line("via second").starts_with("ok") && line("via second").contains("Queued"),
        "{}",
        report.stdout
    );
    assert!(!report.status.success() && !report.stdout.contains('\u{1b}'));
    assert_eq!(second.received_by(ANA).len(), 1);

    let mistyped = hosted.stack.cli(&["doctor", "--send-to", "ana"]).await?;
    assert!(mistyped.stderr.contains("--send-to is invalid"), "{}", mistyped.stderr);
    assert_eq!(second.received_count(), 1);
    Ok(())
}

#[tokio::test]
async fn an_unverified_from_domain_holds_up_no_other() -> Result<()> {
    let hosted =
        start(|builder| quick_retries(builder).set("identity.sender_domains", "example.com,new.example"))
            .await?;
    let (stack, prometheus) = (&hosted.stack, start_prometheus(&hosted.stack).await?);
    hosted.fake.fail_sender_domain("new.example", Fault::answer(422, json!({ "ErrorCode": 400 })));
    for number in 0..20 {
        let command =
            reset::command(json!({ "from": "it@new.example", "to": format!("reset{number}@example.com") }));
        reset::send(stack, &command).await?.assert_status(202);
    }
    let all_held = "SELECT count(*) = 20 FROM messages WHERE reason = 'sender_not_verified'";
    wait_until("the resets to be held", async || stack.database().value(all_held).await).await?;
    for signup in hosted.signups("user", 30).await? {
        let message = hosted.message_in(&signup.message, "accepted").await?;
        assert_eq!(each(&message, "events", "state"), ["accepted"], "it was put off");
    }

    prometheus
        .wait_for(r#"ALERTS{alertname="OncewordSenderDomainRefused", sender_domain="new.example"}"#)
        .await?;
    hosted.explains("reset0@example.com", "provider_account_refused", &["From domain new.example"]).await?;
    hosted.doctor_finds("providers.main", "warning", &["refused the From domain new.example"]).await?;
    assert_eq!(hosted.sender_metric("onceword_circuit_open").await?, 0.0);

    hosted.fake.heal();
    stack.wait_until_settled().await?;
    assert_eq!(hosted.fake.received_count(), 50);
    Ok(())
}

#[tokio::test]
async fn a_mail_that_met_a_long_retry_after_leaves_when_the_others_do() -> Result<()> {
    let hosted = start(|builder| builder).await?;
    let (stack, now) = (&hosted.stack, hosted.stack.database().freeze_clock().await?);
    hosted.fake.fail_next(1, Fault::Throttle(60 * MINUTE));
    let mut waiting = Vec::new();
    for email in [ANA, BO] {
        let id = hosted.signup(email).await?.message;
        let message = hosted.message_when(&id, |message| message["reason"] == "rate_limited").await?;
        let due: DateTime<Utc> = message.string("next_attempt_at").parse()?;
        assert!(due <= now + 5 * MINUTE + Duration::from_secs(1), "{email} is due at {due}");
        waiting.push(id);
    }
    assert_eq!(hosted.fake.submits().len(), 1);

    // A new sender knows of no pause, and calls the line. The clock still stands.
    stack.add(Service::Sender).await?;
    try_join_all(waiting.iter().map(|id| hosted.sent(id))).await.map(drop)
}
