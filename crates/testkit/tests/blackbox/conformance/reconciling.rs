//! Settling an unknown outcome. A wrong "not found" would send a mail twice.

use std::time::Duration;

use onceword_contracts::{Disposition, Feedback, Reconciliation};

use super::*;

for_every_kind!(
    a_mail_whose_answer_was_lost_is_proved_taken_without_a_second_one,
    a_repeat_is_the_same_bytes,
    only_a_search_that_succeeded_says_not_found,
);

async fn a_mail_whose_answer_was_lost_is_proved_taken_without_a_second_one(kind: ProviderKind) -> Result<()> {
    let (fake, provider) = start(kind).await?;
    fake.fail_next(1, Fault::AcceptThenDrop);
    let attempt = new_attempt();
    assert_eq!(provider.submit(&mail(), attempt).await.outcome.disposition(), Disposition::Unknown);
    // Newer mail to the same address must not be taken for it.
    send(&fake, &provider).await?;
    let lost = &fake.received_as(attempt)[0];
    let provider_message_id = Some(lost.provider_message_id.clone());
    match provider.reconciliation() {
        Reconciliation::Repeat { .. } => {
            assert_eq!(
                provider.submit(&mail(), attempt).await.outcome,
                SubmitOutcome::Accepted { provider_message_id }
            );
        }
        Reconciliation::LookUp => {
            assert_eq!(look_up(&provider, attempt).await, LookupOutcome::Found { provider_message_id });
        }
        Reconciliation::Never => unreachable!("the kinds that cannot settle have tests of their own"),
        Reconciliation::WebhookOnly => {
            let post = fake.webhook(lost, Feedback::Accepted, Utc::now());
            let events = receive(&receiver_for(&fake, json!({}))?, &post, Utc::now()).await?.events;
            assert_eq!((events[0].attempt, &events[0].provider_message_id), (attempt, &provider_message_id));
        }
    }
    assert_eq!(fake.received_as(attempt).len(), 1);
    Ok(())
}

async fn a_repeat_is_the_same_bytes(kind: ProviderKind) -> Result<()> {
    let (fake, provider) = start(kind).await?;
    let attempt = new_attempt();
    provider.submit(&mail(), attempt).await;
    provider_for(&fake, json!({})).await?.submit(&mail(), attempt).await;
    let submits = fake.submits();
    assert_eq!(submits[0].body_hash, submits[1].body_hash);
    Ok(())
}

async fn only_a_search_that_succeeded_says_not_found(kind: ProviderKind) -> Result<()> {
    let (fake, provider) = start(kind).await?;
    let taken = send(&fake, &provider).await?.attempt;
    let has_failed = async || matches!(look_up(&provider, taken).await, LookupOutcome::Failed { .. });
    if provider.reconciliation() != Reconciliation::LookUp {
        assert!(has_failed().await);
        assert_eq!(fake.request_count(), 1);
        return Ok(());
    }
    assert_eq!(look_up(&provider, AttemptId { number: 2, ..taken }).await, LookupOutcome::NotFound);
    fake.set_search_lag(Duration::from_hours(1));
    assert_eq!(look_up(&provider, taken).await, LookupOutcome::NotFound);
    assert!(provider.settle_time() > Duration::ZERO, "a search can lag");

    let strangers = Value::from(vec![json!({ "sg_message_id": "other" }); 30]);
    // What comes back when a provider ignores the filter: ours may be on a later page.
    let full_page = json!({ "Messages": strangers, "messages": strangers, "items": strangers }).to_string();
    let no_hits = json!({ "Messages": [], "messages": [], "items": [] }).to_string();
    let unreadable = ["", "{}", "<html>", &full_page].map(|body| (200, body));
    for (status, body) in
        unreadable.into_iter().chain([302, 400, 401, 404, 429, 500].map(|it| (it, &*no_hits)))
    {
        fake.answer_searches_with(status, body);
        assert!(has_failed().await, "{status} {body}");
    }
    fake.refuse_connections().await;
    assert!(has_failed().await);
    assert_eq!(fake.received_count(), 1);
    Ok(())
}
