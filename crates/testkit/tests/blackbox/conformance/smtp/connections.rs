//! The pool, and the deadline on every step.

use futures_util::future::{join_all, try_join_all};
use onceword_testkit::{Proxy, wait_until};

use super::*;

const LATENCY: std::time::Duration = std::time::Duration::from_millis(30);

#[tokio::test]
async fn silence_at_any_step_ends_and_is_unknown_only_after_the_end_of_the_data() -> Result<()> {
    let silent_at = async |step| {
        let fake = FakeProvider::start(ProviderKind::Smtp).await;
        fake.set_smtp_habits(SmtpHabits { silent_at: Some(step), ..Default::default() });
        let tls = if step == "STARTTLS" { "starttls" } else { "none" };
        let provider = provider_for(&fake, json!({ "timeout": "4s", "tls": tls })).await?;
        // More than the sockets' buffers hold.
        let words = if step == "BODY" { 2_500_000 } else { 1 };
        let got =
            submit(&provider, &RenderedMail { text: Secret::new("word ".repeat(words)), ..mail() }).await;
        let reason = if ["RCPT", "DATA", "BODY"].contains(&step) {
            Reason::RecipientDomainFailing
        } else {
            Reason::Timeout
        };
        assert_eq!((got.outcome, fake.received_count()), (not_taken(reason), 0), "{step}");
        assert!(got.advice.is_some_and(|advice| advice.contains("providers.main.")), "{step}");
        anyhow::Ok(())
    };
    try_join_all(["GREETING", "EHLO", "STARTTLS", "AUTH", "MAIL", "RCPT", "DATA"].map(silent_at)).await?;
    silent_at("BODY").await?;

    let (fake, provider) = start(ProviderKind::Smtp).await?;
    assert_eq!(outcome_of(Fault::AcceptThenDrop, &fake, &provider).await, Unknown(Reason::ConnectionLost));
    assert_eq!(fake.received_count(), 1);
    Ok(())
}

#[tokio::test]
async fn a_connection_is_reused_and_one_that_the_server_closed_is_replaced_at_once() -> Result<()> {
    let postfix = postfix(&["smtpd_timeout = 3s"]).await?;
    let provider = client_of(&postfix, json!({})).await?;
    deliver(&postfix, &provider, &mail_to(ANA)).await?;
    wait_until("Postfix to hang up", async || Ok(postfix.log()?.contains("timeout after END-OF-MESSAGE")))
        .await?;
    deliver(&postfix, &provider, &mail_to(ANA)).await?;

    let (fake, provider) = start(ProviderKind::Smtp).await?;
    for _ in 0..5 {
        send(&fake, &provider).await?;
    }
    assert_eq!(fake.smtp_connections(), (1, 1));
    Ok(())
}

#[tokio::test]
async fn a_kept_connection_that_a_firewall_forgot_is_replaced() -> Result<()> {
    let postfix = postfix(&[]).await?;
    let link = Proxy::start(postfix.address()).await?;
    let provider = client_of(&postfix, json!({ "url": format!("smtp://{}", link.address()) })).await?;
    deliver(&postfix, &provider, &mail_to(ANA)).await?;
    link.silence();
    deliver(&postfix, &provider, &mail_to(ANA)).await.map(drop)
}

#[tokio::test]
async fn a_backlog_finds_out_how_many_connections_the_server_allows() -> Result<()> {
    let backlog = async |connection_limit, changes| {
        let fake = FakeProvider::start(ProviderKind::Smtp).await;
        fake.set_smtp_habits(SmtpHabits { connection_limit, latency: LATENCY, ..Default::default() });
        let provider = provider_for(&fake, changes).await?;
        let outcomes = join_all((0..120).map(|_| provider.submit(&mail(), new_attempt()))).await;
        let failures = Vec::from_iter(outcomes.iter().filter_map(|submitted| submitted.outcome.reason()));
        // Such mail is not held against the server, and goes on another connection.
        assert!(failures.len() < 20 && failures.iter().all(|it| *it == Reason::NotStarted), "{failures:?}");
        anyhow::Ok(provider.most_calls_at_once().context("no limit")? / 2)
    };
    assert!(backlog(None, json!({})).await? > 6);
    assert!((2..=5).contains(&backlog(Some(5), json!({})).await?));
    assert_eq!(backlog(None, json!({ "max_connections": 2 })).await?, 2);
    Ok(())
}

