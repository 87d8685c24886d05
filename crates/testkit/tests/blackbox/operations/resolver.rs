//! A fake DNS resolver on loopback. It writes RFC 1035's bytes itself, to share no code with the product.

use std::net::SocketAddr;

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

const CNAME: u8 = 5;
const TXT: u8 = 16;
const SERVER_FAILURE: u8 = 2;
const NO_SUCH_NAME: u8 = 3;

/// Serves until the test's runtime ends.
pub async fn start() -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut query = vec![0; stream.read_u16().await?.into()];
            stream.read_exact(&mut query).await?;
            stream.write_all(&with_length(&reply(&query))).await?;
        }
        anyhow::Ok(())
    });
    Ok(address)
}

fn reply(query: &[u8]) -> Vec<u8> {
    let (header, question) = query.split_at(12);
    let asks = |name: &str| question == [&labels(name)[..], &[0, TXT, 0, 1]].concat();
    let key = strings(["v=DKIM1; k=rsa; p=", &"A".repeat(255), &"A".repeat(137)]);
    let (code, answers) = if asks("s1._domainkey.example.com") {
        let target = "s1.dkim.example.net";
        (0, vec![record("s1._domainkey.example.com", CNAME, &labels(target)), record(target, TXT, &key)])
    } else if asks("mx._domainkey.mg.example.com") {
        (0, vec![record("mx._domainkey.mg.example.com", TXT, &key)])
    } else if asks("revoked._domainkey.example.com") {
        (0, vec![record("revoked._domainkey.example.com", TXT, &strings(["v=DKIM1; p="]))])
    } else if asks("broken._domainkey.example.com") {
        (SERVER_FAILURE, Vec::new())
    } else {
        (NO_SUCH_NAME, Vec::new())
    };
    assert_eq!(header[2], 1, "a query that asks for recursion");
    let flags_and_counts = [0x81, 0x80 | code, 0, 1, 0, answers.len() as u8, 0, 0, 0, 0];
    [&header[..2], &flags_and_counts, question, &answers.concat()].concat()
}

fn record(name: &str, kind: u8, data: &[u8]) -> Vec<u8> {
    let kind_class_and_ttl = vec![0, kind, 0, 1, 0, 0, 0, 60];
    [labels(name), kind_class_and_ttl, with_length(data)].concat()
}

fn labels(name: &str) -> Vec<u8> {
    strings(name.split('.').chain([""]))
}

fn strings<'a>(parts: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    parts.into_iter().flat_map(|part| [part.len() as u8].into_iter().chain(part.bytes())).collect()
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}
