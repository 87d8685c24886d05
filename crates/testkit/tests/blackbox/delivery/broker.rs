//! The broker is away, repeats itself, or loses what it had.

use onceword_testkit::{DEAD_QUEUE, code_in};
use uuid::Uuid;

use super::*;

#[tokio::test]
async fn with_the_broker_down_a_start_gets_202_and_its_mail_arrives_later() -> Result<()> {
    let hosted = start(StackBuilder::with_proxies).await?;
    let (stack, link) = (&hosted.stack, hosted.stack.broker_link());
    link.cut().await;
    hosted.wait_until_unready(Service::Relay).await?;
    hosted.wait_until_unready(Service::Sender).await?;
    assert!(stack.replica(Service::Api).is_ready().await);
    let (signup, reset) = (hosted.signup(ANA).await?, hosted.reset(ANA).await?);
    assert_eq!((&*hosted.delivery(&signup).await?, hosted.fake.request_count()), ("queued", 0));

    link.restore().await?;
    let code = code_in(&hosted.sent(&signup.message).await?.text)?;
    stack.api().confirm(&signup.session, &code).await?.assert_status(200);
    hosted.sent(&reset).await?;

    // A broker behind a broken network closes nothing and answers nothing.
    stack.replica(Service::Relay).wait_until_ready().await?;
    link.stall();
    let unconfirmed = hosted.signup(BO).await?;
    hosted.wait_until_unready(Service::Relay).await?;
    link.restore().await?;
    hosted.sent(&unconfirmed.message).await?;
    hosted.wait_until_consumed().await?;
    assert_eq!(hosted.fake.submits().len(), 3);
    Ok(())
}

#[tokio::test]
async fn a_duplicate_delivery_sends_nothing_and_an_unreadable_one_is_set_aside() -> Result<()> {
    let hosted = start(|builder| {
        builder
            .replicas_of(Service::Sender, 0)
            .set("telemetry.log_level", "debug")
            .set("relay.rescue_after", "1h")
    })
    .await?;
    let (stack, broker) = (&hosted.stack, hosted.stack.broker());
    hosted.fake.fail_next(1, Fault::Hang { taken: true });
    let id = hosted.signup(ANA).await?.message;
    hosted.wait_for_depth(SIGNUP_QUEUE, 1).await?;
    let delivery = broker.peek(SIGNUP_QUEUE).await?.remove(0).body;
    let repeat = async || try_join_all((0..5).map(|_| broker.publish(SIGNUP_QUEUE, &delivery))).await;
    let wait_until_ignored = async |count: usize| {
        wait_until("the senders to ignore the duplicates", async || {
            let logs: Result<String> = stack.replicas(Service::Sender).iter().map(|it| it.log()).collect();
            Ok(logs?.matches("nothing to do").count() >= count)
        })
        .await
    };

    // Before the claim, during the call, and after the end.
    repeat().await?;
    tokio::try_join!(stack.add(Service::Sender), stack.add(Service::Sender))?;
    let mail = hosted.taken(&id).await?;
    repeat().await?;
    wait_until_ignored(10).await?;
    hosted.restart_provider().await;
    hosted.message_in(&id, "accepted").await?;
    repeat().await?;
    wait_until_ignored(15).await?;
    assert_eq!((hosted.fake.submits().len(), hosted.copies(&id)), (1, vec![mail]));

    let of_no_message = json!({ "version": 1, "message_id": Uuid::new_v4(), "from_a_later_release": true });
    let of_another_version = json!({ "version": 2, "message_id": id });
    for body in [of_no_message.to_string(), of_another_version.to_string(), "not JSON".to_owned()] {
        broker.publish(SIGNUP_QUEUE, body.as_bytes()).await?;
    }
    hosted.wait_for_depth(DEAD_QUEUE, 2).await?;
    hosted.sent(&hosted.signup(BO).await?.message).await?;
    // A sender that stops gives back whatever it has not settled.
    try_join_all(stack.replicas(Service::Sender).iter().map(|sender| sender.stop())).await?;
    assert_eq!((hosted.fake.submits().len(), broker.depth(SIGNUP_QUEUE).await?), (2, 0));
    Ok(())
}

#[tokio::test]
async fn a_delivery_at_work_stays_unacknowledged_among_finished_and_unreadable_ones() -> Result<()> {
    // A rescue would add a second delivery of the stuck message.
    let hosted = start(|builder| {
        builder.replicas_of(Service::Sender, 0).set("sender.concurrency", 8).set("relay.rescue_after", "1h")
    })
    .await?;
    let (stack, broker) = (&hosted.stack, hosted.stack.broker());
    let stuck = hosted.signup(ANA).await?.message;
    hosted.wait_for_depth(SIGNUP_QUEUE, 1).await?;
    let lock =
        stack.database().hold(&format!("SELECT FROM messages WHERE id = '{stuck}' FOR UPDATE")).await?;
    // More than the prefetch, so they pass only if they are acknowledged while the first is not.
    let of_no_message = json!({ "version": 1, "message_id": Uuid::new_v4() }).to_string();
    for _ in 0..3 {
        broker.publish_copies(SIGNUP_QUEUE, of_no_message.as_bytes(), 10).await?;
        broker.publish(SIGNUP_QUEUE, b"unreadable").await?;
    }
    // It is not ready while its write keeps failing.
    stack.prepare(Service::Sender).await?.launch().await?;
    hosted.wait_for_depth(DEAD_QUEUE, 3).await?;
    hosted.wait_for_unacknowledged(1).await?;

    drop(lock);
    hosted.sent(&stuck).await?;
    hosted.wait_for_unacknowledged(0).await?;
    assert_eq!((hosted.fake.submits().len(), broker.depth(SIGNUP_QUEUE).await?), (1, 0));
    Ok(())
}

#[tokio::test]
async fn what_a_purged_or_deleted_queue_held_is_published_again_but_a_backlog_is_not() -> Result<()> {
    let hosted =
        start(|builder| builder.replicas_of(Service::Sender, 0).set("relay.rescue_after", "1s")).await?;
    let (stack, broker) = (&hosted.stack, hosted.stack.broker());
    stack.database().freeze_clock().await?;
    hosted.signups("lost", 3).await?;
    hosted.wait_for_depth(SIGNUP_QUEUE, 3).await?;
    assert_eq!(broker.purge(SIGNUP_QUEUE).await?, 3);
    stack.database().advance_clock(Duration::from_millis(1)).await?;
    hosted.signups("waiting", 4).await?;
    hosted.wait_for_depth(SIGNUP_QUEUE, 4).await?;

    stack.database().advance_clock(MINUTE).await?;
    hosted.wait_for_depth(SIGNUP_QUEUE, 7).await?;
    assert_eq!(stack.replica(Service::Relay).metric("onceword_outbox_rescued_total", &[]).await?, 3.0);

    stack.database().thaw_clock().await?;
    stack.add(Service::Sender).await?;
    stack.wait_until_settled().await?;
    broker.delete(SIGNUP_QUEUE).await?;
    hosted.sent(&hosted.signup(ANA).await?.message).await?;
    assert_eq!(hosted.fake.submits().len(), 8);
    Ok(())
}
