//! `POST /v1/messages/used`, and what `explain` advises for each kind.

use super::*;

#[tokio::test]
async fn a_use_is_recorded_once_and_withdraws_only_its_own_waiting_mail() -> Result<()> {
    let stack = builder().replicas_of(Service::Sender, 0).start().await?;
    let api = stack.api();
    let queue = async |kind, fields| anyhow::Ok(message(api, kind, fields).await?.assert_status(202));
    let secret = || json!({ "link": LINK, "expires_in": 3600 });
    let now = stack.database().freeze_clock().await?;
    let by_id = queue("sign_in", secret()).await?;
    let older = queue("invitation", secret()).await?;
    let newest = queue("invitation", secret()).await?;
    let notice = queue("security_notice", json!({})).await?;
    api.start(ANA).await?.assert_status(202);
    let own_code: String = stack.database().value("SELECT id FROM messages WHERE kind = 'signup'").await?;

    for _ in 0..2 {
        for body in [
            json!({ "message_id": by_id["message_id"] }),
            json!({ "kind": "invitation", "to": "ANA@example.org" }),
            json!({ "kind": "security_notice", "to": ANA }),
            json!({ "kind": "sign_in", "to": "nobody@example.org" }),
        ] {
            assert_eq!(used(api, body).await?.assert_status(200).body, json!({ "status": "recorded" }));
        }
        stack.database().advance_clock(MINUTE).await?;
    }
    for (body, code) in [
        (json!({ "message_id": uuid::Uuid::nil() }), "NOT_FOUND"),
        (json!({ "message_id": notice["message_id"] }), "INVALID_FIELD"),
        (json!({ "message_id": own_code }), "INVALID_FIELD"),
        (json!({ "message_id": older["message_id"], "to": ANA }), "INVALID_FIELD"),
        (json!({ "kind": "signup", "to": ANA }), "UNKNOWN_KIND"),
        (json!({ "kind": "signin", "to": ANA }), "UNKNOWN_KIND"),
        (json!({ "kind": "sign_in" }), "MISSING_FIELD"),
    ] {
        assert_eq!(used(api, body).await?["code"], code);
    }
    for withdrawn in [&by_id, &newest] {
        let report = report(&stack, withdrawn).await?;
        assert_has(&report, json!({ "state": "superseded", "reason": "used" }));
        assert_eq!(instant(&report["used_at"])?, now);
    }

    stack.add(Service::Sender).await?;
    stack.wait_until_settled().await?;
    assert_eq!(stack.inbox().count().await?, 3);
    used(api, json!({ "message_id": older["message_id"] })).await?.assert_status(200);
    let explained = explain(&stack, &older.string("message_id")).await?;
    assert_has(&explained["verdict"], json!({ "cause": "accepted", "remedy": "None is needed." }));
    assert!(explained["timeline"].to_string().contains(" used\""), "{}", explained.text);
    Ok(())
}

#[tokio::test]
async fn the_use_of_a_mail_that_arrived_leaves_a_newer_one_waiting() -> Result<()> {
    let stack = builder().start().await?;
    let api = stack.api();
    let invite = async || message(api, "invitation", json!({ "link": LINK, "expires_in": 3600 })).await;
    let arrived = invite().await?.assert_status(202);
    stack.wait_until_settled().await?;
    stack.replica(Service::Sender).kill()?;
    let waiting = invite().await?.assert_status(202);
    used(api, json!({ "kind": "invitation", "to": ANA })).await?.assert_status(200);
    assert!(report(&stack, &arrived).await?["used_at"].is_string());
    assert_eq!(report(&stack, &waiting).await?["state"], "queued");
    Ok(())
}

#[tokio::test]
async fn the_advice_for_a_lost_mail_fits_its_kind() -> Result<()> {
    let stack = builder().replicas_of(Service::Sender, 0).start().await?;
    add_kind(&stack, "unlock_account", "secret").await?;
    let mut lost = Vec::new();
    for (kind, link, words) in [
        ("sign_in", Some(LINK), ["ask for a new mail", "ask for a new email"]),
        ("invitation", Some(LINK), ["invitation sent again", "whoever invited you"]),
        ("security_notice", None, ["only a notice", "only a notice"]),
        ("unlock_account", Some(LINK), ["the application send it again", "tell us"]),
    ] {
        let queued = message(stack.api(), kind, json!({ "link": link, "expires_in": 60 })).await?;
        lost.push((queued.assert_status(202).string("message_id"), words));
    }
    stack.database().advance_clock(MINUTE).await?;
    stack.add(Service::Sender).await?;
    stack.wait_until_settled().await?;
    for (id, words) in lost {
        let verdict = explain(&stack, &id).await?["verdict"].clone();
        assert_eq!(verdict["cause"], "expired");
        for (field, words) in ["remedy", "for_customer"].into_iter().zip(words) {
            assert!(verdict[field].to_string().contains(words), "{verdict}");
        }
    }
    Ok(())
}
