//! `mail.allowed_recipients` and `testing.recipients`.

use std::time::Duration;

use anyhow::Result;
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{CliOutput, FakeProvider, Service, random_key, variable, wait_for};
use serde_json::json;

use crate::hosted::{Hosted, state_and_reason};
use crate::reset;

const CUSTOMER: &str = "customer@example.org";
const TESTER: &str = "robot@e2e.test";
const CODE: &str = "0246813";

#[tokio::test]
async fn only_allowed_recipients_are_mailed_by_any_route_command_or_application() -> Result<()> {
    let hosted = Hosted::start_with(FakeProvider::start(ProviderKind::Postmark).await, |builder| {
        let builder = builder.set("mail.allowed_recipients", "*@team.example");
        builder.app("zephyr").set("apps.zephyr.mail.allowed_recipients", CUSTOMER)
    })
    .await?;
    let stack = &hosted.stack;
    let signup = hosted.signup(CUSTOMER).await?;
    hosted.reset(CUSTOMER).await?;
    reset::send(stack, &reset::command(json!({ "to": format!("\"qa@team.example\" <{CUSTOMER}>") })))
        .await?
        .assert_status(202);
    reset::post(stack, "completions", json!({ "user_id": "42", "to": CUSTOMER })).await?.assert_status(202);
    stack.api_of("zephyr").await?.start(CUSTOMER).await?.assert_status(202);
    hosted.signup("QA@Team.example").await?;
    stack.wait_until_settled().await?;
    assert_eq!(
        state_and_reason(&hosted.message(&signup.message).await?),
        json!(["suppressed", "recipient_not_allowed"])
    );
    assert_eq!(hosted.delivery(&signup).await?, "failed");
    assert!(
        stack
            .cli(&["explain", &signup.message])
            .await?
            .stdout
            .contains("mail.allowed_recipients does not list")
    );

    for command in [
        &["doctor", "--send-to", CUSTOMER][..],
        &["templates", "preview", "signup:v1", "--send-to", CUSTOMER],
    ] {
        let refused = stack.cli(command).await?;
        assert!(!refused.status.success() && (refused.stdout + &refused.stderr).contains("nothing was sent"));
    }
    assert_eq!(Vec::from_iter(hosted.fake.received().iter().map(|mail| &mail.to[..])), ["QA@team.example"]);
    assert!(stack.cli(&["doctor"]).await?.stdout.contains("mail.allowed_recipients is on"));
    stack.replica(Service::Sender).logged("mail.allowed_recipients is on").await?;

    for empty in ["", " ", "\"\""] {
        let mut doctor = stack.cli_command().await?;
        let refused =
            CliOutput::of(doctor.env(variable("mail.allowed_recipients"), empty).arg("switches")).await?;
        assert!(!refused.status.success() && refused.stderr.contains("is empty"), "{refused:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_copy_of_production_sends_none_of_its_waiting_mail_and_repeats_none() -> Result<()> {
    // At Resend an unknown outcome is repeated. At Postmark it is searched for, and sent again if it is not found.
    for (kind, ending) in [(ProviderKind::Resend, "unresolved"), (ProviderKind::Postmark, "suppressed")] {
        let hosted = Hosted::start(kind).await?;
        let (stack, sender) = (&hosted.stack, hosted.stack.replica(Service::Sender));
        stack.database().freeze_clock().await?;
        hosted.fake.fail_all(Fault::ServerError { taken: false });
        let unknown = hosted.reset(CUSTOMER).await?;
        assert_eq!(hosted.outcome(&unknown).await?, "unknown");
        sender.stop().await?;
        let queued = hosted.reset(CUSTOMER).await?;
        hosted.fake.heal();

        sender.set("mail.allowed_recipients", "[]").start().await?;
        assert_eq!(hosted.outcome(&queued).await?, "suppressed");
        let ended = async || {
            stack.database().advance_clock(Duration::from_secs(5)).await?;
            Ok(Some(hosted.message(&unknown).await?.string("state")).filter(|state| state != "unknown"))
        };
        assert_eq!(wait_for("the unknown mail to end", ended).await?, ending);
        assert_eq!((hosted.fake.submits().len(), hosted.fake.received_count()), (1, 0));
    }
    Ok(())
}

#[tokio::test]
async fn a_test_recipient_gets_a_code_and_a_link_with_no_mail_and_no_address_quota() -> Result<()> {
    let hosted = Hosted::start_with(FakeProvider::start(ProviderKind::Postmark).await, |builder| {
        let builder = builder.set("testing.recipients", "*@e2e.test").set("testing.code", CODE).app("zephyr");
        let builder = builder.set("signup.allow_anonymous", true).set("signup.ip_sends_per_hour", 16);
        builder
            .set("api.trusted_proxies", "[]")
            .set("reset.link_url", reset::PAGE)
            .set("signup.resend_cooldown", "0s")
            .set("signup.blocked_domains", "test")
    })
    .await?;
    let (stack, api) = (&hosted.stack, hosted.stack.api());
    for _ in 0..8 {
        let started = api.start(TESTER).anonymous().await?.assert_status(202);
        let session = started.string("session_token");
        api.resend(&session).await?.assert_status(202);
        reset::assert_has(
            &api.status(&session).await?.body,
            json!({ "delivery": "sent", "next_action": "confirm", "code_length": 7 }),
        );
        api.confirm(&session, "1111111").await?.assert_refused(422, "CODE_INVALID");
        let proof = api.confirm(&session, CODE).await?.assert_status(200).string("proof");
        assert_eq!(api.redeem(&proof).await?["test"], true);

        let issue = reset::issue(stack, "42", TESTER);
        let link = issue.clone().await?.assert_status(202).string("test_link");
        assert!(issue.await?["test_link"].is_null());
        let token = link.strip_prefix(&format!("{}?token=", reset::PAGE)).unwrap();
        let redeemed = reset::post(stack, "links/redeem", json!({ "token": token })).await?;
        assert_eq!(redeemed.body, json!({ "user_id": "42", "test": true }));
        assert!(
            reset::post(stack, "completions", json!({ "user_id": "42", "to": TESTER })).await?["message_id"]
                .is_string()
        );
        reset::send(stack, &reset::command(json!({ "to": TESTER }))).await?.assert_status(202);
    }
    let limited = api.start(TESTER).anonymous().await?.assert_refused(429, "SIGNUP_LIMITED");
    assert_eq!(limited["limit"], "signup.ip_sends_per_hour");
    stack.wait_until_settled().await?;
    assert_eq!(hosted.fake.submits().len(), 0);
    assert!(stack.cli(&["explain", TESTER]).await?.stdout.contains("one of testing.recipients"));

    // Nobody else gets the code or the link, in this application or another.
    let real = hosted.signup(CUSTOMER).await?;
    assert_ne!(api.confirm(&real.session, CODE).await?.status, 200);
    assert!(reset::issue(stack, &random_key(), CUSTOMER).await?.assert_status(202)["test_link"].is_null());
    stack.api_of("zephyr").await?.start(TESTER).await?.assert_refused(422, "ADDRESS_NOT_ALLOWED");

    let (doctor, replica) = (stack.cli(&["doctor"]).await?.stdout, stack.replica(Service::Api));
    assert!(doctor.contains("testing.recipients is on") && !doctor.contains(CODE), "{doctor}");
    replica.logged("testing.recipients is on").await?;
    replica.stop().await?;
    let error = replica.set("testing.code", "").launch().await.unwrap_err();
    assert!(format!("{error:#}").contains("the setting testing.code is required"), "{error:#}");
    Ok(())
}
