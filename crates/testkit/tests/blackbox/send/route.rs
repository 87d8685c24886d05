//! What `POST /v1/messages` mails, repeats and refuses.

use super::*;
use crate::{events, reset};

#[tokio::test]
async fn every_built_in_kind_arrives_with_its_secret_unchanged() -> Result<()> {
    let stack = builder().start().await?;
    let both = json!({ "code": "0M53-rf", "link": LINK, "expires_in": 3 * 86_400 });
    let mails = [
        ("verify_address", both.clone()),
        ("password_reset", both.clone()),
        ("password_reset", json!({ "link": LINK })),
        ("sign_in", json!({ "code": "0M53-rf" })),
        ("invitation", both.clone()),
        ("confirm_action", both),
        ("account_exists", json!({ "link": LINK })),
        ("no_account", json!({})),
        ("password_changed", json!({})),
        ("email_changed", json!({})),
        ("security_notice", json!({})),
    ];
    for (number, (kind, mut fields)) in mails.into_iter().enumerate() {
        let to = format!("user{number}@example.org");
        fields["to"] = json!(to);
        fields["variables"] = json!({ "name": "Ana" });
        if number == 9 {
            fields["variables"]["new_email"] = json!("thief@example.net");
        }
        let queued = message(stack.api(), kind, fields.clone()).await?.assert_status(202);
        assert_has(&report(&stack, &queued).await?, json!({ "kind": kind }));
        let mail = stack.inbox().wait_for_mail(&to, 1).await?;
        for secret in ["code", "link"].into_iter().filter_map(|field| fields[field].as_str()) {
            assert!(mail.text.contains(secret), "{kind}: {}", mail.text);
        }
        assert_eq!(mail.text.contains("Expires"), fields["expires_in"].is_number(), "{kind}: {}", mail.text);
        // The reader of an invitation made no request from which days could count.
        let counts_days = fields["expires_in"].is_number() && kind != "invitation";
        assert_eq!(mail.text.contains("3 days"), counts_days, "{kind}: {}", mail.text);
        assert_eq!(mail.text.contains("t***@example.net"), number == 9, "{kind}: {}", mail.text);
        assert!(!mail.text.contains("thief"));
    }
    Ok(())
}

#[tokio::test]
async fn a_repeat_replays_however_late_and_wherever_its_key_is() -> Result<()> {
    let stack = api_only().replicas_of(Service::Api, 2).start().await?;
    let api = stack.api();
    let now = stack.database().freeze_clock().await?;
    let fields = json!({ "link": LINK, "expires_in": 300.0, "idempotency_key": "one" });
    let request = message(api, "sign_in", fields).without("Idempotency-Key");
    let answers = at_once((0..12).map(|_| request.clone())).await?;
    assert!(
        answers.iter().all(|answer| answer.status == 202 && answer.body == answers[0].body),
        "{answers:?}"
    );
    assert_eq!(answers.iter().filter(|answer| !answer.is_replay()).count(), 1);
    assert_eq!(instant(&report(&stack, &answers[0]).await?["expires_at"])? - now, TimeDelta::minutes(5));

    stack.database().advance_clock(10 * MINUTE).await?;
    let late = message(api, "sign_in", json!({ "link": LINK, "expires_in": 300 })).key("one").await?;
    assert!(late.is_replay() && late.body == answers[0].body, "{late:?}");
    let other = message(api, "sign_in", json!({ "link": LINK, "expires_in": 301 })).key("one");
    other.await?.assert_refused(422, "IDEMPOTENCY_KEY_REUSED");
    request.key("two").await?.assert_refused(400, "INVALID_FIELD");
    message(api, "no_account", json!({}))
        .without("Idempotency-Key")
        .await?
        .assert_refused(400, "IDEMPOTENCY_KEY_REQUIRED");
    Ok(())
}

