//! Quotas and suppressions hold for each kind, and keep nobody out of their account.

use onceword_contracts::Feedback;
use onceword_settings::ProviderKind;
use onceword_testkit::FakeProvider;

use super::*;
use crate::hosted::{Hosted, state_and_reason};
use crate::templates::as_publisher;

#[tokio::test]
async fn each_kind_has_its_own_quota_and_a_sign_in_is_refused_only_while_the_last_works() -> Result<()> {
    let kinds = ["invitation", "sign_in", "password_reset"];
    let builder =
        kinds.iter().fold(api_only(), |it, kind| it.set(&format!("kinds.{kind}.sends_per_hour"), 3));
    let stack = builder.replicas_of(Service::Api, 2).start().await?;
    let api = stack.api();
    stack.database().freeze_clock().await?;
    let ask = |kind| message(api, kind, json!({ "link": LINK, "expires_in": 300 }));
    let answers = at_once(kinds.into_iter().cycle().take(24).map(ask)).await?;
    for (number, (code, seconds)) in
        [("SEND_LIMITED", 3600), ("SEND_LIMITED", 300), ("RESET_LIMITED", 300)].into_iter().enumerate()
    {
        let refused =
            Vec::from_iter(answers.iter().skip(number).step_by(3).filter(|answer| answer.status != 202));
        assert_eq!(refused.len(), 5, "{refused:?}");
        let limit = format!("kinds.{}.sends_per_hour", kinds[number]);
        assert_has(&refused[0].body, json!({ "code": code, "retry_after_seconds": seconds, "limit": limit }));
    }

    used(api, json!({ "kind": "sign_in", "to": ANA })).await?.assert_status(200);
    assert_eq!([ask("sign_in").await?.status, ask("sign_in").await?.status], [202, 429]);
    stack.database().advance_clock(5 * MINUTE).await?;
    let statuses = at_once(kinds.map(ask)).await?.into_iter().map(|answer| answer.status);
    assert_eq!(Vec::from_iter(statuses), [429, 202, 202]);
    Ok(())
}

#[tokio::test]
async fn after_a_stranger_has_used_up_the_quota_the_person_still_gets_a_mail() -> Result<()> {
    let stack = api_only().set("kinds.sign_in.sends_per_hour", 2).start().await?;
    let mut statuses = Vec::new();
    let strangers = ["ana+1@example.org"; 4].map(|to| (to, "192.0.2.7"));
    for (to, ip) in strangers.into_iter().chain([("ana+shop@example.org", "198.51.100.7"); 2]) {
        let fields = json!({ "to": to, "client_ip": ip, "code": "123456", "expires_in": 300 });
        statuses.push(message(stack.api(), "sign_in", fields).await?.status);
    }
    assert_eq!(statuses, [202, 202, 202, 429, 202, 429]);
    Ok(())
}

#[tokio::test]
async fn a_networks_quota_stops_invitations_and_keeps_no_office_from_signing_in() -> Result<()> {
    let stack = api_only()
        .set("signup.ip_sends_per_hour", 2)
        .set("signup.ip_overrides", "198.51.100.0/24=9")
        .start()
        .await?;
    let api = stack.api();
    for (kind, ip, expected) in [
        ("invitation", "192.0.2.7", [202, 202, 429, 429, 429]),
        ("invitation", "198.51.100.7", [202; 5]),
        // The last request is the first person's second.
        ("sign_in", "192.0.2.7", [202, 202, 202, 202, 429]),
        ("security_notice", "192.0.2.7", [202; 5]),
    ] {
        let mut statuses = Vec::new();
        for person in ["ana", "bo", "cy", "di+work", "ana"] {
            let link = Some(LINK).filter(|_| kind != "security_notice");
            let fields = json!({ "to": format!("{person}@example.org"), "client_ip": ip, "link": link });
            statuses.push(message(api, kind, fields).await?.status);
        }
        assert_eq!(statuses, expected, "{kind} from {ip}");
    }
    api.start_with(json!({ "email": ANA, "client_ip": "192.0.2.7" })).await?.assert_status(202);
    let quotas = explain(&stack, ANA).await?["quotas"].clone();
    let invitations = quotas.as_array().unwrap().iter().find(|quota| quota["counter"] == "kind.invitation");
    assert_eq!(invitations.unwrap()["used"], 3, "a refused request was counted: {quotas}");
    Ok(())
}

#[tokio::test]
async fn a_complaint_ends_invitations_and_only_slows_the_way_in() -> Result<()> {
    let hosted =
        Hosted::start_with(FakeProvider::start(ProviderKind::Postmark).await, |builder| builder).await?;
    let stack = &hosted.stack;
    add_kind(stack, "unlock_account", "secret").await?;
    add_kind(stack, "welcome", "link").await?;
    as_publisher(stack, "new join_team v1 --from invitation --out team").await?.success()?;
    as_publisher(stack, "publish team").await?.success()?;
    stack.database().freeze_clock().await?;
    let ask = |kind| message(stack.api(), kind, json!({ "link": LINK, "expires_in": 600 }));
    let id_of = async |kind| anyhow::Ok(ask(kind).await?.assert_status(202).string("message_id"));

    hosted.report(&hosted.sent(&id_of("invitation").await?).await?, Feedback::Complaint).await?;
    stack.database().advance_clock(MINUTE).await?;
    for kind in ["invitation", "verify_address", "account_exists", "no_account", "welcome", "join_team"] {
        let withheld = hosted.message(&id_of(kind).await?).await?;
        assert_eq!(state_and_reason(&withheld), json!(["suppressed", "complaint"]), "{kind}");
    }
    hosted.sent(&id_of("sign_in").await?).await?;
    let second = hosted.sent(&id_of("sign_in").await?).await?;

    hosted.report(&second, Feedback::Complaint).await?;
    stack.database().advance_clock(MINUTE).await?;
    for kind in ["sign_in", "unlock_account", "confirm_action", "password_reset"] {
        hosted.sent(&id_of(kind).await?).await?;
        assert_has(&ask(kind).await?.body, json!({ "limit": "suppression", "retry_after_seconds": 600 }));
    }
    stack.database().advance_clock(10 * MINUTE).await?;
    hosted.sent(&id_of("sign_in").await?).await?;
    Ok(())
}
