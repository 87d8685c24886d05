//! `time_zone` and `mail.locales`.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::reset::{self, ANA};

#[tokio::test]
async fn every_route_that_mails_gives_times_in_the_readers_zone() -> Result<()> {
    let stack = &reset::builder().set("reset.link_ttl", "10m").start().await?;
    stack.database().freeze_clock_at("2030-01-15T09:00:00Z".parse()?).await?;
    let (api, zone) = (stack.api(), "asia/kathmandu");
    let user = json!({ "user_id": "42", "to": ANA, "time_zone": zone });
    let change = json!({ "user_id": "42", "to": ANA, "new_email": "bo@example.org", "time_zone": zone });
    let command =
        json!({ "template_version": "onceword-2", "expires_at": "2030-01-15T09:10:00Z", "time_zone": zone });
    let start = api.start_with(json!({ "email": ANA, "time_zone": zone }));
    let requests = [
        (start.clone(), "2:55"),
        (reset::post(stack, "links", user.clone()), "2:55"),
        (reset::send(stack, &reset::command(command)), "2:55"),
        (reset::post(stack, "completions", user), "2:45"),
        (api.post("/v1/email-change/completions").key("change").json(change), "2:45"),
        (api.start_with(json!({ "email": ANA, "time_zone": "Mars/Olympus" })), "9:10"),
    ];
    for (number, (request, time)) in (1..).zip(requests) {
        request.await?.assert_status(202);
        let text = stack.inbox().wait_for_mail(ANA, number).await?.text;
        assert!(text.contains(time), "no {time} in {text}");
    }

    let replay = start.json(json!({ "email": ANA })).await?.assert_status(202);
    assert!(replay.is_replay());
    stack.database().advance_clock(Duration::from_mins(1)).await?;
    api.resend(&replay.string("session_token")).await?.assert_status(202);
    assert!(stack.inbox().wait_for_mail(ANA, 7).await?.text.contains("2:56"));
    Ok(())
}

#[tokio::test]
async fn an_application_mails_only_in_its_locales() -> Result<()> {
    let builder = reset::builder().app("zephyr").set("apps.zephyr.mail.locales", "DE, pt_br");
    let stack = &builder.set("apps.zephyr.mail.default_locale", "de").start().await?;
    let (default, zephyr) = (stack.api(), &stack.api_of("zephyr").await?);
    let wishes =
        [(default, "fr", "fr"), (zephyr, "fr", "de"), (zephyr, "en", "de"), (zephyr, "pt-PT", "pt-BR")];
    for (number, (api, wish, language)) in (1..).zip(wishes) {
        api.start_with(json!({ "email": ANA, "locale": wish })).await?.assert_status(202);
        let html = stack.inbox().wait_for_mail(ANA, number).await?.html;
        assert!(html.contains(&format!("lang=\"{language}\"")), "{wish}: {}", &html[..200]);
    }
    Ok(())
}

#[tokio::test]
async fn a_resend_can_change_the_language_of_the_signup() -> Result<()> {
    let stack = &reset::builder().start().await?;
    let api = stack.api();
    let session = api.start_with(json!({ "email": ANA, "locale": "fr" })).await?.string("session_token");
    stack.inbox().wait_for_mail(ANA, 1).await?;
    let bodies = [json!({ "locale": "de_CH" }), json!({}), json!({ "locale": "tlh" })];
    for (number, body) in (2..).zip(bodies) {
        stack.database().advance_clock(Duration::from_mins(2)).await?;
        let resend = api.resend(&session).header("Accept-Language", "it").json(body);
        resend.clone().await?.assert_status(202);
        let html = stack.inbox().wait_for_mail(ANA, number).await?.html;
        assert!(html.contains("lang=\"de\""), "mail {number}: {}", &html[..200]);
        let changed = resend.json(json!({ "locale": "es" })).await?.assert_status(422);
        assert_eq!(changed.string("code"), "IDEMPOTENCY_KEY_REUSED");
    }
    Ok(())
}
