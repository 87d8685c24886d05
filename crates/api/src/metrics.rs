use std::time::Duration;

use onceword_contracts::{Feedback, MailKind, Problem};
use onceword_service::metrics::{counter, label, seconds};
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram};

/// The versions under which a request was refused. `template` is only ever a published one.
#[derive(Default)]
pub struct Versions {
    pub schema: Option<&'static str>,
    pub template: Option<String>,
}

pub struct Metrics {
    request_duration: Histogram<f64>,
    rejections: Counter<u64>,
    messages_queued: Counter<u64>,
    signups_started: Counter<u64>,
    resend_requested: Counter<u64>,
    resend_queued: Counter<u64>,
    resend_limited: Counter<u64>,
    verification_succeeded: Counter<u64>,
    provider_feedback: Counter<u64>,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            request_duration: seconds("http_server_request_duration", "Time to answer a request"),
            rejections: counter("rejections", "Refused requests"),
            messages_queued: counter("messages_queued", "Messages written to the outbox"),
            signups_started: counter("signups_started", "New signups"),
            resend_requested: counter(
                "resend_requested",
                "Resends that a live session asked for, without replays",
            ),
            resend_queued: counter("resend_queued", "Resends that replaced the code"),
            resend_limited: counter("resend_limited", "Resends that a cooldown or quota refused"),
            verification_succeeded: counter("verification_succeeded", "Confirms with the right code"),
            provider_feedback: counter("provider_feedback", "Webhook events that told something new"),
        }
    }

    pub fn answered(&self, method: &'static str, route: &str, status: u16, took: Duration) {
        let status = KeyValue::new("http.response.status_code", i64::from(status));
        let labels = [label("http.request.method", method), label("http.route", route.to_owned()), status];
        self.request_duration.record(took.as_secs_f64(), &labels);
    }

    pub fn rejected(&self, problem: &Problem, policy_version: &str, versions: Versions) {
        let labels = [
            label("layer", problem.layer.as_str()),
            label("code", problem.code.as_str()),
            label("schema_version", versions.schema.unwrap_or("none")),
            label("policy_version", policy_version.to_owned()),
            label("template_version", versions.template.unwrap_or_else(|| "none".into())),
        ];
        self.rejections.add(1, &labels);
    }

    pub fn queued(&self, kind: MailKind) {
        self.messages_queued.add(1, &[label("kind", kind.as_str())]);
    }

    pub fn signup_started(&self) {
        self.signups_started.add(1, &[]);
    }

    pub fn resend_requested(&self) {
        self.resend_requested.add(1, &[]);
    }

    pub fn resend_queued(&self, is_first_resend: bool) {
        self.resend_queued.add(1, &[KeyValue::new("first", is_first_resend)]);
        self.queued(MailKind::Signup);
    }

    pub fn resend_limited(&self, setting: &str) {
        self.resend_limited.add(1, &[label("reason", setting.to_owned())]);
    }

    pub fn verified(&self, after_resend: bool) {
        self.verification_succeeded.add(1, &[KeyValue::new("after_resend", after_resend)]);
    }

    pub fn feedback(&self, provider: &str, feedback: Feedback) {
        let (state, reason) = feedback.state();
        let reason = label("reason", reason.map_or("none", |reason| reason.as_str()));
        self.provider_feedback
            .add(1, &[label("provider", provider.to_owned()), label("state", state.as_str()), reason]);
    }
}
