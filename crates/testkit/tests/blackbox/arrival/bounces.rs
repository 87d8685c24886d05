//! Reports that come back as mail. The files in `reports/` were written after each server's documented form.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use onceword_testkit::{CliOutput, Postfix, Scratch, tls, variable};

use super::*;

const SECRET: &str = "the-tests-own-secret";
const EXIM: &str = include_str!("reports/exim.eml");
const PLAIN: &str = include_str!("reports/plain.eml");
const COMPLAINT: &str = include_str!("reports/complaint.eml");

impl Hosted {
    /// Mails the address. Gives the message's id, and `report` as it would be written about that mail.
    async fn report_on(&self, to: &str, report: &str) -> Result<(String, String)> {
        let id = self.signup(to).await?.message;
        let attempt = self.sent(&id).await?.attempt;
        Ok((id, report.replace("{TO}", to).replace("{ID}", &format!("{attempt}@example.com"))))
    }

    async fn read_bounce(&self, mail: &str, settings: &[(&str, &str)]) -> Result<CliOutput> {
        let file = self.stack.folder().join("returned.eml");
        fs::write(&file, mail)?;
        let mut command = self.stack.cli_command().await?;
        command.envs(settings.iter().map(|(setting, value)| (variable(setting), value)));
        CliOutput::of(command.args(["bounces", "read"]).stdin(fs::File::open(file)?)).await
    }

    /// The message's state and reason, and whether the address is suppressed.
    async fn result(&self, id: &str, to: &str) -> Result<Value> {
        Ok(json!([
            state_and_reason(&self.message(id).await?),
            self.search(to).await?["suppression"].is_object()
        ]))
    }
}

#[tokio::test]
async fn postfix_bounces_a_mail_that_it_took_and_its_alias_brings_the_news() -> Result<()> {
    let folder = Scratch::new()?;
    let [script, copy] = ["read-bounce", "copy.eml"].map(|name| folder.path().join(name));
    let alias = format!("alias_maps = inline:{{ {{ bounces = \"|{}\" }} }}", script.display());
    let own_domain = ["mydestination = returns.example.com", "local_transport = local", "biff = no", &alias];
    let postfix =
        Postfix::start("PLAIN", &[&own_domain[..], &["smtpd_reject_unlisted_recipient = no"]].concat())
            .await?;
    let table = [
        ("kind", "smtp"),
        ("url", &format!("smtp://{}", postfix.address())),
        ("ca_cert", tls::CA),
        ("username", Postfix::USERNAME),
        ("password", Postfix::PASSWORD),
        ("return_path", "bounces@returns.example.com"),
    ];
    let builder = Stack::builder().without_mailpit().set("events.enabled", true);
    let builder = table
        .iter()
        .fold(builder, |builder, (key, value)| builder.set(&format!("providers.main.{key}"), value));
    let hosted =
        Hosted { stack: builder.start().await?, fake: FakeProvider::start(ProviderKind::Smtp).await };
    let command = hosted.stack.cli_command().await?.into_std();
    let needed = command.get_envs().filter(|(name, _)| !name.to_string_lossy().contains("PROVIDERS"));
    let variables =
        String::from_iter(needed.map(|(name, value)| format!("{name:?}={:?} ", value.unwrap_or_default())));
    let onceword = command.get_program();
    fs::write(&script, format!("#!/bin/sh\ntee {copy:?} | env {variables} {onceword:?} bounces read\n"))?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;

    let signup = hosted.signup("nobody@example.org").await?;
    let bounced = hosted.message_when(&signup.message, |message| message["state"] == "bounced").await;
    let bounced = bounced.map_err(|error| error.context(postfix.log().unwrap_or_default()))?;
    assert_eq!(
        hosted.result(&signup.message, "nobody@example.org").await?,
        json!([["bounced", "hard_bounce"], true])
    );
    assert_eq!(hosted.delivery(&signup).await?, "failed");
    hosted.explains("nobody@example.org", "bounced", &["provider_code 550 5.1.1", "does not exist"]).await?;
    let key = hosted.stack.create_api_key("feed", "events").await?;
    let feed = hosted.stack.api().with_key(&key).get("/v1/events").await?.assert_status(200);
    assert_says(&feed.text, &["message.bounced"]);
    let queue_id = bounced["attempts"][0]["provider_message_id"].as_str().unwrap_or("none");
    assert_says(&postfix.log()?, &[&format!("{queue_id}: from=<bounces@returns.example.com>")]);
    assert!(!fs::read_to_string(copy)?.contains("quoted-printable"), "the bounce quotes the code");
    Ok(())
}

