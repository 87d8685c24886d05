//! Posting events to receivers that work, fail and hang. The browser tests check the signatures.

use std::time::Duration;

use onceword_testkit::{EventReceiver, ReceiverFault, Service, at_once, random_key, wait_until};

use super::*;

const DELAY: &str = "onceword_event_webhook_delay_seconds";
const POSTS: &str = "onceword_event_posts_total";

#[tokio::test]
async fn a_failing_receiver_is_tried_for_a_day_and_shows_in_the_metrics() -> Result<()> {
    let receiver = EventReceiver::start()?;
    let hosted = start(|builder| receiver.set_in(builder, "events")).await?;
    let (database, sender) = (hosted.stack.database(), hosted.stack.replica(Service::Sender));
    let api = reader(&hosted.stack).await?;
    receiver.set_fault(Some(ReceiverFault::Status(302)));
    hosted.reset(ANA).await?;

    // A post's lease also puts it off, by under a minute. Only the first two waits are short enough to sit out.
    let is_waiting = "SELECT count(*) > 0 FROM events
                      WHERE post_due_at > onceword_now() + interval '1 min' * (posts > 2)::int";
    let mut hours = 0;
    while sender.metric(POSTS, &["given_up"]).await? == 0.0 {
        let posts = receiver.posts().len();
        if posts > 0 {
            database.advance_clock(Duration::from_hours(3)).await?;
            hours += 3;
        }
        wait_until("a post to fail", async || Ok(sender.metric(POSTS, &[]).await? > posts as f64)).await?;
        let is_given_up = sender.metric(POSTS, &["given_up"]).await? > 0.0;
        wait_until("its outcome to be written", async || {
            Ok(database.value::<bool>(is_waiting).await? != is_given_up)
        })
        .await?;
    }
    assert!((24..=30).contains(&hours), "it gave up after {hours} hours");
    let (feed, posts) = (all(&api).await?, receiver.posts());
    assert!(posts.iter().all(|post| post.event == feed[0] && feed[0]["id"] == post.id), "{posts:?}");
    wait_until("the delay to show", async || Ok(sender.metric(DELAY, &[]).await? >= 86_400.0)).await?;

    receiver.set_fault(None);
    hosted.reset("bo@example.org").await?;
    wait_until("the delay to end", async || Ok(sender.metric(DELAY, &[]).await? == 0.0)).await?;
    assert_eq!(receiver.taken(), all(&api).await?[1..]);

    assert_eq!(repost(&hosted.stack).await?, json!({ "resumed": false, "reposted": 1 }));
    wait_until("the event that was given up", async || Ok(receiver.taken().get(1) == Some(&feed[0]))).await?;
    assert_eq!(repost(&hosted.stack).await?["reposted"], 0);
    Ok(())
}

async fn repost(stack: &Stack) -> Result<Value> {
    Ok(serde_json::from_str(&stack.cli(&["events", "repost", "--json"]).await?.success()?)?)
}

/// Makes an event, and shows that the sender leaves it alone. A sender claims posts right after it places events,
/// so it has passed over this one once it has placed a second.
async fn assert_nothing_is_posted(hosted: &Hosted) -> Result<()> {
    let database = hosted.stack.database();
    let claims = "SELECT sum(posts) FROM events";
    let before: u64 = database.value(claims).await?;
    for _ in 0..2 {
        let id = hosted.reset(&format!("{}@example.org", random_key())).await?;
        let is_placed = format!("SELECT count(*) = 1 FROM events WHERE subject_id = '{id}'");
        wait_until("the event to be placed", async || database.value(&is_placed).await).await?;
    }
    assert_eq!(database.value::<u64>(claims).await?, before);
    Ok(())
}

