//! Several applications in one deployment.

mod crossing;
mod identity;
mod operating;

use anyhow::{Context, Result};
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::ReceivedMail;
use onceword_testkit::{
    Answer, Api, FakeProvider, Request, Service, StackBuilder, code_in, link_in, random_key, wait_for,
};
use serde_json::{Value, json};

use crate::hosted::Hosted;
use crate::reset::{ANA, PAGE};

/// A stack with the applications `default` and `zephyr`.
async fn start(adjust: impl FnOnce(StackBuilder) -> StackBuilder) -> Result<Hosted> {
    let with_zephyr = |builder: StackBuilder| adjust(builder.app("zephyr").set("reset.link_url", PAGE));
    Hosted::start_with(FakeProvider::start(ProviderKind::Postmark).await, with_zephyr).await
}

fn post(api: &Api, path: &str, body: Value) -> Request {
    api.post(path).key(&random_key()).json(body)
}

fn issue(api: &Api, user_id: &str, to: &str) -> Request {
    post(api, "/v1/password-reset/links", json!({ "user_id": user_id, "to": to }))
}

fn search(api: &Api, email: &str) -> Request {
    api.post("/v1/messages/search").json(json!({ "email": email }))
}

fn token_in(mail: &ReceivedMail) -> Result<String> {
    Ok(link_in(&mail.text, "https://")?.split_once("token=").context("the link has no token")?.1.to_owned())
}

/// Sends a request that is accepted, and waits for the mail that it causes.
async fn mailed(hosted: &Hosted, to: &str, request: Request) -> Result<(Answer, ReceivedMail)> {
    let earlier = hosted.fake.received_by(to).len();
    let answer = request.await?.assert_status(202);
    Ok((answer, wait_for("a mail", async || Ok(hosted.fake.received_by(to).into_iter().nth(earlier))).await?))
}
