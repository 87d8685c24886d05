use std::time::Duration;

use onceword_testkit::Service;
use onceword_testkit::fake_provider::Fault;
use serde_json::Value;

use super::*;

async fn explain(stack: &Stack, subject: &str) -> Result<Value> {
    Ok(serde_json::from_str(&stack.cli(&["explain", "--json", subject]).await?.success()?)?)
}

/// Waits until the verdict has this cause, and checks that its line says these things.
async fn expect(stack: &Stack, subject: &str, cause: &str, phrases: &[&str]) -> Result<()> {
    let verdict = wait_for(&format!("the cause {cause} for {subject}"), async || {
        let verdict = explain(stack, subject).await?["verdict"].take();
        Ok(Some(verdict).filter(|verdict| verdict["cause"] == cause))
    })
    .await?;
    assert_says(&format!("{} {}", verdict["summary"], verdict["remedy"]), phrases);
    Ok(())
}

#[tokio::test]
async fn explain_names_the_part_that_has_stopped() -> Result<()> {
    let stack = &Stack::builder().with_proxies().replicas(0).replicas_of(Service::Api, 1).start().await?;
    stack.api().start(ANA).await?.assert_status(202);
    expect(stack, ANA, "relay_stopped", &["Start onceword-relay"]).await?;
    stack.broker_link().cut().await;
    expect(stack, ANA, "broker_down", &["RabbitMQ"]).await?;
    stack.broker_link().restore().await?;
    stack.add(Service::Relay).await?;
    expect(stack, ANA, "no_sender", &["Start onceword-sender"]).await?;

    std::fs::write(stack.folder().join("keys/payload"), run(stack, "keys generate").await?)?;
    run(stack, "keys replace payload").await?;
    stack.add(Service::Sender).await?;
    expect(stack, ANA, "held", &["keys.payload"]).await?;
    stack.database().advance_clock(Duration::from_mins(11)).await?;
    expect(stack, ANA, "expired", &["expired unsent", "ask for a new mail"]).await
}

#[tokio::test]
async fn explain_tells_what_the_provider_and_the_api_did_and_shows_no_secret() -> Result<()> {
    let reporting = Reporting::start(reset::builder().set("signup.resend_cooldown", "5m")).await?;
    let Reporting { stack, provider } = &reporting;
    let api = stack.api();
    expect(stack, ANA, "never_requested", &["spelling"]).await?;
    let started = api.start(ANA).await?.assert_status(202);
    let (session, mail) = (started.string("session_token"), mail_to(provider, ANA).await?);
    let code = code_in(&mail.text)?;
    expect(stack, ANA, "accepted", &["spam folder", &mail.provider_message_id]).await?;
    reporting.report(&mail, Feedback::Delivered).await?;
    let ids = [mail.attempt.message_id.to_string(), mail.attempt.to_string(), started.string("signup_id")];
    for subject in ids.iter().map(String::as_str).chain([" Ana <ANA@example.org>\r\n"]) {
        assert_eq!(explain(stack, subject).await?["verdict"]["cause"], "delivered", "{subject}");
    }
    api.resend(&session).await?.assert_refused(429, "RESEND_LIMITED");
    expect(stack, ANA, "refused", &["signup.resend_cooldown", "is delivered"]).await?;

    // The limit that a person meets after a bounce is not the cause.
    reporting.report(&mail, Feedback::HardBounce).await?;
    let (text, report) = (run(stack, &format!("explain {ANA}")).await?, explain(stack, ANA).await?);
    let lines = Vec::from_iter(text.lines());
    let steps = ["a***@example.org", "requested", "submitted to main", "accepted", "delivered", "refused"];
    lines.iter().zip(steps).for_each(|(line, step)| assert_says(line, &[step]));
    assert_says(lines.last().unwrap(), &["Verdict: bounced", "hard_bounce", "Remedy:", "suppressions lift"]);
    for entry in report["timeline"].as_array().unwrap() {
        assert_says(&text, &[entry["event"].as_str().unwrap()]);
    }
    assert_eq!(report["messages"][0]["state"], "bounced");
    let pasted_by_mistake = run(stack, &format!("explain {session}")).await?;
    for secret in [ANA, &code, &session] {
        assert!(!format!("{text}{report}{pasted_by_mistake}").contains(secret));
    }
    api.start(ANA).await?.assert_status(202);
    expect(stack, ANA, "suppressed", &["suppressions lift"]).await?;

    let mut command = reset::command(json!({ "command_id": "reset-7", "to": BOB, "from": "a@example.net" }));
    reset::send(stack, &command).await?.assert_status(403);
    expect(stack, "reset-7", "refused", &["identity layer", "example.net", "identity.sender_domains"])
        .await?;
    provider.fail_all(Fault::RecipientRefused);
    command["from"] = json!("a@example.com");
    reset::send(stack, &command).await?.assert_status(202);
    expect(stack, "reset-7", "rejected", &["provider main"]).await?;

    provider.heal();
    provider.fail_all(Fault::KeyRefused);
    api.start("cy@example.org").await?.assert_status(202);
    expect(stack, "cy@example.org", "provider_key_refused", &["provider main", "credentials"]).await?;
    api.start("behind-the-open-circuit@example.org").await?.assert_status(202);
    expect(stack, "behind-the-open-circuit@example.org", "provider_key_refused", &[]).await?;
    provider.heal();
    provider.refuse_connections().await;
    expect(stack, "cy@example.org", "provider_down", &["connection_failed"]).await
}
