//! A webhook is believed only if it is the provider's own.

use chrono::TimeDelta;
use onceword_contracts::Feedback;
use onceword_providers::ProviderEvent;

use super::*;

for_hosted_kinds!(
    each_report_names_its_attempt,
    a_forged_report_is_refused,
    a_signature_is_good_for_as_long_as_the_provider_retries,
    a_changed_report_is_refused_or_needs_an_unused_token,
);

async fn reporting(kind: ProviderKind) -> Result<(FakeProvider, WebhookReceiver, ReceivedMail)> {
    let (fake, provider) = start(kind).await?;
    let mail = send(&fake, &provider).await?;
    // The api has no sending credentials.
    let receiver =
        receiver_for(&fake, json!({ "api_key": null, "access_key_id": null, "secret_access_key": null }))?;
    Ok((fake, receiver, mail))
}

async fn each_report_names_its_attempt(kind: ProviderKind) -> Result<()> {
    use Feedback::*;
    let (fake, receiver, mail) = reporting(kind).await?;
    for feedback in [Accepted, Delivered, HardBounce, SoftBounce, Dropped, Complaint] {
        let now = Utc::now();
        let provider_message_id = Some(mail.provider_message_id.clone());
        let events = receive(&receiver, &fake.webhook(&mail, feedback, now), now).await?.events;
        assert_eq!(
            events,
            [ProviderEvent { provider_message_id, ..ProviderEvent::about(mail.attempt, feedback) }]
        );
    }
    Ok(())
}

async fn a_forged_report_is_refused(kind: ProviderKind) -> Result<()> {
    let (fake, receiver, mail) = reporting(kind).await?;
    let now = Utc::now();
    let genuine = fake.webhook(&mail, Feedback::HardBounce, now);
    let junk = ["", "{}", "[]", "null", "not JSON"]
        .map(|body| WebhookPost { headers: Vec::new(), body: body.into() });
    for post in genuine.forgeries().iter().chain(&junk) {
        assert_eq!(receive(&receiver, post, now).await, Err(WebhookError::NotAuthentic), "{post:?}");
    }
    assert_eq!(receive(&receiver, &genuine, now).await?.events.len(), 1);
    Ok(())
}

async fn a_signature_is_good_for_as_long_as_the_provider_retries(kind: ProviderKind) -> Result<()> {
    let (fake, receiver, mail) = reporting(kind).await?;
    let signed_at = Utc::now();
    let post = fake.webhook(&mail, Feedback::Delivered, signed_at);
    let (good_minutes, stale_minutes) = match kind {
        // It signs each retry anew.
        ProviderKind::Resend => (4, Some(6)),
        // Its password bears no time.
        ProviderKind::Postmark => (72 * 60, None),
        ProviderKind::Sendgrid => (24 * 60, Some(26 * 60)),
        // Its token is remembered for 24 hours.
        ProviderKind::Mailgun => (8 * 60, Some(23 * 60 + 1)),
        _ => (60, Some(25 * 60)),
    };
    let after = async |minutes| receive(&receiver, &post, signed_at + TimeDelta::minutes(minutes)).await;
    after(good_minutes).await?;
    after(-4).await?;
    for minutes in stale_minutes.into_iter().flat_map(|stale| [stale, -6]) {
        assert_eq!(after(minutes).await, Err(WebhookError::NotAuthentic), "after {minutes} minutes");
    }
    Ok(())
}

async fn a_changed_report_is_refused_or_needs_an_unused_token(kind: ProviderKind) -> Result<()> {
    let (fake, receiver, mail) = reporting(kind).await?;
    let now = Utc::now();
    let genuine = fake.webhook(&mail, Feedback::HardBounce, now);
    let changed =
        WebhookPost { body: genuine.body.replace(&mail.attempt.to_string(), "other"), ..genuine.clone() };
    let outcome = receive(&receiver, &changed, now).await;
    match kind {
        // Nothing is signed, so this is a report about other mail of the account.
        ProviderKind::Postmark => assert_eq!(outcome, Ok(Webhook::default())),
        ProviderKind::Mailgun => {
            let token = receive(&receiver, &genuine, now).await?.single_use_token.context("no token")?;
            assert_eq!(outcome, Ok(Webhook { events: Vec::new(), single_use_token: Some(token) }));
        }
        _ => assert_eq!(outcome, Err(WebhookError::NotAuthentic)),
    }
    Ok(())
}
