//! One open connection: writing commands and reading answers, each by a deadline.
//!
//! Its halves can be apart, so that one mail writes its envelope while the mail before waits for its last answer.

use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use onceword_contracts::Secret;
use tokio::io::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, ReadHalf, WriteHalf,
};
use tokio::time::{Instant, timeout_at};

use super::failure::{Failure, SmtpStage};
use super::refusal::Refusal;

/// RFC 5321 allows 512 bytes a line, and the longest answers have a few dozen lines.
const MAX_ANSWER_BYTES: u64 = 16 << 10;
const LONGEST_GOODBYE: Duration = Duration::from_secs(1);

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub struct Reader(BufReader<ReadHalf<Box<dyn Stream>>>);
pub struct Writer(WriteHalf<Box<dyn Stream>>);

pub struct Link {
    pub reader: Reader,
    pub writer: Writer,
    pub offers: Offers,
}

pub struct Answer {
    pub status: u16,
    /// Its lines, without their status. It may quote the recipient.
    pub text: Secret,
}

/// The lines of the answer to `EHLO`, in upper case.
#[derive(Default)]
pub struct Offers(Vec<String>);

impl Offers {
    pub fn read(answer: &Answer) -> Self {
        Self(answer.text.expose().lines().skip(1).map(str::to_ascii_uppercase).collect())
    }

    pub fn has(&self, extension: &str) -> bool {
        self.0.iter().any(|line| line.trim() == extension)
    }

    pub fn has_login(&self, mechanism: &str) -> bool {
        let lists = self.0.iter().filter_map(|line| line.strip_prefix("AUTH"));
        lists.flat_map(|list| list.split([' ', '='])).any(|offered| offered == mechanism)
    }
}

impl Link {
    pub fn new(stream: impl Stream + 'static) -> Self {
        let (reader, writer) = tokio::io::split(Box::new(stream) as Box<dyn Stream>);
        Self { reader: Reader(BufReader::new(reader)), writer: Writer(writer), offers: Offers::default() }
    }

    /// Drops what was read ahead, so nothing that came in the clear counts as having come over TLS.
    pub fn into_stream(self) -> Box<dyn Stream> {
        self.reader.0.into_inner().unsplit(self.writer.0)
    }

    pub async fn ask(&mut self, command: &str, stage: SmtpStage, by: Instant) -> Result<Answer, Failure> {
        self.writer.send(format!("{command}\r\n").as_bytes(), stage, by).await?;
        self.reader.answer(stage, by).await
    }

    /// Says `QUIT`, because some servers hold it against a client that only hangs up.
    pub async fn close(mut self) {
        _ = self.ask("QUIT", SmtpStage::Greeting, Instant::now() + LONGEST_GOODBYE).await;
    }
}

impl Writer {
    pub async fn send(&mut self, bytes: &[u8], stage: SmtpStage, by: Instant) -> Result<(), Failure> {
        let send = async {
            self.0.write_all(bytes).await?;
            self.0.flush().await
        };
        within(by, stage, send).await
    }
}

impl Reader {
    /// A 4xx or 5xx is an error.
    pub async fn answer(&mut self, stage: SmtpStage, by: Instant) -> Result<Answer, Failure> {
        match within(by, stage, self.read()).await? {
            answer if answer.status < 400 => Ok(answer),
            refused => Err(Failure::Refused(Refusal::new(stage, refused))),
        }
    }

    /// Whether the server has hung up, or has said something unasked.
    pub fn has_news(&mut self) -> bool {
        self.0.fill_buf().now_or_never().is_some()
    }

    async fn read(&mut self) -> io::Result<Answer> {
        let mut rest = (&mut self.0).take(MAX_ANSWER_BYTES);
        let mut lines = Vec::new();
        loop {
            let mut bytes = Vec::new();
            rest.read_until(b'\n', &mut bytes).await?;
            let line = String::from_utf8_lossy(&bytes);
            let status = line.get(..3).and_then(|digits| digits.parse().ok());
            let status = status.filter(|status| (200..600).contains(status) && line.ends_with('\n'));
            let status = status.ok_or(io::ErrorKind::UnexpectedEof)?;
            lines.push(line[3..].trim_start_matches('-').trim().to_owned());
            if !line[3..].starts_with('-') {
                return Ok(Answer { status, text: Secret::new(lines.join("\n")) });
            }
        }
    }
}

pub async fn within<T>(
    deadline: Instant,
    stage: SmtpStage,
    work: impl Future<Output = io::Result<T>>,
) -> Result<T, Failure> {
    timeout_at(deadline, work).await.or(Err(Failure::Silence(stage)))?.map_err(|error| {
        match error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(tls) if stage <= SmtpStage::StartTls => Failure::Tls(tls.clone()),
            _ => Failure::BrokeOff(stage),
        }
    })
}
