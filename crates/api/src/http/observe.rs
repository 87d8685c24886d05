//! One span, one log line and the metrics of each request. Of what the caller wrote, only the trace
//! context is used: a path, query or header could hold a secret.

use std::time::Instant;

use actix_web::HttpMessage;
use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::Method;
use actix_web::middleware::Next;
use actix_web::web::Data;
use onceword_instruments::trace;
use tracing::Instrument;
use tracing::field::Empty;

use super::admission::Area;
use super::caller::Entered;
use crate::apps::Apps;
use crate::failure::Failure;

const OTHER: &str = "_OTHER";

pub async fn observe(
    apps: Data<Apps>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let began = Instant::now();
    let method = method_name(request.method());
    let route = request.match_pattern().unwrap_or_default();
    let known_route = Some(route.as_str()).filter(|route| !route.is_empty());
    let span = tracing::info_span!(
        parent: None,
        "request",
        otel.name = format!("{} {route}", if method == OTHER { "HTTP" } else { method }).trim_end(),
        otel.kind = "server",
        otel.status_code = Empty,
        http.request.method = method,
        http.route = known_route,
        http.response.status_code = Empty,
        url.path = known_route.unwrap_or("REDACTED"),
        url.scheme = if apps.settings.api.tls_cert.is_some() { "https" } else { "http" },
        onceword.app = Empty,
        "error.type" = Empty,
    );
    trace::continue_trace(&span, request.headers().get("traceparent").and_then(|value| value.to_str().ok()));
    let response = next.call(request).instrument(span.clone()).await?;

    let status = response.status().as_u16();
    let took = began.elapsed();
    let failure = response.response().error().and_then(|error| error.as_error::<Failure>());
    let problem = failure.map(Failure::problem);
    let code = problem.as_ref().map(|problem| problem.code.as_str());
    span.record("http.response.status_code", i64::from(status));
    if response.status().is_server_error() {
        trace::fail(&span, code.unwrap_or(response.status().as_str()));
    }
    let entered = response.request().extensions_mut().remove::<Entered>().map(|entered| entered.app);
    entered.iter().for_each(|app| trace::name_app(&span, &app.name));
    let metrics = entered.as_ref().map_or(&apps.metrics, |app| &app.metrics);
    metrics.answered(method, &route, status, took);
    let area = response.request().extensions().get().copied().filter(|_| known_route.is_some());
    metrics.request(area.unwrap_or(Area::Other), failure.zip(problem.as_deref()));
    if let Some(problem) = &problem {
        let versions = response.request().extensions_mut().remove().unwrap_or_default();
        metrics.rejected(problem, &entered.as_ref().unwrap_or(apps.default_app()).policy_version, versions);
    }
    let app = entered.as_ref().map(|app| app.name.as_str());
    let duration_ms = took.as_micros() as f64 / 1000.0;
    span.in_scope(|| match failure.filter(|failure| failure.is_fault()) {
        Some(error) => {
            tracing::error!(app, method, route, status, code, duration_ms, %error, "request failed")
        }
        None => tracing::info!(app, method, route, status, code, duration_ms, "request"),
    });
    Ok(response)
}

/// A caller can make a method up.
fn method_name(method: &Method) -> &'static str {
    let known = ["GET", "POST", "DELETE", "OPTIONS", "HEAD", "PUT", "PATCH"];
    known.into_iter().find(|name| *name == method.as_str()).unwrap_or(OTHER)
}
