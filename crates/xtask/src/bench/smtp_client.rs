//! Hands plain mail of a given size to an SMTP server.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::provider::address;

const FROM: &str = "hello@example.com";
const LINE: &str = "This line, and the many that follow it, bring the mail to its proper size.\r\n";

/// Submits one mail for each number, and returns once the server has accepted them all.
pub async fn submit(server: SocketAddr, numbers: &[u64], mail_bytes: usize) -> Result<()> {
    let mut server = BufReader::new(TcpStream::connect(server).await?);
    ask(&mut server, "", "220").await?;
    ask(&mut server, "HELO bench.example.com\r\n", "250").await?;
    let body = LINE.repeat(mail_bytes / LINE.len());
    for to in numbers.iter().copied().map(address) {
        ask(&mut server, &format!("MAIL FROM:<{FROM}>\r\n"), "250").await?;
        ask(&mut server, &format!("RCPT TO:<{to}>\r\n"), "250").await?;
        ask(&mut server, "DATA\r\n", "354").await?;
        let mail = format!("From: {FROM}\r\nTo: {to}\r\nSubject: Your code\r\n\r\n{body}.\r\n");
        ask(&mut server, &mail, "250").await?;
    }
    ask(&mut server, "QUIT\r\n", "221").await
}

async fn ask(server: &mut BufReader<TcpStream>, words: &str, expected: &str) -> Result<()> {
    server.write_all(words.as_bytes()).await?;
    let mut reply = String::new();
    server.read_line(&mut reply).await?;
    ensure!(reply.starts_with(expected), "the mail server answered {reply:?}, and not {expected}");
    Ok(())
}
