//! A request that was read and admitted.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use actix_web::http::header::{AcceptLanguage, Header};
use actix_web::web::{Bytes, Data, Payload};
use actix_web::{FromRequest, HttpMessage, HttpRequest, dev};
use onceword_contracts::{ErrorCode, Problem, Secret, strict_json};
use onceword_service::settings::ApiSettings;
use onceword_service::trace;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::app::App;
use crate::failure::{Failure, unavailable};
use crate::fields;

const MAX_BODY_BYTES: usize = 64 << 10;
const MAX_WEBHOOK_BYTES: usize = 1 << 20;
const BODY_DEADLINE: Duration = Duration::from_secs(10);
const MAX_LANGUAGES: usize = 16;
const KEY_HEADER: &str = "Idempotency-Key";

type Parsed<T> = Result<T, Box<Problem>>;

/// Each kind of work has its own room, so that a flood of signups cannot shut recovery out.
pub struct Admission {
    signup: Arc<Semaphore>,
    recovery: Arc<Semaphore>,
    other: Arc<Semaphore>,
}

impl Admission {
    pub fn new(settings: &ApiSettings) -> Self {
        let room = || Arc::new(Semaphore::new(settings.max_in_flight));
        Self { signup: room(), recovery: room(), other: room() }
    }

    fn admit(&self, area: Option<&str>) -> Parsed<OwnedSemaphorePermit> {
        let room = match area {
            Some("signup") => &self.signup,
            Some("password-reset") => &self.recovery,
            _ => &self.other,
        };
        room.clone().try_acquire_owned().map_err(|_| unavailable("The service is shedding load."))
    }
}

pub struct Call {
    pub app: Arc<App>,
    pub request: HttpRequest,
    /// A fault of the body is reported only after the caller is known.
    body: Parsed<Bytes>,
    _room: OwnedSemaphorePermit,
}

impl FromRequest for Call {
    type Error = actix_web::Error;
    type Future = Pin<Box<dyn Future<Output = actix_web::Result<Self>>>>;

    fn from_request(request: &HttpRequest, payload: &mut dev::Payload) -> Self::Future {
        let (request, payload) = (request.clone(), Payload::from_request(request, payload));
        Box::pin(async move {
            let (app, admission) = <(Data<App>, Data<Admission>)>::extract(&request).await?;
            let area = request.match_info().as_str().split('/').nth(2);
            let limit = if area == Some("webhooks") { MAX_WEBHOOK_BYTES } else { MAX_BODY_BYTES };
            // The body comes first, so that slow callers take up no room.
            let body = read_body(payload.await?, limit).await;
            let room = admission.admit(area).map_err(Failure::from)?;
            Ok(Self { app: app.into_inner(), request, body, _room: room })
        })
    }
}

async fn read_body(payload: Payload, limit: usize) -> Parsed<Bytes> {
    match tokio::time::timeout(BODY_DEADLINE, payload.to_bytes_limited(limit)).await {
        Ok(Ok(Ok(body))) => Ok(body),
        Ok(Err(_)) => {
            Err(Problem::new(ErrorCode::BodyTooLarge, format!("The body is over {} KiB.", limit >> 10)))
        }
        _ => Err(Problem::new(ErrorCode::MalformedJson, "The body broke off, or took too long to arrive.")),
    }
}

impl Call {
    /// Such as `POST /v1/signup`.
    pub fn route(&self) -> String {
        format!("{} {}", self.request.method(), self.request.match_pattern().unwrap_or_default())
    }

    pub fn body(&self) -> Parsed<&[u8]> {
        self.body.as_deref().map_err(Clone::clone)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Parsed<T> {
        let body = self.body()?;
        if !body.is_empty() && !self.request.content_type().eq_ignore_ascii_case("application/json") {
            let detail = "The body must be JSON, sent with `Content-Type: application/json`.";
            return Err(Problem::new(ErrorCode::UnsupportedMediaType, detail));
        }
        strict_json::fit(&strict_json::parse(body)?)
    }

    /// As much as can be read of a body that was refused.
    pub fn lenient_json(&self) -> Value {
        strict_json::first_value(self.body().unwrap_or_default())
    }

    pub fn optional_key(&self) -> Parsed<Option<Secret>> {
        let mut given = self.request.headers().get_all(KEY_HEADER).filter(|value| !value.is_empty());
        match (given.next(), given.next()) {
            (_, Some(_)) => Err(Problem::invalid_field(KEY_HEADER, "appears more than once")),
            (key, None) => key.map(|key| fields::idempotency_key(KEY_HEADER, key.as_bytes())).transpose(),
        }
    }

    pub fn key(&self) -> Parsed<Secret> {
        let detail =
            "Send an Idempotency-Key header: random for each intent, and the same for each retry of it.";
        self.optional_key()?
            .ok_or_else(|| Problem::new(ErrorCode::IdempotencyKeyRequired, detail).field(KEY_HEADER))
    }

    /// The body's locale, then those of `Accept-Language`.
    pub fn locale_wishes(&self, locale: Option<String>) -> Vec<String> {
        let accepted = AcceptLanguage::parse(&self.request).map(|mut accepted| {
            accepted.0.truncate(MAX_LANGUAGES);
            accepted.0.retain(|language| language.quality > actix_web::http::header::Quality::ZERO);
            accepted.ranked()
        });
        locale
            .into_iter()
            .chain(accepted.into_iter().flatten().map(|language| language.to_string()))
            .collect()
    }

    /// Stored with a message, whose further way then belongs to this request's trace.
    pub fn traceparent(&self) -> Option<String> {
        trace::traceparent(&tracing::Span::current())
    }
}
