//! Sets up logs, spans and metrics. The standard `OTEL_*` variables choose where they go.

use std::collections::HashMap;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use opentelemetry::KeyValue;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{Instrument, SdkMeterProvider, Stream};
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
use prometheus::Registry;
use tracing::Level;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;

use crate::logs::Logs;
use crate::otlp::{self, Exporters};
use onceword_instruments::metrics;
use onceword_settings::{LogLevel, OutboundSettings, TelemetrySettings};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A dead collector may cost the last spans, but not a slow exit.
const FLUSH_DEADLINE: Duration = Duration::from_secs(2);

/// Of one metric. The library's own 2,000 would merge the series of a few hundred applications.
const MAX_SERIES: usize = 20_000;

pub struct Telemetry {
    tracer: SdkTracerProvider,
    meter: SdkMeterProvider,
    registry: Registry,
    pub exports: bool,
}

impl Telemetry {
    pub fn start(
        logs: &Logs,
        settings: &TelemetrySettings,
        outbound: &OutboundSettings,
    ) -> anyhow::Result<Self> {
        let level = match settings.log_level {
            LogLevel::Error => Level::ERROR,
            LogLevel::Warn => Level::WARN,
            LogLevel::Info => Level::INFO,
            LogLevel::Debug => Level::DEBUG,
        };
        // Other libraries are not heard: they log URLs, headers and frames.
        let ours = Targets::new()
            .with_target("onceword", level.max(Level::INFO))
            .with_target("opentelemetry", Level::WARN);
        // The whole subscriber needs the tracer, and making that may warn about a variable.
        let logs_alone = tracing_subscriber::registry().with(ours.clone()).with(logs.layer(level));
        let while_starting = tracing::subscriber::set_default(logs_alone);

        let resource = resource(logs.service, settings);
        let exporters = Exporters::from_variables(outbound);
        let exports = exporters.spans.is_some() || exporters.metrics.is_some();
        let exported = if exporters.spans.is_some() { LevelFilter::INFO } else { LevelFilter::OFF };

        let tracer = SdkTracerProvider::builder().with_resource(resource.clone());
        let tracer = match exporters.spans {
            Some(exporter) => tracer.with_batch_exporter(exporter).build(),
            // Trace ids are still made, for logs and problem documents.
            None => tracer.with_sampler(Sampler::AlwaysOff).build(),
        };

        let labels = [("version", VERSION), ("environment", &settings.environment)];
        let labels = HashMap::from(labels.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let registry = Registry::new_custom(None, Some(labels))?;
        let scrape = opentelemetry_prometheus::exporter().with_registry(registry.clone());
        let scrape = scrape.without_target_info().scope_info_enabled(false).build()?;
        let roomy = |_: &Instrument| Stream::builder().with_cardinality_limit(MAX_SERIES).build().ok();
        let mut meter =
            SdkMeterProvider::builder().with_resource(resource).with_reader(scrape).with_view(roomy);
        if let Some(exporter) = exporters.metrics {
            meter = meter.with_periodic_exporter(exporter);
        }
        let meter = meter.build();
        opentelemetry::global::set_meter_provider(meter.clone());
        let counted = logs.clone();
        let description = "Log lines dropped because the output did not take them";
        metrics::observed_counter("log_lines_dropped", description, move || counted.dropped_lines());

        let spans = tracing_opentelemetry::layer()
            .with_tracer(tracer.tracer("onceword"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            // Log lines become span events, which is wasted work without a collector.
            .with_filter(filter_fn(move |metadata| metadata.is_span() || exported != LevelFilter::OFF));
        // Spans that only a collector has a use for cost nothing without one.
        let ours = ours.with_target("exported", exported);
        let subscriber = tracing_subscriber::registry().with(ours).with(spans).with(logs.layer(level));
        drop(while_starting);
        tracing::subscriber::set_global_default(subscriber)?;
        Ok(Self { tracer, meter, registry, exports })
    }

    pub fn registry(&self) -> Registry {
        self.registry.clone()
    }

    pub fn shut_down(self) {
        // The meter provider ignores a timeout, so it is left behind on a thread.
        let began = Instant::now();
        let (done, is_done) = mpsc::channel();
        std::thread::spawn(move || done.send(self.meter.shutdown()));
        _ = self.tracer.shutdown_with_timeout(FLUSH_DEADLINE);
        _ = is_done.recv_timeout(FLUSH_DEADLINE.saturating_sub(began.elapsed()));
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
        .with_attributes(otlp::variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}