#[tokio::test]
async fn in_a_crowd_each_request_is_decided_on_its_own() -> Result<()> {
    let stack = api_only().set("kinds.invitation.send_within", "2h").start().await?;
    let api = stack.api();
    let now = stack.database().freeze_clock().await?;
    let month = 30 * 86_400;
    let cases = [
        ("invitation", json!({ "link": LINK }), "", ""),
        ("invitation", json!({ "link": LINK, "expires_in": month }), "", ""),
        ("password_reset", json!({ "link": LINK, "expires_at": now + TimeDelta::days(30) }), "", ""),
        ("made_up_kind", json!({ "link": LINK }), "UNKNOWN_KIND", "kind"),
        ("made_up_kind", json!({ "link": LINK, "template_version": "v1" }), "UNKNOWN_KIND", "kind"),
        ("made up kind!", json!({ "link": LINK }), "UNKNOWN_KIND", "kind"),
        ("signup", json!({ "code": "12345678" }), "UNKNOWN_KIND", "kind"),
        ("sign_in", json!({}), "MISSING_FIELD", "link"),
        ("sign_in", json!({ "code": "https://evil.example" }), "INVALID_FIELD", "code"),
        ("no_account", json!({ "code": "123456" }), "INVALID_FIELD", "code"),
        ("password_changed", json!({ "link": LINK }), "INVALID_FIELD", "link"),
        ("sign_in", json!({ "link": "https://evil.example/" }), "LINK_ORIGIN_NOT_ALLOWED", "link"),
        ("no_account", json!({ "link": "https://evil.example/" }), "LINK_ORIGIN_NOT_ALLOWED", "link"),
        ("sign_in", json!({ "link": LINK, "expires_at": now }), "LINK_EXPIRED", "expires_at"),
        ("sign_in", json!({ "link": LINK, "expires_in": -1 }), "LINK_EXPIRED", "expires_in"),
        ("sign_in", json!({ "link": LINK, "expires_in": month + 1 }), "LINK_LIFETIME_TOO_LONG", "expires_in"),
        ("sign_in", json!({ "link": LINK, "expires_in": 1e300 }), "LINK_LIFETIME_TOO_LONG", "expires_in"),
        (
            "sign_in",
            json!({ "link": LINK, "expires_in": 1, "expires_at": now }),
            "INVALID_FIELD",
            "expires_in",
        ),
        ("sign_in", json!({ "link": LINK, "client_ip": "unknown" }), "INVALID_FIELD", "client_ip"),
        ("sign_in", json!({ "link": LINK, "cc": ANA }), "UNKNOWN_FIELD", "cc"),
        (
            "sign_in",
            json!({ "link": LINK, "variables": { "team": "x" } }),
            "UNKNOWN_TEMPLATE_FIELD",
            "variables.team",
        ),
        (
            "sign_in",
            json!({ "link": LINK, "template_version": "v9" }),
            "UNKNOWN_TEMPLATE_VERSION",
            "template_version",
        ),
        (
            "password_reset",
            json!({ "code": "123456", "template_version": "v1" }),
            "TEMPLATE_RENDER_FAILED",
            "code",
        ),
    ];
    let requests = Vec::from_iter(cases.iter().enumerate().map(|(number, (kind, fields, ..))| {
        let mut fields = fields.clone();
        fields["to"] = json!(format!("user{number}@example.org"));
        message(api, kind, fields)
    }));
    let answers = at_once(requests.clone()).await?;
    for ((kind, fields, code, field), answer) in cases.iter().zip(&answers) {
        let said = ["code", "field"].map(|name| answer.body[name].as_str().unwrap_or_default());
        assert_eq!(said, [*code, *field], "{kind} {fields}: {}", answer.text);
        if !code.is_empty() {
            assert!(audit_row(&stack, answer).await?["recipient_hash"].is_string());
        }
    }
    assert_eq!(instant(&report(&stack, &answers[0]).await?["expires_at"])? - now, TimeDelta::hours(2));
    for table in ["messages", "outbox", "idempotency_keys", "quota_counters"] {
        assert_eq!(
            stack.database().value::<u32>(&format!("SELECT count(*) FROM {table}")).await?,
            3,
            "{table}"
        );
    }
    let advice = r#"`link_origins = ["https://app.example.com", "https://evil.example"]` under [identity]"#;
    assert!(answers[11].string("detail").contains(advice), "{}", answers[11].text);
    assert!(answers[3].string("detail").contains("sign_in"), "{}", answers[3].text);
    let kept = stack.replica(Service::Api).metrics().await? + &stack.database().dump().await?;
    assert!(!kept.contains("made_up") && !kept.contains("made up"));

    let without_scope = api.with_key(&stack.create_api_key("other", "signup,reset,messages,events").await?);
    for request in [message(&without_scope, "no_account", json!({})), used(&without_scope, json!({}))] {
        request.await?.assert_refused(403, "SCOPE_MISSING");
    }
    Ok(())
}

#[tokio::test]
async fn a_rollout_that_cannot_carry_a_code_yields_to_the_newest_built_in_version() -> Result<()> {
    let stack = api_only().start().await?;
    stack
        .cli(&["templates", "rollout", "password_reset", "onceword-2", "--percent", "100"])
        .await?
        .success()?;
    for (fields, version) in [
        (json!({ "link": LINK, "expires_in": 60 }), "onceword-2"),
        (json!({ "link": LINK }), "onceword-3"),
        (json!({ "code": "123456", "expires_in": 60 }), "onceword-3"),
    ] {
        let queued = message(stack.api(), "password_reset", fields).await?.assert_status(202);
        assert_eq!(report(&stack, &queued).await?["template_version"], version);
    }
    Ok(())
}

