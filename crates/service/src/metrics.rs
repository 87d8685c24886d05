//! Instruments, all named `onceword_…`. A label's values come from a closed set: never an address,
//! a code, an id, or anything that a caller can make up.

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Gauge, Histogram, Meter};

const SECONDS: [f64; 16] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

fn meter() -> Meter {
    opentelemetry::global::meter("onceword")
}

/// Prometheus shows it as `onceword_NAME_total`.
pub fn counter(name: &str, description: &'static str) -> Counter<u64> {
    meter().u64_counter(format!("onceword_{name}")).with_description(description).build()
}

pub fn gauge(name: &str, description: &'static str) -> Gauge<f64> {
    meter().f64_gauge(format!("onceword_{name}")).with_description(description).build()
}

/// Prometheus shows it as `onceword_NAME_seconds`.
pub fn seconds(name: &str, description: &'static str) -> Histogram<f64> {
    let meter = meter();
    let histogram = meter.f64_histogram(format!("onceword_{name}")).with_description(description);
    histogram.with_unit("s").with_boundaries(SECONDS.to_vec()).build()
}

pub fn label(name: &'static str, value: impl Into<opentelemetry::StringValue>) -> KeyValue {
    KeyValue::new(name, value.into())
}
