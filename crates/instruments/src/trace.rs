//! Carries one trace from the request through outbox and broker to the provider call.

use std::collections::HashMap;

use onceword_contracts::{AppName, Queue};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use uuid::Uuid;

const TRACEPARENT: &str = "traceparent";

/// Call it before the span is entered. A malformed `traceparent` starts a new trace.
pub fn continue_trace(span: &Span, traceparent: Option<&str>) {
    if let Some(traceparent) = traceparent {
        let headers = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
        _ = span.set_parent(TraceContextPropagator::new().extract(&headers));
    }
}

pub fn traceparent(span: &Span) -> Option<String> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut headers);
    headers.remove(TRACEPARENT)
}

pub fn current_trace_id() -> String {
    Span::current().context().span().span_context().trace_id().to_string()
}

/// Whether spans go to a collector.
pub fn is_exported() -> bool {
    tracing::span_enabled!(target: "exported", Level::INFO)
}

/// The span must have declared both fields.
pub fn fail(span: &Span, error_type: &str) {
    span.record("otel.status_code", "error").record("error.type", error_type);
}

/// The span must have declared the field.
pub fn name_app(span: &Span, app: &AppName) {
    span.record("onceword.app", app.as_str());
}

/// The span of one message's publish. `system` names what carries it.
pub fn send_span(system: &str, queue: Queue, message_id: Uuid, traceparent: Option<&str>) -> Span {
    messaging_span("send", "producer", system, queue, message_id, traceparent)
}

/// The span of all that a sender does about one delivery.
pub fn process_span(system: &str, queue: Queue, message_id: Uuid, traceparent: Option<&str>) -> Span {
    messaging_span("process", "consumer", system, queue, message_id, traceparent)
}

/// OpenTelemetry's messaging conventions are not stable yet, so their names stand only here.
fn messaging_span(
    operation: &str,
    kind: &str,
    system: &str,
    queue: Queue,
    message_id: Uuid,
    parent: Option<&str>,
) -> Span {
    // Without a collector, a span serves only to give log lines their trace id.
    if !is_exported() {
        let span = tracing::info_span!(parent: None, "messaging");
        continue_trace(&span, parent);
        return span;
    }
    let span = tracing::info_span!(
        parent: None,
        "messaging",
        otel.name = format!("{operation} {}", queue.broker_name()),
        otel.kind = kind,
        otel.status_code = tracing::field::Empty,
        messaging.system = system,
        messaging.operation.name = operation,
        "messaging.operation.type" = operation,
        messaging.destination.name = queue.broker_name(),
        messaging.rabbitmq.destination.routing_key = (system == "rabbitmq").then(|| queue.broker_name()),
        messaging.message.id = %message_id,
        onceword.app = tracing::field::Empty,
        "error.type" = tracing::field::Empty,
    );
    continue_trace(&span, parent);
    span
}
