//! What callers really send, and what of it reaches the mail.

use anyhow::Result;
use serde_json::json;

use super::*;

async fn mail_for(stack: &Stack, changes: Value) -> Result<(Mail, Value)> {
    let earlier = stack.inbox().mails_to(ANA).await?.len();
    let queued = send(stack, &command(changes)).await?.assert_status(202);
    Ok((stack.inbox().wait_for_mail(ANA, earlier + 1).await?, report(stack, &queued).await?))
}

fn without_quota() -> StackBuilder {
    builder().set("reset.address_sends_per_hour", 100)
}

#[tokio::test]
async fn any_valid_link_arrives_unchanged_in_both_bodies() -> Result<()> {
    let stack = without_quota().start().await?;
    for link in [
        "https://app.example.com",
        "https://APP.example.com:443/a/../r%2fx?t=a+b==#/step/2",
        "https://app.example.com/r?a=1&copy=2&amp;b='3'",
        "https://app.example.com/redefinição/{{code}}?t=%E2%9C%93.",
        &format!("https://app.example.com/r?t={}", "aB3-".repeat(450)),
    ] {
        let (mail, _) = mail_for(&stack, json!({ "reset_url": link })).await?;
        assert!(mail.text.lines().any(|line| line == link), "{link} in {}", mail.text);
        let href = format!("href=\"{}\"", link.replace('&', "&amp;").replace('\'', "&#39;"));
        assert!(mail.html.contains(&href), "{href} in {}", mail.html);
    }
    Ok(())
}

#[tokio::test]
async fn markup_template_syntax_and_line_breaks_stay_text_or_are_refused_by_name() -> Result<()> {
    let stack = builder().start().await?;
    let name = "<b>Zoë</b> & {{ 7 * 7 }}";
    let changes =
        json!({ "to": r#""Lima, <i>{{ Ana }}</i>" <ana@example.org>"#, "variables": { "name": name } });
    let (mail, _) = mail_for(&stack, changes).await?;
    assert!(mail.text.contains("Hello, <b>Zoë</b> & {{ 7 * 7 }}."), "{}", mail.text);
    assert!(mail.html.contains("Hello, &lt;b&gt;Zoë&lt;/b&gt; &amp; {{ 7 * 7 }}."), "{}", mail.html);
    assert_has(&mail.raw, json!({ "To": [{ "Name": "Lima, <i>{{ Ana }}</i>", "Address": ANA }], "Bcc": [] }));

    for field in ["to", "from"] {
        let command = command(json!({ field: "Ana\r\nBcc: x@example.net <ana@example.com>" }));
        let refused = send(&stack, &command).await?.assert_refused(400, "INVALID_ADDRESS");
        assert!(refused.string("detail").contains("line break"), "{}", refused.text);
        assert_has(&audit_row(&stack, &refused).await?, json!({ "field": field }));
    }
    let two_lines = command(json!({ "variables": { "name": "Ana\r\n\r\nCall this number" } }));
    let refused = send(&stack, &two_lines).await?.assert_refused(400, "INVALID_FIELD");
    assert_has(&audit_row(&stack, &refused).await?, json!({ "field": "variables.name" }));
    Ok(())
}

#[tokio::test]
async fn subject_and_both_bodies_come_in_one_fitting_language() -> Result<()> {
    let stack =
        without_quota().set("mail.default_locale", "es").set("signup.resend_cooldown", "1s").start().await?;
    let is_all_in = |mail: &Mail, word: &str| {
        [&mail.subject, &mail.text, &mail.html].iter().all(|part| part.contains(word))
    };
    for (locale, word) in [
        (json!("pt-PT"), "senha"),
        (json!("pt_br"), "senha"),
        (json!("EN-gb"), "password"),
        (json!("xx"), "contraseña"),
        (json!(null), "contraseña"),
    ] {
        let (mail, report) = mail_for(&stack, json!({ "locale": locale })).await?;
        assert!(is_all_in(&mail, word), "{locale}: {mail:?}");
        assert_has(&report, json!({ "template_version": "v1", "render_result": "ok" }));
    }

    issue(&stack, "user-1", "bia@example.org").header("Accept-Language", "xx, en;q=0.3, pt;q=0.8").await?;
    assert!(is_all_in(&stack.inbox().wait_for_mail("bia@example.org", 1).await?, "senha"));

    let started = stack.api().start_with(json!({ "email": "caio@example.org", "locale": "pt-PT" })).await?;
    stack.inbox().wait_for_mail("caio@example.org", 1).await?;
    stack.database().advance_clock(std::time::Duration::from_secs(1)).await?;
    stack
        .api()
        .resend(&started.string("session_token"))
        .header("Accept-Language", "en")
        .await?
        .assert_status(202);
    let resent = stack.inbox().wait_for_mail("caio@example.org", 2).await?;
    assert!(
        resent.html.contains("lang=\"pt-PT\"")
            && resent.subject.contains("código")
            && resent.text.contains("código")
    );
    Ok(())
}

#[tokio::test]
async fn every_spelling_of_an_instant_is_that_instant_or_is_refused_by_name() -> Result<()> {
    let stack = api_only().set("reset.address_sends_per_hour", 100).start().await?;
    stack.database().freeze_clock_at("2040-03-01T12:00:00Z".parse()?).await?;
    for (typed, meant) in [
        ("2040-03-01T18:15:00+05:45", "2040-03-01T12:30:00Z"),
        ("2040-03-02T02:30:00+14:00", "2040-03-01T12:30:00Z"),
        ("2040-03-01T12:30:00-00:00", "2040-03-01T12:30:00Z"),
        ("2040-03-01t12:30:00z", "2040-03-01T12:30:00Z"),
        ("2040-03-01 12:30:00.5Z", "2040-03-01T12:30:00.500Z"),
        (" 2040-03-01T12:30:00.1234567891Z\r\n", "2040-03-01T12:30:00.123456Z"),
    ] {
        let queued = send(&stack, &command(json!({ "expires_at": typed }))).await?.assert_status(202);
        assert_eq!(report(&stack, &queued).await?["expires_at"], meant, "{typed}");
    }
    for typed in [json!("2040-03-01T12:30:00"), json!("01/03/2040 12:30"), json!("2040-03-01"), json!(1800)] {
        let refused = send(&stack, &command(json!({ "expires_at": typed })))
            .await?
            .assert_refused(400, "INVALID_FIELD");
        assert_has(&audit_row(&stack, &refused).await?, json!({ "field": "expires_at" }));
    }
    Ok(())
}

#[tokio::test]
async fn a_request_saved_on_windows_is_the_same_command() -> Result<()> {
    let stack = api_only().start().await?;
    let command = command(json!({ "to": "João <joao@example.org>", "variables": { "name": "João" } }));
    let clean = send(&stack, &command).await?.assert_status(202);
    let saved = format!("\u{feff}{command:#}\n").replace('\n', "\r\n");
    for body in [saved, command.to_string().replace('ã', "\\u00e3")] {
        let replay = send(&stack, &command).body(body).await?.assert_status(202);
        assert!(replay.is_replay() && replay.body == clean.body);
    }

    let latin_1: Vec<u8> = command.to_string().chars().map(|c| c as u8).collect();
    let refused = send(&stack, &command).body(latin_1).await?.assert_refused(400, "MALFORMED_JSON");
    assert!(refused.string("detail").contains("UTF-8"), "{}", refused.text);
    Ok(())
}
