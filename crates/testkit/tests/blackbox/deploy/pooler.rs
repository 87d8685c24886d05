//! Behind PgBouncer in transaction mode.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use onceword_testkit::{PgBouncer, Servers, Service, Stack, wait_until};

use super::{verify_a_signup, wait_for_log};
use crate::reset::{ANA, PAGE, builder, issue};

#[tokio::test]
async fn migration_signups_resets_and_retention_work_behind_pgbouncer() -> Result<()> {
    let pooler = PgBouncer::start(&Servers::shared().await?.postgres).await?;
    let stack = builder().behind(&pooler).set("database.timeout", "30s").start().await?;
    let emails = Vec::from_iter((0..12).map(|number| format!("user{number}@example.org")));
    try_join_all(emails.iter().map(|email| verify_a_signup(stack.api(), stack.inbox(), email))).await?;
    issue(&stack, "ana", ANA).await?.assert_status(202);
    stack.inbox().wait_for_mail(ANA, 1).await?.link(PAGE)?;
    stack.wait_until_settled().await?;
    assert_eq!(stack.inbox().count().await?, emails.len() + 1);
    retention_runs(&stack).await?;
    for replica in stack.all_replicas() {
        assert!(!replica.log()?.contains("statement failed"), "{}", replica.log()?);
    }

    let unaware = stack.prepare(Service::Relay).await?;
    unaware.set("database.transaction_pooler", false).launch().await?;
    wait_for_log(&unaware, "set database.transaction_pooler").await
}

async fn retention_runs(stack: &Stack) -> Result<()> {
    stack.database().advance_clock(Duration::from_hours(24 * 60)).await?;
    stack.replica(Service::Relay).restart().await?;
    wait_until("retention", async || stack.database().value("SELECT count(*) = 0 FROM messages").await).await
}
