//! A provider leaves an outcome unknown while another stands by.

use super::*;

const SECOND: Duration = Duration::from_secs(1);

/// `main` is of this kind, and answers 502 to submits and searches. `second` works.
async fn with_first_failing(
    kind: ProviderKind,
    adjust: impl FnOnce(StackBuilder) -> StackBuilder,
) -> Result<(Hosted, FakeProvider)> {
    let (first, second) = (FakeProvider::start(kind).await, FakeProvider::start(ProviderKind::Mailgun).await);
    first.fail_all(Fault::answer(502, "Bad Gateway"));
    first.answer_searches_with(502, "Bad Gateway");
    let builder = |builder| adjust(quick_retries(builder).provider("second", &second));
    Ok((Hosted::start_with(first, builder).await?, second))
}

impl Hosted {
    /// One signup. Gives the providers that it was submitted to, once it is accepted or unknown.
    async fn route_of(&self, email: &str) -> Result<Vec<Value>> {
        let id = self.signup(email).await?.message;
        self.outcome(&id).await?;
        Ok(each(&self.message(&id).await?, "attempts", "provider").into_iter().cloned().collect())
    }

    async fn wait_until_doubted_by(&self, senders: f64) -> Result<()> {
        let what = format!("{senders} senders to doubt a provider");
        wait_until(&what, async || Ok(self.sender_metric("onceword_provider_doubted").await? == senders))
            .await
    }

    /// Waits for more requests that mail nobody.
    async fn wait_for_checks(&self) -> Result<()> {
        let before = self.fake.request_count();
        wait_until("more checks", async || Ok(self.fake.request_count() > before + 8)).await
    }
}

