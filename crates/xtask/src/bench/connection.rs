//! A keep-alive connection that carries one request at a time. It writes HTTP itself, because a full client
//! would take a tenth of the cores that are being measured.

use std::io::Write;
use std::net::Ipv4Addr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const LAST_CHUNK: &[u8] = b"\r\n0\r\n\r\n";

pub struct Request<'a> {
    /// Such as `POST /v1/signup`.
    pub method_and_path: &'a str,
    pub caller: Caller<'a>,
    pub idempotency_key: Option<u64>,
    /// JSON, or empty.
    pub body: &'a str,
}

impl<'a> Request<'a> {
    pub fn new(method_and_path: &'a str, caller: Caller<'a>, body: &'a str) -> Self {
        Self { method_and_path, caller, idempotency_key: None, body }
    }
}

#[derive(Clone, Copy)]
pub enum Caller<'a> {
    /// An API key or a session's token.
    Bearer(&'a str),
    /// Anonymous, behind a proxy.
    Forwarded(Ipv4Addr),
}

pub struct Answer<'a> {
    pub status: u16,
    /// A chunked body keeps its framing.
    pub body: &'a [u8],
}

impl Answer<'_> {
    pub fn unexpected(&self) -> anyhow::Error {
        anyhow!("the server answered {}: {}", self.status, String::from_utf8_lossy(self.body))
    }
}

pub struct Connection {
    host: String,
    stream: TcpStream,
    /// Holds the request, and then its answer.
    buffer: Vec<u8>,
}

impl Connection {
    pub async fn open(host: &str) -> Result<Self> {
        let stream = TcpStream::connect(host).await?;
        stream.set_nodelay(true)?;
        Ok(Self { host: host.to_owned(), stream, buffer: Vec::with_capacity(2048) })
    }

    pub async fn ask(&mut self, request: Request<'_>) -> Result<Answer<'_>> {
        self.encode(&request)?;
        self.stream.write_all(&self.buffer).await?;
        self.buffer.clear();
        loop {
            ensure!(self.stream.read_buf(&mut self.buffer).await? > 0, "the server closed a connection");
            if let Some((status, head_bytes)) = parse_whole_answer(&self.buffer)? {
                return Ok(Answer { status, body: &self.buffer[head_bytes..] });
            }
        }
    }

    fn encode(&mut self, request: &Request) -> std::io::Result<()> {
        let Request { method_and_path, caller, idempotency_key, body } = request;
        let out = &mut self.buffer;
        out.clear();
        write!(out, "{method_and_path} HTTP/1.1\r\nhost: {}\r\n", self.host)?;
        match caller {
            Caller::Bearer(token) => write!(out, "authorization: Bearer {token}\r\n")?,
            Caller::Forwarded(address) => write!(out, "x-forwarded-for: {address}\r\n")?,
        }
        if let Some(key) = idempotency_key {
            write!(out, "idempotency-key: {key:032}\r\n")?;
        }
        if !body.is_empty() {
            write!(out, "content-type: application/json\r\ncontent-length: {}\r\n", body.len())?;
        }
        write!(out, "\r\n{body}")
    }
}

/// The status and the length of the head, or `None` while a part of the answer is missing.
fn parse_whole_answer(bytes: &[u8]) -> Result<Option<(u16, usize)>> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut head = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(head_bytes) = head.parse(bytes)? else { return Ok(None) };
    let header = |name| head.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
    let is_whole = match header("content-length") {
        Some(length) => bytes.len() >= head_bytes + str::from_utf8(length.value)?.parse::<usize>()?,
        None if header("transfer-encoding").is_some() => bytes.ends_with(LAST_CHUNK),
        None => bail!("an answer has no length"),
    };
    Ok(is_whole.then_some((head.code.context("an answer has no status")?, head_bytes)))
}
