//! From the first schema to today's.

use super::symptoms::{assert_doctor_blames, wait_until_all_ready, wait_until_unready_for};
use super::*;

pub const BACK_TO_FIRST_SCHEMA: &str = concat!(
    include_str!("../../../../../migrations/2027-01-02-000000_safe_defaults/down.sql"),
    "DROP INDEX messages_resent, signups_handed_over;",
    include_str!("../../../../../migrations/2026-12-26-000004_events_and_console/down.sql"),
    include_str!("../../../../../migrations/2026-12-26-000003_applications/down.sql"),
    include_str!("../../../../../migrations/2026-12-26-000001_line_and_doubts/down.sql"),
    include_str!("../../../../../migrations/2026-12-26-000000_attempt_details/down.sql"),
    "DELETE FROM __diesel_schema_migrations WHERE version > '20261225000000'"
);

#[tokio::test]
async fn mail_that_was_stored_under_the_first_schema_leaves_after_migrate() -> Result<()> {
    let hosted = start(quick_retries).await?;
    let (stack, sender) = (&hosted.stack, hosted.stack.replica(Service::Sender));
    hosted.fake.set_search_failing(true);
    hosted.fake.fail_next(1, Fault::ServerError { taken: true });
    let unknown = hosted.signup(ANA).await?.message;
    hosted.message_in(&unknown, "unknown").await?;
    sender.stop().await?;
    let queued = hosted.signup(BO).await?.message;
    hosted.fake.heal();

    for service in [Service::Api, Service::Relay] {
        stack.replica(service).stop().await?;
    }
    stack.database().execute(BACK_TO_FIRST_SCHEMA).await?;
    try_join_all(stack.all_replicas().iter().map(|replica| replica.launch())).await?;
    wait_until_unready_for(&stack.replica(Service::Api), "onceword migrate").await?;
    wait_until_unready_for(&sender, "onceword migrate").await?;
    assert_doctor_blames(stack, "schema", "onceword migrate").await?;
    assert!(stack.cli(&["explain", ANA]).await?.stderr.contains("onceword migrate"));

    stack.cli(&["migrate"]).await?.success()?;
    wait_until_all_ready(stack).await?;
    try_join_all([&unknown, &queued].map(|id| hosted.message_in(id, "accepted"))).await?;
    assert_eq!(hosted.fake.submits().len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_sender_that_may_not_write_is_not_ready() -> Result<()> {
    let hosted = start(|builder| builder).await?;
    hosted.stack.database().execute("REVOKE INSERT ON message_events FROM onceword_sender").await?;
    let id = hosted.signup(ANA).await?.message;
    wait_until_unready_for(&hosted.stack.replica(Service::Sender), "permission denied").await?;

    hosted.stack.cli(&["migrate"]).await?.success()?;
    hosted.message_in(&id, "accepted").await?;
    wait_until_all_ready(&hosted.stack).await
}
