//! Each provider's wire format, written from its documentation and sharing no code with the adapters.
//!
//! The fakes are stricter than the real services: an unknown field is refused, and not ignored.

mod endpoint;
mod mailgun;
mod mailpit;
mod postmark;
mod request;
mod resend;
mod sendgrid;
mod ses;
mod sns;

use actix_web::HttpResponse;
use onceword_contracts::{Feedback, Timestamp};
use onceword_settings::ProviderKind;

pub use mailgun::form_fields;
pub(super) use request::{Request, attempt_in_message_id};
pub use sns::sign_as_sns;

use super::inbox::Search;
use super::{ReceivedMail, WebhookPost};

const API_KEY: &str = "fake-api-key";

pub(super) fn of(kind: ProviderKind) -> Option<&'static dyn Dialect> {
    Some(match kind {
        ProviderKind::Smtp => return None,
        ProviderKind::Http => &endpoint::Endpoint,
        ProviderKind::Mailpit => &mailpit::Mailpit,
        ProviderKind::Resend => &resend::Resend,
        ProviderKind::Postmark => &postmark::Postmark,
        ProviderKind::Sendgrid => &sendgrid::Sendgrid,
        ProviderKind::Mailgun => &mailgun::Mailgun,
        ProviderKind::Ses => &ses::Ses,
    })
}

pub(super) enum Refusal {
    Invalid(String),
    Key,
    Recipient(String),
    Throttled { seconds: i64 },
    Conflict,
    NoSuchRoute,
    ServerError,
}

impl Refusal {
    fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }

    /// The usual status and words, for each dialect to vary and wrap in its own way.
    fn plain(&self) -> (u16, String) {
        match self {
            Self::Invalid(cause) => (400, format!("invalid request: {cause}")),
            Self::Key => (401, "Unauthorized".into()),
            Self::Recipient(address) => (400, format!("invalid To address: {address}")),
            Self::Throttled { .. } => (429, "Too many requests".into()),
            Self::Conflict => (409, "The key was used with another request".into()),
            Self::NoSuchRoute => (404, "Not found".into()),
            Self::ServerError => (500, "Internal server error".into()),
        }
    }

    fn respond(&self, status: u16) -> actix_web::HttpResponseBuilder {
        let mut response = HttpResponse::build(status.try_into().expect("an HTTP status"));
        if let Self::Throttled { seconds } = self {
            response.insert_header(("retry-after", *seconds));
        }
        response
    }
}

fn require(holds: bool, rule: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::invalid(rule)) }
}

pub(super) trait Dialect: Sync {
    /// All but `url`.
    fn settings(&self, url: &str) -> Vec<(&'static str, String)>;

    fn is_submit(&self, request: &Request) -> bool;

    /// Authenticates and checks a submit.
    fn parse(&self, request: &Request) -> Result<ReceivedMail, Refusal>;

    fn deduplicates(&self) -> bool {
        false
    }

    fn accept(&self, mail: &ReceivedMail) -> HttpResponse;

    fn refuse(&self, refusal: Refusal) -> HttpResponse;

    /// Answers every request that is not a submit.
    fn read(&self, _: &Request, _: &Search) -> Result<HttpResponse, Refusal> {
        Err(Refusal::NoSuchRoute)
    }

    fn webhook(&self, url: &str, mail: &ReceivedMail, feedback: Feedback, now: Timestamp) -> WebhookPost;
}