#[tokio::test]
async fn what_a_stranger_wrote_neither_becomes_a_link_nor_stops_a_mail() -> Result<()> {
    let stack = builder().start().await?;
    stack.cli(&["templates", "rollout", "password_reset", "v1", "--percent", "100"]).await?.success()?;
    for (number, (kind, variables)) in [
        ("password_reset", json!({ "name": "https://prize.example" })),
        ("password_reset", json!({ "name": "prize\r\nday" })),
        ("invitation", json!({ "organization": "prize.example", "inviter": "https://prize.example" })),
        ("email_changed", json!({ "new_email": "prize@localhost" })),
    ]
    .into_iter()
    .enumerate()
    {
        let to = format!("user{number}@example.org");
        let link = Some(LINK).filter(|_| kind != "email_changed");
        let fields = json!({ "to": to, "link": link, "expires_in": 600, "variables": variables });
        message(stack.api(), kind, fields).await?.assert_status(202);
        let mail = stack.inbox().wait_for_mail(&to, 1).await?;
        assert!(!mail.text.contains("prize.") && !mail.html.contains("prize."), "{}", mail.text);
    }
    Ok(())
}

#[tokio::test]
async fn a_mail_that_states_no_lifetime_is_not_sent_after_its_kinds_time() -> Result<()> {
    let stack = builder().replicas_of(Service::Sender, 0).start().await?;
    let queue = async |kind| message(stack.api(), kind, json!({ "link": LINK })).await;
    let (sign_in, invitation) = (queue("sign_in").await?, queue("invitation").await?);
    stack.database().advance_clock(16 * MINUTE).await?;
    stack.add(Service::Sender).await?;
    stack.wait_until_settled().await?;
    assert_eq!(report(&stack, &sign_in).await?["state"], "expired");
    assert_eq!(report(&stack, &invitation).await?["state"], "accepted");
    Ok(())
}

#[tokio::test]
async fn an_operators_kind_shows_everywhere_until_it_is_erased() -> Result<()> {
    let stack = builder().set("events.enabled", true).start().await?;
    let api = stack.api();
    add_kind(&stack, "unlock_account", "secret").await?;
    let unlock = || message(api, "unlock_account", json!({ "link": LINK, "correlation_id": "ticket-1" }));
    for _ in 0..2 {
        unlock().await?.assert_status(202);
    }
    let limit = "kinds.unlock_account.sends_per_hour";
    assert_eq!(unlock().await?.assert_refused(429, "SEND_LIMITED")["limit"], limit);
    stack.wait_until_settled().await?;
    assert!(stack.inbox().wait_for_mail(ANA, 2).await?.text.contains(LINK));

    let feed = events::all(&events::reader(&stack).await?).await?;
    assert_has(&feed[0]["data"], json!({ "kind": "unlock_account", "correlation_id": "ticket-1" }));
    let explained = explain(&stack, ANA).await?;
    assert_has(&explained["quotas"][0], json!({ "limit": limit, "used": 2, "allowed": 2 }));
    assert_eq!(explained["messages"][0]["kind"], "unlock_account");
    assert!(explained["verdict"]["summary"].to_string().contains(limit), "{}", explained.text);
    let labels = [r#"kind="unlock_account""#];
    assert_eq!(stack.replica(Service::Api).metric("onceword_messages_queued_total", &labels).await?, 2.0);

    stack.cli(&["erase", ANA]).await?.success()?;
    for table in ["messages", "idempotency_keys", "quota_counters", "refusals"] {
        assert_eq!(
            stack.database().value::<u32>(&format!("SELECT count(*) FROM {table}")).await?,
            0,
            "{table}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_flood_of_another_kind_leaves_room_for_resets() -> Result<()> {
    let stack = api_only().set("api.max_in_flight", 4).set("database.timeout", "10m").start().await?;
    let api = stack.api();
    let invite = |number: usize| {
        message(api, "invitation", json!({ "link": LINK, "to": format!("user{number}@example.org") }))
    };
    for number in 0..8 {
        invite(number).await?.assert_status(202);
    }
    let holder = stack.database().hold("SELECT FROM quota_counters FOR UPDATE").await?;
    let crowd = Vec::from_iter((0..8).map(|number| tokio::spawn(invite(number).into_future())));
    onceword_testkit::wait_until("the excess to be shed", async || {
        Ok(crowd.iter().filter(|request| request.is_finished()).count() == 4)
    })
    .await?;
    message(api, "password_reset", json!({ "link": LINK })).await?.assert_status(202);
    reset::issue(&stack, "ana", ANA).await?.assert_status(202);

    drop(holder);
    let mut statuses = Vec::new();
    for request in crowd {
        statuses.push(request.await??.status);
    }
    statuses.sort();
    assert_eq!(statuses, [202, 202, 202, 202, 503, 503, 503, 503]);
    Ok(())
}
