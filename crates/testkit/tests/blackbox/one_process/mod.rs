//! `onceword serve`, and the way to it from an empty folder. The signup and reset tests run against it too,
//! with `ONCEWORD_TEST_SHAPE=one-process`.

mod copies;
mod diagnosis;
mod first_start;
mod getting_started;
mod init;
mod moving;
mod shortcut;

use std::collections::BTreeSet;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use onceword_settings::ProviderKind;
use onceword_testkit::{
    Api, FakeProvider, Postfix, Replica, Service, Shape, Stack, StackBuilder, http, wait_until,
};

use crate::hosted::Hosted;
use crate::operations::assert_says;

const ANA: &str = "ana@example.org";
/// While it is held, a relay can publish and a sender cannot read what it was told of.
const LOCK_MESSAGES: &str = "LOCK messages";

/// Postmark does not deduplicate, so every second submit shows as a second mail.
async fn start(shape: Shape, adjust: impl FnOnce(StackBuilder) -> StackBuilder) -> Result<Hosted> {
    let fake = FakeProvider::start(ProviderKind::Postmark).await;
    Hosted::start_with(fake, |builder| adjust(builder.shape(shape))).await
}

/// With its user and password, percent-encoded.
fn login_url(postfix: &Postfix) -> String {
    let password = String::from_iter(Postfix::PASSWORD.bytes().map(|byte| format!("%{byte:02X}")));
    format!("smtp://{}:{password}@{}", Postfix::USERNAME, postfix.address())
}

/// An api of the three services and nothing else, so that mail waits for whatever the test starts.
async fn api_alone(rescue_after: &str) -> Result<Hosted> {
    start(Shape::ThreeServices, |builder| {
        builder.replicas(0).replicas_of(Service::Api, 1).set("relay.rescue_after", rescue_after)
    })
    .await
}

/// Signups for `NAME0@example.org` and so on.
async fn sign_up(api: &Api, name: &str, count: usize) -> Result<()> {
    let start = async |number| {
        api.start(&format!("{name}{number}@example.org")).await?.assert_status(202);
        Ok(())
    };
    stream::iter(0..count).map(Ok).try_for_each_concurrent(10, start).await
}

async fn published(stack: &Stack) -> Result<usize> {
    stack.database().value("SELECT count(*) FROM outbox WHERE published_at IS NOT NULL").await
}

async fn wait_until_published(stack: &Stack, count: usize) -> Result<()> {
    wait_until(&format!("{count} rows to be published"), async || Ok(published(stack).await? == count)).await
}

/// Waits for all mail, and checks that each of this many left exactly once.
async fn assert_each_sent_once(Hosted { stack, fake }: &Hosted, count: usize) -> Result<()> {
    stack.wait_until_settled().await?;
    let messages = BTreeSet::from_iter(fake.received().iter().map(|mail| mail.attempt.message_id));
    assert_eq!((messages.len(), fake.received_count()), (count, count));
    Ok(())
}

/// The status and the text of `/readyz`.
async fn readiness(replica: &Replica) -> Result<String> {
    let answer = http().get(format!("{}/readyz", replica.operator_url())).send().await?;
    Ok(format!("{} {}", answer.status().as_u16(), answer.text().await?))
}
