//! An accepted command: its one mail, and its replays.

use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;
use onceword_testkit::{Service, at_once, random_key};
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_command_is_mailed_as_asked_and_audited_without_its_link_or_address() -> Result<()> {
    let stack = builder().start().await?;
    stack.database().freeze_clock_at("2040-03-01T23:45:00Z".parse()?).await?;
    let command = command(json!({
        "command_id": "reset-1",
        "from": "Example Security <security@example.com>",
        "to": "Ana Lima <ana@example.org>",
        "expires_at": "2040-03-01T21:14:59-03:00",
        "variables": { "name": "Ana" },
    }));
    let queued = send(&stack, &command).await?.assert_status(202);
    assert_has(&queued.body, json!({ "status": "queued", "command_id": "reset-1" }));
    assert_eq!(queued.header("Cache-Control"), Some("no-store"));

    let mail = stack.inbox().wait_for_mail(ANA, 1).await?;
    assert_has(&mail.raw["From"], json!({ "Name": "Example Security", "Address": "security@example.com" }));
    assert_eq!(mail.link(PAGE)?, LINK);
    for part in ["Hello, Ana.", "2040-03-02 00:14 UTC", "29 minutes after it was requested"] {
        assert!(mail.text.contains(part) && mail.html.contains(part), "{part} in {}", mail.text);
    }

    let report = report_in_state(&stack, &queued, "accepted").await?;
    let evidence = json!({
        "kind": "password_reset", "command_id": "reset-1", "schema_version": "1", "template_version": "v1",
        "sender_domain": "example.com", "expires_at": "2040-03-02T00:14:59Z", "render_result": "ok",
        "next_attempt_at": null,
    });
    assert_has(&report, evidence);
    for field in ["policy_version", "recipient_hash", "trace_id"] {
        assert!(report[field].as_str().is_some_and(|text| text.len() >= 8), "{field} in {report}");
    }
    let attempt = json!({
        "number": 1, "provider": "mailpit", "disposition": "accepted", "provider_message_id": mail.raw["ID"],
    });
    assert_has(&report["attempts"][0], attempt);

    let kept = format!("{report}{}", stack.database().dump().await?);
    assert!(!kept.contains(ANA) && !kept.contains("the-applications-own") && !kept.contains("Ana Lima"));
    let rewritten = stack.database().execute("UPDATE message_events SET disposition = 'rejected'").await;
    assert!(format!("{:#}", rewritten.unwrap_err()).contains("cannot be changed"));
    Ok(())
}

#[tokio::test]
async fn one_key_makes_one_command_across_two_replicas() -> Result<()> {
    let stack = builder().replicas(2).start().await?;
    let command = command(json!({}));
    let answers = at_once((0..12).map(|_| send(&stack, &command))).await?;
    assert!(
        answers.iter().all(|answer| answer.status == 202 && answer.body == answers[0].body),
        "{answers:?}"
    );
    assert_eq!(answers.iter().filter(|answer| !answer.is_replay()).count(), 1);

    stack.wait_until_settled().await?;
    assert_eq!(stack.inbox().count().await?, 1);
    let found = search(&stack, ANA).await?;
    assert_eq!(found["messages"].as_array().map(Vec::len), Some(1));
    assert_has(&found["quotas"][0], json!({ "limit": "reset.address_sends_per_hour", "used": 1 }));
    Ok(())
}

