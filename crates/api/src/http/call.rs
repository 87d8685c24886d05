//! A request that was read and admitted.

use std::future::{Ready, ready};
use std::sync::Arc;

use actix_web::error::ErrorInternalServerError;
use actix_web::http::header::ACCEPT_LANGUAGE;
use actix_web::web::Data;
use actix_web::{FromRequest, HttpMessage, HttpRequest, dev};
use onceword_contracts::{ErrorCode, Problem, Secret};
use onceword_instruments::trace;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::body::Body;
use crate::apps::Apps;
use crate::{fields, spellings};

const KEY_HEADER: &str = "Idempotency-Key";

type Parsed<T> = Result<T, Box<Problem>>;

pub struct Call {
    /// Hidden from handlers, which get their application by [`Call::backend`] and its like.
    pub(super) apps: Arc<Apps>,
    pub request: HttpRequest,
    body: Body,
}

impl FromRequest for Call {
    type Error = actix_web::Error;
    type Future = Ready<actix_web::Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        let parts = request.app_data::<Data<Apps>>().zip(request.extensions_mut().remove());
        let call = parts.map(|(apps, body)| Self { apps: Arc::clone(apps), request: request.clone(), body });
        ready(call.ok_or_else(|| ErrorInternalServerError("this route has no room in the admission")))
    }
}

impl Call {
    /// Such as `POST /v1/signup`.
    pub fn route(&self) -> String {
        format!("{} {}", self.request.method(), self.request.match_pattern().unwrap_or_default())
    }

    pub fn body(&self) -> Parsed<&[u8]> {
        self.body.0.as_deref().map_err(Clone::clone)
    }

    /// In the type that the checks of signatures take.
    pub fn headers(&self) -> http::HeaderMap {
        let headers = self.request.headers().iter().filter_map(|(name, value)| {
            Some((name.as_str().parse::<http::HeaderName>().ok()?, value.as_bytes().try_into().ok()?))
        });
        headers.collect()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Parsed<T> {
        let body = self.body()?;
        if !body.is_empty() && !names_json(self.request.content_type()) {
            let detail = "The body must be JSON, sent with `Content-Type: application/json`.";
            return Err(Problem::new(ErrorCode::UnsupportedMediaType, detail));
        }
        spellings::decode(body)
    }

    /// As much as can be read of a body that was refused.
    pub fn lenient_json(&self) -> Value {
        spellings::read_leniently(self.body().unwrap_or_default())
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
        let lines = self.request.headers().get_all(ACCEPT_LANGUAGE).filter_map(|line| line.to_str().ok());
        locale.into_iter().chain(spellings::ranked_languages(&Vec::from_iter(lines).join(","))).collect()
    }

    /// Stored with a message, whose further way then belongs to this request's trace.
    pub fn traceparent(&self) -> Option<String> {
        trace::traceparent(&tracing::Span::current())
    }
}

/// No page may send one of these to another origin without asking first.
fn names_json(content_type: &str) -> bool {
    let name = content_type.to_ascii_lowercase();
    ["application/json", "text/json"].contains(&&*name)
        || name.starts_with("application/") && name.ends_with("+json")
}
