//! Servers that speak SMTP in their own way, and refusals whose words mislead.

use std::time::Duration;

use onceword_testkit::fake_provider::SmtpAnswers;

use super::*;

async fn outcome_with(answer: SmtpAnswers, changes: Value) -> Result<Submitted> {
    let fake = FakeProvider::start(ProviderKind::Smtp).await;
    fake.set_smtp_habits(SmtpHabits { answer: Some(answer), ..Default::default() });
    Ok(submit(&provider_for(&fake, changes).await?, &mail_to(ANA)).await)
}

#[tokio::test]
async fn a_code_counts_whatever_bytes_follow_it() -> Result<()> {
    let in_gbk: SmtpAnswers =
        |line| line.starts_with("AUTH").then(|| b"535 \xc8\xcf\xd6\xa4\xca\xa7\xb0\xdc".into());
    assert_eq!(outcome_with(in_gbk, json!({})).await?.outcome, AccountRefused(Reason::CredentialsRefused));
    Ok(())
}

#[tokio::test]
async fn the_prompts_of_a_login_are_answered_in_order_whatever_they_say() -> Result<()> {
    let answer: SmtpAnswers = |line| {
        Some(match line {
            "AUTH LOGIN" => "334".into(),
            "YW5h" => "334 VXNlciBOYW1lOg==".into(),
            "c2VjcmV0" => "235 Ok".into(),
            _ => line.starts_with("EHLO").then_some("250-fake.example\r\n250 auth=login")?.into(),
        })
    };
    let got = outcome_with(answer, json!({ "username": "ana", "password": "secret" })).await?;
    assert_eq!(got.outcome.reason(), None);
    Ok(())
}

#[tokio::test]
async fn helo_is_enough_where_no_login_is_needed() -> Result<()> {
    let answer: SmtpAnswers = |line| match line.get(..4) {
        Some("EHLO") => Some("502 Not implemented".into()),
        // This also makes the fake do without a login.
        Some("HELO") => Some("235 fake.example".into()),
        _ => None,
    };
    assert_eq!(
        outcome_with(answer, json!({ "username": null, "password": null })).await?.outcome.reason(),
        None
    );
    assert_eq!(outcome_with(answer, json!({})).await?.outcome, AccountRefused(Reason::ProviderMisconfigured));
    Ok(())
}

#[tokio::test]
async fn a_greeting_may_take_most_of_the_timeout() -> Result<()> {
    let fake = FakeProvider::start(ProviderKind::Smtp).await;
    fake.set_smtp_habits(SmtpHabits { latency: Duration::from_secs(12), ..Default::default() });
    let provider = provider_for(&fake, json!({ "timeout": "20s" })).await?;
    let only_the_greeting = async {
        onceword_testkit::wait_until("a connection", async || Ok(fake.smtp_connections().0 == 1)).await?;
        fake.heal();
        anyhow::Ok(())
    };
    tokio::try_join!(send(&fake, &provider), only_the_greeting).map(drop)
}

#[tokio::test]
async fn a_server_with_only_rsa_key_exchange_is_told_apart() -> Result<()> {
    let postfix =
        postfix(&["smtpd_tls_protocols = <=TLSv1.2", "smtpd_tls_exclude_ciphers = kECDHE, kDHE"]).await?;
    assert_fails(&client_of(&postfix, json!({})).await?, not_taken(Reason::ConnectionFailed), "ciphers")
        .await;
    Ok(())
}

#[tokio::test]
async fn other_recipients_show_whom_a_refusal_is_about() -> Result<()> {
    fn refuse(is_refused: bool, line: &str, reply: &str) -> Option<Vec<u8>> {
        (is_refused && line.starts_with("RCPT")).then(|| reply.into())
    }
    let cases: [(SmtpAnswers, _); 7] = [
        (
            |line| refuse(!line.contains("postmaster@example.org"), line, "550 Unrouteable address"),
            Rejected(Reason::HardBounce),
        ),
        (|line| refuse(line.contains(ANA), line, "550 5.7.1 No such user!"), Rejected(Reason::HardBounce)),
        (
            |line| refuse(line.contains(ANA), line, "452 4.2.2 over the daily limit"),
            not_taken(Reason::Deferred),
        ),
        (
            |line| refuse(true, line, "550 5.1.1 too many recipients in the last hour"),
            not_taken(Reason::RateLimited),
        ),
        (
            |line| refuse(true, line, "550 5.4.6 blocked for unusual activity"),
            AccountRefused(Reason::AccountBlocked),
        ),
        (
            |line| {
                refuse(true, line, &format!("550 5.1.1 <{}>... User unknown", mail().from.address.expose()))
            },
            AccountRefused(Reason::SenderNotVerified),
        ),
        (
            |line| refuse(!line.contains("@example.com"), line, "550 No such user here"),
            not_taken(Reason::RelayDenied),
        ),
    ];
    for (number, (answer, outcome)) in cases.into_iter().enumerate() {
        assert_eq!(outcome_with(answer, json!({})).await?.outcome, outcome, "case {number}");
    }
    Ok(())
}
