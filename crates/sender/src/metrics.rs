use std::time::Duration;

use onceword_contracts::{LookupOutcome, MessageState, Reason, SubmitOutcome};
use onceword_service::metrics::{counter, gauge, label, seconds};
use onceword_store::deliveries::Loaded;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Gauge, Histogram};

#[derive(Clone)]
pub struct Metrics {
    finished: Counter<u64>,
    held: Counter<u64>,
    resend_sent: Counter<u64>,
    resend_failed: Counter<u64>,
    submits: Counter<u64>,
    lookups: Counter<u64>,
    dead_letters: Counter<u64>,
    circuit_open: Gauge<f64>,
    queue_wait: Histogram<f64>,
    request_to_send: Histogram<f64>,
    submit_duration: Histogram<f64>,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            finished: counter("messages_finished", "Messages that a sender brought to a final state"),
            held: counter("messages_held", "Times that a message was put off without a call to a provider"),
            resend_sent: counter("resend_sent", "Resent codes that a provider accepted"),
            resend_failed: counter(
                "resend_failed",
                "Resent codes that ended without being accepted or replaced",
            ),
            submits: counter("provider_submits", "Submits by outcome"),
            lookups: counter("provider_lookups", "Searches for an attempt whose outcome is unknown"),
            dead_letters: counter("dead_letters", "Deliveries that could not be read"),
            circuit_open: gauge("circuit_open", "1 while this sender does not call the provider"),
            queue_wait: seconds("queue_wait", "From the request to the first claim"),
            request_to_send: seconds("request_to_send", "From the request to the provider's acceptance"),
            submit_duration: seconds("provider_submit_duration", "Time that a provider took to answer"),
        }
    }

    /// Counts the state that a message has just been given.
    pub fn written(&self, message: &Loaded) {
        let (progress, kind) = (&message.delivery.progress, label("kind", message.kind.as_str()));
        let age = (message.now - message.created_at).as_seconds_f64().max(0.0);
        if progress.state == MessageState::Submitting && progress.setbacks == 0 {
            self.queue_wait.record(age, std::slice::from_ref(&kind));
        }
        if progress.state.is_open() {
            return;
        }
        let (state, reason) = (label("state", progress.state.as_str()), reason_label(progress.reason));
        match progress.state {
            MessageState::Accepted => {
                self.request_to_send.record(age, std::slice::from_ref(&kind));
                self.resend_sent.add(message.is_resend.into(), &[]);
            }
            MessageState::Superseded => {}
            _ if message.is_resend => self.resend_failed.add(1, &[state.clone(), reason.clone()]),
            _ => {}
        }
        self.finished
            .add(1, &[kind, state, reason, label("template_version", message.template_version.clone())]);
    }

    pub fn held(&self, reason: Reason) {
        self.held.add(1, &[reason_label(Some(reason))]);
    }

    pub fn submitted(&self, provider: &str, outcome: &SubmitOutcome, took: Duration) {
        let provider = label("provider", provider.to_owned());
        self.submit_duration.record(took.as_secs_f64(), std::slice::from_ref(&provider));
        let disposition = label("outcome", outcome.disposition().as_str());
        self.submits.add(1, &[provider, disposition, reason_label(outcome.reason())]);
    }

    /// Returns the outcome's name.
    pub fn looked_up(&self, provider: &str, outcome: &LookupOutcome) -> &'static str {
        let (name, reason) = match *outcome {
            LookupOutcome::Found { .. } => ("found", None),
            LookupOutcome::NotFound => ("not_found", None),
            LookupOutcome::Failed { reason, .. } => ("failed", Some(reason)),
        };
        self.lookups
            .add(1, &[label("provider", provider.to_owned()), label("outcome", name), reason_label(reason)]);
        name
    }

    pub fn dead_letter(&self) {
        self.dead_letters.add(1, &[]);
    }

    pub fn circuit(&self, provider: &str, open_for: Option<Reason>) {
        self.circuit_open.record(open_for.is_some().into(), &[label("provider", provider.to_owned())]);
    }
}

fn reason_label(reason: Option<Reason>) -> KeyValue {
    label("reason", reason.map_or("none", Reason::as_str))
}