#[tokio::test]
async fn a_410_stops_the_posts_until_an_operator_resumes_them() -> Result<()> {
    let receiver = EventReceiver::start()?;
    let hosted = start(|builder| receiver.set_in(builder, "events")).await?;
    let (stack, database) = (&hosted.stack, hosted.stack.database());
    database.freeze_clock().await?;
    receiver.set_fault(Some(ReceiverFault::Status(410)));
    hosted.reset(ANA).await?;
    let has_failed = "SELECT count(failure) = 1 FROM event_feeds";
    wait_until("the post to fail", async || database.value(has_failed).await).await?;

    receiver.set_fault(None);
    stack.replica(Service::Sender).restart().await?;
    database.advance_clock(Duration::from_hours(3)).await?;
    assert_nothing_is_posted(&hosted).await?;
    let doctor = stack.cli(&["doctor"]).await?;
    assert!(!doctor.status.success() && doctor.stdout.contains("onceword events repost"), "{doctor:?}");

    assert_eq!(repost(stack).await?, json!({ "resumed": true, "reposted": 0 }));
    wait_until("every event that waited", async || Ok(receiver.taken().len() == 3)).await
}

#[tokio::test]
async fn a_410_in_a_backlog_also_stops_the_posts_that_were_claimed_ahead() -> Result<()> {
    const EVENTS: usize = 2000;
    let receiver = EventReceiver::start()?;
    let hosted = start(|builder| receiver.set_in(builder, "events")).await?;
    let database = hosted.stack.database();
    wait_until("the webhook", async || {
        database.value("SELECT count(*) = 1 FROM event_feeds WHERE has_webhook").await
    })
    .await?;
    receiver.fail_after(EVENTS / 2, ReceiverFault::Status(410));
    let backlog = format!(
        r#"INSERT INTO new_events (app, name, subject_id, data)
           SELECT 'default', 'message.accepted', md5(n::text)::uuid, '{{"app": "default", "kind": "signup"}}'
           FROM generate_series(1, {EVENTS}) n"#
    );
    database.execute(&backlog).await?;

    let counted = "SELECT sum(posts) FROM events WHERE (SELECT is_gone FROM event_feeds)";
    wait_until("only the posts that were made to count", async || {
        Ok(database.value::<Option<usize>>(counted).await? == Some(receiver.posts().len()))
    })
    .await?;
    let refused = receiver.posts().len() - EVENTS / 2;
    assert!(refused <= 32, "{refused} posts came after the first 410, more than were in flight");

    receiver.set_fault(None);
    repost(&hosted.stack).await?;
    wait_until("the rest", async || Ok(receiver.taken().len() == EVENTS)).await
}

