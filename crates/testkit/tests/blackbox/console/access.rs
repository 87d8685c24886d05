//! Sign-in, forged requests, roles and the log.

use std::time::Duration;

use onceword_contracts::Feedback;

use super::*;

/// Each route's method and pattern, from the router itself.
fn routes() -> Vec<(&'static str, &'static str)> {
    let lines = include_str!("../../../../console/src/routes.rs").lines();
    let route = |line: &'static str| {
        let (pattern, rest) = line.trim().strip_prefix(".route(\"")?.split_once("\", ")?;
        Some((rest.split('(').next()?, pattern))
    };
    let routes = Vec::from_iter(lines.filter_map(route));
    assert!(routes.len() > 25, "{routes:?}");
    routes
}

fn needs_sign_in((_, pattern): &(&str, &str)) -> bool {
    !["/sign-in", "/oidc/start", "/oidc/callback"].contains(pattern)
}

fn path(pattern: &str, draft: &str) -> String {
    pattern.replace("/templates/{app}/{kind}/{version}", RESET_MAIL).replace("/drafts/{draft}", draft)
}

/// With every field that any action needs.
async fn ask(user: &ConsoleUser, method: &str, path: &str, headers: &[(&str, &str)]) -> Result<Answer> {
    let fields =
        [("subject", ANA), ("app", "default"), ("name", "mine"), ("percent", "5"), ("action", "add-file")];
    if method == "get" {
        user.get(&format!("{path}?app=default")).await
    } else {
        user.post_with(path, &fields, headers).await
    }
}

async fn log_entries(stack: &Stack) -> Result<u32> {
    stack.database().value("SELECT count(*) FROM console_log").await
}

#[tokio::test]
async fn no_page_or_action_is_open_without_sign_in_or_to_a_forged_request() -> Result<()> {
    let Hosted { stack, fake: _fake } = &start(|builder| builder).await?;
    let admin = user(stack, "admin", "support,editor", &[]).await?;
    let draft = copy(&admin, RESET_MAIL, "draft").await?;
    let signed_out = user(stack, "gone", "support,editor", &[]).await?;
    signed_out.post("/sign-out", &[]).await?.assert_status(303);
    let revoked = user(stack, "revoked", "support,editor", &[]).await?;
    stack.cli(&["console", "keys", "revoke", "Revoked@Example.com"]).await?.success()?;
    let expired = user(stack, "expired", "support,editor", &["--expires-in", "1h"]).await?;
    stack.database().advance_clock(Duration::from_hours(1)).await?;
    let stranger = ConsoleUser::stranger(&stack.replica(Service::Console).url());
    let mut with_anothers_token = admin.clone();
    with_anothers_token.form_token = revoked.form_token.clone();

    let entries = log_entries(stack).await?;
    for (method, pattern) in
        routes().into_iter().filter(needs_sign_in).chain([("get", "/nothing"), ("get", "/static/../log")])
    {
        let path = path(pattern, &draft);
        for outsider in [&stranger, &signed_out, &revoked, &expired] {
            assert_eq!(destination(ask(outsider, method, &path, &[]).await?), "/sign-in", "{method} {path}");
        }
        if method == "post" {
            ask(&with_anothers_token, method, &path, &[]).await?.assert_status(403);
            ask(&admin, method, &path, &[("Sec-Fetch-Site", "same-site")]).await?.assert_status(403);
            ask(&admin, method, &path, &[("Origin", "http://127.0.0.1:1")]).await?.assert_status(403);
        }
    }
    assert_eq!(log_entries(stack).await?, entries, "nothing was done");
    stranger
        .post_with("/sign-in", &[("key", "owc_")], &[("Sec-Fetch-Site", "cross-site")])
        .await?
        .assert_status(403);
    stranger.post("/sign-in", &[("key", stack.api_key())]).await?.assert_status(401);

    let key = stack.create_console_key("late@example.com", "editor", &[]).await?;
    for (next, leads_to) in
        [(&*draft, &*draft), ("//example.net", "/"), ("/\\example.net", "/"), ("https://example.net", "/")]
    {
        assert_eq!(destination(stranger.post("/sign-in", &[("key", &key), ("next", next)]).await?), leads_to);
    }

    admin.get(&draft).await?.assert_status(200);
    stack.database().advance_clock(Duration::from_hours(7)).await?;
    assert_eq!(destination(admin.get(&draft).await?), "/sign-in", "a session lasts eight hours");
    Ok(())
}

