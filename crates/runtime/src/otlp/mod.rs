//! The exporters that the `OTEL_*` variables ask for. Clusters set those for every pod, so no value stops a
//! service. The SDK reads headers, compression, sampling and batching itself.

mod transport;
mod variables;

use std::time::Duration;

use onceword_settings::{ENCODING_ADVICE, OutboundSettings, has_stray_at_sign};
use opentelemetry_otlp::{
    ExporterBuildError, MetricExporter, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig,
};

use transport::Transport;
pub use variables::variable;
use variables::{Signal, boolean, choices, parsed};

/// The SDK's two builders have the same methods, but share no trait.
macro_rules! build {
    ($exporter:ty) => {
        |transport, timeout| match transport {
            Transport::Grpc(channel) => {
                <$exporter>::builder().with_tonic().with_channel(channel).with_timeout(timeout).build()
            }
            Transport::Http(protocol, client) => {
                let builder = <$exporter>::builder().with_http().with_protocol(protocol);
                builder.with_http_client(client).with_timeout(timeout).build()
            }
        }
    };
}

#[derive(Default)]
pub struct Exporters {
    pub spans: Option<SpanExporter>,
    pub metrics: Option<MetricExporter>,
}

impl Exporters {
    pub fn from_variables(outbound: &OutboundSettings) -> Self {
        if parsed("OTEL_SDK_DISABLED", "true or false", boolean) == Some(true) {
            return Self::default();
        }
        variables::warn_of_unused_values();
        Self {
            spans: exporter(Signal("TRACES"), outbound, &["otlp", "none"], build!(SpanExporter)),
            // `prometheus` asks for the scrape endpoint, which is always served.
            metrics: exporter(
                Signal("METRICS"),
                outbound,
                &["otlp", "prometheus", "none"],
                build!(MetricExporter),
            ),
        }
    }
}

fn exporter<Exporter>(
    signal: Signal,
    outbound: &OutboundSettings,
    known: &[&str],
    build: impl FnOnce(Transport, Duration) -> Result<Exporter, ExporterBuildError>,
) -> Option<Exporter> {
    let chosen = choices(&format!("OTEL_{}_EXPORTER", signal.0), known);
    let endpoint = signal.endpoint();
    let is_wanted = if chosen.is_empty() { endpoint.is_some() } else { chosen.contains(&"otlp".into()) };
    if !is_wanted {
        return None;
    }
    let advice = endpoint.as_ref().filter(|url| url.contains('@')).map(|_| ENCODING_ADVICE);
    if endpoint.as_deref().is_some_and(has_stray_at_sign) {
        tracing::warn!(signal = signal.0, advice, "the endpoint to export to has an @ after its host");
    }
    let timeout = transport::timeout(signal);
    let built =
        Transport::new(signal, timeout, outbound).and_then(|transport| Ok(build(transport, timeout)?));
    let warn = |error: &anyhow::Error| {
        // The SDK quotes the endpoint, which may hold a password.
        let error = endpoint.iter().fold(format!("{error:#}"), |error, url| error.replace(url, "..."));
        tracing::warn!(
            signal = signal.0,
            error,
            advice,
            "not exporting; check the OTEL_EXPORTER_OTLP_* variables"
        );
    };
    built.inspect_err(warn).ok()
}
