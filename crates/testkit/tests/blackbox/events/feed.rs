//! What the feed holds, and that a cursor neither skips nor repeats.

use std::time::Duration;

use onceword_contracts::Feedback;
use onceword_testkit::{Service, code_in, random_key, wait_until};

use super::*;
use crate::reset::{self, PAGE};

#[tokio::test]
async fn each_final_state_and_verification_is_an_event_once_with_the_callers_id() -> Result<()> {
    let hosted = start(|builder| builder.set("signup.resend_cooldown", "0s")).await?;
    let api = reader(&hosted.stack).await?;
    let started =
        api.start_with(json!({ "email": ANA, "correlation_id": "visit-1" })).await?.assert_status(202);
    let (session, first) = (started.string("session_token"), at_least(&api, 1).await?.remove(0));
    let first_mail = hosted.fake.received_by(ANA).remove(0);
    let message_id = first_mail.attempt.message_id;
    let data = json!({
        "app": "default", "message_id": message_id, "signup_id": started["signup_id"], "command_id": null,
        "kind": "signup", "reason": null, "correlation_id": "visit-1",
    });
    assert_eq!((&first["id"], &first["data"]), (&json!(format!("evt_{message_id}_accepted")), &data));

    // Reports come twice and out of order. Only news of a further state is an event.
    for feedback in [
        Feedback::Delivered,
        Feedback::Delivered,
        Feedback::SoftBounce,
        Feedback::Accepted,
        Feedback::Dropped,
    ] {
        hosted.report(&first_mail, feedback).await?;
    }
    api.resend(&session).json(json!({ "correlation_id": "press-2" })).await?.assert_status(202);
    at_least(&api, 4).await?;
    api.confirm(&session, &code_in(&hosted.fake.received_by(ANA)[1].text)?).await?.assert_status(200);
    let events = all(&api).await?;
    assert_eq!(
        types(&events),
        ["message.accepted", "message.delivered", "message.bounced", "message.accepted", "signup.verified"]
    );
    let data = |at: usize, field: &str| events[at]["data"][field].as_str();
    assert_eq!(
        [data(2, "reason"), data(3, "correlation_id"), data(4, "correlation_id")],
        ["soft_bounce", "press-2", "visit-1"].map(Some)
    );
    assert_eq!(data(4, "message_id"), data(3, "message_id"));
    Ok(())
}

#[tokio::test]
async fn every_request_that_sends_takes_a_correlation_id_under_the_rules_of_a_command_id() -> Result<()> {
    let hosted = start(|builder| builder.app("zephyr").set("apps.zephyr.events.enabled", true)).await?;
    let (api, link) = (hosted.stack.api_of("zephyr").await?, "https://zephyr.example/reset?token=1");
    let command =
        reset::command(json!({ "command_id": "c-1", "from": "it@zephyr.example", "reset_url": link }));
    let requests = [
        ("/v1/signup", json!({ "email": ANA })),
        ("/v1/password-reset/emails", command),
        ("/v1/password-reset/links", json!({ "user_id": "1", "to": ANA })),
        ("/v1/password-reset/completions", json!({ "user_id": "2", "to": ANA })),
        (
            "/v1/email-change/completions",
            json!({ "user_id": "3", "to": ANA, "new_email": "new@example.org" }),
        ),
    ];
    for (number, (path, mut body)) in requests.into_iter().enumerate() {
        let key = random_key();
        let mut with = |id: &str| {
            body["correlation_id"] = json!(id);
            api.post(path).key(&key).json(body.clone())
        };
        assert_eq!(with(ANA).await?.assert_refused(400, "INVALID_FIELD")["field"], "correlation_id");
        with(&format!("order:{number}")).await?.assert_status(202);
        assert!(with(&format!("order:{number}")).await?.is_replay());
        with("another").await?.assert_refused(422, "IDEMPOTENCY_KEY_REUSED");
        let data = &at_least(&api, number + 1).await?[number]["data"];
        assert_eq!(data["correlation_id"], format!("order:{number}"));
        assert_eq!(data["command_id"], json!((number == 1).then_some("c-1")));
    }
    Ok(())
}

