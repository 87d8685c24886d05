//! What a copy holds in memory is never lost with it.

use super::*;

#[tokio::test]
async fn a_copy_holds_little_of_a_backlog_and_hands_it_back_when_it_stops() -> Result<()> {
    const BACKLOG: usize = 400;
    /// The channel's 256, and the 128 that a sender prepares at a time.
    const HELD: usize = 384;
    let hosted = api_alone("1h").await?;
    let stack = &hosted.stack;
    sign_up(stack.api(), "person", BACKLOG).await?;
    let (lock, first) = (stack.database().hold(LOCK_MESSAGES).await?, stack.prepare_serve().await?);
    first.set("database.timeout", "1s").start().await?;
    wait_until_published(stack, HELD).await?;

    // Only the api decides whether the process is ready, so the sender's fault is only mentioned.
    let mentions_it =
        async || Ok(readiness(&first).await?.starts_with("200 ok, but a database statement failed"));
    wait_until("/readyz to mention the sender", mentions_it).await?;
    assert_eq!(published(stack).await?, HELD);

    assert!(first.stop().await?.success());
    assert_eq!(published(stack).await?, 0);
    drop(lock);
    let (second, third) = (stack.prepare_serve().await?, stack.prepare_serve().await?);
    tokio::try_join!(second.start(), third.start())?;
    assert_each_sent_once(&hosted, BACKLOG).await
}

#[tokio::test]
async fn another_copy_sends_what_a_killed_one_held() -> Result<()> {
    let hosted = api_alone("1h").await?;
    let stack = &hosted.stack;
    sign_up(stack.api(), "person", 10).await?;
    let (lock, doomed) = (stack.database().hold(LOCK_MESSAGES).await?, stack.prepare_serve().await?);
    doomed.start().await?;
    wait_until_published(stack, 10).await?;
    doomed.kill()?;
    drop(lock);

    let survivor = stack.prepare_serve().await?;
    survivor.set("relay.rescue_after", "500ms").start().await?;
    assert_each_sent_once(&hosted, 10).await?;
    assert!(survivor.metric("onceword_outbox_rescued_total", &[]).await? >= 10.0);
    Ok(())
}
