use std::time::Duration;

use onceword_contracts::{AppName, ErrorCode, Feedback, Layer, MailKind, Problem};
use onceword_instruments::metrics::{
    app_label, counter, counter_from_zero, kind_label, label, reason_label, seconds,
};
use onceword_runtime::Endings;
use onceword_settings::Settings;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram};

use crate::failure::Failure;
use crate::http::Area;

/// The versions under which a request was refused. `template` is only ever a published one.
#[derive(Default)]
pub struct Versions {
    pub schema: Option<&'static str>,
    pub template: Option<String>,
}

const OUTCOMES: [&str; 5] = ["ok", "refused", "limited", "failed", "key_missing"];

#[derive(Clone)]
pub struct Metrics {
    app: KeyValue,
    pub endings: Endings,
    request_duration: Histogram<f64>,
    /// Under few labels, so that every series can start at zero.
    requests: Counter<u64>,
    rejections: Counter<u64>,
    messages_queued: Counter<u64>,
    signups_started: Counter<u64>,
    challenges: Counter<u64>,
    resend_requested: Counter<u64>,
    resend_queued: Counter<u64>,
    resend_limited: Counter<u64>,
    verification_succeeded: Counter<u64>,
    provider_feedback: Counter<u64>,
}

impl Metrics {
    /// For requests whose application is not known.
    pub fn new(settings: &Settings) -> Self {
        use Feedback::*;
        let feedback = [Accepted, Delivered, HardBounce, SoftBounce, Dropped, Complaint];
        Self {
            app: label("app", "none"),
            endings: Endings::new(&settings.apps),
            request_duration: seconds("http_server_request_duration", "Time to answer a request"),
            requests: counter_from_zero(
                "requests",
                "Answered requests",
                Area::ALL.iter().flat_map(|&area| OUTCOMES.map(|outcome| request_series(area, outcome))),
            ),
            rejections: counter("rejections", "Refused requests"),
            messages_queued: counter("messages_queued", "Messages written to the outbox"),
            signups_started: counter("signups_started", "New signups"),
            challenges: counter("challenges", "Challenge tokens that were to be checked"),
            resend_requested: counter(
                "resend_requested",
                "Resends that a live session asked for, without replays",
            ),
            resend_queued: counter("resend_queued", "Resends that replaced the code"),
            resend_limited: counter("resend_limited", "Resends that a cooldown or quota refused"),
            verification_succeeded: counter("verification_succeeded", "Confirms with the right code"),
            provider_feedback: counter_from_zero(
                "provider_feedback",
                "Webhook events that told something new",
                settings.providers.keys().flat_map(|name| feedback.map(|told| feedback_series(name, told))),
            ),
        }
    }

    /// Its series begin at zero, since Prometheus sees no increase in a first sample.
    pub fn for_app(&self, app: &AppName) -> Self {
        let own = Self { app: app_label(app), ..self.clone() };
        for &kind in onceword_templates::built_in_kinds() {
            own.messages_queued.add(0, &own.with(kind_label(Some(kind))));
        }
        own.signups_started.add(0, own.app());
        for outcome in ["passed", "refused", "unavailable"] {
            own.challenges.add(0, &own.with(label("outcome", outcome)));
        }
        own.resend_requested.add(0, own.app());
        own.resend_limited.add(0, &own.with(label("reason", "signup.resend_cooldown")));
        for value in [true, false] {
            own.resend_queued.add(0, &own.with(KeyValue::new("first", value)));
            own.verification_succeeded.add(0, &own.with(KeyValue::new("after_resend", value)));
        }
        own
    }

    fn app(&self) -> &[KeyValue] {
        std::slice::from_ref(&self.app)
    }

    fn with(&self, label: KeyValue) -> [KeyValue; 2] {
        [self.app.clone(), label]
    }

    pub fn answered(&self, method: &'static str, route: &str, status: u16, took: Duration) {
        let status = KeyValue::new("http.response.status_code", i64::from(status));
        let labels = [label("http.request.method", method), label("http.route", route.to_owned()), status];
        self.request_duration.record(took.as_secs_f64(), &labels);
    }

    pub fn request(&self, area: Area, refusal: Option<(&Failure, &Problem)>) {
        let outcome = match refusal {
            None => "ok",
            Some((Failure::KeyMissing, _)) => "key_missing",
            // Tested by layer and not by status, because an operator's pause is a 503 too.
            Some((_, problem)) if problem.layer == Layer::Service => "failed",
            Some((_, problem)) if problem.status == 429 => "limited",
            Some(_) => "refused",
        };
        self.requests.add(1, &request_series(area, outcome));
    }

    pub fn shed(&self, area: Area, problem: &Problem, policy_version: &str) {
        self.requests.add(1, &request_series(area, "failed"));
        self.rejected(problem, policy_version, Versions::default());
    }

    pub fn rejected(&self, problem: &Problem, policy_version: &str, versions: Versions) {
        let labels = [
            self.app.clone(),
            label("layer", problem.layer.as_str()),
            label("code", problem.code.as_str()),
            label("schema_version", versions.schema.unwrap_or("none")),
            label("policy_version", policy_version.to_owned()),
            label("template_version", versions.template.unwrap_or_else(|| "none".into())),
        ];
        self.rejections.add(1, &labels);
    }

    pub fn queued(&self, kind: MailKind) {
        self.messages_queued.add(1, &self.with(kind_label(Some(kind))));
    }

    pub fn signup_started(&self) {
        self.signups_started.add(1, self.app());
    }

    pub fn challenge_checked(&self, refusal: Option<ErrorCode>) {
        let outcome = match refusal {
            None => "passed",
            Some(ErrorCode::ChallengeUnavailable) => "unavailable",
            Some(_) => "refused",
        };
        self.challenges.add(1, &self.with(label("outcome", outcome)));
    }

    pub fn resend_requested(&self) {
        self.resend_requested.add(1, self.app());
    }

    pub fn resend_queued(&self, is_first_resend: bool) {
        self.resend_queued.add(1, &self.with(KeyValue::new("first", is_first_resend)));
    }

    pub fn resend_limited(&self, setting: &str) {
        self.resend_limited.add(1, &self.with(label("reason", setting.to_owned())));
    }

    pub fn verified(&self, after_resend: bool) {
        self.verification_succeeded.add(1, &self.with(KeyValue::new("after_resend", after_resend)));
    }

    pub fn feedback(&self, provider: &str, feedback: Feedback) {
        self.provider_feedback.add(1, &feedback_series(provider, feedback));
    }
}

fn request_series(area: Area, outcome: &'static str) -> [KeyValue; 2] {
    [label("area", area.as_str()), label("outcome", outcome)]
}

fn feedback_series(provider: &str, feedback: Feedback) -> [KeyValue; 3] {
    let (state, reason) = feedback.state();
    [label("provider", provider.to_owned()), label("state", state.as_str()), reason_label(reason)]
}
