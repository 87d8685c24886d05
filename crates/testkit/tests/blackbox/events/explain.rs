//! `POST /v1/messages/explain`.

use std::time::Duration;

use onceword_contracts::Feedback;
use onceword_testkit::{Answer, Service, wait_until};

use super::*;

async fn explain(stack: &Stack, subject: &str) -> Result<Answer> {
    stack.api().post("/v1/messages/explain").json(json!({ "subject": subject })).await
}

#[tokio::test]
async fn it_answers_like_the_command_for_an_address_and_every_id() -> Result<()> {
    let hosted = start(|builder| builder).await?;
    let (stack, api) = (&hosted.stack, reader(&hosted.stack).await?);
    let started =
        api.start_with(json!({ "email": ANA, "correlation_id": "visit-1" })).await?.assert_status(202);
    let event = at_least(&api, 1).await?.remove(0);
    let mail = hosted.fake.received_by(ANA).remove(0);
    hosted.report(&mail, Feedback::HardBounce).await?;

    let mut command: Value = serde_json::from_str(&stack.cli(&["explain", ANA, "--json"]).await?.success()?)?;
    command.as_object_mut().unwrap().remove("other_apps");
    assert_eq!(explain(stack, " Ana <ANA@example.org> ").await?["verdict"], command["verdict"]);
    assert_eq!(explain(stack, ANA).await?.body, command);
    assert!(command["verdict"]["for_customer"].as_str().unwrap().contains("this address does not exist"));

    // A signup's id still finds its mail when the signup's own row is gone.
    stack.database().execute("DELETE FROM signups").await?;
    let (message, attempt) = (mail.attempt.message_id.to_string(), mail.attempt.to_string());
    for id in [&message, &attempt, &started.string("signup_id"), "visit-1", event["id"].as_str().unwrap()] {
        assert_eq!(explain(stack, id).await?["verdict"]["cause"], "bounced", "{id}");
    }
    for unknown in ["12345678", "nul\0"] {
        let answer = explain(stack, unknown).await?.assert_status(200);
        assert_eq!(
            (answer.string("subject"), &answer["verdict"]["cause"]),
            ("an unknown id".into(), &json!("never_requested"))
        );
    }
    explain(stack, " ").await?.assert_refused(400, "INVALID_FIELD");
    explain(stack, "ana@").await?.assert_refused(400, "INVALID_ADDRESS");
    Ok(())
}

#[tokio::test]
async fn it_names_a_stopped_part_from_the_database_alone() -> Result<()> {
    let hosted =
        start(|builder| builder.replicas_of(Service::Relay, 0).replicas_of(Service::Sender, 0)).await?;
    let stack = &hosted.stack;
    stack.database().freeze_clock().await?;
    hosted.reset(ANA).await?;
    let cause = async || anyhow::Ok(explain(stack, ANA).await?["verdict"]["cause"].clone());
    assert_eq!(cause().await?, "in_progress");
    stack.database().advance_clock(Duration::from_secs(6)).await?;
    assert_eq!(cause().await?, "relay_stopped");
    stack.add(Service::Relay).await?;
    stack.database().advance_clock(Duration::from_secs(24)).await?;
    wait_until("the senders to be blamed", async || Ok(cause().await? == "no_sender")).await
}
