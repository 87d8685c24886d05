//! The receiver in `docs/http-provider.md`, run as it is printed. Its library is not ours.

use std::path::Path;

use onceword_contracts::{Disposition, Reason};
use onceword_testkit::{Port, Process, Scratch, find_program, isolated};

use super::*;

const GUIDE: &str = include_str!("../../../../../docs/http-provider.md");
const SECRET: &str = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=";
const SEND: &str = r#"
export async function send(mail) {
  if (mail.subject === "fail") throw new Error("the provider hung up");
  console.log(JSON.stringify(mail));
  return "id-at-provider";
}"#;

#[tokio::test]
async fn it_takes_signed_mail_and_refuses_the_rest() -> Result<()> {
    let (folder, port) = (Scratch::new()?, Port::reserve()?);
    let receiver =
        GUIDE.split("```js\n").nth(1).and_then(|rest| rest.split("```").next()).context("no receiver")?;
    std::fs::write(folder.path().join("receiver.mjs"), receiver)?;
    std::fs::write(folder.path().join("send.mjs"), SEND)?;
    let modules = Path::new(env!("CARGO_MANIFEST_DIR")).join("sdk-check/node_modules");
    std::os::unix::fs::symlink(modules, folder.path().join("node_modules"))?;
    let mut node = isolated(&find_program("node")?);
    node.arg("receiver.mjs").current_dir(folder.path());
    node.env("SIGNING_SECRET", SECRET).env("PORT", port.number().to_string());
    let mut node = Process::spawn(node, &folder.path().join("log"))?;
    node.wait_until(async || tokio::net::TcpStream::connect(port.address()).await.is_ok()).await?;
    let signing_with = async |secret: &str| {
        let url = format!("http://{}/mail/?key=1", port.address());
        let table = json!({ "kind": "http", "url": url, "signing_secret": secret, "timeout": "2m" });
        anyhow::Ok(Provider::new("main", &read_table(table)?).await?)
    };

    let stranger = signing_with(&SECRET.replace("MDEy", "AAAA")).await?;
    let refused = stranger.probe(&mail().from).await;
    assert_eq!(refused.result, Err(Reason::CredentialsRefused));
    assert_eq!(refused.advice.as_deref(), Some("check providers.main.signing_secret"));
    assert_eq!(
        stranger.submit(&mail(), new_attempt()).await.outcome.disposition(),
        Disposition::AccountRefused
    );
    let provider = signing_with(SECRET).await?;
    assert_eq!(provider.probe(&mail().from).await.result, Ok(()));
    let failing = RenderedMail { subject: Secret::new("fail"), ..mail() };
    assert_eq!(
        provider.submit(&failing, new_attempt()).await.outcome,
        SubmitOutcome::Unknown(Reason::ServerError)
    );
    assert_eq!(node.output()?, "");

    // Long enough to arrive in pieces, which may end inside a character.
    let sent = RenderedMail { html: Secret::new("李".repeat(100_000)), ..mail() };
    assert_eq!(provider.submit(&sent, new_attempt()).await.outcome, accepted_as("id-at-provider"));
    let got: Value = serde_json::from_str(&node.output()?)?;
    assert_eq!(got["to"], json!({ "name": null, "address": sent.to.address.expose() }));
    assert_eq!(
        [&got["subject"], &got["text"], &got["html"]],
        [sent.subject.expose(), sent.text.expose(), sent.html.expose()]
    );
    Ok(())
}
