//! The setting `proxy`, against Tinyproxy.

use onceword_contracts::Reason;
use onceword_testkit::{Port, Process, Scratch, find_program, isolated, wait_until};

use super::*;

#[tokio::test]
async fn mail_goes_through_the_proxy_and_its_refusal_leaves_no_doubt() -> Result<()> {
    let (folder, port) = (Scratch::new()?, Port::reserve()?);
    let settings = folder.path().join("tinyproxy.conf");
    std::fs::write(
        &settings,
        format!("Listen 127.0.0.1\nPort {}\nTimeout 60\nBasicAuth app secret\n", port.number()),
    )?;
    let mut command = isolated(&find_program("tinyproxy")?);
    command.args(["-d", "-c"]).arg(settings);
    let mut proxy = Process::spawn(command, &folder.path().join("log"))?;
    proxy.wait_until(async || tokio::net::TcpStream::connect(port.address()).await.is_ok()).await?;

    let fake = FakeProvider::start_with_tls(ProviderKind::Postmark).await;
    let through = async |password| {
        provider_for(&fake, json!({ "proxy": format!("http://app:{password}@{}", port.address()) })).await
    };
    let refused = through("wrong").await?.submit(&mail(), new_attempt()).await.outcome;
    assert_eq!(refused, SubmitOutcome::NotTaken { reason: Reason::ConnectionFailed, retry_after: None });
    assert_eq!(fake.request_count(), 0);

    let provider = through("secret").await?;
    let attempt = send(&fake, &provider).await?.attempt;
    assert!(matches!(look_up(&provider, attempt).await, LookupOutcome::Found { .. }));
    wait_until("the tunnel to be logged", async || Ok(proxy.output()?.contains("Established connection")))
        .await
}