#[tokio::test]
async fn in_a_backlog_a_mail_takes_about_one_round_trip() -> Result<()> {
    let fake = FakeProvider::start(ProviderKind::Smtp).await;
    fake.set_smtp_habits(SmtpHabits { latency: LATENCY, ..Default::default() });
    let provider = provider_for(&fake, json!({ "max_connections": 1, "timeout": "30m" })).await?;
    join_all((0..60).map(|_| provider.submit(&mail(), new_attempt()))).await;
    assert_eq!(fake.received_count(), 60);
    assert!(fake.smtp_round_trips() <= 84, "{} round trips", fake.smtp_round_trips());
    Ok(())
}

#[tokio::test]
async fn a_recipient_that_hangs_does_not_leave_the_mail_before_it_unknown() -> Result<()> {
    let fake = FakeProvider::start(ProviderKind::Smtp).await;
    let answer = |line: &str| line.contains("@dead.example").then(Vec::new);
    fake.set_smtp_habits(SmtpHabits { answer: Some(answer), ..Default::default() });
    let provider = provider_for(&fake, json!({ "max_connections": 1 })).await?;
    let mails = [ANA, "bo@dead.example", ANA].map(mail_to);
    let got = join_all(mails.iter().map(|mail| submit(&provider, mail))).await;
    let reasons = Vec::from_iter(got.iter().map(|submitted| submitted.outcome.reason()));
    assert_eq!(reasons, [None, Some(Reason::RecipientDomainFailing), None]);
    Ok(())
}

#[tokio::test]
async fn postfix_gets_each_mail_of_a_pipelined_backlog_once_and_none_that_was_taken_back() -> Result<()> {
    let postfix = postfix(&[]).await?;
    let provider = client_of(&postfix, json!({ "max_connections": 2 })).await?;
    let taken_back = provider.submit_if(&mail_to(ANA), new_attempt(), Box::pin(async { false })).await;
    assert_eq!(taken_back.outcome, not_taken(Reason::NotStarted));
    let mails = Vec::from_iter((0..30).map(|n| mail_to(if n % 7 == 3 { "nobody@example.org" } else { ANA })));
    let got = join_all(mails.iter().map(|mail| submit(&provider, mail))).await;
    for (number, submitted) in got.iter().enumerate() {
        assert_eq!(submitted.outcome.reason(), (number % 7 == 3).then_some(Reason::HardBounce), "{number}");
    }
    wait_until("26 deliveries", async || Ok(postfix.log()?.matches("status=sent").count() == 26)).await?;
    assert!(!postfix.log()?.contains("improper command pipelining"));
    Ok(())
}

#[tokio::test]
async fn a_server_that_is_slow_over_every_recipient_still_gets_its_backlog() -> Result<()> {
    let fake = FakeProvider::start(ProviderKind::Smtp).await;
    // The fake's thread stands still meanwhile, which its one connection cannot tell from a slow look-up.
    let answer = |line: &str| {
        if line.starts_with("RCPT") {
            std::thread::sleep(LATENCY * 40);
        }
        None
    };
    fake.set_smtp_habits(SmtpHabits { answer: Some(answer), ..Default::default() });
    let provider = provider_for(&fake, json!({ "max_connections": 1 })).await?;
    let insist = async || while submit(&provider, &mail()).await.outcome.reason().is_some() {};
    tokio::time::timeout(std::time::Duration::from_mins(3), join_all((0..3).map(|_| insist()))).await?;
    assert_eq!(fake.received_count(), 3);
    Ok(())
}
