//! A TCP link that can be broken, so that one stack has an outage while others share its server.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::Port;

/// In each direction of a connection. With more, the writing end has to wait.
const READS_UNDER_WAY: usize = 64;

/// Forwards a loopback port to a server. It runs on the runtime that started it.
#[derive(Debug)]
pub struct Proxy {
    port: Port,
    server: SocketAddr,
    /// By how much bytes are delayed each way. `None` while they are held back.
    flowing: watch::Sender<Option<Duration>>,
    /// A change silences the connections that are open.
    silences: watch::Sender<()>,
    open: Mutex<Option<DropGuard>>,
    tasks: TaskTracker,
}

impl Proxy {
    pub async fn start(server: SocketAddr) -> Result<Self> {
        let (flowing, tasks) = (watch::Sender::new(Some(Duration::ZERO)), TaskTracker::new());
        tasks.close();
        let (port, silences) = (Port::reserve()?, watch::Sender::new(()));
        let proxy = Self { port, server, flowing, silences, open: Mutex::default(), tasks };
        proxy.restore().await?;
        Ok(proxy)
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Closes every connection and refuses new ones, like a server that is down.
    pub async fn cut(&self) {
        self.open.lock().unwrap().take();
        self.tasks.wait().await;
    }

    /// Keeps connections open and holds their bytes back, like a network that drops packets.
    pub fn stall(&self) {
        self.flowing.send_replace(None);
    }

    /// Like a server that is this round trip away.
    pub fn delay(&self, round_trip: Duration) {
        self.flowing.send_replace(Some(round_trip / 2));
    }

    /// The connections that are open now go silent for good: their bytes are read and dropped, and neither
    /// end learns that the other has closed. New connections work.
    pub fn silence(&self) {
        self.silences.send_replace(());
    }

    /// Ends a cut, a stall or a delay.
    pub async fn restore(&self) -> Result<()> {
        self.flowing.send_replace(Some(Duration::ZERO));
        if self.open.lock().unwrap().is_some() {
            return Ok(());
        }
        let listener = TcpListener::bind(self.address()).await?;
        let cut = CancellationToken::new();
        *self.open.lock().unwrap() = Some(cut.clone().drop_guard());
        let (server, flowing, tasks) = (self.server, self.flowing.subscribe(), self.tasks.clone());
        let silences = self.silences.clone();
        self.tasks.spawn(cut.clone().run_until_cancelled_owned(async move {
            while let Ok((client, _)) = listener.accept().await {
                let link = link(client, server, flowing.clone(), silences.subscribe());
                tasks.spawn(cut.clone().run_until_cancelled_owned(link));
            }
        }));
        Ok(())
    }
}

async fn link(
    mut client: TcpStream,
    server: SocketAddr,
    flowing: watch::Receiver<Option<Duration>>,
    mut silences: watch::Receiver<()>,
) -> Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let both_ways =
        try_join(forward(from_client, to_server, flowing.clone()), forward(from_server, to_client, flowing));
    tokio::select! {
        biased;
        _ = silences.changed() => {}
        ended = both_ways => return ended.map(drop),
    }
    tokio::join!(discard(&mut client), discard(&mut server));
    Ok(())
}

async fn discard(from: &mut TcpStream) {
    _ = tokio::io::copy(from, &mut tokio::io::sink()).await;
}

/// Goes on reading while bytes are delayed, so that those behind them are delayed no longer than they are.
async fn forward(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut flowing: watch::Receiver<Option<Duration>>,
) -> Result<()> {
    let (line, mut under_way) = mpsc::channel(READS_UNDER_WAY);
    let read = async move {
        let mut buffer = vec![0; 256 * 1024];
        loop {
            // An error travels like bytes, or it would overtake a server's last words.
            let read = from.read(&mut buffer).await.map(|length| buffer[..length].to_vec());
            let is_last = !read.as_ref().is_ok_and(|bytes| !bytes.is_empty());
            let delay = flowing.wait_for(Option::is_some).await?.unwrap_or_default();
            line.send((Instant::now() + delay, read)).await?;
            if is_last {
                return anyhow::Ok(());
            }
        }
    };
    let write = async {
        while let Some((due_at, read)) = under_way.recv().await {
            if due_at > Instant::now() {
                tokio::time::sleep_until(due_at).await;
            }
            to.write_all(&read?).await?;
        }
        Ok(to.shutdown().await?)
    };
    try_join(read, write).await.map(drop)
}
