//! The console over HTTP: who gets in, what it counts, and what no form can be made to do. The browser tests in
//! `clients/javascript` cover its pages.

mod access;
mod drafts;
mod overview;

use anyhow::{Context, Result};
use onceword_settings::ProviderKind;
use onceword_testkit::{Answer, ConsoleUser, FakeProvider, Service, Stack, StackBuilder};

use crate::hosted::Hosted;
use crate::operations::assert_says;
use crate::reset::ANA;

const RESET_MAIL: &str = "/templates/default/password_reset/onceword-3";

/// A stack with a console, and the applications `default` and `zephyr`.
async fn start(adjust: impl FnOnce(StackBuilder) -> StackBuilder) -> Result<Hosted> {
    let fake = FakeProvider::start(ProviderKind::Postmark).await;
    let hosted = Hosted::start_with(fake, |builder| adjust(builder.app("zephyr"))).await?;
    hosted.stack.add(Service::Console).await.map(|_| hosted)
}

/// Signs `NAME@example.com` in. `more` are further flags of their key.
pub async fn user(stack: &Stack, name: &str, roles: &str, more: &[&str]) -> Result<ConsoleUser> {
    let key = stack.create_console_key(&format!("{name}@example.com"), roles, more).await?;
    ConsoleUser::sign_in(&stack.replica(Service::Console).url(), &key).await
}

/// Where an action that succeeded leads, without the query.
#[track_caller]
fn destination(answer: Answer) -> String {
    let answer = answer.assert_status(303);
    answer.header("location").unwrap().split('?').next().unwrap().to_owned()
}

/// Gives the draft's path.
async fn copy(editor: &ConsoleUser, version: &str, name: &str) -> Result<String> {
    Ok(destination(editor.post(&format!("{version}/copy"), &[("name", name)]).await?))
}
