//! Instruments, all named `onceword_…`. A label's values come from a closed set: never an address,
//! a code, an id, or anything that a caller can make up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use onceword_contracts::{AppName, MailKind, Reason};
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram, Meter};

const SECONDS: [f64; 16] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

fn meter() -> Meter {
    opentelemetry::global::meter("onceword")
}

/// Prometheus shows it as `onceword_NAME_total`.
pub fn counter(name: &str, description: &'static str) -> Counter<u64> {
    meter().u64_counter(format!("onceword_{name}")).with_description(description).build()
}

/// Prometheus sees no increase in a series' first sample, so what an alert reads must begin at zero.
pub fn counter_from_zero(
    name: &str,
    description: &'static str,
    series: impl IntoIterator<Item = impl AsRef<[KeyValue]>>,
) -> Counter<u64> {
    let counter = counter(name, description);
    series.into_iter().for_each(|labels| counter.add(0, labels.as_ref()));
    counter
}

/// A counter that is kept elsewhere, and read at each scrape or export.
pub fn observed_counter(
    name: &str,
    description: &'static str,
    read: impl Fn() -> u64 + Send + Sync + 'static,
) {
    let meter = meter();
    let counter = meter.u64_observable_counter(format!("onceword_{name}")).with_description(description);
    counter.with_callback(move |counter| counter.observe(read(), &[])).build();
}

/// Keeps the last value of each series until it is dropped. So a provider that a reload removes leaves none behind.
#[derive(Clone, Default)]
pub struct Gauge(Arc<Mutex<HashMap<Vec<KeyValue>, f64>>>);

impl Gauge {
    pub fn record(&self, value: f64, labels: &[KeyValue]) {
        self.0.lock().unwrap().insert(labels.to_vec(), value);
    }
}

pub fn gauge(name: &str, description: &'static str) -> Gauge {
    let (meter, gauge) = (meter(), Gauge::default());
    let series = Arc::downgrade(&gauge.0);
    let observed = meter.f64_observable_gauge(format!("onceword_{name}")).with_description(description);
    let observed = observed.with_callback(move |observer| {
        if let Some(series) = series.upgrade() {
            series.lock().unwrap().iter().for_each(|(labels, value)| observer.observe(*value, labels));
        }
    });
    observed.build();
    gauge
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

pub fn app_label(app: &AppName) -> KeyValue {
    label("app", Arc::<str>::from(app))
}

pub fn reason_label(reason: Option<Reason>) -> KeyValue {
    label("reason", reason.map_or("none", Reason::as_str))
}

pub fn kind_label(kind: Option<MailKind>) -> KeyValue {
    label("kind", kind.as_ref().map_or("unrecognised", MailKind::as_str).to_owned())
}
