//! One signup's life: start, resend, confirm, status, cancel and redeem.

use anyhow::Result;
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{FakeProvider, Service, Stack, wait_until};
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_signup_ends_with_a_verified_address() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let api = stack.api();

    let started = api.start_with(json!({ "email": ANA, "reference": "plan=team" })).await?.assert_status(202);
    assert_eq!(
        field_names(&started),
        "code_label code_length expires_at retry_after_seconds session_expires_at session_token signup_id status"
    );
    assert_fields(&started, json!({ "status": "queued", "code_length": 8, "retry_after_seconds": 60 }));
    let session = started.string("session_token");

    let mail = stack.inbox().wait_for_mail(ANA, 1).await?;
    let (code, label) = (mail.code()?, started.string("code_label"));
    assert_eq!((code.len(), mail.label()?), (8, label.clone()));
    assert!(mail.html.contains(&code) && mail.html.contains(&label) && !mail.subject.contains(&code));

    stack.wait_until_settled().await?;
    let pending = api.status(&session).await?.assert_status(200);
    assert_fields(
        &pending,
        json!({
            "status": "pending", "next_action": "confirm", "delivery": "sent", "email_hint": "a***@example.com",
            "code_label": label, "expires_at": started["expires_at"], "retry_after_seconds": 60,
            "attempts_left": 5, "sends_left": 9, "proof": null,
        }),
    );

    let confirmed = api.confirm(&session, &code).await?.assert_status(200);
    assert_eq!(confirmed["status"], "verified");
    let redeemed = api.redeem(&confirmed.string("proof")).await?.assert_status(200);
    assert_fields(
        &redeemed,
        json!({ "signup_id": started["signup_id"], "email": ANA, "canonical_email": ANA, "reference": "plan=team" }),
    );
    for answer in [&started, &pending, &confirmed, &redeemed] {
        assert_eq!(answer.header("Cache-Control"), Some("no-store"));
        assert!(!answer.text.contains(&code));
    }
    assert!([started, pending, confirmed].iter().all(|answer| !answer.text.contains(ANA)));
    Ok(())
}

#[tokio::test]
async fn the_code_of_a_late_first_mail_is_superseded_and_the_new_one_works() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let (api, signup) = (stack.api(), stack.signup(ANA).await?);
    pass(&stack, COOLDOWN).await?;

    let resent = api.resend(&signup.session).json(json!({})).await?.assert_status(202);
    assert_eq!(resent.body, json!({ "status": "queued", "retry_after_seconds": 60 }));
    let mail = stack.inbox().wait_for_mail(ANA, 2).await?;
    assert_ne!(mail.label()?, signup.started.string("code_label"));
    assert_fields(
        &api.status(&signup.session).await?,
        json!({ "code_label": mail.label()?, "sends_left": 8 }),
    );

    let old = api.confirm(&signup.session, &signup.code).await?.assert_refused(422, "CODE_SUPERSEDED");
    assert_eq!(old["attempts_left"], 4);
    api.confirm(&signup.session, &mail.code()?).await?.assert_status(200);
    Ok(())
}

#[tokio::test]
async fn a_resend_during_the_cooldown_gets_the_wait_and_spares_the_code() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let signup = stack.signup(ANA).await?;
    for (time, wait) in [(SECOND * 20, 40), (SECOND * 39, 1)] {
        pass(&stack, time).await?;
        let refused = stack.api().resend(&signup.session).await?.assert_refused(429, "RESEND_LIMITED");
        assert_fields(&refused, json!({ "retry_after_seconds": wait, "limit": "signup.resend_cooldown" }));
        assert_eq!(refused.header("Retry-After"), Some(wait.to_string().as_str()));
    }
    verify(&stack, &signup).await?;
    assert_eq!(mail_count(&stack).await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_sender_that_was_stopped_mails_only_codes_that_are_still_live() -> Result<()> {
    let stack = frozen(replicated().replicas_of(Service::Sender, 0)).await?;
    let api = stack.api();
    let session = api.start(ANA).await?.assert_status(202).string("session_token");
    let typo = api.start("ana@exmaple.example").await?.assert_status(202).string("session_token");
    api.cancel(&typo).await?.assert_status(204);
    stack.database().advance_clock(COOLDOWN).await?;
    api.resend(&session).await?.assert_status(202);
    assert_eq!(api.status(&session).await?["delivery"], "queued");

    tokio::try_join!(stack.add(Service::Sender), stack.add(Service::Sender))?;
    assert_eq!(mail_count(&stack).await?, 1);
    api.confirm(&session, &stack.inbox().wait_for_mail(ANA, 1).await?.code()?).await?.assert_status(200);
    Ok(())
}

#[tokio::test]
async fn a_page_that_lost_the_answer_to_confirm_reads_the_proof_from_status() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let (api, signup) = (stack.api(), stack.signup(ANA).await?);
    let proof = verify(&stack, &signup).await?;
    pass(&stack, COOLDOWN).await?;

    api.confirm(&signup.session, &signup.code).await?.assert_refused(409, "ALREADY_VERIFIED");
    api.resend(&signup.session).await?.assert_refused(409, "ALREADY_VERIFIED");
    let status = api.status(&signup.session).await?;
    assert_fields(&status, json!({ "status": "verified", "next_action": "none", "proof": proof }));

    api.redeem(&proof).await?.assert_status(200);
    assert_fields(&api.status(&signup.session).await?, json!({ "status": "verified", "proof": null }));
    api.redeem(&proof).await?.assert_refused(410, "PROOF_INVALID");
    Ok(())
}

#[tokio::test]
async fn cancel_ends_the_session_and_no_other() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let (api, signup, other) = (stack.api(), stack.signup(ANA).await?, stack.signup(ANA).await?);
    assert_eq!(api.cancel(&signup.session).await?.assert_status(204).text, "");
    pass(&stack, COOLDOWN).await?;

    let session = &signup.session;
    for request in [api.confirm(session, &signup.code), api.resend(session), api.status(session)] {
        request.await?.assert_refused(401, "SESSION_INVALID");
    }
    verify(&stack, &other).await.map(drop)
}

#[tokio::test]
async fn signups_for_one_address_share_neither_code_nor_proof() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let (api, first, second) = (stack.api(), stack.signup(ANA).await?, stack.signup(ANA).await?);
    api.confirm(&first.session, &second.code).await?.assert_refused(422, "CODE_INVALID");

    let proof = verify(&stack, &second).await?;
    assert_fields(&api.status(&first.session).await?, json!({ "status": "pending", "proof": null }));
    for not_a_proof in [&first.session, &second.session, &second.started.string("signup_id"), "unknown"] {
        api.redeem(not_a_proof).await?.assert_refused(410, "PROOF_INVALID");
    }
    assert_eq!(api.redeem(&proof).await?["signup_id"], second.started["signup_id"]);
    assert_eq!(api.redeem(&verify(&stack, &first).await?).await?["signup_id"], first.started["signup_id"]);
    Ok(())
}

#[tokio::test]
async fn status_tells_the_page_when_delivery_has_failed() -> Result<()> {
    let provider = FakeProvider::start(ProviderKind::Mailpit).await;
    provider.fail_all(Fault::RecipientRefused);
    let stack = Stack::builder().provider("main", &provider).start().await?;
    let session = stack.api().start(ANA).await?.assert_status(202).string("session_token");
    wait_until("the failure to show", async || {
        Ok(stack.api().status(&session).await?["delivery"] == "failed")
    })
    .await?;
    assert_ne!(stack.api().status(&session).await?["next_action"], "confirm");
    Ok(())
}
