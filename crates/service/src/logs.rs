//! One JSON object on each line of standard output, with the trace id where there is one.

use std::io::Write;

use opentelemetry::trace::TraceContextExt;
use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;

pub struct JsonLogs {
    pub service: &'static str,
    pub level: Level,
}

impl<S: Subscriber> Layer<S> for JsonLogs {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = *event.metadata().level();
        if level > self.level {
            return;
        }
        let mut line = Line::new(self.service, level);
        event.record(&mut line);
        opentelemetry::Context::map_current(|context| {
            let span = context.span();
            if span.span_context().is_valid() {
                line.field("trace_id", format_args!("{}", span.span_context().trace_id()));
                line.field("span_id", format_args!("{}", span.span_context().span_id()));
            }
        });
        line.write(std::io::stdout());
    }
}

/// For an error that ends the process, possibly before logging was set up.
pub fn fatal(service: &str, error: &anyhow::Error) {
    let mut line = Line::new(service, Level::ERROR);
    line.field("message", format_args!("{error:#}"));
    line.write(std::io::stderr());
}

struct Line(Vec<u8>);

impl Line {
    fn new(service: &str, level: Level) -> Self {
        let mut line = Self(Vec::with_capacity(384));
        line.field("time", chrono::Utc::now());
        line.field("level", level.as_str());
        line.field("service", service);
        line
    }

    fn field(&mut self, name: &str, value: impl Serialize) {
        self.0.push(if self.0.is_empty() { b'{' } else { b',' });
        _ = serde_json::to_writer(&mut self.0, name);
        self.0.push(b':');
        _ = serde_json::to_writer(&mut self.0, &value);
    }

    fn write(mut self, mut to: impl Write) {
        self.0.extend(b"}\n");
        _ = to.write_all(&self.0);
    }
}

macro_rules! record_as_json {
    ($($method:ident: $value:ty),+) => {
        $(fn $method(&mut self, field: &Field, value: $value) {
            self.field(field.name(), value);
        })+
    };
}

impl Visit for Line {
    record_as_json!(record_str: &str, record_bool: bool, record_i64: i64, record_u64: u64, record_f64: f64);

    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.field(field.name(), format_args!("{value:?}"));
    }
}
