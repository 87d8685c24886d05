//! The overview's figures, held against a workload that is known.

use std::collections::BTreeMap;
use std::time::Duration;

use onceword_contracts::Feedback;
use onceword_testkit::{code_in, wait_until};
use serde_json::json;

use super::*;
use crate::reset;

/// Each legend's total by its name, and the four headline figures by theirs.
async fn figures(user: &ConsoleUser, query: &str) -> Result<BTreeMap<String, String>> {
    let page = user.get(&format!("/overview?{query}")).await?.assert_status(200).text;
    let legends = page.split("class=\"swatch").skip(1).filter_map(|rest| {
        let (name, rest) = rest.split_once("</span>")?.1.split_once(" <b>")?;
        Some((name, rest.split('<').next()?))
    });
    let headlines = page
        .split("data-figure=\"")
        .skip(1)
        .filter_map(|rest| Some((rest.split('"').next()?, rest.split_once('>')?.1.split('<').next()?)));
    Ok(legends.chain(headlines).map(|(name, total)| (name.to_owned(), total.to_owned())).collect())
}

async fn shows(user: &ConsoleUser, query: &str, expected: &[(&str, &str)]) -> Result<()> {
    let mut last = BTreeMap::new();
    let holds = async || {
        last = figures(user, query).await?;
        Ok(expected.iter().all(|(name, total)| last.get(*name).is_some_and(|shown| shown == total)))
    };
    let waited = wait_until("the figures", holds).await;
    waited.with_context(|| format!("expected {expected:?} for {query:?}, and saw {last:?}"))
}

#[tokio::test]
async fn the_figures_equal_the_workload_and_outlast_the_signups_rows() -> Result<()> {
    let hosted = start(|builder| builder.set("signup.resend_cooldown", "0s")).await?;
    let (stack, api, database) = (&hosted.stack, hosted.stack.api(), hosted.stack.database());
    let user = user(stack, "support", "support", &[]).await?;
    // With the clock stopped, a mail takes only the time that the test lets pass.
    database.freeze_clock().await?;
    for (number, feedback) in
        [Feedback::Delivered, Feedback::Delivered, Feedback::HardBounce, Feedback::Complaint]
            .into_iter()
            .enumerate()
    {
        let address = format!("{number}@example.org");
        let signup = hosted.signup(&address).await?;
        hosted.report(&hosted.sent(&signup.message).await?, feedback).await?;
        if number == 1 {
            api.resend(&signup.session).await?.assert_status(202);
            stack.wait_until_settled().await?;
        }
        if number < 2 {
            let newest = hosted.fake.received_by(&address).pop().context("no mail")?;
            api.confirm(&signup.session, &code_in(&newest.text)?).await?.assert_status(200);
        }
    }
    assert_eq!(hosted.outcome(&hosted.signup("2@example.org").await?.message).await?, "suppressed");
    stack.api_of("zephyr").await?.start(ANA).await?.assert_status(202);
    reset::send(stack, &reset::command(json!({ "from": "it@example.net" }))).await?.assert_status(403);
    for _ in 0..2 {
        api.start("no address").await?.assert_status(400);
    }
    stack.wait_until_settled().await?;

    let sender = stack.replica(Service::Sender);
    sender.stop().await?;
    let command =
        reset::send(stack, &reset::command(json!({ "template_version": "v1" }))).await?.assert_status(202);
    database.advance_clock(Duration::from_secs(45)).await?;
    assert_says(
        &user.get("/overview").await?.text,
        &["Mail is not leaving", "One mail has waited for 45 seconds"],
    );
    shows(&user, "", &[("requested", "8"), ("sent", "6")]).await?;
    wait_until("the backlog", async || Ok(figures(&user, "").await?.contains_key("Most waiting"))).await?;
    sender.start().await?;
    hosted.sent(&command.string("message_id")).await?;

    let whole = [
        ("Requested", "8"),
        ("Sent", "7"),
        ("Delivered", "3"),
        ("Verified", "2"),
        ("Within 1 s", "6"),
        ("1 to 10 s", "0"),
        ("10 to 60 s", "1"),
        ("Later", "0"),
        ("Resent codes", "1"),
        ("Verified after a resend", "1"),
        ("Never sent", "1"),
        ("Bounced", "1"),
        ("Marked as spam", "1"),
        ("Identity", "1"),
        ("Request", "2"),
        ("main", "7"),
    ];
    shows(&user, "", &whole).await?;
    assert!(figures(&user, "").await?.contains_key("Most waiting"));
    assert_says(&user.get("/overview").await?.text, &["Mail is leaving", "Working"]);
    shows(&user, "app=zephyr", &[("requested", "1"), ("verified", "0")]).await?;
    shows(&user, "kind=password_reset", &[("requested", "1"), ("sent", "1")]).await?;
    shows(&user, "app=default&version=v1", &[("requested", "1")]).await?;

    // The console is off while retention takes the signups. What it had seen of them stays.
    let console = stack.replica(Service::Console);
    console.stop().await?;
    database.advance_clock(Duration::from_hours(30)).await?;
    database.execute("DELETE FROM signups").await?;
    console.start().await?;
    let user = super::user(stack, "support", "support", &[]).await?;
    let is_recounted = "SELECT bool_and(codes_pending = 0) FROM mail_counts";
    wait_until("the next count", async || database.value(is_recounted).await).await?;
    shows(&user, "range=week", &whole).await?;
    assert_says(&user.get("/overview?range=month").await?.text, &["For 5 codes it is not known"]);
    shows(&user, "range=day", &[("requested", "0")]).await?;
    shows(&user, "range=week&app=zephyr", &[("verified", "Not known")]).await
}

#[tokio::test]
async fn more_mail_than_one_read_takes_is_counted_once_and_delivery_without_a_webhook_is_not_known()
-> Result<()> {
    let stack = Stack::builder().replicas(0).start().await?;
    // Many share one instant, as the mail of a batch does.
    let fill = "
        INSERT INTO messages (id, kind, policy_version, template_version, sender_domain, recipient_hash, is_resend,
            created_at, expires_at, state)
        SELECT md5(random()::text)::uuid, 'password_reset', '', 'v1', '', '', false,
            date_trunc('hour', now()) - interval '2 hours' + n % 3 * interval '1 s', now(), 'accepted'
        FROM generate_series(1, 9001) n";
    stack.database().execute(fill).await?;
    stack.add(Service::Console).await?;
    let user = user(&stack, "editor", "editor", &[]).await?;
    shows(&user, "", &[("requested", "9,001"), ("sent", "9,001"), ("delivered", "Not known")]).await
}
