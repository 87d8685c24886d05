//! What becomes of mail after a provider has it.

mod bounces;
mod dns;
mod figures;
mod idle;
mod ways;

use std::time::Duration;

use anyhow::Result;
use onceword_contracts::Feedback;
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{FakeProvider, Service, Stack, StackBuilder, code_in, wait_for, wait_until};
use serde_json::{Value, json};

use crate::hosted::{Hosted, Started, state_and_reason};
use crate::operations::assert_says;

const MINUTE: Duration = Duration::from_mins(1);

async fn start(kind: ProviderKind, adjust: impl FnOnce(StackBuilder) -> StackBuilder) -> Result<Hosted> {
    Hosted::start_with(FakeProvider::start(kind).await, adjust).await
}

/// The providers `main` and `spare`.
async fn start_two(adjust: impl FnOnce(StackBuilder) -> StackBuilder) -> Result<(Hosted, FakeProvider)> {
    let spare = FakeProvider::start(ProviderKind::Resend).await;
    Ok((start(ProviderKind::Postmark, |builder| adjust(builder.provider("spare", &spare))).await?, spare))
}

impl Hosted {
    /// Enters the code of the signup's first mail.
    async fn verify(&self, signup: &Started) -> Result<()> {
        let code = code_in(&self.taken(&signup.message).await?.text)?;
        self.stack.api().confirm(&signup.session, &code).await?.assert_status(200);
        Ok(())
    }

    async fn json_of(&self, command: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&self.stack.cli(&[command, &["--json"]].concat()).await?.success()?)?)
    }
}
