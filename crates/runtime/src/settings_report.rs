//! Tells in the log and the metrics which settings are in force.

use onceword_instruments::metrics::{self, Gauge, label};
use opentelemetry::metrics::Counter;

use crate::Service;

pub(crate) struct Report {
    /// Replaced with the settings, which drops the series of the old digest.
    digest: Gauge,
    stale: Gauge,
    reloads: Counter<u64>,
    pub last_refusal: Option<String>,
    /// Secrets may have been reloaded since, but the settings in force are not the file's.
    pub is_file_refused: bool,
}

impl Report {
    pub fn new() -> Self {
        let outcomes = ["applied", "refused"].map(|outcome| [label("outcome", outcome)]);
        Self {
            digest: Gauge::default(),
            stale: metrics::gauge(
                "settings_stale",
                "1 while a reload was refused, or a setting awaits a restart",
            ),
            reloads: metrics::counter_from_zero(
                "settings_reloads",
                "Reloads of settings and secrets",
                outcomes,
            ),
            last_refusal: None,
            is_file_refused: false,
        }
    }

    pub fn in_force(&mut self, service: &Service) {
        let (digest, awaiting) = (service.settings.digest(), service.awaiting_restart());
        self.digest =
            metrics::gauge("settings_in_force", "1, with the digest of the settings that this process uses");
        self.digest.record(1.0, &[label("digest", digest.clone())]);
        self.stale.record(f64::from(self.is_file_refused || !awaiting.is_empty()), &[]);
        tracing::info!(digest, "settings in force");
        if !awaiting.is_empty() {
            tracing::warn!(
                settings = awaiting.join(", "),
                "these settings keep their old values until a restart"
            );
        }
    }

    pub fn reloaded(&mut self, service: &Service) {
        self.last_refusal = None;
        self.in_force(service);
        self.reloads.add(1, &[label("outcome", "applied")]);
    }

    /// One that is tried again is told once.
    pub fn refused(&mut self, error: &anyhow::Error) {
        let error = format!("{error:#}");
        self.stale.record(1.0, &[]);
        if self.last_refusal.replace(error.clone()).as_ref() != Some(&error) {
            tracing::error!(error, "not reloaded; the old settings stay in force");
            self.reloads.add(1, &[label("outcome", "refused")]);
        }
    }
}
