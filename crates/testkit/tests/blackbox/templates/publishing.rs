//! Published versions, and the mail that they give.

use std::fs;

use anyhow::Result;
use serde_json::json;

use super::*;
use crate::reset::{ANA, api_only, assert_has, builder, command, issue, post, report, send};

#[tokio::test]
async fn publishing_is_checked_idempotent_immutable_and_all_or_none() -> Result<()> {
    let stack = api_only().start().await?;
    let v2 = new_version(&stack, "password_reset", "v2").await?;
    edit(&v2, "es/subject.txt", "Restablece", "¿Olvidaste algo? Restablece")?;
    let command = command(json!({ "template_version": "v2" }));
    send(&stack, &command).await?.assert_refused(422, "UNKNOWN_TEMPLATE_VERSION");
    assert_eq!(publish(&stack, &v2).await?, "published password_reset v2\n");
    send(&stack, &command).await?.assert_status(202);

    for file in ["manifest.toml", "layout.html", "es/subject.txt", "es/body.txt"] {
        let text = fs::read_to_string(v2.join(file))?;
        fs::write(v2.join(file), format!("\u{feff}{}", text.replace('\n', "\r\n")))?;
    }
    assert!(publish(&stack, &v2).await?.contains("already published"));

    as_publisher(&stack, "new password_reset v3 --from v2 --out v3").await?.success()?;
    let v3 = stack.folder().join("desk/v3");
    assert!(fs::read_to_string(v3.join("es/subject.txt"))?.starts_with("¿Olvidaste algo?"));
    edit(&v2, "en/subject.txt", "Reset", "Change")?;
    assert_fails(&as_publisher(&stack, "publish v3 templates/password_reset/v2").await?, "other content");
    edit(&v3, "en/body.txt", "{{ reset_url }}", "")?;
    assert_fails(&as_publisher(&stack, "publish v3").await?, "v3/en/body.txt: the body must show");

    let listed = as_publisher(&stack, "list").await?.success()?;
    let rows: Vec<Vec<&str>> =
        listed.lines().skip(1).map(|row| row.split_whitespace().take(3).collect()).collect();
    let of = |kind| Vec::from_iter(rows.iter().filter(|row| row[0] == kind).map(|row| [row[1], row[2]]));
    assert_eq!(of("password_reset"), [["v1", "-"], ["onceword-2", "-"], ["onceword-3", "100%"], ["v2", "-"]]);
    assert_eq!(of("change_email"), [["onceword-2", "-"], ["onceword-3", "100%"]]);
    assert_eq!(of("invitation"), [["onceword-3", "100%"]]);
    assert_eq!(rows.iter().filter(|row| row[1..] == ["onceword-3", "100%"]).count(), 13);
    Ok(())
}

#[tokio::test]
async fn the_publisher_sees_no_mail_and_no_service_can_publish() -> Result<()> {
    let stack = api_only().replicas(0).start().await?;
    let publish =
        "INSERT INTO template_versions (kind, version, digest, files) VALUES ('signup', 'x', '', '{}')";
    for (role, statement) in [
        (Role::Api, publish),
        (Role::Relay, publish),
        (Role::Sender, publish),
        (Role::Publisher, "UPDATE template_versions SET files = '{}'"),
        (Role::Publisher, "DELETE FROM rollout_steps"),
        (Role::Publisher, "SELECT FROM messages"),
    ] {
        let error = stack.database().execute_as(role, statement).await.unwrap_err();
        assert!(format!("{error:#}").contains("permission denied"), "{statement}: {error:#}");
    }
    Ok(())
}

