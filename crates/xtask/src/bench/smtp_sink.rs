//! An SMTP server that takes every mail, keeps only its recipient and size, and relays to nobody.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

/// Calls `take` with the recipient and the bytes of each whole mail.
pub async fn serve(listener: TcpListener, take: impl Fn(&str, usize) + Clone + Send + 'static) {
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(converse(stream, take.clone()));
    }
}

async fn converse(stream: TcpStream, take: impl Fn(&str, usize)) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let stream = BufReader::with_capacity(32 << 10, stream);
    let mut client = Client { stream, line: Vec::new(), replies: "220 bench\r\n".into() };
    let mut recipient = String::new();
    loop {
        let command = client.next_line().await?;
        let reply = if command.starts_with(b"EHLO") {
            "250-bench\r\n250 PIPELINING\r\n"
        } else if let Some(address) = command.strip_prefix(b"RCPT TO:<") {
            recipient = String::from_utf8_lossy(address).into_owned();
            "250 Ok\r\n"
        } else if command.starts_with(b"DATA") {
            client.replies += "354 Go on\r\n";
            let bytes = client.skip_mail().await?;
            take(&recipient, bytes);
            "250 Ok\r\n"
        } else if command.starts_with(b"QUIT") {
            client.replies += "221 Bye\r\n";
            return client.send_replies().await;
        } else {
            "250 Ok\r\n"
        };
        client.replies += reply;
    }
}

struct Client {
    stream: BufReader<TcpStream>,
    line: Vec<u8>,
    /// Not yet sent.
    replies: String,
}

impl Client {
    /// As RFC 2920 asks, the replies to pipelined commands leave together, once no further command is at hand.
    async fn next_line(&mut self) -> io::Result<&[u8]> {
        if !self.replies.is_empty() && !self.stream.buffer().contains(&b'\n') {
            self.send_replies().await?;
        }
        self.line.clear();
        if self.stream.read_until(b'\n', &mut self.line).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(&self.line)
    }

    /// Gives its bytes.
    async fn skip_mail(&mut self) -> io::Result<usize> {
        let mut bytes = 0;
        loop {
            match self.next_line().await? {
                b".\r\n" => return Ok(bytes),
                line => bytes += line.len(),
            }
        }
    }

    async fn send_replies(&mut self) -> io::Result<()> {
        self.stream.write_all(self.replies.as_bytes()).await?;
        self.replies.clear();
        Ok(())
    }
}
