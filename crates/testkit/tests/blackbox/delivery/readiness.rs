//! A database that answers and cannot commit, and a process that is short of descriptors.

use std::fs;

use onceword_testkit::fake_provider::SmtpHabits;
use onceword_testkit::{Durability, Servers};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::one_server::serve;
use super::symptoms::*;
use super::*;

#[tokio::test]
async fn a_missing_standby_is_named_and_leaves_no_more_backends_than_the_pool_holds() -> Result<()> {
    const POOL_SIZE: usize = 3;
    let servers = Servers::start(Durability::Fast).await?;
    let hosted = serve(SmtpHabits::default(), |builder| {
        builder.servers(servers.clone()).set("database.pool_size", POOL_SIZE).set("database.timeout", "2s")
    })
    .await?;
    let (stack, serve) = (&hosted.stack, hosted.stack.replica(Service::Api));
    servers.postgres.require_standby("gone").await?;
    wait_until_unready_for(&serve, "synchronous standby").await?;
    assert_doctor_blames(stack, "database", "synchronous standby").await?;
    serve.logged("database connections went silent").await?;
    for number in 0..2 * POOL_SIZE {
        stack.api().start(&format!("user{number}@example.com")).await?.assert_refused(503, "UNAVAILABLE");
    }
    let stuck = "SELECT count(*) FROM pg_locks WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock'";
    assert!((1..=POOL_SIZE).contains(&stack.database().value::<usize>(stuck).await?));

    servers.postgres.require_standby("").await?;
    hosted.wait_until_mailed(ANA).await?;
    serve.wait_until_ready().await
}

#[tokio::test]
async fn a_full_disk_is_named() -> Result<()> {
    let hosted = serve(SmtpHabits::default(), |builder| builder).await?;
    let (stack, serve) = (&hosted.stack, hosted.stack.replica(Service::Api));
    stack.database().set_disk_full(true).await?;
    stack.api().start(ANA).await?.assert_refused(503, "UNAVAILABLE");
    wait_until_unready_for(&serve, "disk is full").await?;
    hosted.doctor_finds("database", "failed", &["disk is full"]).await?;

    stack.database().set_disk_full(false).await?;
    let forget = "UPDATE last_seen SET full_at = full_at - interval '1 minute', written_by = txid_current()";
    stack.database().execute(forget).await?;
    serve.wait_until_ready().await?;
    hosted.wait_until_mailed(ANA).await
}

#[tokio::test]
async fn idle_callers_cannot_take_the_descriptors_that_mail_needs() -> Result<()> {
    const LIMIT: usize = 256;
    let hosted = serve(SmtpHabits::default(), |builder| builder).await?;
    let serve = hosted.stack.replica(Service::Api);
    serve.limit_open_files(LIMIT).restart().await?;

    let mut callers = Vec::new();
    for _ in 0..LIMIT + 20 {
        let mut caller = TcpStream::connect(serve.url().trim_start_matches("http://")).await?;
        caller.write_all(b"GET /nothing HTTP/1.1\r\nHost: onceword\r\n\r\n").await?;
        tokio::time::timeout(MINUTE, caller.read_u8()).await??;
        callers.push(caller);
    }
    assert!(fs::read_dir(format!("/proc/{}/fd", serve.pid()?))?.count() < LIMIT * 3 / 4);
    hosted.wait_until_mailed(ANA).await
}
