//! New mail goes from the api's commit straight to the sender, under the same rules as any other.

use onceword_contracts::Feedback;
use serde_json::json;

use super::*;
use crate::hosted::state_and_reason;

/// A relay can then publish no row.
const FORBID_CLAIMS: &str =
    "CREATE TRIGGER stuck BEFORE UPDATE ON outbox FOR EACH ROW EXECUTE FUNCTION onceword_refuse_change()";

#[tokio::test]
async fn new_mail_of_every_route_leaves_without_the_relay_finding_it() -> Result<()> {
    let hosted = start(Shape::OneProcess, |builder| builder.set("signup.resend_cooldown", "0s")).await?;
    let stack = &hosted.stack;
    stack.database().execute(FORBID_CLAIMS).await?;
    sign_up(stack.api(), "person", 20).await?;
    hosted.reset(ANA).await?;
    let signup = hosted.signup(ANA).await?;
    hosted.sent(&signup.message).await?;
    stack.api().resend(&signup.session).await?.assert_status(202);
    assert_each_sent_once(&hosted, 23).await?;
    assert_eq!(stack.replica(Service::Api).metric("onceword_outbox_published_total", &[]).await?, 23.0);
    Ok(())
}

#[tokio::test]
async fn mail_that_must_be_withheld_does_not_slip_through() -> Result<()> {
    let hosted = start(Shape::OneProcess, |builder| {
        let builder = builder.set("testing.recipients", "robot@example.org").set("testing.code", "12345678");
        builder.set("mail.allowed_recipients", "*@example.org")
    })
    .await?;
    hosted.report(&hosted.sent(&hosted.signup(ANA).await?.message).await?, Feedback::HardBounce).await?;

    for (email, reason) in [
        (ANA, "hard_bounce"),
        ("robot@example.org", "test_recipient"),
        ("bo@elsewhere.example", "recipient_not_allowed"),
    ] {
        let id = hosted.signup(email).await?.message;
        hosted.outcome(&id).await?;
        assert_eq!(state_and_reason(&hosted.message(&id).await?), json!(["suppressed", reason]));
    }
    assert_eq!(hosted.fake.submits().len(), 1);
    Ok(())
}
