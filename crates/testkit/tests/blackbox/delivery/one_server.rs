//! `onceword serve` with one SMTP server and default waits, while that server, the database or the process fails.

use onceword_testkit::fake_provider::{SmtpAnswers, SmtpHabits};
use onceword_testkit::{Shape, Stack};

use super::*;

pub(super) async fn serve(
    habits: SmtpHabits,
    adjust: impl FnOnce(StackBuilder) -> StackBuilder,
) -> Result<Hosted> {
    let fake = FakeProvider::start(ProviderKind::Smtp).await;
    fake.set_smtp_habits(habits);
    let builder = Stack::builder().shape(Shape::OneProcess).provider("main", &fake);
    Ok(Hosted { stack: adjust(builder).start().await?, fake })
}

pub(super) fn answering(answer: SmtpAnswers) -> SmtpHabits {
    SmtpHabits { answer: Some(answer), ..Default::default() }
}

impl Hosted {
    pub(super) async fn count(&self, condition: &str) -> Result<usize> {
        self.stack.database().value(&format!("SELECT count(*) FROM messages WHERE {condition}")).await
    }

    pub(super) async fn wait_for_count(&self, condition: &str, count: usize) -> Result<()> {
        wait_until(&format!("{count} with {condition}"), async || Ok(self.count(condition).await? == count))
            .await
    }
}

#[tokio::test]
async fn a_kill_at_any_step_before_the_closing_dot_loses_no_mail() -> Result<()> {
    let hosted = serve(SmtpHabits::default(), |builder| builder).await?;
    let serve = hosted.stack.replica(Service::Sender);
    for (round, step) in ["GREETING", "RCPT", "DATA"].into_iter().enumerate() {
        hosted.fake.set_smtp_habits(SmtpHabits { silent_at: Some(step), ..Default::default() });
        let connections = hosted.fake.smtp_connections().0;
        hosted.signups(&format!("round{round}-"), 8).await?;
        wait_until("calls", async || Ok(hosted.fake.smtp_connections().0 >= connections + 3)).await?;
        serve.kill()?;
        serve.start().await?;
    }
    hosted.restart_provider().await;
    hosted.stack.database().advance_clock(MINUTE).await?;
    hosted.wait_for_count("state = 'accepted'", 24).await?;
    assert_eq!(hosted.fake.received_count(), 24);
    hosted.doctor_finds("providers.main", "ok", &[]).await
}

#[tokio::test]
async fn a_kill_while_the_database_stalls_on_the_claim_loses_no_mail() -> Result<()> {
    let hosted = serve(SmtpHabits::default(), |builder| builder.set("database.timeout", "10m")).await?;
    let (serve, database) = (hosted.stack.replica(Service::Sender), hosted.stack.database());
    let lock = database.hold("LOCK message_events IN SHARE MODE").await?;
    hosted.signup(ANA).await?;
    let stalled =
        "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'message_events'::regclass AND NOT granted
                   AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    wait_until("the claim to stall", async || database.value(stalled).await).await?;
    serve.kill()?;
    wait_until("the claim to end", async || Ok(!database.value::<bool>(stalled).await?)).await?;
    drop(lock);
    serve.start().await?;
    database.advance_clock(MINUTE).await?;
    hosted.wait_for_count("state = 'accepted'", 1).await
}

#[tokio::test]
async fn a_sender_that_lost_the_database_can_still_say_that_a_mail_was_not_taken() -> Result<()> {
    let hosted = serve(SmtpHabits::default(), |builder| builder.with_proxies()).await?;
    let (stack, database) = (&hosted.stack, hosted.stack.database());
    let cut_off = stack.replica(Service::Api);
    // The answer to the closing dot is 451, and comes once the database is away.
    hosted.fake.set_smtp_habits(SmtpHabits { latency: Duration::from_millis(500), ..Default::default() });
    hosted.fake.fail_next(1, Fault::ServerError { taken: false });
    hosted.signup(ANA).await?;
    wait_until("the closing dot", async || Ok(hosted.fake.submits().last().is_some())).await?;
    stack.database_link().cut().await;
    hosted.fake.heal();

    // Another copy, which has the database, finds the lease over.
    database.advance_clock(Duration::from_secs(28)).await?;
    let other = stack.prepare_serve().await?;
    other.set("database.url", database.url(onceword_testkit::Role::Owner)).start().await?;
    let has_moved = "SELECT count(*) > 0 FROM message_events WHERE reason IN ('lease_expired', 'deferred')";
    wait_until("the lease to end", async || database.value(has_moved).await).await?;
    stack.database_link().restore().await?;
    cut_off.wait_until_ready().await?;
    hosted.wait_for_count("state = 'accepted'", 1).await?;
    assert_eq!(hosted.fake.received_count(), 1);
    Ok(())
}

#[tokio::test]
async fn a_server_that_hangs_after_every_dot_is_given_few_mails_and_pages() -> Result<()> {
    let hosted = serve(SmtpHabits::default(), |builder| {
        builder.set("providers.main.timeout", "5s").set("sender.circuit_cooldown", "1m")
    })
    .await?;
    let prometheus = start_prometheus(&hosted.stack).await?;
    hosted.fake.fail_all(Fault::Hang { taken: false });
    hosted.signups("user", 30).await?;
    prometheus.wait_for(r#"ALERTS{alertname="OncewordProviderLosesMail", alertstate="firing"}"#).await?;
    hosted.doctor_finds("providers.main", "failed", &["down", "timeout"]).await?;
    let risked = hosted.fake.submits().len();
    assert!(risked <= 3, "{risked} mails were risked");
    hosted.wait_for_line(30 - risked).await
}

#[tokio::test]
async fn a_distant_database_is_made_up_for_by_more_connections() -> Result<()> {
    let hosted = serve(SmtpHabits::default(), |builder| builder.set("database.timeout", "1m")).await?;
    let slow_claims = "
        CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.03); RETURN NULL; END';
        CREATE TRIGGER pause BEFORE UPDATE ON messages FOR EACH STATEMENT EXECUTE FUNCTION pause()";
    hosted.stack.database().execute(slow_claims).await?;
    hosted.fake.set_smtp_habits(SmtpHabits { silent_at: Some("GREETING"), ..Default::default() });
    hosted.signups("user", 150).await?;
    hosted.restart_provider().await;
    hosted.wait_for_count("state = 'accepted'", 150).await?;
    let most_at_once = hosted.fake.smtp_connections().1;
    assert!(most_at_once > 6, "{most_at_once} connections");
    assert_eq!(hosted.fake.received_count(), 150);
    Ok(())
}

#[tokio::test]
async fn waiting_mail_and_paced_providers_go_on_after_the_clock_steps_back() -> Result<()> {
    let hosted =
        serve(SmtpHabits::default(), |builder| builder.set("providers.main.max_per_second", 5)).await?;
    let database = hosted.stack.database();
    let now = database.freeze_clock().await?;
    hosted.fake.fail_all(Fault::answer(451, "4.7.1 Greylisted"));
    hosted.signups("user", 3).await?;
    hosted.wait_for_count("reason = 'deferred'", 3).await?;
    hosted.fake.heal();

    database.execute("UPDATE provider_paces SET next_turn_at = now() + interval '1 hour'").await?;
    database.freeze_clock_at(now - 60 * MINUTE).await?;
    hosted.wait_for_count("state = 'accepted'", 3).await
}
