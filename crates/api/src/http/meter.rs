//! Counts what each connection has sent and has had no answer to: heads, bodies and pipelined requests alike.
//!
//! The HTTP library buffers up to 128 KiB of a head before any handler sees it, so the count is taken at the socket.

use std::cell::{Cell, OnceCell};
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::budget::{Budget, Share};

/// This much fits the buffer that each connection has anyway. It takes no share of the budget, so no upload can
/// crowd it out.
pub const SMALL_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// No request has been parsed, so there is none to answer.
    Head,
    /// It must give way, and the library has one more turn to find a request in what it has.
    LastChance,
    Request,
    /// It has its refusal. What it still sends is thrown away.
    Refused,
}

pub struct Meter {
    budget: Arc<Budget>,
    unanswered: Cell<usize>,
    stage: Cell<Stage>,
    /// Kept until the connection closes, because the library keeps the buffer that a large request has grown.
    share: OnceCell<Share>,
}

impl Meter {
    pub fn is_large(&self) -> bool {
        self.share.get().is_some()
    }

    pub fn begin_request(&self) {
        self.stage.set(Stage::Request);
    }

    /// The body is whole. It still counts, and no longer gives way.
    pub fn keep(&self) {
        self.share.get().inspect(|share| share.keep());
    }

    pub fn refuse(&self) {
        self.stage.set(Stage::Refused);
        self.share.get().inspect(|share| share.give_back());
    }

    pub fn end_request(&self, bytes: usize) {
        self.unanswered.set(self.unanswered.get().saturating_sub(bytes));
        self.stage.set(Stage::Head);
    }

    pub async fn must_give_way(&self) {
        poll_fn(|context| self.poll_give_way(context)).await
    }

    fn poll_give_way(&self, context: &Context<'_>) -> Poll<()> {
        self.share.get().map_or(Poll::Pending, |share| share.poll_give_way(context))
    }

    fn count(&self, bytes: usize) {
        self.unanswered.set(self.unanswered.get() + bytes);
        if self.stage.get() != Stage::Refused && self.unanswered.get() > SMALL_BYTES {
            self.share.get_or_init(|| self.budget.share()).grow_to(self.unanswered.get());
        }
    }

    fn poll_leave_to_read(&self, context: &Context<'_>) -> Poll<io::Result<()>> {
        match (self.stage.get(), self.poll_give_way(context)) {
            (Stage::Refused, _) | (_, Poll::Pending) => Poll::Ready(Ok(())),
            // Its handler answers, and the connection then closes.
            (Stage::Request, _) => Poll::Pending,
            (Stage::Head, _) => {
                self.stage.set(Stage::LastChance);
                context.waker().wake_by_ref();
                Poll::Pending
            }
            (Stage::LastChance, _) => Poll::Ready(Err(io::ErrorKind::OutOfMemory.into())),
        }
    }
}

pub struct Metered<Socket> {
    socket: Socket,
    pub meter: Rc<Meter>,
}

impl<Socket> Metered<Socket> {
    pub fn new(socket: Socket, budget: Arc<Budget>) -> Self {
        let meter =
            Meter { budget, unanswered: Cell::new(0), stage: Cell::new(Stage::Head), share: OnceCell::new() };
        Self { socket, meter: Rc::new(meter) }
    }
}

impl<Socket: AsyncRead + Unpin> AsyncRead for Metered<Socket> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.meter.poll_leave_to_read(cx))?;
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.socket).poll_read(cx, buffer))?;
        self.meter.count(buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl<Socket: AsyncWrite + Unpin> AsyncWrite for Metered<Socket> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
