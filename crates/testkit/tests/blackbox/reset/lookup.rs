//! Finding out what happened to the mail for an address.

use anyhow::Result;
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_search_tells_every_kind_of_mail_refusal_and_quota_of_one_address() -> Result<()> {
    let stack = builder().start().await?;
    let signup = stack.signup(ANA).await?;
    let commanded =
        send(&stack, &command(json!({ "to": "Ana <ANA@example.org>" }))).await?.assert_status(202);
    post(&stack, "completions", json!({ "user_id": "user-1", "to": ANA })).await?.assert_status(202);
    issue(&stack, "user-2", "bia@example.org").await?.assert_status(202);
    let foreign = command(json!({ "from": "a@example.net" }));
    let refused = send(&stack, &foreign).await?.assert_status(403);
    stack.wait_until_settled().await?;

    let found = search(&stack, " Ana@EXAMPLE.org\n").await?;
    let messages = found["messages"].as_array().context("no messages")?;
    let kinds: Vec<_> = messages.iter().map(|message| &message["kind"]).collect();
    assert_eq!(kinds, ["password_changed", "password_reset", "signup"]);
    assert_eq!(messages[1], report(&stack, &commanded).await?);
    let of_signup = json!({
        "state": "accepted", "signup_id": signup.started["signup_id"], "code_label": signup.started["code_label"],
    });
    assert_has(&messages[2], of_signup);
    let refusal = json!({
        "code": "SENDER_DOMAIN_NOT_ALLOWED", "command_id": foreign["command_id"], "trace_id": refused["trace_id"],
        "recipient_hash": messages[1]["recipient_hash"], "route": "POST /v1/password-reset/emails",
    });
    assert_has(&found["refusals"][0], refusal);
    for limit in
        ["signup.address_sends_per_hour", "reset.address_sends_per_hour", "reset.notice_sends_per_hour"]
    {
        let quota = found["quotas"].as_array().into_iter().flatten().find(|quota| quota["limit"] == limit);
        assert_has(quota.context(limit)?, json!({ "used": 1, "allowed": 5 }));
    }
    assert!(!found.text.to_lowercase().contains(ANA) && !found.text.contains(LINK));

    let nothing = json!({ "messages": [], "refusals": [], "quotas": [], "suppression": null });
    assert_eq!(search(&stack, "nobody@example.org").await?.body, nothing);
    Ok(())
}

#[tokio::test]
async fn a_look_up_of_nothing_says_why() -> Result<()> {
    let stack = api_only().start().await?;
    for id in [uuid::Uuid::nil().to_string().as_str(), "reset-1"] {
        stack.api().get(&format!("/v1/messages/{id}")).await?.assert_refused(404, "NOT_FOUND");
    }
    let no_address = stack.api().post("/v1/messages/search").json(json!({ "email": "ana" }));
    assert_eq!(no_address.await?.assert_refused(400, "INVALID_ADDRESS")["field"], "email");
    Ok(())
}
