//! The feed of events, its webhook, and `explain` over REST.

mod explain;
mod feed;
mod webhook;

use anyhow::Result;
use onceword_settings::ProviderKind;
use onceword_testkit::{Api, FakeProvider, Stack, StackBuilder, wait_for};
use serde_json::{Value, json};

use crate::hosted::Hosted;
use crate::reset::ANA;

async fn start(adjust: impl FnOnce(StackBuilder) -> StackBuilder) -> Result<Hosted> {
    let with_events = |builder: StackBuilder| adjust(builder.set("events.enabled", true));
    Hosted::start_with(FakeProvider::start(ProviderKind::Postmark).await, with_events).await
}

/// A client of the application `default` with every scope.
pub async fn reader(stack: &Stack) -> Result<Api> {
    Ok(stack.api().with_key(&stack.create_api_key("reader", "signup,reset,send,messages,events").await?))
}

/// The events after a cursor, which may be empty, and the next cursor.
async fn page(api: &Api, after: &str, limit: u32) -> Result<(Vec<Value>, String)> {
    let page = api.get(&format!("/v1/events?after={after}&limit={limit}")).await?.assert_status(200);
    Ok((serde_json::from_value(page["events"].clone())?, page.string("next")))
}

pub async fn all(api: &Api) -> Result<Vec<Value>> {
    Ok(page(api, "", 1000).await?.0)
}

async fn at_least(api: &Api, count: usize) -> Result<Vec<Value>> {
    wait_for("the events", async || Ok(Some(all(api).await?).filter(|events| events.len() >= count))).await
}

fn types(events: &[Value]) -> Vec<&str> {
    events.iter().filter_map(|event| event["type"].as_str()).collect()
}
