//! The `OTEL_*` variables that the SDK leaves to its user. It reads the others itself.

use anyhow::{Context, bail};
use opentelemetry_otlp::{MetricExporter, Protocol, SpanExporter, WithExportConfig};

const INVALID: &str = "an OTEL_EXPORTER_OTLP_* variable is invalid";

pub fn span_exporter() -> anyhow::Result<Option<SpanExporter>> {
    let build = |protocol| SpanExporter::builder().with_http().with_protocol(protocol).build();
    protocol("TRACES")?.map(build).transpose().context(INVALID)
}

pub fn metric_exporter() -> anyhow::Result<Option<MetricExporter>> {
    let build = |protocol| MetricExporter::builder().with_http().with_protocol(protocol).build();
    protocol("METRICS")?.map(build).transpose().context(INVALID)
}

/// `None` unless the signal is exported. Left to itself, the SDK would default to JSON, and would
/// silently send that to a gRPC port.
fn protocol(signal: &str) -> anyhow::Result<Option<Protocol>> {
    let choice = |name: String| variable(&name).map(|value| (name, value.to_ascii_lowercase()));
    let option = |option: &str| {
        choice(format!("OTEL_EXPORTER_OTLP_{signal}_{option}"))
            .or_else(|| choice(format!("OTEL_EXPORTER_OTLP_{option}")))
    };
    let is_exported = match choice(format!("OTEL_{signal}_EXPORTER")) {
        _ if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) => false,
        None => option("ENDPOINT").is_some(),
        Some((name, value)) => match value.as_str() {
            "otlp" => true,
            "none" => false,
            // The scrape endpoint is always served.
            "prometheus" if signal == "METRICS" => false,
            _ => bail!("{name} must be otlp or none"),
        },
    };
    match option("PROTOCOL").as_ref().map(|(name, value)| (name, value.as_str())) {
        _ if !is_exported => Ok(None),
        None | Some((_, "http/protobuf")) => Ok(Some(Protocol::HttpBinary)),
        Some((_, "http/json")) => Ok(Some(Protocol::HttpJson)),
        Some((name, _)) => bail!(
            "{name} must be http/protobuf or http/json: gRPC is not supported, so use the collector's \
             HTTP port, usually 4318"
        ),
    }
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
