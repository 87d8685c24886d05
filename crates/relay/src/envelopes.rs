//! What is published for a due message, and the spans and counts that go with it.

use onceword_broker::Doorbell;
use onceword_contracts::{Envelope, Queue};
use onceword_instruments::metrics::{self, label};
use onceword_instruments::trace;
use onceword_store::outbox::DueMessage;
use opentelemetry::metrics::Counter;
use tracing::{Level, Span};

pub fn envelopes(doorbell: &Doorbell, queue: Queue, due: &[DueMessage]) -> (Vec<Span>, Vec<Envelope>) {
    let is_watched = trace::is_exported() || tracing::enabled!(Level::DEBUG);
    let wrap = |row: &DueMessage| {
        if !is_watched {
            return (Span::none(), Envelope::new(row.message_id, row.traceparent.clone()));
        }
        let span = trace::send_span(doorbell.system(), queue, row.message_id, row.traceparent.as_deref());
        trace::name_app(&span, &row.app);
        let envelope = Envelope::new(row.message_id, trace::traceparent(&span));
        (span, envelope)
    };
    due.iter().map(wrap).unzip()
}

pub fn published_counter() -> Counter<u64> {
    metrics::counter("outbox_published", "Publishes that the broker confirmed")
}

pub fn note_published(counter: &Counter<u64>, queue: Queue, spans: &[Span], due: &[DueMessage]) {
    for (span, row) in spans.iter().zip(due) {
        span.in_scope(|| tracing::debug!(message_id = %row.message_id, "published"));
    }
    count(counter, queue, due.len());
}

pub fn count(counter: &Counter<u64>, queue: Queue, messages: usize) {
    counter.add(messages as u64, &[label("queue", queue.as_str())]);
}