#[tokio::test]
async fn a_new_deployment_mails_the_newest_built_in_in_the_language_asked_for() -> Result<()> {
    let stack = builder().start().await?;
    for locale in ["en", "es", "pt-BR", "ar", "zh-Hant"] {
        let to = |kind| format!("{kind}.{}@example.org", locale.to_lowercase());
        let user = |kind| json!({ "user_id": to(kind), "to": to(kind), "locale": locale });
        for (kind, request) in [
            ("signup", stack.api().start_with(json!({ "email": to("signup"), "locale": locale }))),
            ("password_reset", post(&stack, "links", user("password_reset"))),
            ("password_changed", post(&stack, "completions", user("password_changed"))),
        ] {
            request.await?.assert_status(202);
            let mail = stack.inbox().wait_for_mail(&to(kind), 1).await?;
            assert!(mail.html.contains(&format!("<html lang=\"{locale}\" ")) && mail.text.contains("UTC"));
            let found = stack.api().post("/v1/messages/search").json(json!({ "email": to(kind) })).await?;
            assert_has(
                &found["messages"][0],
                json!({ "kind": kind, "template_version": "onceword-3", "render_result": "ok" }),
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn only_a_link_that_onceword_issued_is_said_to_be_the_only_one_and_a_notice_leads_to_the_site()
-> Result<()> {
    let stack = builder().set("brand.name", "Acme").start().await?;
    stack.database().freeze_clock_at("2040-03-01T12:00:03Z".parse()?).await?;
    issue(&stack, "user-1", ANA).await?.assert_status(202);
    assert!(stack.inbox().wait_for_mail(ANA, 1).await?.text.contains("only the newest link works"));

    let changes = json!({ "template_version": "onceword-2", "expires_at": "2040-03-01T12:30:00Z" });
    send(&stack, &command(changes)).await?.assert_status(202);
    let text = stack.inbox().wait_for_mail(ANA, 2).await?.text;
    assert!(text.contains("valid for 30 minutes") && !text.contains("newest"), "{text}");

    post(&stack, "completions", json!({ "user_id": "user-1", "to": ANA })).await?.assert_status(202);
    let notice = stack.inbox().wait_for_mail(ANA, 3).await?;
    assert!(notice.html.contains("href=\"https://app.example.com\"") && notice.html.contains("Go to Acme"));
    Ok(())
}

#[tokio::test]
async fn a_copy_with_one_sentence_changed_is_mailed_in_every_language() -> Result<()> {
    let stack = builder().start().await?;
    as_publisher(&stack, "new signup v2 --from onceword-3 --out v2").await?.success()?;
    fs::write(stack.folder().join("desk/v2/languages/de.toml"), "signup.title = \"Grüß dich\"")?;
    as_publisher(&stack, "publish v2").await?.success()?;
    as_publisher(&stack, "rollout signup v2 --percent 100").await?.success()?;
    for (locale, words) in [("de-AT", "Grüß dich"), ("pl", "10 minut")] {
        let email = format!("{}@example.org", locale.to_lowercase());
        stack.api().start_with(json!({ "email": email, "locale": locale })).await?.assert_status(202);
        assert!(stack.inbox().wait_for_mail(&email, 1).await?.text.contains(words), "{locale}");
    }
    Ok(())
}

#[tokio::test]
async fn a_sent_preview_is_marked_and_is_no_message() -> Result<()> {
    let stack = builder().set("reset.address_sends_per_hour", 1).start().await?;
    let words = ["templates", "preview", "password_reset:v1", "--send-to", ANA, "--locale", "pt"];
    stack.cli(&words).await?.success()?;
    stack.cli(&["templates", "compare", "password_reset:v1", "password_reset:v1"]).await?.success()?;
    let mails = stack.inbox().all().await?;
    assert_eq!((mails.len(), mails[0].to.as_str()), (1, ANA));
    assert!(
        mails[0].subject.starts_with("[Preview] Redefina") && mails[0].text.contains("token=sample-token")
    );

    report(&stack, &issue(&stack, "user-1", ANA).await?.assert_status(202)).await?;
    assert_eq!(stack.database().value::<u64>("SELECT count(*) FROM messages").await?, 1);
    Ok(())
}
