//! Amazon SES v2. It neither deduplicates nor searches by tag, so only its `Send` event settles an unknown.

mod credentials;
mod errors;
mod events;
mod signing;
mod sns;

use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use onceword_contracts::{AttemptId, Reconciliation, RenderedMail, Secret, SubmitOutcome};
use onceword_settings::SesSettings;
use reqwest::RequestBuilder;
use serde_json::json;

pub use events::{Events, was_never_attempted};

use crate::ATTEMPT_KEY;
use crate::answer::Answer;
use crate::header_text::mailbox;
use crate::setup::{Setup, SetupError};
use crate::transport::Transport;
use crate::web_api::{WebApi, with_mail};
use credentials::CredentialCache;
use signing::Signer;

pub struct Ses {
    transport: Transport,
    signer: Signer,
    configuration_set: Option<String>,
}

impl Ses {
    pub async fn new(setup: &Setup<'_>, ses: &SesSettings) -> Result<Self, SetupError> {
        let region = ses.region.as_deref().unwrap_or_default().trim().to_ascii_lowercase();
        let endpoint = endpoint("email", &region)
            .ok_or_else(|| setup.invalid("region", "is required, and must be like us-east-1"))?;
        Ok(Self {
            transport: Transport::to_api(setup, &endpoint, None)?,
            signer: Signer { credentials: CredentialCache::new(setup, ses, &region).await?, region },
            configuration_set: ses.configuration_set.as_deref().map(|name| name.trim().to_owned()),
        })
    }
}

/// `None` if `region` could not be the name of one.
fn endpoint(service: &str, region: &str) -> Option<String> {
    let is_name =
        region.contains('-') && region.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let china = if region.starts_with("cn-") { ".cn" } else { "" };
    is_name.then(|| format!("https://{service}.{region}.amazonaws.com{china}"))
}

impl WebApi for Ses {
    fn request(&self, mail: &RenderedMail, attempt: AttemptId) -> RequestBuilder {
        let content = |text: &Secret| json!({ "Data": text, "Charset": "UTF-8" });
        let mut body = json!({
            "FromEmailAddress": mailbox(&mail.from),
            "Destination": { "ToAddresses": [mailbox(&mail.to)] },
            "Content": { "Simple": {
                "Subject": content(&mail.subject),
                "Body": { "Text": content(&mail.text), "Html": content(&mail.html) },
            } },
            "EmailTags": [{ "Name": ATTEMPT_KEY, "Value": attempt.to_string() }],
            "ConfigurationOverrides": {
                "Tracking": { "ClickTrackingEnabled": "DISABLED", "OpenTrackingEnabled": "DISABLED" },
            },
        });
        if let Some(reply_to) = &mail.reply_to {
            body["ReplyToAddresses"] = json!([mailbox(reply_to)]);
        }
        if let Some(name) = &self.configuration_set {
            body["ConfigurationSetName"] = json!(name);
        }
        with_mail(self.transport.post(&["v2", "email", "outbound-emails"]), mail, &body)
    }

    fn sign(&self, request: RequestBuilder) -> BoxFuture<'_, Option<RequestBuilder>> {
        Box::pin(self.signer.sign(request))
    }

    fn credentials_failure(&self) -> Option<String> {
        self.signer.credentials.failure(SystemTime::now())
    }

    fn classify(&self, answer: &Answer) -> SubmitOutcome {
        errors::classify(answer)
    }

    fn error_name(&self, answer: &Answer) -> String {
        errors::error_name(answer).to_owned()
    }

    fn reconciliation(&self) -> Reconciliation {
        Reconciliation::WebhookOnly
    }

    /// Our choice of how long to expect the `Send` event: AWS states no bound.
    fn default_settle_time(&self) -> Duration {
        Duration::from_secs(15 * 60)
    }
}
