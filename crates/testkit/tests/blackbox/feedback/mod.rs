//! Mail through each hosted provider's fake, and what its webhooks then change.

mod aws_credentials;
mod sending;
mod suppression;
mod webhooks;

use anyhow::{Context, Result};
use chrono::Utc;
use onceword_contracts::Feedback;
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::{Fault, ReceivedMail, WebhookPost};
use onceword_testkit::{Answer, FakeProvider, Service, Stack, StackBuilder, random_key};
use serde_json::{Value, json};

use crate::hosted::{Hosted, state_and_reason};