#[tokio::test]
async fn after_one_unknown_outcome_no_sender_tries_new_mail_there_until_it_recovers() -> Result<()> {
    let (hosted, second) =
        with_first_failing(ProviderKind::Postmark, |builder| builder.replicas_of(Service::Sender, 2)).await?;
    let (stack, prometheus) = (&hosted.stack, start_prometheus(&hosted.stack).await?);
    let stuck = hosted.signup(ANA).await?.message;
    hosted.message_in(&stuck, "unknown").await?;
    hosted.wait_until_doubted_by(2.0).await?;
    hosted.wait_for_checks().await?;
    for number in 0..6 {
        assert_eq!(hosted.route_of(&format!("user{number}@example.com")).await?, ["second"]);
        // Far apart, as under low traffic: each comes after a pause and after more checks.
        let before = hosted.fake.request_count();
        stack.database().advance_clock(20 * SECOND).await?;
        wait_until("more checks", async || Ok(hosted.fake.request_count() > before + 2)).await?;
    }
    assert_eq!((hosted.fake.submits().len(), second.received_count()), (1, 6));

    prometheus.wait_for(r#"ALERTS{alertname="OncewordProviderDoubted", provider="main"}"#).await?;
    prometheus
        .wait_for(r#"ALERTS{alertname="OncewordMailHeld", reason="lookup_failed", severity="page"}"#)
        .await?;
    hosted.explains(ANA, "unknown_outcome", &["provider main", "provider_code 502"]).await?;
    hosted.doctor_finds("providers.main", "warning", &["server_error", "is doubted"]).await?;
    hosted
        .doctor_finds("held mail", "warning", &["1 in the signup queue, unknown with lookup_failed"])
        .await?;
    assert!(
        try_join_all(stack.all_replicas().iter().map(async |it| anyhow::Ok(it.is_ready().await)))
            .await?
            .iter()
            .all(|it| *it)
    );

    hosted.fake.heal();
    hosted.wait_until_doubted_by(0.0).await?;
    assert_eq!(hosted.route_of(BO).await?, ["main"]);
    stack.database().advance_clock(5 * MINUTE).await?;
    hosted.message_in(&stuck, "accepted").await?;
    assert_eq!(hosted.fake.received_by(ANA).len() + second.received_by(ANA).len(), 1);
    Ok(())
}

#[tokio::test]
async fn checks_that_pass_while_submits_fail_do_not_bring_mail_back_soon() -> Result<()> {
    let (hosted, _second) =
        with_first_failing(ProviderKind::Postmark, |builder| builder.set("sender.circuit_cooldown", "1m"))
            .await?;
    hosted.fake.heal();
    hosted.fake.fail_all(Fault::answer(502, "Bad Gateway"));
    assert_eq!(hosted.route_of(ANA).await?, ["main"]);
    hosted.wait_for_checks().await?;
    assert_eq!(hosted.route_of(BO).await?, ["second"]);
    Ok(())
}

#[tokio::test]
async fn a_doubted_provider_takes_the_mail_when_the_trusted_one_fails() -> Result<()> {
    let (hosted, second) = with_first_failing(ProviderKind::Postmark, |builder| builder).await?;
    assert_eq!(hosted.route_of(ANA).await?, ["main"]);
    // Its searches still fail, so no check will lift the doubt.
    hosted.fake.heal();
    hosted.fake.answer_searches_with(502, "Bad Gateway");
    second.refuse_connections().await;
    hosted.sent(&hosted.signup(BO).await?.message).await?;
    assert_eq!(hosted.route_of("cy@example.com").await?, ["main"]);
    Ok(())
}

#[tokio::test]
async fn mail_waits_out_a_short_rate_limit_rather_than_go_to_a_provider_that_is_down() -> Result<()> {
    let (hosted, second) = with_first_failing(ProviderKind::Postmark, |builder| builder).await?;
    let database = hosted.stack.database();
    assert_eq!(hosted.route_of(ANA).await?, ["main"]);
    hosted.wait_for_checks().await?;
    second.fail_all(Fault::Throttle(SECOND));
    let waiting = hosted.signups("user", 3).await?;
    database.advance_clock(20 * SECOND).await?;
    wait_until("many tries", async || Ok(second.submits().len() > 8)).await?;

    second.heal();
    try_join_all(waiting.iter().map(|signup| hosted.message_in(&signup.message, "accepted"))).await?;
    assert_eq!(hosted.fake.submits().len(), 1);
    Ok(())
}

#[tokio::test]
async fn no_mail_is_tied_to_the_only_provider_while_it_is_down() -> Result<()> {
    let hosted = start(|builder| builder).await?;
    hosted.stack.database().freeze_clock().await?;
    hosted.fake.fail_at_gateway(502);
    assert_eq!(hosted.route_of(ANA).await?, ["main"]);
    wait_until("a check to fail", async || Ok(hosted.sender_metric("onceword_circuit_open").await? == 1.0))
        .await?;
    hosted.signups("user", 10).await?;
    hosted.wait_for_line(10).await?;
    // A slow machine may see the trial that comes after a minute.
    assert!(hosted.fake.submits().len() <= 2);
    hosted.explains("user0@example.com", "provider_down", &["server_error"]).await?;
    hosted.doctor_finds("providers.main", "failed", &["server_error", "provider_code 502"]).await?;

    hosted.fake.heal();
    wait_until("the line to leave", async || Ok(hosted.fake.submits().len() == 11)).await?;
    assert!(hosted.fake.received_count() >= 9);
    Ok(())
}

#[tokio::test]
async fn a_line_at_the_healthy_provider_does_not_spill_over_to_the_doubted_one() -> Result<()> {
    let (hosted, second) = with_first_failing(ProviderKind::Postmark, |builder| {
        builder.set("providers.second.max_per_second", 4)
    })
    .await?;
    assert_eq!(hosted.route_of(ANA).await?, ["main"]);
    hosted.wait_for_checks().await?;
    hosted.set_next_turn_of("second", Utc::now() + 60 * MINUTE).await?;
    hosted.signups("user", 12).await?;
    hosted.wait_for_line(12).await?;
    hosted.set_next_turn_of("second", Utc::now()).await?;
    wait_until("the line to leave", async || Ok(second.received_count() == 12)).await?;
    assert_eq!(hosted.fake.submits().len(), 1);
    Ok(())
}

// One provider for each way of settling an unknown outcome.
for_kind!(resend, Resend: an_operator_can_let_unknown_mail_fail_over_once);
for_kind!(postmark, Postmark: an_operator_can_let_unknown_mail_fail_over_once);
for_kind!(ses, Ses: an_operator_can_let_unknown_mail_fail_over_once);

async fn an_operator_can_let_unknown_mail_fail_over_once(kind: ProviderKind) -> Result<()> {
    let (hosted, second) =
        with_first_failing(kind, |builder| builder.set("providers.main.fail_over_unknown_after", "4m"))
            .await?;
    let (database, id) = (hosted.stack.database(), hosted.signup(ANA).await?.message);
    hosted.message_in(&id, "unknown").await?;
    database.advance_clock(MINUTE).await?;
    let setbacks = async || database.value::<i32>("SELECT setbacks FROM messages").await;
    let before = setbacks().await?;
    wait_until("two more tries to settle it", async || Ok(setbacks().await? > before + 1)).await?;
    assert_eq!(second.submits().len(), 0);

    database.advance_clock(3 * MINUTE).await?;
    let message = hosted.message_in(&id, "accepted").await?;
    assert_eq!(each(&message, "attempts", "disposition"), ["unknown", "accepted"]);
    assert!(each(&message, "events", "reason").contains(&&json!("failed_over")), "{}", message.text);
    assert_eq!(second.received_by(ANA).len(), 1);
    hosted.explains(ANA, "accepted", &["provider second", "Provider main may have sent it too"]).await
}

#[tokio::test]
async fn mail_that_failed_over_and_then_expires_is_not_called_unsent() -> Result<()> {
    let (hosted, second) = with_first_failing(ProviderKind::Postmark, |builder| {
        builder.set("providers.main.fail_over_unknown_after", "0s")
    })
    .await?;
    second.refuse_connections().await;
    let id = hosted.signup(ANA).await?.message;
    hosted.message_when(&id, |message| message["reason"] == "connection_failed").await?;
    // A jump of the clock would end the lease of a call that is under way.
    hosted.stack.replica(Service::Sender).stop().await?;
    hosted.stack.database().advance_clock(10 * MINUTE).await?;
    hosted.stack.replica(Service::Sender).start().await?;
    hosted.message_in(&id, "unresolved").await?;
    hosted.explains(ANA, "unknown_outcome", &["Provider main may have sent it"]).await?;
    assert_eq!(hosted.fake.submits().len(), 1);
    Ok(())
}
