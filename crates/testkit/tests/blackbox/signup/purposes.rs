//! One flow proves an address for three reasons, and greets by name.

use serde_json::{Value, json};

use super::*;
use crate::reset;

fn redeem(stack: &Stack, proof: &str, mut fields: Value) -> onceword_testkit::Request {
    fields["proof"] = json!(proof);
    stack.api().post("/v1/signup/proofs/redeem").json(fields)
}

#[tokio::test]
async fn a_proof_fits_only_its_purpose_and_its_user() -> Result<()> {
    let stack = &frozen(Stack::builder()).await?;
    let (api, purposes, mut subjects) =
        (stack.api(), ["signup", "change_email", "confirm_email"], Vec::new());
    for purpose in purposes {
        let email = format!("{purpose}@example.org");
        let started =
            api.start_with(json!({ "email": email, "purpose": purpose, "reference": "42" })).await?;
        let session = started.assert_status(202).string("session_token");
        assert_eq!(api.status(&session).await?["purpose"], purpose);
        pass(stack, COOLDOWN).await?;
        api.resend(&session).await?.assert_status(202);
        let mail = stack.inbox().wait_for_mail(&email, 2).await?;
        assert_eq!(mail.text.contains("signing up"), purpose == "signup", "{}", mail.text);
        subjects.push(mail.subject.replace(&mail.label()?, ""));
        let proof = api.confirm(&session, &mail.code()?).await?.assert_status(200).string("proof");

        let others = purposes.iter().filter(|other| **other != purpose);
        let mut misfits = Vec::from_iter(others.map(|other| json!({ "purpose": other, "reference": "42" })));
        misfits.push(json!({ "purpose": purpose, "reference": "43" }));
        if purpose != "signup" {
            misfits.extend([json!({}), json!({ "reference": "42" }), json!({ "purpose": purpose })]);
        }
        for misfit in misfits {
            redeem(stack, &proof, misfit).key("one-key").await?.assert_refused(410, "PROOF_INVALID");
        }
        let fit = redeem(stack, &proof, json!({ "purpose": purpose, "reference": "42" })).key(purpose);
        reset::assert_has(
            &fit.clone().await?.body,
            json!({ "purpose": purpose, "email": email, "test": null }),
        );
        assert!(fit.await?.assert_status(200).is_replay());
        let replayed_for_another =
            redeem(stack, &proof, json!({ "purpose": purpose, "reference": "43" })).key(purpose);
        replayed_for_another.await?.assert_refused(422, "IDEMPOTENCY_KEY_REUSED");
    }
    subjects.sort();
    subjects.dedup();
    assert_eq!(subjects.len(), 3);
    Ok(())
}

#[tokio::test]
async fn another_purpose_needs_an_api_key_and_a_user() -> Result<()> {
    let stack = reset::api_only().set("signup.allow_anonymous", true).start().await?;
    let start = |mut fields: Value| {
        fields["email"] = json!(ANA);
        stack.api().start_with(fields)
    };
    let change = json!({ "purpose": "change_email", "reference": "42" });
    for (request, code, field) in [
        (start(json!({ "purpose": "change_email" })), "MISSING_FIELD", "reference"),
        (start(json!({ "purpose": "confirm_email", "reference": " " })), "MISSING_FIELD", "reference"),
        (start(json!({ "purpose": "login", "reference": "42" })), "INVALID_FIELD", "purpose"),
        (start(json!({ "purpose": "change_email" })).anonymous(), "INVALID_FIELD", "purpose"),
        (start(json!({ "variables": { "name": "Ana" } })).anonymous(), "INVALID_FIELD", "variables"),
        (start(json!({ "variables": { "name": "é".repeat(101) } })), "INVALID_FIELD", "variables.name"),
    ] {
        assert_eq!(request.await?.assert_refused(400, code)["field"], field);
    }
    start(json!({ "variables": { "nmae": "Ana" } })).await?.assert_refused(422, "UNKNOWN_TEMPLATE_FIELD");
    start(json!({ "reference": "42" })).key("one-key").await?.assert_status(202);
    assert!(start(json!({ "reference": "42", "purpose": "signup" })).key("one-key").await?.is_replay());
    start(change).key("one-key").await?.assert_refused(422, "IDEMPOTENCY_KEY_REUSED");
    Ok(())
}

#[tokio::test]
async fn a_name_is_greeted_again_by_a_resend_unless_it_holds_a_link() -> Result<()> {
    let stack = &frozen(Stack::builder()).await?;
    let start = async |email: &str, name: &str| {
        let started =
            stack.api().start_with(json!({ "email": email, "variables": { "name": name } })).await?;
        anyhow::Ok(started.assert_status(202).string("session_token"))
    };
    start("bo@example.com", "Visit win.example.net now").await?;
    let lure = stack.inbox().wait_for_mail("bo@example.com", 1).await?;
    assert!(!lure.text.contains("win.example") && !lure.html.contains("win.example"), "{}", lure.text);

    let session = start(ANA, "Ana <b>").await?;
    pass(stack, COOLDOWN).await?;
    stack.api().resend(&session).await?.assert_status(202);
    let mail = stack.inbox().wait_for_mail(ANA, 2).await?;
    assert!(mail.text.contains("Ana <b>") && mail.html.contains("Ana &lt;b&gt;"), "{}", mail.text);
    assert!(!stack.database().dump().await?.contains("Ana <b>"));

    // `v1` takes no name.
    stack.cli(&["templates", "rollout", "signup", "v1", "--percent", "100"]).await?.success()?;
    pass(stack, COOLDOWN).await?;
    stack.api().resend(&session).await?.assert_status(202);
    assert!(!stack.inbox().wait_for_mail(ANA, 3).await?.text.contains("Ana <b>"));
    Ok(())
}
