//! `stats`, the overview's tables and the troubles, held against workloads that are known.

use onceword_testkit::fake_provider::{SmtpAnswers, SmtpHabits};

use super::*;
use crate::console::user;

/// The text of a table's body, with a space between cells.
fn table(page: &str, id: &str) -> String {
    let table = page.split(&format!("<table id=\"{id}\"")).nth(1).unwrap_or_default();
    let body = table.split("<tbody>").nth(1).unwrap_or_default().split("</tbody>").next().unwrap_or_default();
    let texts = body.split('<').map(|piece| piece.rsplit('>').next().unwrap_or_default().trim());
    Vec::from_iter(texts.filter(|text| !text.is_empty())).join(" ")
}

#[tokio::test]
async fn stats_and_the_overview_equal_a_known_workload() -> Result<()> {
    let smtp = FakeProvider::start(ProviderKind::Smtp).await;
    let hosted = start(ProviderKind::Postmark, |builder| {
        builder.provider("relay", &smtp).set("providers.main.avoid_mailboxes", "yahoo").app("zephyr")
    })
    .await?;
    let (stack, database) = (&hosted.stack, hosted.stack.database());
    database.freeze_clock().await?;
    let mut signups = Vec::new();
    for to in ["a@gmail.com", "b@gmail.com", "c@googlemail.com", "d@outlook.com"] {
        signups.push(hosted.signup(to).await?);
    }
    for (signup, feedback) in signups[2..].iter().zip([Feedback::Delivered, Feedback::SoftBounce]) {
        hosted.report(&hosted.sent(&signup.message).await?, feedback).await?;
    }
    for (signup, seconds) in signups.iter().zip([10, 15, 75]) {
        database.advance_clock(Duration::from_secs(seconds)).await?;
        hosted.verify(signup).await?;
    }
    let answer: SmtpAnswers = |line| line.contains("<gone@").then(|| "550 5.1.1 No such user".into());
    smtp.set_smtp_habits(SmtpHabits { answer: Some(answer), ..Default::default() });
    hosted.signup("gone@yahoo.com").await?;
    hosted.reset("e@example.org").await?;
    stack.api_of("zephyr").await?.start("f@yahoo.com").await?.assert_status(202);
    stack.wait_until_settled().await?;

    let row = |by: &str, name: &str, [sent, delivered, bounced, used]: [u32; 4]| {
        let median = (used > 0).then_some(25.0);
        json!({ by: name, "sent": sent, "delivered": delivered, "bounced": bounced, "used": used, "median_seconds_to_use": median })
    };
    let by_mailbox = [
        ("gmail", [3, 1, 0, 3]),
        ("microsoft", [1, 0, 1, 0]),
        ("other", [1, 0, 0, 0]),
        ("yahoo", [1, 0, 1, 0]),
    ];
    for (by, rows) in [
        ("mailbox", &by_mailbox[..]),
        ("provider", &[("main", [5, 1, 1, 3]), ("relay", [1, 0, 1, 0])]),
        ("kind", &[("signup", [5, 1, 2, 3]), ("password_reset", [1, 0, 0, 0])]),
    ] {
        let expected = Value::from_iter(rows.iter().map(|(name, figures)| row(by, name, *figures)));
        assert_eq!(hosted.json_of(&["stats", "--by", by]).await?, expected);
    }
    assert_eq!(
        hosted.json_of(&["stats", "--app", "zephyr"]).await?,
        json!([row("mailbox", "yahoo", [1, 0, 0, 0])])
    );
    assert_says(&stack.cli(&["stats"]).await?.success()?, &["gmail", "25 s"]);

    stack.add(Service::Console).await?;
    let support = user(stack, "support", "support", &[]).await?;
    let counted = async || {
        Ok(Some(support.get("/overview").await?.text).filter(|page| !page.contains("still counting")))
    };
    let page = wait_for("the count", counted).await?;
    assert_eq!(
        table(&page, "mailboxes"),
        "gmail 3 1 0 3 (100%) 30 seconds microsoft 1 0 1 0 (0%) – other 1 0 0 0 (0%) – yahoo 1 0 1 0 (0%) –"
    );
    assert_eq!(table(&page, "ways"), "main 5 1 1 3 (60%) 30 seconds relay 1 not known 1 0 (0%) –");
    assert_says(&page, &["Bounced <b>2</b>", "Never sent <b>0</b>"]);

    database.advance_clock(MINUTE * 60 * 25).await?;
    assert_eq!(hosted.json_of(&["stats"]).await?, json!([]));
    Ok(())
}

