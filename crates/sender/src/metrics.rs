use std::time::Duration;

use onceword_contracts::{Disposition, LookupOutcome, MessageState, Reason, SubmitOutcome};
use onceword_instruments::metrics::{
    Gauge, counter, counter_from_zero, gauge, kind_label, label, reason_label, seconds,
};
use onceword_runtime::{Ending, Endings};
use onceword_settings::{Apps, Settings};
use onceword_store::messages::Loaded;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram};

/// The failures of a submit, whose series begin at zero.
const FAILURES: [(Disposition, &[Reason]); 4] = {
    use Reason::*;
    [
        (Disposition::Rejected, &[InvalidRecipient, RecipientSuppressed, InvalidMessage, MessageTooLarge]),
        (Disposition::NotTaken, &[ConnectionFailed, RateLimited, ProviderUnavailable]),
        (
            Disposition::AccountRefused,
            &[CredentialsRefused, SenderNotVerified, AccountBlocked, QuotaExhausted, ProviderMisconfigured],
        ),
        (Disposition::Unknown, &[Timeout, ConnectionLost, ServerError, UnreadableAnswer, StillProcessing]),
    ]
};

#[derive(Clone)]
pub struct Metrics {
    endings: Endings,
    holds: Counter<u64>,
    submits: Counter<u64>,
    lookups: Counter<u64>,
    dead_letters: Counter<u64>,
    circuit_open: Gauge,
    doubted: Gauge,
    domain_refused: Gauge,
    queue_wait: Histogram<f64>,
    submit_duration: Histogram<f64>,
}

impl Metrics {
    pub fn new(Settings { apps, providers, .. }: &Settings) -> Self {
        let own_faults =
            [Reason::KeyMissing, Reason::PayloadUnreadable, Reason::RenderFailed, Reason::ApplicationUnknown];
        let metrics = Self {
            endings: Endings::new(apps),
            holds: counter_from_zero(
                "holds",
                "Times that a message was put off without a call to a provider",
                own_faults.map(|reason| [reason_label(Some(reason))]),
            ),
            submits: counter("provider_submits", "Submits by outcome"),
            lookups: counter("provider_lookups", "Searches for an attempt whose outcome is unknown"),
            dead_letters: counter_from_zero("dead_letters", "Deliveries that could not be read", [[]]),
            circuit_open: gauge("circuit_open", "1 while this sender does not call the provider"),
            doubted: gauge(
                "provider_doubted",
                "1 from an unknown outcome until the provider is seen to work",
            ),
            domain_refused: gauge("sender_domain_refused", "1 while the provider refuses this From domain"),
            queue_wait: seconds("queue_wait", "From the request to the first attempt"),
            submit_duration: seconds("provider_submit_duration", "Time that a provider took to answer"),
        };
        providers.keys().for_each(|provider| metrics.add_provider(provider, apps));
        metrics
    }

    fn add_provider(&self, provider: &str, apps: &Apps) {
        self.health(provider, false, false);
        let users = apps.iter().filter(|app| app.may_use(provider));
        for domain in users.flat_map(|app| app.identity.sender_domains.iter()) {
            self.domain_refused(provider, domain.as_str(), false);
        }
        self.submits.add(0, &submit_series(provider, Disposition::Accepted, None));
        for (disposition, reasons) in FAILURES {
            for &reason in reasons {
                self.submits.add(0, &submit_series(provider, disposition, Some(reason)));
            }
        }
    }

    /// Counts the state that a message has just been given.
    pub fn written(&self, before: MessageState, loaded: &Loaded) {
        let progress = &loaded.message.progress;
        if (before, progress.state, progress.attempt_number)
            == (MessageState::Queued, MessageState::Submitting, 1)
        {
            self.queue_wait.record(loaded.age_seconds(), &[kind_label(loaded.kind)]);
        }
        // A late answer from the provider can move a message that had ended. It was counted when it ended.
        if before.is_open() && !progress.state.is_open() {
            self.endings.count(&Ending::of(loaded, progress.state, progress.reason));
        }
    }

    pub fn held(&self, reason: Reason) {
        self.holds.add(1, &[reason_label(Some(reason))]);
    }

    pub fn submitted(&self, provider: &str, outcome: &SubmitOutcome, took: Duration) {
        let series = submit_series(provider, outcome.disposition(), outcome.reason());
        self.submit_duration.record(took.as_secs_f64(), &series[..1]);
        self.submits.add(1, &series);
    }

    /// Returns the outcome's name.
    pub fn looked_up(&self, provider: &str, outcome: &LookupOutcome) -> &'static str {
        let name: &str = outcome.into();
        let reason = if let LookupOutcome::Failed { reason, .. } = *outcome { Some(reason) } else { None };
        self.lookups
            .add(1, &[label("provider", provider.to_owned()), label("outcome", name), reason_label(reason)]);
        name
    }

    pub fn health(&self, provider: &str, is_down: bool, is_doubted: bool) {
        let labels = [label("provider", provider.to_owned())];
        self.circuit_open.record(is_down.into(), &labels);
        self.doubted.record(is_doubted.into(), &labels);
    }

    /// `domain` has passed `identity.sender_domains`, so callers cannot make up labels.
    pub fn domain_refused(&self, provider: &str, domain: &str, is_refused: bool) {
        let labels = [label("provider", provider.to_owned()), label("sender_domain", domain.to_owned())];
        self.domain_refused.record(is_refused.into(), &labels);
    }

    pub fn dead_letter(&self) {
        self.dead_letters.add(1, &[]);
    }
}

fn submit_series(provider: &str, disposition: Disposition, reason: Option<Reason>) -> [KeyValue; 3] {
    [label("provider", provider.to_owned()), label("outcome", disposition.as_str()), reason_label(reason)]
}
