//! Onceword's adapters for e-mail providers, over HTTP or SMTP, and for their webhooks.
//!
//! Rendered mail and an attempt id go in, and an outcome from a closed set comes out. A provider's own
//! text leaves this crate only as a secret, and nothing in it retries.

mod answer;
mod client_span;
mod dns;
mod event_webhook;
mod header_text;
mod kinds;
mod personal;
mod provider;
mod search;
mod setup;
mod standard_webhooks;
mod transport;
mod web_api;

pub mod http_client;
mod webhook;

pub use dns::{Dns, DnsError, MailServer};
pub use event_webhook::{EventWebhook, PostFailure};
pub use kinds::read_returned_mail;
pub use provider::{Probed, Provider, Reply, Submitted};
pub use search::Lookup;
pub use setup::SetupError;
pub use standard_webhooks::HookSecrets;
pub use webhook::{ProviderEvent, Webhook, WebhookError, WebhookReceiver};

/// The name under which a provider keeps the attempt id and hands it back.
const ATTEMPT_KEY: &str = "attempt_id";
