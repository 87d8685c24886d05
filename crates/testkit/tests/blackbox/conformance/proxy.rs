//! The setting `proxy`, against Tinyproxy.

use onceword_contracts::Reason;
use onceword_testkit::{Tinyproxy, wait_until};

use super::*;

#[tokio::test]
async fn mail_goes_through_the_proxy_and_its_refusal_leaves_no_doubt() -> Result<()> {
    let proxy = Tinyproxy::start().await?;
    let fake = FakeProvider::start_with_tls(ProviderKind::Postmark).await;
    let through = async |password| provider_for(&fake, json!({ "proxy": proxy.url(password) })).await;
    let refused = through("wrong").await?.submit(&mail(), new_attempt()).await.outcome;
    assert_eq!(refused, SubmitOutcome::NotTaken { reason: Reason::ConnectionFailed, retry_after: None });
    assert_eq!(fake.request_count(), 0);

    let provider = through(Tinyproxy::PASSWORD).await?;
    let attempt = send(&fake, &provider).await?.attempt;
    assert!(matches!(look_up(&provider, attempt).await, LookupOutcome::Found { .. }));
    wait_until("the tunnel to be logged", async || Ok(proxy.log()?.contains("Established connection"))).await
}
