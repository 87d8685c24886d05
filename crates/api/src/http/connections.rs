//! Bounds the open connections, and ends those whose request body was not read to its end.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::body::{BodySize, BodyStream, BoxBody, MessageBody};
use actix_web::dev::{Extensions, Payload, ServiceRequest, ServiceResponse};
use actix_web::web::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_CONNECTIONS: usize = 4096;

/// After an early answer the server reads and discards for this long, or the caller might see only a reset.
pub const LINGER: Duration = Duration::from_secs(1);
/// Each holds a full read buffer.
const MAX_LINGERING: usize = 64;

pub struct Connections {
    /// Further callers wait to be accepted.
    pub limit: usize,
    /// Each open connection holds a clone.
    open: Arc<Open>,
    lingering: Arc<Semaphore>,
}

struct Open;

impl Connections {
    pub fn new() -> Self {
        // The other half of the descriptors is for the database, the broker and the providers.
        let limit = MAX_CONNECTIONS.min(onceword_runtime::open_file_limit() / 2);
        Self { limit, open: Arc::new(Open), lingering: Arc::new(Semaphore::new(MAX_LINGERING)) }
    }

    pub fn count_in(&self, connection_data: &mut Extensions) {
        connection_data.insert(self.open.clone());
    }

    /// Then none is kept alive, so that idle connections cannot keep a new caller waiting.
    pub fn are_crowded(&self) -> bool {
        Arc::strong_count(&self.open) > self.limit * 3 / 4
    }

    pub fn place_to_linger(&self) -> Option<OwnedSemaphorePermit> {
        self.lingering.clone().try_acquire_owned().ok()
    }
}

/// Sends the answer, lingers, and closes.
pub fn close_after(
    response: ServiceResponse<impl MessageBody + 'static>,
    unread: BodyStream<Payload>,
    place: OwnedSemaphorePermit,
) -> ServiceResponse {
    tokio::spawn(async move {
        tokio::time::sleep(LINGER).await;
        drop(place);
    });
    response.map_body(|_, answer| LastAnswer { answer: answer.boxed(), _unread: unread }.boxed())
}

/// Closes at once, with no answer.
pub fn hang_up(request: ServiceRequest) -> ServiceResponse {
    request.into_response(HttpResponse::ServiceUnavailable().body(HangUp))
}

/// actix closes a connection whose request body is still held when the answer ends. It would go on
/// reading a chunked body that was dropped, with no deadline.
struct LastAnswer {
    answer: BoxBody,
    _unread: BodyStream<Payload>,
}

impl MessageBody for LastAnswer {
    type Error = <BoxBody as MessageBody>::Error;

    fn size(&self) -> BodySize {
        self.answer.size()
    }

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes, Self::Error>>> {
        Pin::new(&mut self.answer).poll_next(cx)
    }
}

/// actix drops a connection whose answer fails.
struct HangUp;

impl MessageBody for HangUp {
    type Error = &'static str;

    fn size(&self) -> BodySize {
        BodySize::Stream
    }

    fn poll_next(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Bytes, Self::Error>>> {
        Poll::Ready(Some(Err("too many unfinished uploads; closing this one without an answer")))
    }
}
