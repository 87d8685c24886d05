use std::time::Duration;

use super::*;
use crate::reset::assert_has;

const OLD_CODE: &str = "042517";

#[tokio::test]
async fn a_six_digit_code_is_handed_over_without_a_mail() -> Result<()> {
    let stack = Stack::builder().set("signup.allow_anonymous", true).start().await?;
    let (api, now) = (stack.api(), stack.database().freeze_clock().await?);
    let expires_at = now + Duration::from_mins(25);
    let hand_over = |email: &str, code: &str, expires_at| {
        api.start_with(json!({ "email": email, "existing_code": { "code": code, "expires_at": expires_at } }))
    };
    // Neither switch strands a person who holds a code already.
    run(&stack, "switches admit 0").await?;
    run(&stack, "switches pause signups").await?;

    let request = hand_over(ANA, "042 517", expires_at);
    let started = request.clone().await?.assert_status(202);
    assert_has(&started.body, json!({ "code_length": 6, "code_label": "", "expires_at": expires_at }));
    let replay = request.await?.assert_status(202);
    assert!(replay.is_replay() && replay.body == started.body);
    let session = started.string("session_token");
    let status = json!({ "code_length": 6, "delivery": "sent", "next_action": "confirm" });
    assert_has(&api.status(&session).await?.body, status);
    assert_says(&run(&stack, &format!("explain {ANA}")).await?, &["Verdict: handed_over"]);
    let late = hand_over(BOB, OLD_CODE, expires_at).await?.string("session_token");

    for (request, status, code, field) in [
        (hand_over(ANA, "04251", expires_at), 400, "INVALID_FIELD", "existing_code.code"),
        (hand_over(ANA, "A42517", expires_at), 400, "INVALID_FIELD", "existing_code.code"),
        (hand_over(ANA, OLD_CODE, now), 410, "CODE_EXPIRED", "existing_code.expires_at"),
        (hand_over(ANA, OLD_CODE, expires_at).anonymous(), 400, "INVALID_FIELD", "existing_code"),
    ] {
        assert_eq!(request.await?.assert_refused(status, code)["field"], field);
    }

    // Past signup.code_ttl, and within its own expiry.
    stack.database().advance_clock(Duration::from_mins(24)).await?;
    api.confirm(&session, "00042517").await?.assert_refused(400, "INVALID_FIELD");
    assert_eq!(
        api.confirm(&session, "042518").await?.assert_refused(422, "CODE_INVALID")["attempts_left"],
        4
    );
    let proof = api.confirm(&session, OLD_CODE).await?.assert_status(200).string("proof");
    assert_eq!(api.redeem(&proof).await?.assert_status(200)["email"], ANA);
    assert_has(&json!(traffic_rows(&stack).await?), json!({ "messages": 0, "quota_counters": 0 }));

    stack.database().advance_clock(Duration::from_mins(1)).await?;
    api.confirm(&late, OLD_CODE).await?.assert_refused(410, "CODE_EXPIRED");
    api.resend(&late).await?.assert_status(202);
    let new_code = stack.inbox().wait_for_mail(BOB, 1).await?.code()?;
    assert_eq!((new_code.len(), &api.status(&late).await?["code_length"]), (8, &json!(8)));
    api.confirm(&late, &new_code).await?.assert_status(200);
    assert_eq!(stack.inbox().count().await?, 1);
    Ok(())
}
