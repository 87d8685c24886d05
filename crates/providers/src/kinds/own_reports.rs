//! The webhook of the kinds `smtp` and `http`. The operator's own tools post a mail that came back, or a JSON report.

use futures_util::future::BoxFuture;
use onceword_contracts::{AttemptId, Feedback, Secret};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::smtp::read_returned_mail;
use crate::answer;
use crate::setup::{Setup, SetupError};
use crate::standard_webhooks::{LEAST_OWN_KEY_BYTES, SigningKey};
use crate::webhook::{Post, ProviderEvent, Receiver, Webhook, WebhookError, authentic_if};

const LEAST_SECRET_BYTES: usize = 16;
const BAD_BODY: WebhookError = WebhookError::BadReport(
    "the body must be a mail with `Content-Type: message/rfc822`, or JSON with only `id` and an `event` of accepted, \
     delivered, hard_bounce, soft_bounce, dropped or complaint",
);
const BAD_ID: WebhookError = WebhookError::BadReport("`id` must be the mail's `webhook-id` or `Message-ID`");

pub struct Reports {
    secret: Secret,
    /// If the secret has the form of Standard Webhooks, a post may be signed with it instead of showing it.
    key: Option<SigningKey>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Report {
    id: String,
    event: String,
}

impl Reports {
    pub fn new(setup: &Setup) -> Result<Self, SetupError> {
        let secret = setup.webhook_secret()?;
        if secret.expose().len() < LEAST_SECRET_BYTES {
            let problem = "must have at least 16 characters, as from `openssl rand -hex 16`";
            return Err(setup.invalid("webhook_secret", problem));
        }
        Ok(Self { key: SigningKey::parse(&secret, LEAST_OWN_KEY_BYTES), secret })
    }

    fn authenticate(&self, post: &Post<'_>) -> Result<(), WebhookError> {
        if self.key.as_ref().is_some_and(|key| key.verify(post, "webhook").is_ok()) {
            return Ok(());
        }
        let (scheme, given) = post.credential("authorization")?.split_once(' ').unwrap_or_default();
        let is_secret: bool = given.trim().as_bytes().ct_eq(self.secret.expose().as_bytes()).into();
        authentic_if(scheme.eq_ignore_ascii_case("bearer") && is_secret)
    }
}

impl Receiver for Reports {
    fn receive<'a>(&'a self, post: Post<'a>) -> BoxFuture<'a, Result<Webhook, WebhookError>> {
        Box::pin(async move {
            self.authenticate(&post)?;
            let content_type = answer::header(post.headers, "content-type").unwrap_or_default();
            if content_type.to_ascii_lowercase().starts_with("message/") {
                return Ok(Webhook::from_iter(read_returned_mail(post.body)));
            }
            let Report { id, event } = serde_json::from_slice(post.body).map_err(|_| BAD_BODY)?;
            let feedback = match event.as_str() {
                "accepted" => Feedback::Accepted,
                "delivered" => Feedback::Delivered,
                "hard_bounce" => Feedback::HardBounce,
                "soft_bounce" => Feedback::SoftBounce,
                "dropped" => Feedback::Dropped,
                "complaint" => Feedback::Complaint,
                _ => return Err(BAD_BODY),
            };
            Ok(Webhook::from_iter([ProviderEvent::about(
                AttemptId::in_message_id(&id).ok_or(BAD_ID)?,
                feedback,
            )]))
        })
    }
}