#[tokio::test]
async fn retry_after_pauses_the_webhook_for_at_most_an_hour() -> Result<()> {
    let receiver = EventReceiver::start()?;
    let hosted = start(|builder| receiver.set_in(builder, "events")).await?;
    let database = hosted.stack.database();
    database.freeze_clock().await?;
    for (round, (seconds, as_date, minutes)) in
        (1..).zip([(600, false, 10), (1200, true, 20), (31_536_000, false, 60)])
    {
        receiver.set_fault(Some(ReceiverFault::Busy { seconds, as_date }));
        hosted.reset(&format!("{round}@example.org")).await?;
        let is_paused = "SELECT count(*) = 1 FROM event_feeds WHERE paused_until > onceword_now()";
        wait_until("the pause", async || database.value(is_paused).await).await?;
        receiver.set_fault(None);
        database.advance_clock(Duration::from_mins(minutes - 1)).await?;
        assert_nothing_is_posted(&hosted).await?;
        database.advance_clock(Duration::from_mins(1)).await?;
        wait_until("the posts", async || Ok(receiver.taken().len() == round * 3)).await?;
        let is_done = "SELECT count(post_due_at) = 0 FROM events";
        wait_until("their outcomes", async || database.value(is_done).await).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_owed_post_is_made_after_the_clock_steps_back() -> Result<()> {
    let receiver = EventReceiver::start()?;
    let hosted = start(|builder| receiver.set_in(builder, "events")).await?;
    let database = hosted.stack.database();
    let now = database.freeze_clock().await?;
    receiver.set_fault(Some(ReceiverFault::Status(500)));
    hosted.reset(ANA).await?;
    let has_failed = "SELECT count(*) > 0 FROM event_feeds WHERE failure IS NOT NULL";
    wait_until("a post to fail", async || database.value(has_failed).await).await?;
    receiver.set_fault(None);
    database.freeze_clock_at(now - Duration::from_hours(1)).await?;
    wait_until("the post", async || Ok(receiver.taken().len() == 1)).await
}

#[tokio::test]
async fn a_hanging_receiver_delays_no_mail_and_no_other_applications_events() -> Result<()> {
    const MAILS: usize = 80;
    let (hanging, working) = (EventReceiver::start()?, EventReceiver::start()?);
    hanging.set_fault(Some(ReceiverFault::Hang));
    let hosted = start(|builder| {
        let builder = working.set_in(hanging.set_in(builder.app("zephyr"), "events"), "apps.zephyr.events");
        builder.set("events.webhook_timeout", "1m").set("database.pool_size", 2)
    })
    .await?;
    let (stack, sender) = (&hosted.stack, hosted.stack.replica(Service::Sender));
    at_once((0..MAILS).map(|number| stack.api().start(&format!("{number}@example.org")))).await?;
    stack.wait_until_settled().await?;
    wait_until("the receiver to hold all that it may", async || Ok(hanging.posts().len() >= 32)).await?;

    stack.api_of("zephyr").await?.start(ANA).await?.assert_status(202);
    wait_until("the other application's event", async || Ok(working.taken().len() == 1)).await?;
    assert_eq!(
        (hosted.fake.received().len(), working.taken()[0]["data"]["app"].as_str()),
        (MAILS + 1, Some("zephyr"))
    );
    wait_until("the slow receiver to show", async || Ok(sender.metric(DELAY, &["default"]).await? > 0.0))
        .await?;

    // The posts that a killed sender held are made again when their leases end.
    sender.kill()?;
    hanging.set_fault(None);
    stack.database().advance_clock(Duration::from_mins(3)).await?;
    sender.start().await?;
    wait_until("every event to arrive", async || Ok(hanging.taken().len() == MAILS)).await
}

#[tokio::test]
async fn a_webhook_that_could_not_work_stops_the_start_and_names_its_setting() -> Result<()> {
    let receiver = EventReceiver::start()?;
    let stack = receiver.set_in(Stack::builder().replicas(0), "events").start().await?;
    for (setting, value, cause) in [
        ("events.webhook_secret", "whsec_c2hvcnQ=", "events.webhook_secret must be whsec_"),
        ("events.webhook_secret", "", "events.webhook_secret is required"),
        ("events.webhook_url", "http://backend.invalid/events", "events.webhook_allows_http"),
        ("events.enabled", "false", "does nothing without events.enabled"),
        ("retention.events", "1h", "retention.events must be at least"),
    ] {
        let error = stack.prepare(Service::Sender).await?.set(setting, value).start().await.unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
    Ok(())
}

#[tokio::test]
async fn a_sender_that_lacks_the_new_webhook_loses_none_of_its_posts() -> Result<()> {
    let receiver = EventReceiver::start()?;
    let hosted = start(|builder| receiver.set_in(builder, "events")).await?;
    let (stack, current) = (&hosted.stack, hosted.stack.replica(Service::Sender));
    let is_declared = "SELECT count(declared_at) = 1 FROM event_feeds";
    wait_until("the webhook to be declared", async || stack.database().value(is_declared).await).await?;
    stack.database().freeze_clock().await?;
    current.stop().await?;
    stack.prepare(Service::Sender).await?.set("events.webhook_url", "").start().await?;
    hosted.sent(&hosted.reset(ANA).await?).await?;
    wait_until("it to place the event", async || {
        stack.database().value("SELECT count(*) = 1 FROM events").await
    })
    .await?;
    current.start().await?;
    wait_until("the post", async || Ok(receiver.taken().len() == 1)).await
}
