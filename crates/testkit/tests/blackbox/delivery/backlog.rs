//! What a refusing, slow or absent provider does to the mail that waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use onceword_testkit::{code_in, random_key};

use super::*;

#[tokio::test]
async fn a_hundred_refused_addresses_do_not_hold_up_a_good_one_and_are_not_retried() -> Result<()> {
    let hosted =
        start(|builder| builder.replicas_of(Service::Sender, 0).set("sender.concurrency", 4)).await?;
    let stack = &hosted.stack;
    hosted.fake.fail_when(|to| to.starts_with("refused"), Fault::RecipientRefused);
    let refused = hosted.signups("refused", 100).await?;
    let good = hosted.signup(ANA).await?;

    // While the clock stands, mail that is put off even once never leaves.
    stack.database().freeze_clock().await?;
    stack.add(Service::Sender).await?;
    hosted.sent(&good.message).await?;
    stack.wait_until_settled().await?;
    assert_eq!(hosted.message(&refused[0].message).await?["state"], "rejected");
    assert_eq!(hosted.delivery(&refused[0]).await?, "failed");

    stack.database().advance_clock(5 * MINUTE).await?;
    hosted.sent(&hosted.signup(BO).await?.message).await?;
    assert_eq!((hosted.fake.submits().len(), hosted.fake.received_count()), (102, 2));
    Ok(())
}

#[tokio::test]
async fn a_slow_provider_keeps_its_own_mail_and_holds_up_no_other() -> Result<()> {
    let second = FakeProvider::start(ProviderKind::Mailgun).await;
    let hosted = start(|builder| builder.provider("second", &second).set("sender.concurrency", 2)).await?;
    hosted.fake.fail_all(Fault::Hang { taken: true });
    hosted.signups("user", 12).await?;
    wait_until("the rest to leave through the second", async || Ok(second.received_count() == 10)).await?;
    assert_eq!(hosted.fake.submits().len(), 2);

    hosted.fake.refuse_connections().await;
    for mail in hosted.fake.received() {
        let id = mail.attempt.message_id.to_string();
        hosted.message_when(&id, |message| message["reason"] == "lookup_failed").await?;
    }
    hosted.restart_provider().await;
    hosted.stack.wait_until_settled().await?;
    assert_eq!((hosted.fake.received_count(), second.received_count()), (2, 10));
    Ok(())
}

#[tokio::test]
async fn what_expired_or_was_replaced_during_an_outage_is_never_sent() -> Result<()> {
    let hosted = start(quick_retries).await?;
    let (stack, api) = (&hosted.stack, hosted.stack.api());
    let link = async || {
        let body = json!({ "user_id": "user-1", "to": ANA, "link_url": "https://app.example.com/reset" });
        let issued = api.post("/v1/password-reset/links").key(&random_key()).json(body).await?;
        anyhow::Ok(issued.assert_status(202).string("message_id"))
    };
    hosted.fake.refuse_connections().await;
    let (expired, resent, cancelled) =
        (hosted.signup(ANA).await?, hosted.signup(BO).await?, hosted.signup(BO).await?);
    let old_link = link().await?;
    for id in [&expired.message, &resent.message, &cancelled.message, &old_link] {
        hosted.message_when(id, |message| message["reason"] == "connection_failed").await?;
    }

    // A jump of the clock would end the lease of a call that is under way.
    let pass = async |time: Duration| {
        let sender = stack.replica(Service::Sender);
        sender.stop().await?;
        stack.database().advance_clock(time).await?;
        sender.start().await
    };
    pass(5 * MINUTE).await?;
    api.resend(&resent.session).await?.assert_status(202);
    api.cancel(&cancelled.session).await?.assert_status(204);
    let new_link = link().await?;
    pass(5 * MINUTE).await?;
    hosted.fake.listen().await;
    stack.wait_until_settled().await?;

    for (id, expected) in [
        (&expired.message, json!(["expired", "connection_failed"])),
        (&resent.message, json!(["superseded", "replaced"])),
        (&cancelled.message, json!(["superseded", "cancelled"])),
        (&old_link, json!(["superseded", "replaced"])),
        (&new_link, json!(["accepted", null])),
    ] {
        assert_eq!(state_and_reason(&hosted.message(id).await?), expected);
    }
    assert_eq!(hosted.fake.submits().len(), 2);
    api.confirm(&resent.session, &code_in(&hosted.fake.received_by(BO)[0].text)?).await?.assert_status(200);
    Ok(())
}

