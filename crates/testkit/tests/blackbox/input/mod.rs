//! Input as keyboards, clipboards, browsers, app shells and hosting panels produce it.

mod language;
mod limits;
mod links;
mod origins;
mod server_urls;
mod setting_words;
mod spellings;
mod typed_text;

use anyhow::Result;
use onceword_testkit::{Stack, variable};

/// All that `onceword` prints when it fails with these settings.
async fn complaint(stack: &Stack, command: &str, settings: &[(&str, &str)]) -> Result<String> {
    let variables = settings.iter().map(|(name, value)| (variable(name), value));
    let output = stack.cli_command().await?.envs(variables).arg(command).output().await?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    assert!(!output.status.success(), "{settings:?} was accepted: {printed}");
    Ok(printed)
}

async fn without_services() -> Result<Stack> {
    Stack::builder().without_mailpit().replicas(0).start().await
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "not all of {words:?} in: {text}");
}
