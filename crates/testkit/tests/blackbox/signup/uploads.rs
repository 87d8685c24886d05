//! Uploads that never end, and connections that stay idle.

use anyhow::{Context, Result};
use chrono::Utc;
use futures_util::future::try_join_all;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use onceword_contracts::Feedback;
use onceword_settings::ProviderKind;
use onceword_testkit::{Replica, Service};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::*;
use crate::hosted::Hosted;
use crate::reset;

const MEGABYTE: usize = 1_000_000;
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_mins(3);

fn allow_many_connections() -> Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}

async fn send(api: &Replica, bytes: &[u8]) -> Result<TcpStream> {
    let mut connection = TcpStream::connect(api.url().trim_start_matches("http://")).await?;
    // The api may close it before all is written.
    _ = connection.write_all(bytes).await;
    Ok(connection)
}

/// All but the last byte of a request.
fn unfinished(path: &str, bytes: usize) -> Vec<u8> {
    let head = format!("POST {path} HTTP/1.1\r\nHost: api\r\nContent-Length: {bytes}\r\n\r\n");
    (head + &" ".repeat(bytes - 1)).into()
}

/// What the api wrote before it closed the connection.
async fn last_words(mut connection: TcpStream) -> Result<String> {
    let mut answer = Vec::new();
    _ = timeout(PATIENCE, connection.read_to_end(&mut answer)).await.context("the connection stays open")?;
    Ok(String::from_utf8(answer)?)
}

fn peak_memory(api: &Replica) -> Result<usize> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", api.pid()?))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("no VmHWM")?.trim().parse::<usize>()? << 10)
}

#[tokio::test]
async fn unfinished_uploads_stay_within_the_memory_bound_and_keep_no_one_out() -> Result<()> {
    allow_many_connections()?;
    let hosted = Hosted::start(ProviderKind::Postmark).await?;
    let (api, mut uploads) = (hosted.stack.replica(Service::Api), Vec::new());
    for (path, count, bytes) in [
        ("/v1/webhooks/absent", 700, MEGABYTE),
        ("/v1/signup", 2000, 65_000),
        ("/v1/webhooks/main", 700, MEGABYTE),
    ] {
        let request = unfinished(path, bytes);
        uploads.extend(try_join_all((0..count).map(|_| send(&api, &request))).await?);

        let email = format!("{count}-{}@example.org", uploads.len());
        hosted.signup(&email).await?;
        let id = hosted.reset(&email).await?;
        let mut report = hosted.fake.webhook(&hosted.sent(&id).await?, Feedback::Delivered, Utc::now());
        report.body += &" ".repeat(MEGABYTE);
        // It is the oldest upload, and gives way, only while the others are still being read.
        onceword_testkit::wait_until("a large webhook to be taken", async || {
            Ok(hosted.post(&report).await.is_ok_and(|answer| answer.status == 200))
        })
        .await?;
        assert_eq!(hosted.message(&id).await?["state"], "delivered");

        let peak = peak_memory(&api)? / MEGABYTE;
        println!("after {count} uploads to {path}, the api's peak is {peak} MB");
        assert!(peak < 200);
    }
    try_join_all(uploads.into_iter().map(last_words)).await.map(drop)
}

#[tokio::test]
async fn unfinished_heads_and_pipelined_requests_stay_within_the_memory_bound_too() -> Result<()> {
    allow_many_connections()?;
    let stack = reset::api_only().start().await?;
    let (api, small) = (stack.replica(Service::Api), "GET /absent HTTP/1.1\r\nHost: api\r\n\r\n");
    let endless_head = format!("POST /v1/signup HTTP/1.1\r\nHost: api\r\nCookie: {}", "a".repeat(120_000));
    let before = peak_memory(&api)?;
    for request in [endless_head.clone(), format!("{small}{endless_head}")] {
        let connections = try_join_all((0..2000).map(|_| send(&api, request.as_bytes()))).await?;
        let large = stack.api().start(ANA).header("Cookie", &"a".repeat(30_000));
        let is_taken = async || Ok(large.clone().await.is_ok_and(|answer| answer.status == 202));
        onceword_testkit::wait_until("a large head to be taken", is_taken).await?;
        try_join_all(connections.into_iter().map(last_words)).await?;
        let growth = (peak_memory(&api)? - before) / MEGABYTE;
        assert!(growth < 100, "the api grew by {growth} MB");
    }
    Ok(())
}

#[tokio::test]
async fn a_body_has_a_deadline_on_every_route() -> Result<()> {
    let stack = reset::api_only().set("api.cors_origins", "https://app.example.com").start().await?;
    let api = stack.replica(Service::Api);
    let headers = format!(
        "Host: api\r\nAuthorization: Bearer {}\r\nOrigin: https://app.example.com\r\n\
         Access-Control-Request-Method: POST\r\nTransfer-Encoding: chunked",
        stack.api_key()
    );
    let routes = [
        ("POST /v1/signup", 400),
        ("OPTIONS /v1/signup", 200),
        ("POST /v1/webhooks/absent", 404),
        ("POST /absent", 404),
        ("GET /v1/onceword.js", 200),
    ];
    let answered_and_closed = async |(route, status)| {
        let first_chunk = format!("{route} HTTP/1.1\r\n{headers}\r\n\r\n1\r\n{{\r\n");
        let answer = last_words(send(&api, first_chunk.as_bytes()).await?).await?;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{route}: {answer}");
        anyhow::Ok(())
    };
    try_join_all(routes.map(answered_and_closed)).await.map(drop)
}

#[tokio::test]
async fn idle_connections_are_bounded_and_keep_no_one_out() -> Result<()> {
    const KEPT_ALIVE: usize = 3072;
    allow_many_connections()?;
    let stack = reset::api_only().start().await?;
    let (api, mut idle) = (stack.replica(Service::Api), Vec::new());
    loop {
        let mut connection = send(&api, b"GET /absent HTTP/1.1\r\nHost: api\r\n\r\n").await?;
        let mut answer = [0; 1024];
        let length = timeout(PATIENCE, connection.read(&mut answer)).await??;
        if str::from_utf8(&answer[..length])?.contains("connection: close") {
            break;
        }
        idle.push(connection);
        // A slow machine sees the first ones time out meanwhile.
        if idle.len() > KEPT_ALIVE {
            idle.retain(|connection| connection.try_read(&mut answer).is_err());
            assert!(idle.len() <= KEPT_ALIVE + 64, "{} connections are kept alive", idle.len());
        }
    }
    assert!(idle.len() > KEPT_ALIVE / 2);
    stack.api().start(ANA).await?.assert_status(202);
    Ok(())
}
