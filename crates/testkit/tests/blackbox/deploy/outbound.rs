//! `outbound.proxy`, against Tinyproxy.

use anyhow::Result;
use onceword_settings::{ChallengeKind, ProviderKind};
use onceword_testkit::{
    CliOutput, EventReceiver, FakeProvider, FakeVerifier, Port, Stack, Tinyproxy, variable, wait_until,
};
use serde_json::json;
use url::Url;

#[tokio::test]
async fn every_http_call_takes_the_proxy_unless_a_provider_names_its_own() -> Result<()> {
    let (proxy, own) = (Tinyproxy::start().await?, Tinyproxy::start().await?);
    let (first, second) =
        tokio::join!(FakeProvider::start(ProviderKind::Postmark), FakeProvider::start(ProviderKind::Resend));
    let (receiver, verifier) = (EventReceiver::start()?, FakeVerifier::start(ChallengeKind::Turnstile)?);
    let (collector, issuer) = (Port::reserve()?, Port::reserve()?);
    let builder = Stack::builder()
        .provider("first", &first)
        .provider("second", &second)
        .set("outbound.proxy", proxy.url(Tinyproxy::PASSWORD))
        .set("providers.second.proxy", own.url(Tinyproxy::PASSWORD))
        .set("signup.allow_anonymous", true)
        .set("signup.challenge.kind", "turnstile")
        .set("signup.challenge.secret", FakeVerifier::SECRET)
        .set("signup.challenge.site_key", "site")
        .set("signup.challenge.url", &verifier.url)
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", collector.address()))
        .env("OTEL_BSP_SCHEDULE_DELAY", 100);
    let stack = receiver.set_in(builder, "events").start().await?;

    let body = json!({ "email": "ana@example.org", "challenge_token": verifier.token(json!({})) });
    stack.api().start_with(body).anonymous().await?.assert_status(202);
    wait_until("an event", async || Ok(!receiver.taken().is_empty() && first.received_count() == 1)).await?;
    let mut doctor = stack.cli_command().await?;
    doctor.args(["doctor", "--send-to", "bia@example.org"]).envs([
        (variable("console.url"), "http://127.0.0.1:8090".into()),
        (variable("console.oidc.issuer"), format!("http://{}", issuer.address())),
        (variable("console.oidc.client_id"), "console".into()),
    ]);
    CliOutput::of(&mut doctor).await?;
    assert_eq!(second.received_count(), 1);

    let host = |url: &str| anyhow::Ok(Url::parse(url)?.authority().to_owned() + "/");
    let host_of = |fake: &FakeProvider| host(&fake.url());
    let others = [&collector, &issuer].map(|port| format!("{}/", port.address()));
    for host in [host_of(&first)?, host(&receiver.url)?, host(&verifier.url)?].into_iter().chain(others) {
        wait_until(&format!("a call to {host}"), async || Ok(proxy.log()?.contains(&host))).await?;
    }
    assert!(own.log()?.contains(&host_of(&second)?) && !proxy.log()?.contains(&host_of(&second)?));
    Ok(())
}
