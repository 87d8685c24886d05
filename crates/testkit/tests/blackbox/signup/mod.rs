//! Signup verification, and the rules that every request shares.

mod addresses;
mod blocked_domains;
mod callers;
mod challenge;
mod expiry;
mod flow;
mod guesses;
mod idempotency;
pub mod locks;
mod proxies;
mod purposes;
mod quotas;
mod races;
mod requests;
mod uploads;

use std::time::Duration;

use anyhow::Result;
use onceword_testkit::{Answer, Signup, Stack, StackBuilder};

const ANA: &str = "ana@example.com";
const COOLDOWN: Duration = Duration::from_secs(60);
const SECOND: Duration = Duration::from_secs(1);

/// Two replicas of each service.
fn replicated() -> StackBuilder {
    Stack::builder().replicas(2)
}

/// Starts the stack with its clock stopped, so that waits are exact however slow the machine is.
async fn frozen(builder: StackBuilder) -> Result<Stack> {
    let stack = builder.start().await?;
    stack.database().freeze_clock().await?;
    Ok(stack)
}

/// Lets the mail on its way arrive, then moves the clock.
async fn pass(stack: &Stack, time: Duration) -> Result<()> {
    stack.wait_until_settled().await?;
    stack.database().advance_clock(time).await
}

/// How many mails have arrived, once no more are on their way.
async fn mail_count(stack: &Stack) -> Result<usize> {
    stack.wait_until_settled().await?;
    stack.inbox().count().await
}

/// Waits out the cooldown, resends, and gives the new code.
async fn next_code(stack: &Stack, signup: &Signup) -> Result<String> {
    pass(stack, COOLDOWN).await?;
    let earlier = stack.inbox().mails_to(&signup.email).await?.len();
    stack.api().resend(&signup.session).await?.assert_status(202);
    stack.inbox().wait_for_mail(&signup.email, earlier + 1).await?.code()
}

/// Confirms, and gives the proof.
async fn verify(stack: &Stack, signup: &Signup) -> Result<String> {
    Ok(stack.api().confirm(&signup.session, &signup.code).await?.assert_status(200).string("proof"))
}

/// Another code of the same length for each `number` from 1.
fn wrong(code: &str, number: u64) -> String {
    let other = (code.parse::<u64>().unwrap() + number) % 10_u64.pow(code.len().try_into().unwrap());
    format!("{other:0length$}", length = code.len())
}

/// Counts the answers of each outcome, such as `"1 200, 49 ALREADY_VERIFIED"`.
fn tally(answers: &[Answer]) -> String {
    let mut counts = std::collections::BTreeMap::<String, usize>::new();
    for answer in answers {
        let outcome = answer["code"].as_str().map_or(answer.status.to_string(), str::to_owned);
        *counts.entry(outcome).or_default() += 1;
    }
    counts.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect::<Vec<_>>().join(", ")
}

/// The answer's fields have these values.
#[track_caller]
fn assert_fields(answer: &Answer, expected: serde_json::Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&answer[field], value, "{field} in {}", answer.text);
    }
}

fn field_names(answer: &Answer) -> String {
    let mut names: Vec<_> = answer.body.as_object().unwrap().keys().map(String::as_str).collect();
    names.sort_unstable();
    names.join(" ")
}
