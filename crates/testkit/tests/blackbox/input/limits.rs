//! An error about a limit states the limit.

use std::time::Duration;

use chrono::TimeDelta;
use serde_json::json;

use super::*;
use crate::reset::{ANA, api_only, command, issue, send};

#[tokio::test]
async fn a_links_lifetime_is_stated_and_allows_for_clock_skew() -> Result<()> {
    let stack = api_only().set("reset.max_lifetime", "24h").start().await?;
    let now = stack.database().freeze_clock().await?;
    let lasting = |lifetime| send(&stack, &command(json!({ "expires_at": now + lifetime })));
    let refused = lasting(TimeDelta::days(3)).await?.assert_refused(422, "LINK_LIFETIME_TOO_LONG");
    assert_says(&refused.string("detail"), &["reset.max_lifetime (24h)"]);
    lasting(TimeDelta::hours(24) + TimeDelta::seconds(2)).await?.assert_status(202);
    Ok(())
}

#[tokio::test]
async fn each_quota_and_cooldown_is_stated() -> Result<()> {
    let settings = [
        ("signup.address_sends_per_hour", "2"),
        ("signup.ip_overrides", "192.0.2.0/24=1"),
        ("signup.resend_cooldown", "90s"),
        ("signup.max_sends", "2"),
        ("signup.max_guesses_per_code", "1"),
        ("reset.address_sends_per_hour", "1"),
    ];
    let stack =
        settings.iter().fold(api_only(), |stack, (name, value)| stack.set(name, value)).start().await?;
    stack.database().freeze_clock().await?;
    let api = stack.api();
    let from_office = |email| api.start_with(json!({ "email": email, "client_ip": "192.0.2.7" }));
    let states = async |request: onceword_testkit::Request, limit: &str| {
        request.await.map(|refused| assert_says(&refused.string("detail"), &[limit]))
    };

    let session = api.start(ANA).await?.string("session_token");
    let early = api.resend(&session);
    states(early.clone(), "signup.resend_cooldown (90s)").await?;
    states(early, "signup.resend_cooldown (90s)").await?;
    stack.database().advance_clock(Duration::from_secs(90)).await?;
    api.resend(&session).await?.assert_status(202);
    states(api.resend(&session), "signup.max_sends (2)").await?;
    states(api.start(ANA), "signup.address_sends_per_hour (2)").await?;
    api.confirm(&session, "00000000").await?;
    states(api.confirm(&session, "00000000"), "signup.max_guesses_per_code (1)").await?;

    let session = from_office("bia@example.org").await?.string("session_token");
    states(from_office("caio@example.org"), "signup.ip_sends_per_hour (1)").await?;
    stack.database().advance_clock(Duration::from_mins(10)).await?;
    states(api.confirm(&session, "00000000"), "signup.code_ttl (10m)").await?;

    issue(&stack, "user-1", ANA).await?.assert_status(202);
    states(issue(&stack, "user-1", ANA), "reset.address_sends_per_hour (1)").await
}
