//! The fake as an SMTP server without TLS, for the faults that Postfix cannot be made to have.
//! It meets a [`Fault`] at the end of the data. Like Postfix, it holds its answers back while commands wait.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use actix_web::rt;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures_util::FutureExt;
use mail_parser::{Address, MessageParser};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::dialects::attempt_in_message_id;
use super::server::Running;
use super::submit::take;
use super::{Answered, Fault, Person, ReceivedMail, Shared};

const USERNAME: &str = "fake-user";
const PASSWORD: &str = "fake-password";

pub type SmtpAnswers = fn(&str) -> Option<Vec<u8>>;

#[derive(Debug, Clone, Default)]
pub struct SmtpHabits {
    /// Never answers the command that begins with this word. `GREETING` stands for the first line, and
    /// at `BODY` it stops reading after `DATA`.
    pub silent_at: Option<&'static str>,
    /// Answers `432 4.3.2` while more connections than this are open, as Microsoft 365 does.
    pub connection_limit: Option<usize>,
    /// Offers only XOAUTH2, and takes only this token.
    pub token: Option<String>,
    /// Its own answer to a line, or to `GREETING`. An empty one never comes.
    pub answer: Option<SmtpAnswers>,
    /// How long its answers take to arrive.
    pub latency: Duration,
    pub greets_after: Duration,
}

#[derive(Default)]
pub(super) struct Sessions {
    pub begun: usize,
    pub most_open: usize,
    /// How often a client had nothing more to say until it was answered.
    pub round_trips: usize,
    open: usize,
}

pub(super) fn settings() -> Vec<(&'static str, String)> {
    vec![("kind", "smtp".into()), ("username", USERNAME.into()), ("password", PASSWORD.into())]
}

pub(super) fn serve(listener: TcpListener, shared: Arc<Shared>) -> Running {
    let stop = CancellationToken::new();
    let stopped = stop.clone();
    let accepting = rt::spawn(async move {
        let mut sessions = JoinSet::new();
        while let Some(Ok((stream, _))) = stopped.run_until_cancelled(listener.accept()).await {
            while sessions.try_join_next().is_some() {}
            sessions.spawn(Session::new(shared.clone(), stream).run());
        }
        sessions.shutdown().await;
    });
    Box::pin(async move {
        stop.cancel();
        accepting.await.expect("the fake's listener does not panic");
    })
}

struct Session {
    shared: Arc<Shared>,
    stream: BufReader<TcpStream>,
    is_logged_in: bool,
    unsent: Vec<u8>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.shared.state().smtp.open -= 1;
    }
}

impl Session {
    fn new(shared: Arc<Shared>, stream: TcpStream) -> Self {
        {
            let sessions = &mut shared.state().smtp;
            (sessions.begun, sessions.open) = (sessions.begun + 1, sessions.open + 1);
            sessions.most_open = sessions.most_open.max(sessions.open);
        }
        _ = stream.set_nodelay(true);
        Self { shared, stream: BufReader::new(stream), is_logged_in: false, unsent: Vec::new() }
    }

    async fn run(mut self) -> io::Result<()> {
        let mut line = "GREETING".to_owned();
        let mut has_recipient = false;
        loop {
            let (habits, open) = {
                let state = self.shared.state();
                (state.faults.smtp.clone(), state.smtp.open)
            };
            let verb = line.split_whitespace().next().unwrap_or_default();
            if let Some(own) = habits.answer.and_then(|answer| answer(line.trim_end())) {
                if own.is_empty() {
                    return self.until_hung_up().await;
                }
                self.is_logged_in |= own.starts_with(b"235");
                self.unsent.extend([&own[..], b"\r\n"].concat());
                line = self.next_line().await?;
                continue;
            }
            let reply = match verb {
                _ if habits.silent_at == Some(verb) => return self.until_hung_up().await,
                "GREETING" => {
                    tokio::time::sleep(habits.greets_after).await;
                    "220 fake.example ESMTP"
                }
                "EHLO" if habits.silent_at == Some("STARTTLS") => "250-fake.example\r\n250 STARTTLS",
                "DATA" if habits.silent_at == Some("BODY") => {
                    self.say("354 Go on");
                    self.flush().await?;
                    std::future::pending().await
                }
                "EHLO" if habits.token.is_some() => "250-fake.example\r\n250 AUTH XOAUTH2",
                "EHLO" => "250-fake.example\r\n250-PIPELINING\r\n250 AUTH PLAIN",
                "HELO" => "250 fake.example",
                "AUTH" => self.log_in(&line, habits.token),
                "QUIT" => {
                    self.say("221 2.0.0 Bye");
                    return self.flush().await;
                }
                _ if !self.is_logged_in => "530 5.7.0 Authentication required",
                "DATA" if habits.connection_limit.is_some_and(|limit| open > limit) => {
                    "432 4.3.2 Concurrent connections limit exceeded"
                }
                "DATA" if !std::mem::take(&mut has_recipient) => "554 5.5.1 No valid recipients",
                "DATA" => &self.receive().await?,
                "MAIL" | "RCPT" | "RSET" => {
                    has_recipient = verb == "RCPT";
                    "250 2.1.0 Ok"
                }
                _ => "500 5.5.2 Unknown command",
            };
            self.say(reply);
            line = self.next_line().await?;
        }
    }

