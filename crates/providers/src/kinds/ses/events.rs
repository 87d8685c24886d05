//! The events of an SES configuration set, which arrive inside SNS notifications.

use futures_util::future::BoxFuture;
use onceword_contracts::Feedback;
use onceword_settings::SesSettings;
use serde_json::Value;

use super::sns::Topic;
use crate::ATTEMPT_KEY;
use crate::setup::{Setup, SetupError};
use crate::webhook::{Post, ProviderEvent, Receiver, Webhook, WebhookError};

pub struct Events(Topic);

impl Events {
    pub fn new(setup: &Setup, ses: &SesSettings) -> Result<Self, SetupError> {
        Topic::new(setup, ses).map(Self)
    }
}

impl Receiver for Events {
    fn receive<'a>(&'a self, post: Post<'a>) -> BoxFuture<'a, Result<Webhook, WebhookError>> {
        Box::pin(async move {
            // SES tests a new destination with a sentence that is not JSON.
            let message = self.0.open(&post).await?.and_then(|message| serde_json::from_str(&message).ok());
            Ok(Webhook::from_iter(message.as_ref().and_then(event)))
        })
    }
}

/// SES reports these as a bounce or complaint, but a list or a guess stopped the mail and no mailbox saw it.
pub fn was_never_attempted(subtype: &Value) -> bool {
    let subtypes = [
        "Suppressed",
        "OnAccountSuppressionList",
        "OnTenantSuppressionList",
        "EmailValidationSuppressed",
        "UnsubscribedRecipient",
    ];
    subtypes.iter().any(|known| subtype == known)
}

fn event(event: &Value) -> Option<ProviderEvent> {
    let mail = &event["mail"];
    let bounce = &event["bounce"];
    let complaint = &event["complaint"];
    let feedback = match event["eventType"].as_str()? {
        "Send" | "DeliveryDelay" => Feedback::Accepted,
        "Delivery" => Feedback::Delivered,
        "Reject" => Feedback::Dropped,
        "Bounce" if was_never_attempted(&bounce["bounceSubType"]) => Feedback::Dropped,
        "Complaint" if was_never_attempted(&complaint["complaintSubType"]) => Feedback::Dropped,
        "Bounce" if bounce["bounceType"] == "Permanent" => Feedback::HardBounce,
        "Bounce" => Feedback::SoftBounce,
        "Complaint" if complaint["complaintFeedbackType"] != "not-spam" => Feedback::Complaint,
        _ => return None,
    };
    ProviderEvent::new(&mail["tags"][ATTEMPT_KEY][0], mail["messageId"].as_str(), feedback)
}
