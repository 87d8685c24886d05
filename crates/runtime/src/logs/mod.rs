//! One JSON object on each line of standard output, with the trace id where there is one.

mod output;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::Arc;
use std::time::Duration;

use opentelemetry::trace::TraceContextExt;
use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;

use output::Output;

/// For each stream. A reader that has stopped may cost the last lines, but not the exit.
const FLUSH_DEADLINE: Duration = Duration::from_secs(2);

/// The process's standard output and standard error.
#[derive(Clone)]
pub struct Logs {
    pub service: &'static str,
    stdout: Arc<Output>,
    stderr: Arc<Output>,
}

impl Logs {
    pub fn start(service: &'static str) -> Self {
        let notice = move |dropped: u64| {
            let mut line = LogLine::new(service, Level::WARN);
            line.field("message", "log lines were dropped");
            line.field("dropped", dropped);
            line.end()
        };
        let stderr = Output::start(std::io::stderr(), notice);
        report_panics_to(stderr.clone());
        Self { service, stdout: Output::start(std::io::stdout(), notice), stderr }
    }

    pub fn layer(&self, level: Level) -> JsonLogs {
        JsonLogs { logs: self.clone(), level }
    }

    pub fn dropped_lines(&self) -> u64 {
        self.stdout.dropped() + self.stderr.dropped()
    }

    /// Writes what is waiting, and then the error that ends the process, if there is one.
    pub fn finish(&self, error: Option<&anyhow::Error>) {
        self.stdout.flush(FLUSH_DEADLINE);
        if let Some(error) = error {
            let mut line = LogLine::new(self.service, Level::ERROR);
            line.field("message", format_args!("{error:#}"));
            self.stderr.push(&line.end());
        }
        self.stderr.flush(FLUSH_DEADLINE);
    }
}

/// Rust's own report would wait for a blocked standard error for ever.
fn report_panics_to(stderr: Arc<Output>) {
    std::panic::set_hook(Box::new(move |panic| {
        let mut report = format!("thread '{}' {panic}\n", std::thread::current().name().unwrap_or("unnamed"));
        let backtrace = Backtrace::capture();
        if backtrace.status() == BacktraceStatus::Captured {
            report += &format!("{backtrace}\n");
        }
        stderr.push(report.as_bytes());
        stderr.flush(FLUSH_DEADLINE);
    }));
}

pub struct JsonLogs {
    logs: Logs,
    level: Level,
}

impl<S: Subscriber> Layer<S> for JsonLogs {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = *event.metadata().level();
        if level > self.level {
            return;
        }
        let mut line = LogLine::new(self.logs.service, level);
        // OpenTelemetry's own errors have only a name.
        if event.metadata().fields().field("message").is_none() {
            line.field("message", event.metadata().name());
        }
        event.record(&mut line);
        opentelemetry::Context::map_current(|context| {
            let span = context.span();
            if span.span_context().is_valid() {
                line.field("trace_id", format_args!("{}", span.span_context().trace_id()));
                line.field("span_id", format_args!("{}", span.span_context().span_id()));
            }
        });
        self.logs.stdout.push(&line.end());
    }
}

struct LogLine(Vec<u8>);

impl LogLine {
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

    fn end(mut self) -> Vec<u8> {
        self.0.extend(b"}\n");
        self.0
    }
}

macro_rules! record_as_json {
    ($($method:ident: $value:ty),+) => {
        $(fn $method(&mut self, field: &Field, value: $value) {
            self.field(field.name(), value);
        })+
    };
}

impl Visit for LogLine {
    record_as_json!(record_str: &str, record_bool: bool, record_i64: i64, record_u64: u64, record_f64: f64);

    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.field(field.name(), format_args!("{value:?}"));
    }
}