#[tokio::test]
async fn an_event_that_commits_late_is_not_skipped_and_one_that_rolls_back_never_shows() -> Result<()> {
    use diesel::connection::SimpleConnection;
    let hosted = start(|builder| builder).await?;
    let (api, database) = (reader(&hosted.stack).await?, hosted.stack.database());
    let write = |name: &str| {
        format!(
            r#"INSERT INTO new_events (app, name, subject_id, data)
               VALUES ('default', '{name}', md5(random()::text)::uuid, '{{"app": "default", "kind": "of_a_newer_release"}}')"#
        )
    };
    let (mut late, abandoned) =
        (database.hold(&write("message.late")).await?, database.hold(&write("message.never")).await?);
    hosted.sent(&hosted.reset(ANA).await?).await?;
    let (events, cursor) = page(&api, "", 10).await?;
    assert_eq!(types(&events), ["message.accepted"], "an open transaction holds nothing back");

    drop(abandoned);
    late.batch_execute("COMMIT")?;
    let (events, cursor) = page(&api, &cursor, 10).await?;
    assert_eq!(types(&events), ["message.late"]);
    assert_eq!(page(&api, &cursor, 10).await?, (Vec::new(), cursor));
    Ok(())
}

#[tokio::test]
async fn readers_that_race_the_writers_all_see_the_same_events_in_the_same_order() -> Result<()> {
    const MAILS: usize = 60;
    let hosted = start(|builder| builder.replicas(2)).await?;
    let api = reader(&hosted.stack).await?;
    let follow = async |limit| {
        let (mut seen, mut cursor) = (Vec::new(), String::new());
        wait_until("every event", async || {
            let (events, next) = page(&api, &cursor, limit).await?;
            cursor = next;
            seen.extend(events);
            Ok(seen.len() >= MAILS)
        })
        .await
        .map(|()| seen)
    };
    let starts =
        onceword_testkit::at_once((0..MAILS).map(|number| api.start(&format!("{number}@example.org"))));
    let (_, one, other) = tokio::try_join!(starts, follow(7), follow(1000))?;
    let ids = std::collections::BTreeSet::from_iter(one.iter().map(|event| event["id"].to_string()));
    assert_eq!((ids.len(), &one), (MAILS, &other));
    assert_eq!(all(&api).await?, one);
    Ok(())
}

#[tokio::test]
async fn a_cursor_ends_with_a_clear_error_once_retention_or_a_restore_has_passed_it() -> Result<()> {
    let hosted = start(|builder| builder.set("retention.events", "1h")).await?;
    let (stack, api) = (&hosted.stack, reader(&hosted.stack).await?);
    let (_, behind) = page(&api, "", 1).await?;
    hosted.sent(&hosted.reset(ANA).await?).await?;
    let (_, caught_up) = page(&api, &behind, 1).await?;
    let left_behind =
        "INSERT INTO new_events (app, name, subject_id, data) SELECT 'removed', '', id, '{}' FROM messages";
    stack.database().execute(left_behind).await?;
    stack.database().advance_clock(Duration::from_hours(2)).await?;
    stack.replica(Service::Relay).restart().await?;
    wait_until("retention", async || Ok(all(&api).await?.is_empty())).await?;
    wait_until("all of it", async || stack.database().value("SELECT count(*) = 0 FROM new_events").await)
        .await?;

    let refused = async |cursor| {
        anyhow::Ok(
            api.get(&format!("/v1/events?after={cursor}")).await?.assert_refused(410, "CURSOR_EXPIRED"),
        )
    };
    assert!(refused(&behind).await?.string("detail").contains("retention.events"));
    assert_eq!(page(&api, &caught_up, 1).await?.1, caught_up, "it has missed nothing, however old it is");
    hosted.sent(&hosted.reset(ANA).await?).await?;
    refused(&behind).await?;
    assert_eq!(page(&api, &caught_up, 9).await?.0.len(), 1);

    for replica in stack.all_replicas() {
        replica.kill()?;
    }
    stack.cli(&["after-restore"]).await?.success()?;
    stack.replica(Service::Api).start().await?;
    refused(&caught_up).await?;
    Ok(())
}