#[tokio::test]
async fn a_role_opens_only_its_own_area_in_its_own_applications() -> Result<()> {
    let hosted = start(|builder| builder).await?;
    let stack = &hosted.stack;
    let mail = hosted.sent(&hosted.reset(ANA).await?).await?;
    hosted.report(&mail, Feedback::HardBounce).await?;
    let (support, editor) =
        (user(stack, "support", "support", &[]).await?, user(stack, "editor", "editor", &[]).await?);
    let outsider = user(stack, "outsider", "support,editor", &["--apps", "zephyr"]).await?;
    let draft = copy(&editor, RESET_MAIL, "draft").await?;

    for (method, pattern) in routes().into_iter().filter(needs_sign_in) {
        let (path, area) = (path(pattern, &draft), pattern.split('/').nth(1).context("no area")?);
        let lacking = match area {
            "find" => &editor,
            "templates" | "drafts" => &support,
            "" | "sign-out" | "log" | "overview" => continue,
            _ => panic!("say which role {pattern} needs"),
        };
        assert_eq!(ask(lacking, method, &path, &[]).await?.status, 403, "{method} {path}");
        if pattern != "/find" {
            assert_eq!(ask(&outsider, method, &path, &[]).await?.status, 404, "{method} {path}");
        }
    }
    outsider.get("/overview?app=default").await?.assert_status(404);
    for subject in [ANA, &mail.attempt.message_id.to_string()] {
        assert_says(&outsider.find(subject).await?.text, &["Never requested"]);
        assert_says(&support.find(subject).await?.text, &["Bounced", "Lift the suppression"]);
    }

    let shows = async |reader: &ConsoleUser| {
        let log = reader.get("/log").await?.text;
        anyhow::Ok(
            ["support@example.com</b> searched", "editor@example.com</b> began"]
                .map(|entry| log.contains(entry)),
        )
    };
    assert_eq!(
        [shows(&support).await?, shows(&editor).await?, shows(&outsider).await?],
        [[true, false], [false, true], [false; 2]]
    );
    for tampering in ["UPDATE console_log SET person = ''", "TRUNCATE console_log"] {
        assert!(stack.database().execute(tampering).await.is_err(), "{tampering}");
    }
    Ok(())
}

#[tokio::test]
async fn a_search_that_cannot_be_logged_shows_nothing() -> Result<()> {
    let hosted = start(|builder| builder).await?;
    hosted.sent(&hosted.reset(ANA).await?).await?;
    let support = user(&hosted.stack, "support", "support", &[]).await?;
    hosted.stack.database().execute("REVOKE INSERT ON console_log FROM onceword_console").await?;
    let page = support.find(ANA).await?.assert_status(503);
    assert!(page.text.contains("The database refused") && !page.text.contains("Timeline"));
    Ok(())
}

#[tokio::test]
async fn the_log_holds_no_callers_id_and_retention_deletes_it_after_a_year() -> Result<()> {
    let stack = &start(|builder| builder).await?.stack;
    let command =
        crate::reset::command(serde_json::json!({ "command_id": "for-42", "correlation_id": "user-42" }));
    let message_id = crate::reset::send(stack, &command).await?.assert_status(202).string("message_id");
    let refused =
        crate::reset::command(serde_json::json!({ "command_id": "also-42", "from": "a@example.net" }));
    crate::reset::send(stack, &refused).await?.assert_status(403);
    let support = user(stack, "sam", "support", &[]).await?;
    for subject in ["for-42", "user-42", "also-42"] {
        assert_says(&support.find(subject).await?.text, &[subject]);
    }
    let log: String = stack.database().value("SELECT string_agg(detail, ', ') FROM console_log").await?;
    assert!(log.contains(&message_id) && !log.replace(&message_id, "").contains("-42"), "{log}");

    stack.database().advance_clock(std::time::Duration::from_hours(366 * 24)).await?;
    stack.replica(Service::Relay).restart().await?;
    onceword_testkit::wait_until("retention", async || Ok(log_entries(stack).await? == 0)).await
}
