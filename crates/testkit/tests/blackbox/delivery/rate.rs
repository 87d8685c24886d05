//! A provider's `max_per_second`.

use chrono::TimeDelta;

use super::*;

/// One turn in ten seconds.
fn slowest(builder: StackBuilder) -> StackBuilder {
    builder.set("providers.main.max_per_second", 0.1)
}

#[tokio::test]
async fn the_send_rate_holds_across_three_senders_and_both_queues() -> Result<()> {
    let hosted =
        start(|builder| builder.replicas_of(Service::Sender, 3).set("providers.main.max_per_second", 2))
            .await?;
    hosted.set_next_turn(Utc::now() + 60 * MINUTE).await?;
    hosted.signups("user", 24).await?;
    try_join_all([ANA, ANA, BO, BO].map(|email| hosted.reset(email))).await?;
    hosted.wait_for_line(28).await?;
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
    assert!(submits[14..].iter().all(|submit| submit.to.starts_with("user")), "recovery mail goes first");
    Ok(())
}

#[tokio::test]
async fn dead_codes_in_the_line_use_up_no_turn() -> Result<()> {
    let hosted = start(slowest).await?;
    hosted.set_next_turn(Utc::now() + 60 * MINUTE).await?;
    let dead = hosted.signups("dead", 5).await?;
    hosted.wait_for_line(5).await?;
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
async fn mail_that_finds_no_turn_goes_to_a_provider_that_has_one() -> Result<()> {
    let second = FakeProvider::start(ProviderKind::Mailgun).await;
    let hosted = start(|builder| slowest(builder).provider("second", &second)).await?;
    hosted.set_next_turn(Utc::now() + 60 * MINUTE).await?;
    // While the clock stands, mail that is put off until a later time never leaves.
    hosted.stack.database().freeze_clock().await?;
    hosted.signups("user", 3).await?;
    hosted.stack.wait_until_settled().await?;
    assert_eq!((hosted.fake.submits().len(), second.received_count()), (0, 3));
    Ok(())
}

#[tokio::test]
async fn scarce_turns_go_to_the_newest_mail_and_none_to_mail_that_is_about_to_expire() -> Result<()> {
    // The order is not strict: a sender calls a few of the newest, and any of them may book the turn.
    let hosted = start(slowest).await?;
    let (stack, database) = (&hosted.stack, hosted.stack.database());
    let prometheus = start_prometheus(stack).await?;
    // Gives out one turn, and says who got it.
    let one_turn = async || {
        // The sender may have called a second mail for the turn before, and must first put it back.
        let none_called = "SELECT count(*) = 0 FROM outbox WHERE callable_at > onceword_now()";
        wait_until("the line to be whole", async || database.value(none_called).await).await?;
        let before = hosted.fake.received_count();
        hosted.set_next_turn(Utc::now()).await?;
        let mail =
            wait_for("the turn to be used", async || Ok(hosted.fake.received().into_iter().nth(before)))
                .await?;
        hosted.set_next_turn(Utc::now() + 60 * MINUTE).await?;
        hosted.sent(&mail.attempt.message_id.to_string()).await.map(|mail| mail.to)
    };
    hosted.set_next_turn(Utc::now() + 60 * MINUTE).await?;
    let began = database.freeze_clock().await?;
    let crowd = hosted.signups("crowd", 150).await?;
    hosted.wait_for_line(150).await?;
    assert_eq!(hosted.delivery(&crowd[0]).await?, "delayed");

    // The whole line comes round by the clock, and must not push in.
    database.advance_clock(2 * MINUTE).await?;
    let newcomers = hosted.signups("newcomer", 10).await?;
    hosted.wait_for_line(160).await?;
    for to in [one_turn().await?, one_turn().await?] {
        assert!(to.starts_with("newcomer"), "the turn went to {to}");
    }
    prometheus
        .wait_for(r#"ALERTS{alertname="OncewordMailHeld", reason="rate_limited", severity="page"}"#)
        .await?;
    hosted.explains("crowd0@example.com", "rate_limited", &["max_per_second"]).await?;
    hosted
        .doctor_finds("held mail", "warning", &["158 in the signup queue, queued with rate_limited"])
        .await?;

    for signup in newcomers {
        stack.api().cancel(&signup.session).await?.assert_status(204);
    }
    database.freeze_clock_at(began + TimeDelta::seconds(585)).await?;
    hosted.set_next_turn(Utc::now()).await?;
    hosted.wait_for_line(0).await?;
    database.advance_clock(MINUTE).await?;
    stack.wait_until_settled().await?;
    assert_eq!(
        state_and_reason(&hosted.message(&crowd[0].message).await?),
        json!(["expired", "rate_limited"])
    );
    assert_eq!(hosted.fake.submits().len(), 2);
    Ok(())
}

#[tokio::test]
async fn mail_in_line_or_in_a_long_call_is_not_rescued_and_holds_no_delivery() -> Result<()> {
    let hosted = start(|builder| slowest(builder).set("providers.main.timeout", "5m")).await?;
    let (stack, database) = (&hosted.stack, hosted.stack.database());
    database.freeze_clock().await?;
    hosted.fake.fail_all(Fault::Hang { taken: true });
    hosted.taken(&hosted.signup(ANA).await?.message).await?;
    hosted.set_next_turn(Utc::now() + 60 * MINUTE).await?;
    hosted.signups("waiting", 5).await?;
    hosted.wait_for_line(5).await?;
    hosted.wait_for_unacknowledged(0).await?;

    // One mail that is really lost shows that the sweep has run. A dead sender's deliveries would return.
    stack.replica(Service::Sender).kill()?;
    hosted.signup(BO).await?;
    hosted.wait_for_depth(SIGNUP_QUEUE, 1).await?;
    assert_eq!(stack.broker().purge(SIGNUP_QUEUE).await?, 1);
    database.advance_clock(Duration::from_secs(20)).await?;
    let relay = stack.replica(Service::Relay);
    let rescued =
        async || Ok(Some(relay.metric("onceword_outbox_rescued_total", &[]).await?).filter(|it| *it > 0.0));
    assert_eq!(wait_for("a rescue", rescued).await?, 1.0);
    Ok(())
}