#[tokio::test]
async fn events_are_off_until_they_are_set_and_a_wrong_query_is_refused() -> Result<()> {
    let hosted = start(|builder| builder.app("zephyr").set("reset.link_url", PAGE)).await?;
    let (api, zephyr) = (reader(&hosted.stack).await?, hosted.stack.api_of("zephyr").await?);
    let session = zephyr.start(ANA).await?.assert_status(202).string("session_token");
    hosted.stack.wait_until_settled().await?;
    zephyr.confirm(&session, &code_in(&hosted.fake.received_by(ANA)[0].text)?).await?.assert_status(200);
    let off = zephyr.get("/v1/events").await?.assert_refused(409, "EVENTS_DISABLED");
    assert!(off.string("detail").contains("apps.zephyr.events.enabled"));
    let written = "SELECT (SELECT count(*) FROM new_events) + (SELECT count(*) FROM events)";
    assert_eq!(hosted.stack.database().value::<u32>(written).await?, 0);

    hosted.stack.api().get("/v1/events").await?.assert_refused(403, "SCOPE_MISSING");
    for query in ["limit=0", "limit=1001", "limit=many", "after=1", "limit=1&limit=2"] {
        api.get(&format!("/v1/events?{query}")).await?.assert_refused(400, "INVALID_FIELD");
    }
    api.get("/v1/events?cursor=1").await?.assert_refused(400, "UNKNOWN_FIELD");
    Ok(())
}

#[tokio::test]
async fn an_anonymous_signup_is_marked_and_erase_takes_the_callers_id_from_its_events() -> Result<()> {
    let hosted = start(|builder| builder.set("signup.allow_anonymous", true)).await?;
    let api = reader(&hosted.stack).await?;
    let (_, cursor) = page(&api, "", 1).await?;
    let start = api.start_with(json!({ "email": ANA, "correlation_id": "user-42" })).anonymous();
    let session = start.await?.assert_status(202).string("session_token");
    at_least(&api, 1).await?;
    api.confirm(&session, &code_in(&hosted.fake.received_by(ANA)[0].text)?).await?.assert_status(200);
    let verified = &at_least(&api, 2).await?[1]["data"];
    assert_eq!((&verified["anonymous"], &verified["correlation_id"]), (&json!(true), &json!("user-42")));

    hosted.stack.cli(&["erase", ANA]).await?.success()?;
    assert!(!hosted.stack.database().dump().await?.contains("user-42"));
    assert_eq!(page(&api, &cursor, 9).await?.0.len(), 2, "no cursor is lost");
    Ok(())
}

#[tokio::test]
async fn erase_finds_events_whose_signup_and_mail_retention_has_deleted() -> Result<()> {
    let hosted = start(|builder| builder.set("retention.messages", "2d")).await?;
    let (stack, api) = (&hosted.stack, reader(&hosted.stack).await?);
    for (hours, table) in [(25, "signups"), (49, "messages")] {
        let start = api.start_with(json!({ "email": ANA, "correlation_id": "user-42" }));
        let session = start.await?.assert_status(202).string("session_token");
        stack.wait_until_settled().await?;
        let mail = hosted.fake.received_by(ANA).pop().unwrap();
        api.confirm(&session, &code_in(&mail.text)?).await?.assert_status(200);
        stack.database().advance_clock(Duration::from_hours(hours)).await?;
        stack.replica(Service::Relay).restart().await?;
        let is_gone = format!("SELECT count(*) = 0 FROM {table}");
        wait_until("retention", async || stack.database().value(&is_gone).await).await?;

        assert!(stack.database().dump().await?.contains("user-42"));
        assert!(stack.cli(&["erase", ANA]).await?.success()?.contains("Erased"));
        assert!(!stack.database().dump().await?.contains("user-42"), "after {table} are gone");
    }
    Ok(())
}