/// Stores so many mails of this moment, which `main` has taken.
async fn fill(stack: &Stack, count: u32, mailbox: &str, state: &str) -> Result<()> {
    let insert = format!(
        "INSERT INTO messages (id, kind, policy_version, template_version, sender_domain, recipient_hash, is_resend,
            created_at, expires_at, state, provider, mailbox)
         SELECT md5(random()::text)::uuid, 'sign_in', '', 'v1', '', '', false, onceword_now(), onceword_now(), '{state}',
            'main', '{mailbox}'
         FROM generate_series(1, {count})"
    );
    stack.database().execute(&insert).await
}

#[tokio::test]
async fn a_provider_that_stops_reporting_deliveries_raises_the_alert_and_fails_doctor() -> Result<()> {
    let hosted = start(ProviderKind::Postmark, |builder| builder.replicas_of(Service::Relay, 2)).await?;
    let (stack, database) = (&hosted.stack, hosted.stack.database());
    let prometheus = crate::observability::start_prometheus(stack).await?;
    for (count, state) in [(300, "delivered"), (450, "accepted")] {
        fill(stack, count, "other", state).await?;
        database.advance_clock(MINUTE * 10).await?;
    }
    prometheus
        .wait_for(r#"ALERTS{alertname="OncewordMailNotArriving", provider="main", mailbox="all"}"#)
        .await?;
    hosted.doctor_finds("arrival", "failed", &["through provider main is delivered far less"]).await?;
    prometheus.wait_for(r#"sum(onceword_arrivals_total{outcome="sent"}) == 750"#).await.map(drop)
}

#[tokio::test]
async fn explain_and_the_console_tell_of_a_host_in_trouble_also_after_it_has_ended() -> Result<()> {
    let hosted = start(ProviderKind::Postmark, |builder| builder).await?;
    let (stack, database) = (&hosted.stack, hosted.stack.database());
    stack.add(Service::Console).await?;
    let support = user(stack, "support", "support", &[]).await?;
    database.freeze_clock().await?;
    let minute = async |at_microsoft| {
        fill(stack, 100, "gmail", "delivered").await?;
        fill(stack, 60, "microsoft", at_microsoft).await?;
        stack.wait_until_settled().await?;
        database.advance_clock(MINUTE * 7).await
    };
    hosted.signup("before@outlook.com").await?;
    minute("delivered").await?;
    hosted.signup("during@outlook.com").await?;
    hosted.signup("during@gmail.com").await?;
    minute("accepted").await?;

    hosted
        .explains("Outlook.com", "mailbox_trouble", &["to microsoft mailboxes through provider main"])
        .await?;
    hosted
        .explains("during@outlook.com", "mailbox_trouble", &["trouble reaching your mail provider"])
        .await?;
    hosted.explains("gmail", "no_known_trouble", &[]).await?;
    for untroubled in ["before@outlook.com", "during@gmail.com"] {
        hosted.explains(untroubled, "accepted", &[]).await?;
    }
    assert_says(
        &support.get("/overview").await?.text,
        &["Some mail is not arriving", "to microsoft mailboxes"],
    );
    assert_says(&support.find("hotmail.com").await?.text, &["verdict bad", "Mailbox trouble"]);

    minute("delivered").await?;
    hosted.explains("outlook.com", "no_known_trouble", &[]).await?;
    hosted.explains("during@outlook.com", "mailbox_trouble", &["was delivered far less"]).await
}
