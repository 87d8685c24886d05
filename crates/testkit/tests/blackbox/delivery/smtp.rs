//! SMTP in the running product: what the person, the operator and support see.

use onceword_testkit::fake_provider::SmtpHabits;
use onceword_testkit::{Collector, Postfix, Stack, code_in, random_key, tls};

use super::*;

async fn start_smtp(adjust: impl FnOnce(StackBuilder) -> StackBuilder) -> Result<Hosted> {
    Hosted::start_with(FakeProvider::start(ProviderKind::Smtp).await, |builder| {
        adjust(quick_retries(builder))
    })
    .await
}

#[tokio::test]
async fn a_signup_is_verified_through_postfix_and_only_a_missing_mailbox_is_suppressed() -> Result<()> {
    let refusals = "smtpd_recipient_restrictions = check_recipient_access inline:{ {full@=552 5.2.2 Full}, policy@=REJECT }";
    let (postfix, collector) = (Postfix::start("LOGIN", &[refusals]).await?, Collector::start()?);
    let builder = exporting(Stack::builder(), collector.address()).without_mailpit();
    let url = format!("smtp://{}", postfix.address());
    let table = [
        ("kind", "smtp"),
        ("url", &url),
        ("ca_cert", tls::CA),
        ("username", Postfix::USERNAME),
        ("password", Postfix::PASSWORD),
    ];
    let builder = table
        .iter()
        .fold(builder, |builder, (key, value)| builder.set(&format!("providers.main.{key}"), value));
    let hosted =
        Hosted { stack: builder.start().await?, fake: FakeProvider::start(ProviderKind::Smtp).await };
    hosted.doctor_finds("providers.main", "ok", &[]).await?;

    let signup = hosted.signup("ana@example.org").await?;
    let mail = std::fs::read_to_string(postfix.wait_for_mail(&signup.message).await?)?;
    let (_, text) = mail.split_once("quoted-printable").expect("a text part");
    hosted.stack.api().confirm(&signup.session, &code_in(text)?).await?.assert_status(200);

    for (email, reason, is_suppressed) in [
        ("nobody@example.org", "hard_bounce", true),
        ("full@example.org", "soft_bounce", false),
        ("policy@example.org", "invalid_message", false),
    ] {
        let signup = hosted.signup(email).await?;
        assert_eq!(hosted.message_in(&signup.message, "rejected").await?["reason"], reason);
        assert_eq!(hosted.delivery(&signup).await?, "failed");
        assert_eq!(hosted.search(email).await?["suppression"].is_object(), is_suppressed, "{email}");
    }
    hosted
        .explains("nobody@example.org", "rejected", &["provider_code 550 5.1.1", "suppressions lift"])
        .await?;
    hosted.message_in(&hosted.signup("nobody@example.org").await?.message, "suppressed").await?;

    let span = wait_for("the span", async || Ok(collector.spans()?.into_iter().find(|it| it.name == "smtp")))
        .await?;
    assert_eq!(span.attributes["server.address"], "127.0.0.1");
    let seen = hosted.stack.replica(Service::Sender).log()? + &format!("{:?}", collector.spans()?);
    assert!(!seen.contains("@example.org") && !seen.contains(Postfix::PASSWORD));
    Ok(())
}

#[tokio::test]
async fn greylisted_mail_shows_as_delayed_and_holds_up_no_other() -> Result<()> {
    let hosted = start_smtp(|builder| builder.set("sender.circuit_threshold", 1)).await?;
    hosted.fake.fail_recipient(ANA, Fault::answer(451, "4.7.1 Please try again later"));
    let signup = hosted.signup(ANA).await?;
    hosted
        .message_when(&signup.message, |message| {
            each(message, "attempts", "provider_code").get(2) == Some(&&json!("451 4.7.1"))
        })
        .await?;
    assert_eq!(hosted.delivery(&signup).await?, "delayed");
    hosted.explains(ANA, "in_progress", &["greylisting"]).await?;
    hosted.sent(&hosted.signup(BO).await?.message).await?;
    assert!(!hosted.stack.replica(Service::Sender).log()?.contains("circuit opened"));

    hosted.fake.heal();
    hosted.sent(&signup.message).await?;
    assert!(hosted.search(ANA).await?["suppression"].is_null());
    Ok(())
}

