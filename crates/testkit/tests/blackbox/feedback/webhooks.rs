//! Webhooks that are forged, repeated, out of order, early or late.

use std::time::Duration;

use futures_util::future::try_join_all;
use onceword_contracts::AttemptId;
use onceword_testkit::wait_until;
use uuid::Uuid;

use super::*;

for_hosted_kinds!(
    forged_repeated_and_reordered_webhooks_change_nothing,
    a_webhook_overtakes_the_sender_and_settles_an_unknown_outcome,
);

async fn forged_repeated_and_reordered_webhooks_change_nothing(kind: ProviderKind) -> Result<()> {
    use Feedback::{Accepted, Complaint, Delivered, HardBounce};
    let hosted = Hosted::start(kind).await?;
    let id = hosted.reset("ana@example.com").await?;
    let bounce = hosted.fake.webhook(&hosted.sent(&id).await?, HardBounce, Utc::now());

    let before = hosted.search("ana@example.com").await?;
    for forged in bounce.forgeries() {
        hosted.post(&forged).await?.assert_status(401);
    }
    let after = hosted.search("ana@example.com").await?;
    assert_eq!((&after["messages"], &after["suppression"]), (&before["messages"], &Value::Null));

    for answer in try_join_all([&bounce; 5].map(|post| hosted.post(post))).await? {
        answer.assert_status(200);
    }
    let once = hosted.search("ana@example.com").await?;
    let events = once["messages"][0]["events"].as_array().context("no events")?;
    assert_eq!(events.iter().filter(|event| event["state"] == "bounced").count(), 1);
    hosted.post(&bounce).await?.assert_status(200);
    let again = hosted.search("ana@example.com").await?;
    assert_eq!((&again["messages"], &again["suppression"]), (&once["messages"], &once["suppression"]));

    for (reports, state) in [
        (&[Accepted, Delivered][..], "delivered"),
        (&[Accepted, Delivered, HardBounce], "bounced"),
        (&[Accepted, Delivered, Complaint], "complained"),
    ] {
        for order in [reports.to_vec(), reports.iter().rev().copied().collect()] {
            let id = hosted.reset(&format!("{}@example.com", random_key())).await?;
            let mail = hosted.sent(&id).await?;
            for &feedback in &order {
                hosted.report(&mail, feedback).await?;
            }
            assert_eq!(hosted.message(&id).await?["state"], state, "{order:?}");
        }
    }
    Ok(())
}

async fn a_webhook_overtakes_the_sender_and_settles_an_unknown_outcome(kind: ProviderKind) -> Result<()> {
    let hosted = Hosted::start(kind).await?;
    let fake = &hosted.fake;
    // Nothing but a webhook can settle these.
    fake.set_search_failing(true);
    fake.fail_recipient("late@example.com", Fault::Delay(Duration::from_secs(2)));
    fake.fail_recipient("cut@example.com", Fault::Hang { taken: true });
    fake.fail_recipient("unknown@example.com", Fault::ServerError { taken: true });

    let late = hosted.reset("late@example.com").await?;
    hosted.report(&hosted.taken(&late).await?, Feedback::Delivered).await?;
    let cut = hosted.reset("cut@example.com").await?;
    let mail = hosted.taken(&cut).await?;
    assert_eq!(hosted.message(&cut).await?["state"], "submitting");
    hosted.report(&mail, Feedback::Delivered).await?;

    let unknown = hosted.signup("unknown@example.com").await?;
    assert_eq!(hosted.outcome(&unknown.message).await?, "unknown");
    assert_eq!(hosted.delivery(&unknown).await?, "delayed");
    hosted.report(&hosted.taken(&unknown.message).await?, Feedback::Accepted).await?;
    assert_eq!(hosted.delivery(&unknown).await?, "sent");

    // A sender that stops first records the outcome of every call that it has begun.
    wait_until("the late answer", async || {
        Ok(Utc::now() > hosted.copies(&late)[0].at + Duration::from_secs(3))
    })
    .await?;
    fake.refuse_connections().await;
    assert!(hosted.stack.replica(Service::Sender).stop().await?.success());
    for (id, state) in [(&late, "delivered"), (&cut, "delivered"), (&unknown.message, "accepted")] {
        let (message, copies) = (hosted.message(id).await?, hosted.copies(id));
        assert_eq!((&*message.string("state"), copies.len()), (state, 1));
        assert_eq!(message["attempts"].as_array().map(Vec::len), Some(1));
        assert_eq!(message["attempts"][0]["disposition"], "accepted");
        assert_eq!(message["attempts"][0]["provider_message_id"], copies[0].provider_message_id);
    }
    Ok(())
}

#[tokio::test]
async fn a_webhook_settles_a_mail_that_had_ended_as_unresolved() -> Result<()> {
    let hosted = Hosted::start(ProviderKind::Ses).await?;
    hosted.fake.fail_all(Fault::AcceptThenDrop);
    let id = hosted.reset("ana@example.com").await?;
    assert_eq!(hosted.outcome(&id).await?, "unknown");
    hosted.stack.database().advance_clock(Duration::from_hours(2)).await?;
    hosted.message_when(&id, |message| message["state"] == "unresolved").await?;
    hosted.report(&hosted.taken(&id).await?, Feedback::Delivered).await?;
    assert_eq!((&*hosted.message(&id).await?.string("state"), hosted.fake.submits().len()), ("delivered", 1));
    Ok(())
}

#[tokio::test]
async fn mailguns_signature_cannot_be_reused_for_another_event() -> Result<()> {
    let fake = FakeProvider::start(ProviderKind::Mailgun).await;
    let hosted = Hosted::start_with(fake, |builder| builder.replicas_of(Service::Api, 2)).await?;
    let id = hosted.reset("ana@example.com").await?;
    let genuine = hosted.report(&hosted.sent(&id).await?, Feedback::Delivered).await?;
    let changed = WebhookPost { body: genuine.body.replace("delivered", "complained"), ..genuine };
    for _replica in 0..2 {
        hosted.post(&changed).await?.assert_status(200);
    }
    assert_eq!(hosted.message(&id).await?["state"], "delivered");
    Ok(())
}

#[tokio::test]
async fn a_provider_speaks_only_for_its_own_attempts() -> Result<()> {
    let (fake, other) =
        (FakeProvider::start(ProviderKind::Postmark).await, FakeProvider::start(ProviderKind::Resend).await);
    let with_other =
        |builder: StackBuilder| builder.provider("other", &other).set("providers.other.priority", 9);
    let hosted = Hosted::start_with(fake, with_other).await?;
    let id = hosted.reset("ana@example.com").await?;
    let mail = hosted.sent(&id).await?;

    let from_other = other.webhook(&mail, Feedback::HardBounce, Utc::now());
    hosted.post_to("other", &from_other).await?.assert_status(200);
    hosted.post_to("main", &from_other).await?.assert_status(401);
    hosted.post_to("nobody", &from_other).await?.assert_status(404);
    // Providers retry, or switch the webhook off, unless reports about other mail get a 200 too.
    for attempt in
        [AttemptId { number: 2, ..mail.attempt }, AttemptId { message_id: Uuid::new_v4(), number: 1 }]
    {
        hosted.report(&ReceivedMail { attempt, ..mail.clone() }, Feedback::HardBounce).await?;
    }
    assert_eq!(hosted.message(&id).await?["state"], "accepted");
    assert_eq!(hosted.search("ana@example.com").await?["suppression"], Value::Null);
    Ok(())
}
