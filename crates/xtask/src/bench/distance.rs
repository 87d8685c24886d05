//! Moves a server away by delaying a proxy, and measures how far it really went.

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::Result;
use onceword_testkit::Proxy;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::report::median;

/// A timer rounds up to a whole millisecond, which adds at least half of one each way, on average.
const ROUNDING: Duration = Duration::from_millis(1);
const PAUSE: Duration = Duration::from_millis(50);

/// Times a byte's way there and back through a proxy of its own, which runs beside the one that carries the load.
pub struct Distance {
    round_trip: Duration,
    near_end: TcpStream,
    far_end: TcpStream,
    samples_ms: Vec<f64>,
    _proxy: Proxy,
}

impl Distance {
    pub async fn new(round_trip: Duration) -> Result<Self> {
        let round_trip = round_trip.saturating_sub(ROUNDING);
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let proxy = Proxy::start(listener.local_addr()?).await?;
        proxy.delay(round_trip);
        let near_end = TcpStream::connect(proxy.address()).await?;
        let (far_end, _) = listener.accept().await?;
        Ok(Self { round_trip, near_end, far_end, samples_ms: Vec::new(), _proxy: proxy })
    }

    /// Puts `link` at this distance, and runs `work`.
    pub async fn over<T>(&mut self, link: &Proxy, work: impl Future<Output = Result<T>>) -> Result<T> {
        link.delay(self.round_trip);
        let mut work = pin!(work);
        loop {
            // A byte that is under way must arrive, or the next sample would find it.
            let (sampled, done) = tokio::join!(self.sample(), tokio::time::timeout(PAUSE, &mut work));
            sampled?;
            if let Ok(done) = done {
                return done;
            }
        }
    }

    /// The median of the round trips while there was work.
    pub fn measured_ms(&self) -> f64 {
        median(self.samples_ms.clone())
    }

    async fn sample(&mut self) -> Result<()> {
        let began = Instant::now();
        self.near_end.write_u8(0).await?;
        self.far_end.read_u8().await?;
        self.far_end.write_u8(0).await?;
        self.near_end.read_u8().await?;
        self.samples_ms.push(began.elapsed().as_secs_f64() * 1000.0);
        Ok(())
    }
}