#[tokio::test]
async fn a_mail_whose_answer_was_lost_is_never_sent_again_and_the_person_can_ask_anew() -> Result<()> {
    let second = FakeProvider::start(ProviderKind::Postmark).await;
    let hosted = start_smtp(|builder| {
        builder
            .provider("second", &second)
            .set("signup.resend_cooldown", "0s")
            .set("sender.unresolved_after", "1h")
    })
    .await?;
    let api = hosted.stack.api();
    hosted.fake.fail_next(1, Fault::AcceptThenDrop);
    let signup = hosted.signup(ANA).await?;
    assert_eq!(hosted.message_in(&signup.message, "unresolved").await?["reason"], "connection_lost");
    assert_eq!(hosted.delivery(&signup).await?, "failed");
    hosted.explains(ANA, "unknown_outcome", &["ask for a new mail"]).await?;
    assert_eq!((hosted.fake.submits().len(), second.submits().len()), (1, 0));

    api.resend(&signup.session).key(&random_key()).await?.assert_status(202);
    hosted.stack.wait_until_settled().await?;
    assert_eq!(hosted.fake.received_count() + second.received_count(), 2);
    Ok(())
}

#[tokio::test]
async fn an_operator_may_choose_a_second_copy_over_a_lost_answer() -> Result<()> {
    let second = FakeProvider::start(ProviderKind::Postmark).await;
    let hosted = start_smtp(|builder| {
        builder.provider("second", &second).set("providers.main.fail_over_unknown_after", "1s")
    })
    .await?;
    hosted.fake.fail_next(1, Fault::AcceptThenDrop);
    let message = hosted.message_in(&hosted.signup(ANA).await?.message, "accepted").await?;
    assert_eq!(each(&message, "attempts", "provider"), ["main", "second"]);
    Ok(())
}

#[tokio::test]
async fn new_mail_avoids_a_silent_server_until_it_speaks_again() -> Result<()> {
    let second = FakeProvider::start(ProviderKind::Postmark).await;
    let hosted =
        start_smtp(|builder| builder.provider("second", &second).set("providers.main.timeout", "4s")).await?;
    hosted.fake.set_smtp_habits(SmtpHabits { silent_at: Some("GREETING"), ..Default::default() });
    for (email, providers) in [(ANA, &["main", "second"][..]), (BO, &["second"])] {
        let message = hosted.message_in(&hosted.signup(email).await?.message, "accepted").await?;
        assert_eq!(each(&message, "attempts", "provider"), providers);
    }
    let sender = hosted.stack.replica(Service::Sender);
    assert!(sender.logged("a call to a provider failed").await?.contains("smtps://"));
    hosted.doctor_finds("providers.main", "failed", &["timeout", "providers.main.url"]).await?;

    hosted.fake.heal();
    sender.logged("provider trusted again").await?;
    hosted.sent(&hosted.signup("cy@example.com").await?.message).await.map(drop)
}

#[tokio::test]
async fn a_server_with_a_lower_connection_limit_than_ours_still_gets_every_mail_once() -> Result<()> {
    let hosted = start_smtp(|builder| builder).await?;
    hosted.fake.set_smtp_habits(SmtpHabits { connection_limit: Some(1), ..Default::default() });
    hosted.signups("user", 30).await?;
    hosted.stack.wait_until_settled().await?;
    assert_eq!(hosted.fake.received_count(), 30);
    Ok(())
}

#[tokio::test]
async fn a_failover_with_nowhere_to_go_does_not_keep_the_person_waiting() -> Result<()> {
    let hosted = start_smtp(|builder| builder.set("providers.main.fail_over_unknown_after", "1h")).await?;
    hosted.fake.fail_next(1, Fault::AcceptThenDrop);
    hosted.message_in(&hosted.signup(ANA).await?.message, "unresolved").await.map(drop)
}
