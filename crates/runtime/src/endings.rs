//! Counts each message once, when it becomes final. Senders end most messages. The api ends those that a
//! webhook or a withdrawal reaches first.

use onceword_contracts::{AppName, MailKind, MessageState, Queue, Reason};
use onceword_settings::Apps;
use onceword_store::messages::Loaded;
use opentelemetry::metrics::{Counter, Histogram};

use onceword_instruments::metrics::{
    app_label, counter, counter_from_zero, kind_label, label, reason_label, seconds,
};

const OUTCOMES: [&str; 5] = ["sent", "withdrawn", "undeliverable", "expired", "unresolved"];
const WITHIN: [(f64, &str); 4] = [(10.0, "10s"), (30.0, "30s"), (120.0, "2m"), (f64::INFINITY, "later")];

pub struct Ending<'a> {
    pub app: &'a AppName,
    /// `None` for a name that only a newer release can read.
    pub kind: Option<MailKind>,
    pub is_resend: bool,
    pub template_version: &'a str,
    pub state: MessageState,
    pub reason: Option<Reason>,
    pub age_seconds: f64,
}

impl<'a> Ending<'a> {
    pub fn of(loaded: &'a Loaded, state: MessageState, reason: Option<Reason>) -> Self {
        let Loaded { ref app, kind, is_resend, ref template_version, .. } = *loaded;
        Self { app, kind, is_resend, template_version, state, reason, age_seconds: loaded.age_seconds() }
    }
}

#[derive(Clone)]
pub struct Endings {
    finished: Counter<u64>,
    /// The same events under few labels, so that every series can start at zero.
    outcomes: Counter<u64>,
    resend_sent: Counter<u64>,
    resend_failed: Counter<u64>,
    request_to_send: Histogram<f64>,
}

impl Endings {
    pub fn new(apps: &Apps) -> Self {
        let apps = || apps.iter().map(|app| app_label(&app.name));
        let outcomes = Queue::ALL.iter().flat_map(|&queue| {
            OUTCOMES
                .into_iter()
                .flat_map(move |outcome| WITHIN.map(|(_, within)| series(queue, outcome, within)))
        });
        Self {
            finished: counter("messages_finished", "Messages that stopped waiting"),
            outcomes: counter_from_zero("mail_outcomes", "How and how soon messages ended", outcomes),
            resend_sent: counter_from_zero(
                "resend_sent",
                "Resent codes that a provider accepted",
                apps().map(|app| [app]),
            ),
            resend_failed: counter_from_zero(
                "resend_failed",
                "Resent codes that ended without being accepted or withdrawn",
                apps().map(|app| [app, label("state", MessageState::Expired.as_str()), reason_label(None)]),
            ),
            request_to_send: seconds("request_to_send", "From the request to the provider's acceptance"),
        }
    }

    pub fn count(&self, ending: &Ending) {
        let app = app_label(ending.app);
        let kind = kind_label(ending.kind);
        let age = ending.age_seconds.max(0.0);
        let state = label("state", ending.state.as_str());
        let reason = reason_label(ending.reason);
        // Staging and tests must raise no alert about mail that cannot be delivered.
        let is_on_purpose =
            matches!(ending.reason, Some(Reason::TestRecipient | Reason::RecipientNotAllowed));
        let outcome = match ending.state {
            MessageState::Accepted => "sent",
            MessageState::Superseded => "withdrawn",
            MessageState::Suppressed if is_on_purpose => "withdrawn",
            MessageState::Expired => "expired",
            MessageState::Unresolved => "unresolved",
            _ => "undeliverable",
        };
        let (_, within) = WITHIN[WITHIN.partition_point(|&(limit, _)| limit < age)];
        if let Some(kind) = ending.kind {
            self.outcomes.add(1, &series(kind.queue(), outcome, within));
        }
        if ending.state == MessageState::Accepted {
            self.request_to_send.record(age, &[app.clone(), kind.clone()]);
        }
        match ending.state {
            _ if !ending.is_resend => {}
            MessageState::Accepted => self.resend_sent.add(1, std::slice::from_ref(&app)),
            _ if outcome == "withdrawn" => {}
            _ => self.resend_failed.add(1, &[app.clone(), state.clone(), reason.clone()]),
        }
        let version = label("template_version", ending.template_version.to_owned());
        self.finished.add(1, &[app, kind, state, reason, version]);
    }
}

fn series(queue: Queue, outcome: &'static str, within: &'static str) -> [opentelemetry::KeyValue; 3] {
    [label("queue", queue.as_str()), label("outcome", outcome), label("within", within)]
}