    fn log_in(&mut self, line: &str, token: Option<String>) -> &'static str {
        let (mechanism, proof, refusal) = match token {
            Some(token) => ("XOAUTH2", format!("user={USERNAME}\x01auth=Bearer {token}\x01\x01"), "334 e30="),
            None => ("PLAIN", format!("\0{USERNAME}\0{PASSWORD}"), "535 5.7.8 Wrong credentials"),
        };
        self.is_logged_in = line == format!("AUTH {mechanism} {}\r\n", BASE64_STANDARD.encode(proof));
        if self.is_logged_in { "235 2.7.0 Ok" } else { refusal }
    }

    /// Gives the answer to the end of the data.
    async fn receive(&mut self) -> io::Result<String> {
        self.say("354 Go on");
        self.flush().await?;
        let mut data = String::new();
        loop {
            match self.read_line().await?.as_str() {
                ".\r\n" => break,
                line => data += line.strip_prefix('.').unwrap_or(line),
            }
        }
        let Some(mail) = parse(&data) else { return Ok("554 5.6.0 The mail cannot be read".into()) };
        let (mail, Answered::Fault(fault)) = take(&self.shared, data.as_bytes(), mail) else {
            return Ok("250 2.0.0 Ok".into());
        };
        Ok(match fault {
            Fault::Delay(delay) => {
                tokio::time::sleep(delay).await;
                "250 2.0.0 Ok".into()
            }
            Fault::Hang { .. } => return self.until_hung_up().await,
            // SMTP has no way to report an error and keep the mail.
            Fault::AcceptThenDrop | Fault::ServerError { taken: true } => {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            Fault::ServerError { taken: false } => "451 4.3.0 Error: queue file write error".into(),
            Fault::Throttle(_) => "450 4.7.1 Error: too much mail".into(),
            Fault::KeyRefused => "530 5.7.0 Authentication required".into(),
            Fault::RecipientRefused => format!("550 5.1.1 <{}>: no such user", mail.to),
            Fault::Answer { status, body, .. } => format!("{status} {body}"),
        })
    }

    async fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.stream.read_line(&mut line).await?;
        if line.ends_with("\r\n") { Ok(line) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn say(&mut self, reply: &str) {
        self.unsent.extend(format!("{reply}\r\n").bytes());
    }

    async fn next_line(&mut self) -> io::Result<String> {
        if self.stream.buffer().is_empty() {
            self.flush().await?;
        }
        self.read_line().await
    }

    async fn flush(&mut self) -> io::Result<()> {
        let latency = self.shared.state().faults.smtp.latency;
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
            let is_awaited = self.stream.fill_buf().now_or_never().is_none();
            self.shared.state().smtp.round_trips += usize::from(is_awaited);
        }
        self.stream.write_all(&std::mem::take(&mut self.unsent)).await
    }

    async fn until_hung_up<T>(&mut self) -> io::Result<T> {
        loop {
            self.read_line().await?;
        }
    }
}

fn parse(data: &str) -> Option<ReceivedMail> {
    let mail = MessageParser::new().parse(data)?;
    let person = |header: Option<&Address>| {
        let first = header?.first()?;
        Some(Person { name: first.name().unwrap_or_default().into(), address: first.address()?.into() })
    };
    let people = (person(mail.from())?, person(mail.to())?, person(mail.reply_to()));
    let content = (mail.subject()?.into(), mail.body_text(0)?.into(), mail.body_html(0)?.into());
    let id = mail.message_id()?;
    let received = ReceivedMail::new(attempt_in_message_id(id).ok()?, people, content);
    Some(ReceivedMail { provider_message_id: id.into(), ..received })
}