#[tokio::test]
async fn each_kind_of_report_is_read_and_only_a_missing_mailbox_or_a_complaint_suppresses() -> Result<()> {
    let hosted = start(ProviderKind::Smtp, |builder| builder).await?;
    let failed = |status: &str, words: &str| {
        PLAIN
            .replace("{FIELDS}", &format!("Action: failed\nStatus: {status}\nDiagnostic-Code: smtp; {words}"))
    };
    let [hard, soft] =
        [json!([["bounced", "hard_bounce"], true]), json!([["bounced", "soft_bounce"], false])];
    let unchanged = json!([["accepted", null], false]);
    let reports = [
        (EXIM.to_owned(), &hard),
        (include_str!("reports/exchange.eml").replace('\n', "\r\n"), &hard),
        (include_str!("reports/gmail.eml").into(), &hard),
        (PLAIN.replace("{FIELDS}", "Action: Failed (for good)\nStatus: 5.1.1 (no mailbox)"), &hard),
        (failed("5.0.0", "554 delivery error: dd This user doesn't have a yahoo.com account"), &hard),
        (failed("5.2.2", "552 5.2.2 Mailbox full"), &soft),
        (failed("5.7.1", "550 5.7.1 Our system takes this for spam"), &soft),
        (failed("5.1.0", "550 5.1.0 Sender address rejected: user unknown"), &soft),
        (failed("5.7.24", "550 5.7.24 Recipient address rejected: SPF error: Invalid IP4 address"), &soft),
        (failed("5.0.0", "550 No, thank you"), &soft),
        (failed("4.4.1", "connection timed out"), &soft),
        (PLAIN.replace("{FIELDS}", "Action: delayed\nStatus: 4.1.1"), &unchanged),
        (PLAIN.replace("{FIELDS}", "Action: delivered\nStatus: 2.0.0"), &json!([["delivered", null], false])),
        (COMPLAINT.replace("{FIELDS}", "Feedback-Type: abuse"), &json!([["complained", "complaint"], true])),
        (COMPLAINT.replace("{FIELDS}", "Feedback-Type: not-spam"), &unchanged),
        (EXIM.replace("{TO}", "another@example.org"), &unchanged),
        (EXIM.replace("{ID}", "0194b1c2-0000-7000-8000-000000000000-000001@example.com"), &unchanged),
        (
            "From: {TO}\nIn-Reply-To: <{ID}>\nSubject: Away\n\nAction: failed\nStatus: 5.1.1".into(),
            &unchanged,
        ),
        (String::new(), &unchanged),
        ("Content-Type: message/rfc822\n\n".repeat(100_000), &unchanged),
    ];
    for (number, (report, expected)) in reports.into_iter().enumerate() {
        let to = format!("Person{number}@example.org");
        let (id, report) = hosted.report_on(&to, &report).await?;
        assert!(!hosted.read_bounce(&report, &[]).await?.success()?.contains('@'));
        assert_eq!(&hosted.result(&id, &to).await?, expected, "{report:.2000}");
    }

    let blocked = failed("5.7.1", "550 5.7.1 Client host blocked");
    let (id, report) = hosted.report_on("ana@example.org", &blocked).await?;
    let message_id = format!("<{}@example.com>", hosted.sent(&id).await?.attempt);
    hosted.read_bounce(&report, &[]).await?.success()?;
    hosted.explains(&message_id, "bounced", &["blocklist", "nothing is wrong with your address"]).await
}

#[tokio::test]
async fn a_report_is_kept_while_the_database_is_away_and_does_not_undo_a_lift() -> Result<()> {
    let hosted = start(ProviderKind::Smtp, |builder| builder.app("zephyr")).await?;
    let to = "ana@example.org";
    hosted.stack.api_of("zephyr").await?.start(to).await?.assert_status(202);
    let attempt = wait_for("the mail", async || Ok(hosted.fake.received().pop())).await?.attempt;
    let report = EXIM.replace("{TO}", to).replace("{ID}", &format!("{attempt}@zephyr.example"));
    let closed = onceword_testkit::Port::reserve()?;
    let away = format!("postgres://nobody@{}/onceword", closed.address());
    assert_eq!(hosted.read_bounce(&report, &[("database.url", &away)]).await?.status.code(), Some(75));

    let suppressions =
        async |action| hosted.stack.cli(&["--app", "zephyr", "suppressions", action, to]).await?.success();
    assert_says(&hosted.read_bounce(&report, &[]).await?.success()?, &["bounced (hard_bounce)"]);
    assert_says(&suppressions("lift").await?, &["Lifted"]);
    assert_says(&hosted.read_bounce(&report, &[]).await?.success()?, &["Nothing changed"]);
    assert_says(&suppressions("show").await?, &["not suppressed"]);
    hosted.explains(to, "bounced", &["we have unblocked it"]).await?;
    assert_says(&suppressions("add").await?, &["withheld", "hard_bounce"]);
    hosted.explains(to, "bounced", &["does not exist"]).await
}

#[tokio::test]
async fn the_webhook_of_an_smtp_server_or_an_own_endpoint_takes_a_mail_or_json() -> Result<()> {
    for kind in [ProviderKind::Smtp, ProviderKind::Http] {
        let hosted = start(kind, |builder| builder.set("providers.main.webhook_secret", SECRET)).await?;
        let post = || hosted.stack.api().post("/v1/webhooks/main").bearer(SECRET);
        let (id, report) = hosted.report_on("ana@example.org", EXIM).await?;
        let as_mail = || post().body(report.clone()).header("Content-Type", "message/rfc822");
        as_mail().bearer("another-secret").await?.assert_refused(401, "WEBHOOK_INVALID");
        as_mail().anonymous().await?.assert_refused(401, "WEBHOOK_INVALID");
        assert_eq!(hosted.message(&id).await?["state"], "accepted");
        as_mail().await?.assert_status(200);
        let nested = post().body("Content-Type: message/rfc822\n\n".repeat(30_000));
        nested.header("Content-Type", "message/rfc822").await?.assert_status(200);
        assert_eq!(hosted.result(&id, "ana@example.org").await?, json!([["bounced", "hard_bounce"], true]));

        let (id, message_id) = hosted.report_on("bo@example.org", "<{ID}>").await?;
        for (body, named) in [
            (json!({ "id": message_id, "event": "arrived" }), "hard_bounce"),
            (json!({ "id": "42", "event": "delivered" }), "Message-ID"),
        ] {
            assert_says(&post().json(body).await?.assert_status(400).text, &[named]);
        }
        post().json(json!({ "id": message_id, "event": "delivered" })).await?.assert_status(200);
        assert_eq!(hosted.message(&id).await?["state"], "delivered");
    }
    Ok(())
}
