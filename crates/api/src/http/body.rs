//! Reads the body of every request, within a size, a deadline and the shared budget.

use std::future::poll_fn;
use std::rc::Rc;
use std::time::Duration;

use actix_web::HttpMessage;
use actix_web::body::{BodyStream, BoxBody, MessageBody};
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::error::ErrorInternalServerError;
use actix_web::http::ConnectionType;
use actix_web::http::header::{HeaderName, HeaderValue};
use actix_web::middleware::Next;
use actix_web::web::{Bytes, Data};
use onceword_contracts::{ErrorCode, Problem};

use super::connections::{self, Connections};
use super::meter::{Meter, SMALL_BYTES};
use crate::apps::Apps;
use crate::failure::unavailable;
use crate::feedback::Receivers;

const MAX_BODY_BYTES: usize = 64 << 10;
const MAX_WEBHOOK_BYTES: usize = 1 << 20;
/// Supabase sends the whole user, with every identity and all metadata.
const MAX_HOOK_BYTES: usize = 256 << 10;
const DEADLINE: Duration = Duration::from_secs(10);

/// Left with the request. A fault of the body is reported only after the caller is known.
pub struct Body(pub Result<Bytes, Box<Problem>>);

impl Body {
    pub fn was_crowded_out(&self) -> bool {
        self.0.as_ref().is_err_and(|problem| problem.code == ErrorCode::Unavailable)
    }
}

pub async fn read(
    (connections, receivers, apps): (Data<Connections>, Data<Receivers>, Data<Apps>),
    mut request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let meter = request.conn_data::<Rc<Meter>>().cloned();
    let meter = meter.ok_or_else(|| ErrorInternalServerError("this connection has no meter"))?;
    meter.begin_request();
    let limit = limit(request.match_info().as_str(), &receivers, &apps);
    let mut stream = BodyStream::new(request.take_payload());
    let body = tokio::time::timeout(DEADLINE, read_whole(&mut stream, limit, &meter)).await;
    let body = body.unwrap_or_else(|_| Err(broke_off()));
    let request_bytes = body.as_ref().ok().map(|body| head_bytes(&request) + body.len());
    request.extensions_mut().insert(Body(body));
    if request_bytes.is_none() || meter.is_large() {
        copy_headers(&mut request);
    }
    let Some(request_bytes) = request_bytes else {
        meter.refuse();
        let Some(place) = connections.place_to_linger() else { return Ok(connections::hang_up(request)) };
        return Ok(connections::close_after(next.call(request).await?, stream, place));
    };
    meter.keep();
    let mut response = next.call(request).await?;
    // A connection keeps the buffer that a large request has grown.
    if meter.is_large() || connections.are_crowded() {
        response.response_mut().head_mut().set_connection_type(ConnectionType::Close);
    }
    meter.end_request(request_bytes);
    Ok(response.map_into_boxed_body())
}

/// A route that does not exist, or takes no body, gets no share of the budget to fill.
fn limit(path: &str, receivers: &Receivers, apps: &Apps) -> usize {
    let mut segments = path.split('/').skip(2);
    match (segments.next(), segments.next()) {
        (Some("signup" | "password-reset" | "email-change" | "messages"), _) => MAX_BODY_BYTES,
        (Some("webhooks"), Some(provider)) if receivers.has(provider) => MAX_WEBHOOK_BYTES,
        (Some("hooks"), Some("supabase")) if apps.with_supabase_hook(segments.next()).is_some() => {
            MAX_HOOK_BYTES
        }
        _ => SMALL_BYTES,
    }
}

/// As clients write a head. A few bytes too few only close a long-lived connection sooner.
fn head_bytes(request: &ServiceRequest) -> usize {
    let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
    let headers =
        request.headers().iter().map(|(name, value)| name.as_str().len() + ": \r\n".len() + value.len());
    request.method().as_str().len() + target + "  HTTP/1.1\r\n\r\n".len() + headers.sum::<usize>()
}

/// Header values point into the buffer that they were read from. actix keeps finished requests for reuse,
/// and each would keep that whole buffer.
fn copy_headers(request: &mut ServiceRequest) {
    let copy = |(name, value): (&HeaderName, &HeaderValue)| {
        Some((name.clone(), HeaderValue::from_bytes(value.as_bytes()).ok()?))
    };
    *request.headers_mut() = request.headers().iter().filter_map(copy).collect();
}

async fn read_whole(
    stream: &mut BodyStream<Payload>,
    limit: usize,
    meter: &Meter,
) -> Result<Bytes, Box<Problem>> {
    let mut body = Vec::new();
    loop {
        let chunk = tokio::select! {
            biased;
            () = meter.must_give_way() => return Err(crowded_out()),
            chunk = poll_fn(|context| Pin::new(&mut *stream).poll_next(context)) => chunk,
        };
        let Some(chunk) = chunk.transpose().map_err(|_| broke_off())? else { return Ok(body.into()) };
        if body.len() + chunk.len() > limit {
            return Err(Problem::new(
                ErrorCode::BodyTooLarge,
                format!("The body is over {} KiB.", limit >> 10),
            ));
        }
        body.extend_from_slice(&chunk);
    }
}

fn broke_off() -> Box<Problem> {
    let detail = format!("The body broke off, or took over {} s to arrive.", DEADLINE.as_secs());
    Problem::new(ErrorCode::MalformedJson, detail)
}

fn crowded_out() -> Box<Problem> {
    unavailable("Too many large requests are arriving.")
}
