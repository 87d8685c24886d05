//! Sets up logs, spans and metrics. The standard `OTEL_*` variables choose where they go.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Context;
use opentelemetry::KeyValue;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
use prometheus::Registry;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::logs::JsonLogs;
use crate::settings::{LogLevel, TelemetrySettings};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A dead collector may cost the last spans, but not a slow exit.
const FLUSH_DEADLINE: Duration = Duration::from_secs(2);

pub struct Telemetry {
    tracer: SdkTracerProvider,
    meter: SdkMeterProvider,
    registry: Registry,
}

impl Telemetry {
    pub fn start(service: &'static str, settings: &TelemetrySettings) -> anyhow::Result<Self> {
        let resource = resource(service, settings);
        let invalid = "the OTEL_EXPORTER_OTLP_* variables are invalid; OTLP is sent over HTTP, not gRPC";

        let tracer = SdkTracerProvider::builder().with_resource(resource.clone());
        let tracer = if exports("TRACES") {
            tracer.with_batch_exporter(SpanExporter::builder().with_http().build().context(invalid)?).build()
        } else {
            // Trace ids are still made, for logs and problem documents.
            tracer.with_sampler(Sampler::AlwaysOff).build()
        };

        let labels = [("version", VERSION), ("environment", &settings.environment)];
        let labels = HashMap::from(labels.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let registry = Registry::new_custom(None, Some(labels))?;
        let scrape = opentelemetry_prometheus::exporter().with_registry(registry.clone());
        let scrape = scrape.without_target_info().scope_info_enabled(false).build()?;
        let mut meter = SdkMeterProvider::builder().with_resource(resource).with_reader(scrape);
        if exports("METRICS") {
            meter =
                meter.with_periodic_exporter(MetricExporter::builder().with_http().build().context(invalid)?);
        }
        let meter = meter.build();
        opentelemetry::global::set_meter_provider(meter.clone());

        let level = match settings.log_level {
            LogLevel::Error => Level::ERROR,
            LogLevel::Warn => Level::WARN,
            LogLevel::Info => Level::INFO,
            LogLevel::Debug => Level::DEBUG,
        };
        let spans = tracing_opentelemetry::layer()
            .with_tracer(tracer.tracer("onceword"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false);
        // Only our own crates are heard: libraries log URLs, headers and frames.
        let ours = Targets::new().with_target("onceword", level.max(Level::INFO));
        let subscriber =
            tracing_subscriber::registry().with(ours).with(spans).with(JsonLogs { service, level });
        tracing::subscriber::set_global_default(subscriber)?;
        Ok(Self { tracer, meter, registry })
    }

    pub fn registry(&self) -> Registry {
        self.registry.clone()
    }

    pub fn shut_down(self) {
        _ = self.tracer.shutdown_with_timeout(FLUSH_DEADLINE);
        _ = self.meter.shutdown_with_timeout(FLUSH_DEADLINE);
    }
}

fn resource(service: &'static str, settings: &TelemetrySettings) -> Resource {
    Resource::builder_empty()
        .with_attributes([
            KeyValue::new("service.name", service),
            KeyValue::new("service.version", VERSION),
            KeyValue::new("service.instance.id", uuid::Uuid::new_v4().to_string()),
            KeyValue::new("deployment.environment.name", settings.environment.clone()),
        ])
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}

/// A signal is exported once it has an endpoint, unless it is turned off.
fn exports(signal: &str) -> bool {
    let is = |name: &str, value| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    let exporter = format!("OTEL_{signal}_EXPORTER");
    let endpoint = variable("OTEL_EXPORTER_OTLP_ENDPOINT")
        .or(variable(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")));
    (endpoint.is_some() || is(&exporter, "otlp"))
        && !is(&exporter, "none")
        && !is("OTEL_SDK_DISABLED", "true")
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
