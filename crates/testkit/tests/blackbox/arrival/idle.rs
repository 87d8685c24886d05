//! Providers that get no mail.

use super::*;
use crate::console::user;

/// A check is then due after three seconds.
fn often(builder: StackBuilder) -> StackBuilder {
    builder.set("sender.circuit_cooldown", "50ms")
}

async fn wait_for_circuit(hosted: &Hosted, is_open: bool) -> Result<()> {
    let sender = hosted.stack.replica(Service::Sender);
    let gauge = async || sender.metric("onceword_circuit_open", &[r#"provider="spare""#]).await;
    wait_until("the spare's circuit", async || Ok(gauge().await? == f64::from(is_open))).await
}

#[tokio::test]
async fn a_standby_with_a_wrong_key_is_found_without_any_mail_and_shows_as_working_once_mended() -> Result<()>
{
    let (hosted, spare) = start_two(often).await?;
    hosted.stack.add(Service::Console).await?;
    let support = user(&hosted.stack, "support", "support", &[]).await?;
    let shows = async |words: &str| {
        wait_until(words, async || Ok(support.get("/overview").await?.text.contains(words))).await
    };
    let sender = hosted.stack.replica(Service::Sender);
    sender.set("providers.spare.api_key", "wrong").restart().await?;
    wait_for_circuit(&hosted, true).await?;
    shows("<b>spare</b><small>Credentials refused (").await?;
    shows("A provider is failing").await?;
    hosted.doctor_finds("providers.spare", "failed", &["credentials_refused"]).await?;

    // With the usual five minutes between checks, only the one at the start can show that.
    let (_, key) = spare.settings().into_iter().find(|(name, _)| name == "api_key").unwrap();
    sender.set("providers.spare.api_key", key).set("sender.circuit_cooldown", "5s").restart().await?;
    shows("<b>spare</b><small>It passed a check").await?;
    hosted.doctor_finds("providers.spare", "ok", &[]).await?;
    assert_eq!(hosted.fake.received_count() + spare.received_count(), 0);
    Ok(())
}

#[tokio::test]
async fn each_provider_that_sent_nothing_for_an_hour_mails_the_canary_once() -> Result<()> {
    const CANARY: &str = "canary@example.org";
    let (hosted, spare) = start_two(|builder| often(builder).set("mail.canary_to", CANARY)).await?;
    let mailed = async |count: usize| {
        let both =
            async || Ok([&hosted.fake, &spare].map(|fake| fake.received_by(CANARY).len()) == [count; 2]);
        wait_until("a canary from each", both).await
    };
    mailed(1).await?;
    let requests = spare.request_count();
    wait_until("a further check", async || Ok(spare.request_count() > requests)).await?;
    assert_eq!(spare.received_count(), 1);

    // A check that mails nobody would pass.
    spare.fail_all(Fault::KeyRefused);
    hosted.stack.database().advance_clock(MINUTE * 61).await?;
    wait_for_circuit(&hosted, true).await?;
    spare.heal();
    mailed(2).await?;
    wait_for_circuit(&hosted, false).await
}

#[tokio::test]
async fn a_check_that_mails_nobody_does_not_end_a_fault_that_only_mail_can_meet() -> Result<()> {
    let first = FakeProvider::start(ProviderKind::Postmark).await;
    let spare = FakeProvider::start(ProviderKind::Resend).await;
    let hosted = Hosted::start_with(first, |builder| {
        often(builder.provider("spare", &spare)).set("providers.spare.priority", 0)
    })
    .await?;
    spare.fail_all(Fault::answer(429, json!({ "name": "daily_quota_exceeded" })));
    hosted.sent(&hosted.signup("ana@example.org").await?.message).await?;
    let requests = spare.request_count();
    wait_until("two checks", async || Ok(spare.request_count() >= requests + 2)).await?;
    let sender = hosted.stack.replica(Service::Sender);
    assert_eq!(sender.metric("onceword_circuit_open", &[r#"provider="spare""#]).await?, 1.0);
    Ok(())
}

#[tokio::test]
async fn a_canary_that_does_not_exist_is_mailed_once_and_the_checks_go_on() -> Result<()> {
    let fake = FakeProvider::start(ProviderKind::Postmark).await;
    fake.fail_all(Fault::RecipientRefused);
    let hosted =
        Hosted::start_with(fake, |builder| often(builder).set("mail.canary_to", "typo@example.org")).await?;
    wait_until("the canary and two checks", async || Ok(hosted.fake.request_count() >= 3)).await?;
    assert_eq!(hosted.fake.submits().len(), 1);
    hosted.stack.replica(Service::Sender).logged("mail.canary_to is refused").await.map(drop)
}
