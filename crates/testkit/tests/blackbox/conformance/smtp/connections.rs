//! The pool, and the deadline on every step.

use futures_util::future::{join_all, try_join_all};
use onceword_testkit::{Proxy, wait_until};

use super::*;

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
        let reason = if step == "RCPT" { Reason::Deferred } else { Reason::Timeout };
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
async fn by_default_a_burst_stays_within_three_connections() -> Result<()> {
    let burst = async |changes| {
        let fake = FakeProvider::start(ProviderKind::Smtp).await;
        fake.set_smtp_habits(SmtpHabits { connection_limit: Some(3), ..Default::default() });
        let provider = provider_for(&fake, changes).await?;
        let outcomes = join_all((0..40).map(|_| provider.submit(&mail(), new_attempt()))).await;
        anyhow::Ok((
            Vec::from_iter(outcomes.iter().filter_map(|submitted| submitted.outcome.reason())),
            fake.smtp_connections().1,
        ))
    };
    assert_eq!(burst(json!({})).await?, (vec![], 3));
    let (refusals, _) = burst(json!({ "max_connections": 20 })).await?;
    assert!(
        !refusals.is_empty() && refusals.iter().all(|reason| *reason == Reason::RateLimited),
        "{refusals:?}"
    );
    Ok(())
}