#[tokio::test]
async fn after_an_outage_one_call_goes_first_and_then_the_backlog_drains() -> Result<()> {
    let hosted = start(quick_retries).await?;
    let is_refusing = Arc::new(AtomicBool::new(true));
    let still = is_refusing.clone();
    hosted.fake.fail_when(move |_| still.load(Ordering::Relaxed), Fault::KeyRefused);
    hosted.fake.fail_all(Fault::Hang { taken: true });
    hosted.signup(ANA).await?;
    wait_until("the circuit to open", async || {
        Ok(hosted.sender_metric("onceword_circuit_open").await? == 1.0)
    })
    .await?;
    hosted.signups("user", 19).await?;

    is_refusing.store(false, Ordering::Relaxed);
    wait_until("the first call", async || Ok(hosted.fake.received_count() > 0)).await?;
    let held = async || hosted.sender_metric("onceword_holds_total").await;
    let held_before = held().await?;
    wait_until("the backlog to come round twice", async || Ok(held().await? >= held_before + 40.0)).await?;
    assert_eq!(hosted.fake.received_count(), 1);

    hosted.restart_provider().await;
    hosted.stack.wait_until_settled().await?;
    assert_eq!(hosted.fake.received_count(), 20);
    Ok(())
}

#[tokio::test]
async fn no_first_try_retry_or_repeat_begins_at_or_after_expiry() -> Result<()> {
    let fake = FakeProvider::start(ProviderKind::Resend).await;
    let hosted = Hosted::start_with(fake, |builder| builder.replicas_of(Service::Sender, 2)).await?;
    let (stack, database) = (&hosted.stack, hosted.stack.database());
    let expiry = database.freeze_clock().await? + 10 * MINUTE;
    hosted.fake.fail_recipient(ANA, Fault::ServerError { taken: false });
    let to_repeat = hosted.signup(ANA).await?.message;
    hosted.message_in(&to_repeat, "unknown").await?;
    hosted.fake.fail_recipient(BO, Fault::Throttle(Duration::from_secs(1)));
    let to_retry = hosted.signup(BO).await?.message;
    hosted.message_when(&to_retry, |message| message["reason"] == "rate_limited").await?;
    hosted.fake.heal();
    stack.replica(Service::Relay).stop().await?;
    let untried = hosted.signup("cy@example.com").await?.message;

    database.freeze_clock_at(expiry).await?;
    stack.replica(Service::Relay).start().await?;
    stack.wait_until_settled().await?;
    for (id, state) in [(&to_repeat, "unresolved"), (&to_retry, "expired"), (&untried, "expired")] {
        let message = hosted.message(id).await?;
        assert_eq!(message["state"], state);
        assert_eq!(message.string("expires_at").parse::<DateTime<Utc>>()?, expiry);
    }
    assert_eq!((hosted.fake.submits().len(), hosted.fake.received_count()), (2, 0));
    Ok(())
}

#[tokio::test]
async fn mail_that_expires_while_it_waits_for_a_slot_is_not_submitted() -> Result<()> {
    // The second provider, whose circuit opens, lets the sender hold one delivery more than it can submit.
    let second = FakeProvider::start(ProviderKind::Mailgun).await;
    second.fail_all(Fault::Throttle(5 * MINUTE));
    let hosted = start(|builder| builder.provider("second", &second).set("sender.concurrency", 1)).await?;
    hosted.fake.fail_all(Fault::Hang { taken: true });
    hosted.taken(&hosted.signup(ANA).await?.message).await?;
    let id = hosted.signup(BO).await?.message;
    hosted.message_when(&id, |message| message["reason"] == "rate_limited").await?;
    hosted.wait_for_line(1).await?;

    hosted.stack.database().advance_clock(10 * MINUTE).await?;
    hosted.restart_provider().await;
    let message = hosted.message_in(&id, "expired").await?;
    assert!(!each(&message, "events", "reason").contains(&&json!("connection_failed")), "{}", message.text);
    assert_eq!((hosted.fake.submits().len(), second.submits().len()), (1, 1));
    Ok(())
}

#[tokio::test]
async fn a_sender_asks_the_broker_for_no_more_than_hosted_brokers_allow() -> Result<()> {
    let hosted = start(|builder| builder.with_proxies().set("database.timeout", "1m")).await?;
    let stack = &hosted.stack;
    stack.database_link().stall();
    let envelope = json!({ "version": 1, "message_id": uuid::Uuid::new_v4() }).to_string();
    stack.broker().publish_copies(SIGNUP_QUEUE, envelope.as_bytes(), 1010).await?;
    hosted.wait_for_depth(SIGNUP_QUEUE, 10).await
}