#[tokio::test]
async fn a_command_replays_after_its_link_expired_and_under_another_api_key() -> Result<()> {
    let stack = api_only().start().await?;
    let command = command(json!({}));
    let first = send(&stack, &command).await?.assert_status(202);
    stack.database().advance_clock(Duration::from_hours(13)).await?;

    let fields =
        command.as_object().unwrap().iter().rev().map(|(name, value)| format!("\"{name}\" : {value}"));
    let reordered = format!("{{\n{}\n}}", Vec::from_iter(fields).join(",\n"));
    let other_key = stack.create_api_key("rotated", "reset").await?;
    let replay = send(&stack, &command).body(reordered).bearer(&other_key).await?.assert_status(202);
    assert!(replay.is_replay() && replay.body == first.body);

    send(&stack, &command).anonymous().await?.assert_refused(401, "API_KEY_INVALID");
    assert_eq!(count(&stack, "messages").await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_key_or_a_command_id_cannot_name_two_commands() -> Result<()> {
    let stack = api_only().replicas_of(Service::Api, 2).start().await?;
    let first = command(json!({}));
    send(&stack, &first).await?.assert_status(202);
    for (field, value, status, code) in [
        ("to", "bia@example.org".to_owned(), 422, "IDEMPOTENCY_KEY_REUSED"),
        ("idempotency_key", random_key(), 409, "COMMAND_ID_REUSED"),
    ] {
        let mut second = first.clone();
        second[field] = json!(value);
        let refused = send(&stack, &second).await?.assert_refused(status, code);
        let evidence = json!({ "layer": "request", "command_id": first["command_id"] });
        assert_has(&audit_row(&stack, &refused).await?, evidence);
    }

    let rival = |n| command(json!({ "command_id": "raced", "to": format!("user{n}@example.org") }));
    let answers = at_once((0..8).map(|n| send(&stack, &rival(n)))).await?;
    let with_status = |status| answers.iter().filter(|answer| answer.status == status).count();
    assert_eq!((with_status(202), with_status(409)), (1, 7), "{answers:?}");
    assert_eq!(count(&stack, "messages").await?, 2);
    assert_eq!(stack.database().value::<u64>("SELECT sum(hour_sends) FROM quota_counters").await?, 2);
    Ok(())
}

#[tokio::test]
async fn at_exactly_its_expiry_a_link_is_neither_accepted_nor_submitted() -> Result<()> {
    let stack = builder().replicas_of(Service::Sender, 0).start().await?;
    let now = stack.database().freeze_clock().await?;
    let (tick, longest) = (TimeDelta::microseconds(1), TimeDelta::days(30));
    let expiring = |lifetime| send(&stack, &command(json!({ "expires_at": now + lifetime })));

    for (lifetime, code) in [
        (TimeDelta::zero(), "LINK_EXPIRED"),
        (longest + TimeDelta::minutes(1) + tick, "LINK_LIFETIME_TOO_LONG"),
    ] {
        let row = audit_row(&stack, &expiring(lifetime).await?.assert_refused(422, code)).await?;
        assert_has(&row, json!({ "layer": "request", "field": "expires_at", "schema_version": "1" }));
        assert_eq!(instant(&row["expires_at"])?, now + lifetime);
    }
    let (brief, long) =
        (expiring(tick).await?.assert_status(202), expiring(longest).await?.assert_status(202));

    stack.database().freeze_clock_at(now + tick).await?;
    stack.add(Service::Sender).await?;
    assert_eq!(report_in_state(&stack, &brief, "expired").await?["attempts"], json!([]));
    report_in_state(&stack, &long, "accepted").await?;
    assert_eq!(stack.inbox().count().await?, 1);
    Ok(())
}

#[tokio::test]
async fn the_reset_quota_holds_exactly_and_apart_from_the_signup_quota() -> Result<()> {
    let stack =
        api_only().replicas_of(Service::Api, 2).set("signup.address_sends_per_hour", 1).start().await?;
    stack.api().start(ANA).await?.assert_status(202);
    stack.api().start(ANA).await?.assert_refused(429, "SIGNUP_LIMITED");
    send(&stack, &command(json!({ "template_version": "v9" }))).await?.assert_status(422);

    // Past the quota, only a person with a live link is refused.
    issue(&stack, "user-1", ANA).await?.assert_status(202);
    let spellings = [ANA, "ANA@Example.org", " ana@example.org"].into_iter().cycle().take(12);
    let requests = spellings.enumerate().map(|(n, to)| match n % 4 {
        0 => issue(&stack, "user-1", to),
        _ => send(&stack, &command(json!({ "to": to }))),
    });
    let (queued, limited): (Vec<_>, Vec<_>) =
        at_once(requests).await?.into_iter().partition(|answer| answer.status == 202);
    assert_eq!(queued.len(), 4);
    for refused in limited {
        let refused = refused.assert_refused(429, "RESET_LIMITED");
        assert_has(&refused.body, json!({ "layer": "policy", "limit": "reset.address_sends_per_hour" }));
        assert_eq!(refused.header("Retry-After"), Some(refused["retry_after_seconds"].to_string().as_str()));
        assert!(audit_row(&stack, &refused).await?["recipient_hash"].is_string());
    }

    let late = command(json!({}));
    assert_eq!(send(&stack, &late).await?.assert_status(429)["retryable"], true);
    stack.database().advance_clock(Duration::from_hours(1)).await?;
    assert!(!send(&stack, &late).await?.assert_status(202).is_replay());
    Ok(())
}
