use anyhow::{Result, ensure};
use chrono::{SecondsFormat, TimeDelta, Utc};
use onceword_testkit::{Stack, random_key};
use serde_json::{Value, json};

use super::{Tour, exchange, refusal, show};

const BRUNO: &str = "bruno@example.com";
const LINK: &str = "https://app.example.com/reset?token=made-by-the-application";
/// The built-in version requires no variable. This one requires `account`.
const TEMPLATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/demo/password_reset/with-account");

pub async fn walk(stack: &Stack, tour: &mut Tour) -> Result<()> {
    let send = |command| stack.api().post("/v1/password-reset/emails").json(command);

    tour.step("Bruno forgot his password. The backend's first command has a misspelt field.");
    let mut misspelt = command(1, "template_verison", "v1");
    misspelt.as_object_mut().map(|fields| fields.remove("template_version"));
    refusal(send(misspelt), 400, "UNKNOWN_FIELD").await?;

    tour.step("The second is well formed, but comes from a domain that is not allowed.");
    refusal(send(command(2, "from", "security@example.net")), 403, "SENDER_DOMAIN_NOT_ALLOWED").await?;

    tour.step("The third names a newly published template version, and lacks a value that it requires.");
    stack.cli(&["templates", "publish", TEMPLATE]).await?.success()?;
    refusal(send(command(3, "template_version", "with-account")), 422, "MISSING_TEMPLATE_FIELD").await?;

    tour.step("The fourth is good. It is the only one that makes a mail.");
    let queued = exchange(send(command(4, "locale", "en")), 202, &["status", "message_id"]).await?;
    let mail = stack.inbox().wait_for_mail(BRUNO, 1).await?;
    show(&mail);
    stack.wait_until_settled().await?;
    ensure!(mail.link(LINK)? == LINK, "the link was changed");
    ensure!(stack.inbox().mails_to(BRUNO).await?.len() == 1, "a refused command made a mail");

    tour.step("The backend looks up what became of it.");
    let look_up = stack.api().get(&format!("/v1/messages/{}", queued.string("message_id")));
    exchange(look_up, 200, &["state", "template_version", "render_result"]).await.map(drop)
}

/// A good command, but for one field.
fn command(number: u8, field: &str, value: &str) -> Value {
    let mut command = json!({
        "command_id": format!("reset-{number}"),
        "idempotency_key": &random_key()[..16],
        "template_version": "onceword-3",
        "from": "security@example.com",
        "to": BRUNO,
        "reset_url": LINK,
        "expires_at": (Utc::now() + TimeDelta::minutes(30)).to_rfc3339_opts(SecondsFormat::Secs, true),
    });
    command[field] = value.into();
    command
}
