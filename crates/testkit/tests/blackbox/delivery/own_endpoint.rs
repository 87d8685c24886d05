//! The kind `http`, after its answer was lost.

use super::*;

#[tokio::test]
async fn a_mail_is_repeated_only_to_an_endpoint_that_deduplicates() -> Result<()> {
    for (deduplicates, state, submits) in [(true, "accepted", 2), (false, "unresolved", 1)] {
        let fake = FakeProvider::start(ProviderKind::Http).await;
        fake.fail_next(1, Fault::AcceptThenDrop);
        let adjust = |builder| quick_retries(builder).set("providers.main.deduplicates", deduplicates);
        let hosted = Hosted::start_with(fake, adjust).await?;
        hosted.doctor_finds("providers.main", "ok", &[]).await?;
        hosted.message_in(&hosted.signup(ANA).await?.message, state).await?;
        let seen = hosted.fake.submits();
        assert_eq!((seen.len(), hosted.fake.received_count()), (submits, 1));
        assert!(
            seen.iter()
                .all(|submit| (submit.attempt, submit.body_hash) == (seen[0].attempt, seen[0].body_hash))
        );
    }
    Ok(())
}

#[tokio::test]
async fn an_id_or_error_that_quotes_the_recipient_is_not_stored() -> Result<()> {
    let hosted = Hosted::start(ProviderKind::Http).await?;
    for (to, answer, is_kept) in [
        ("annabel@example.org", json!({ "id": "sent-to-Annabel@example.org" }), false),
        ("bernard+x@example.org", json!({ "id": "1/bernard%2Bx%40example.org" }), false),
        ("carmen@example.org", json!({ "id": "carmen=example.org-7" }), false),
        ("dolores@example.org", json!({ "error": "no_dolores_here" }), false),
        ("e@example.org", json!({ "id": "<20300115.3fe9@mail.example.net>" }), true),
    ] {
        hosted.fake.fail_next(1, Fault::answer(200, &answer));
        let message = hosted.message_in(&hosted.signup(to).await?.message, "accepted").await?;
        let said = answer["id"].as_str().or(answer["error"].as_str()).unwrap();
        assert_eq!(message.text.contains(said), is_kept, "{}", message.text);
    }
    Ok(())
}
