//! A provider's `max_per_second`.

use chrono::TimeDelta;

use super::*;

/// One turn in ten seconds, and room for thirty mails to wait for theirs.
fn slowest(builder: StackBuilder) -> StackBuilder {
    builder.set("providers.main.max_per_second", 0.1).set("providers.main.timeout", "5m")
}

#[tokio::test]
async fn the_send_rate_holds_across_three_senders_and_both_queues() -> Result<()> {
    let hosted =
        start(|builder| builder.replicas_of(Service::Sender, 3).set("providers.main.max_per_second", 2))
            .await?;
    hosted.set_next_turn(Utc::now() + 60 * MINUTE).await?;
    hosted.signups("user", 24).await?;
    try_join_all([ANA, ANA, BO, BO].map(|email| hosted.reset(email))).await?;
    hosted.wait_until_consumed().await?;
    assert_eq!(hosted.fake.request_count(), 0);

    let began = Utc::now();
    hosted.set_next_turn(began).await?;
    hosted.stack.wait_until_settled().await?;
    // A slow machine only makes submits later, so this bound needs no allowance for it.
    let submits = hosted.fake.submits();
    for (earlier, submit) in (0..).zip(&submits) {
        let elapsed = submit.at - began;
        assert!(elapsed >= TimeDelta::milliseconds(499) * earlier, "{earlier} submits in {elapsed}");
    }
    assert_eq!(submits.len(), 28);
    for sender in hosted.stack.replicas(Service::Sender) {
        assert!(sender.metric("onceword_provider_submits_total", &[]).await? > 0.0);
    }
    Ok(())
}

#[tokio::test]
async fn dead_codes_in_the_line_use_up_no_turn() -> Result<()> {
    let hosted = start(slowest).await?;
    hosted.set_next_turn(Utc::now() + 60 * MINUTE).await?;
    let dead = hosted.signups("dead", 5).await?;
    hosted.wait_until_consumed().await?;
    for signup in dead {
        hosted.stack.api().cancel(&signup.session).await?.assert_status(204);
    }
    let live = hosted.signup(ANA).await?;

    let began = Utc::now();
    hosted.set_next_turn(began).await?;
    hosted.sent(&live.message).await?;
    let next: DateTime<Utc> =
        hosted.stack.database().value("SELECT next_turn_at FROM provider_paces").await?;
    assert!(next < began + MINUTE, "six turns were taken for one mail");
    assert_eq!(hosted.fake.submits().len(), 1);
    Ok(())
}

#[tokio::test]
async fn mail_that_waits_for_its_turn_fails_over_when_the_circuit_opens() -> Result<()> {
    let second = FakeProvider::start(ProviderKind::Mailgun).await;
    let hosted = start(|builder| {
        let builder = slowest(builder).provider("second", &second);
        builder.set("sender.circuit_threshold", 1).set("sender.circuit_cooldown", "1h")
    })
    .await?;
    hosted.fake.fail_all(Fault::Hang { taken: true });
    hosted.taken(&hosted.signup(ANA).await?.message).await?;
    hosted.set_next_turn(Utc::now() + 60 * MINUTE).await?;
    // While the clock stands, mail that is put off even once never leaves.
    hosted.stack.database().freeze_clock().await?;
    let waiting = hosted.signups("waiting", 3).await?;
    hosted.wait_until_consumed().await?;
    assert_eq!(second.request_count(), 0);

    hosted.restart_provider().await;
    for signup in waiting {
        assert_eq!(
            each(&hosted.message_in(&signup.message, "accepted").await?, "attempts", "provider"),
            ["second"]
        );
    }
    assert_eq!((hosted.fake.submits().len(), second.received_count()), (1, 3));
    Ok(())
}
