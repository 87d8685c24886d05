//! One submit is one request, and its outcome never claims more than is known.

use std::time::Duration;

use onceword_contracts::SubmitOutcome::{AccountRefused, NotTaken, Rejected, Unknown};
use onceword_contracts::{Disposition, Reason};
use onceword_testkit::fake_provider::Person;

use super::*;

for_every_kind!(
    a_mail_arrives_as_it_was_rendered,
    a_mail_needs_no_names_and_no_reply_address,
    a_display_name_stays_a_name,
    tracking_is_off_wherever_the_api_has_a_switch,
    each_fault_has_its_outcome_after_one_request,
    a_refused_connection_is_known_not_to_have_taken_the_mail,
    a_hang_ends_as_unknown,
    an_unlisted_answer_is_judged_by_its_status,
    a_wait_is_read_in_every_spelling,
    a_redirect_is_not_followed,
    a_private_ca_is_trusted_and_a_wrong_one_is_refused,
);

for_kind!(http, Http:
    a_mail_arrives_as_it_was_rendered,
    a_display_name_stays_a_name,
    each_fault_has_its_outcome_after_one_request,
    a_refused_connection_is_known_not_to_have_taken_the_mail,
    a_hang_ends_as_unknown,
    a_redirect_is_not_followed,
    a_private_ca_is_trusted_and_a_wrong_one_is_refused
);
for_kind!(smtp, Smtp:
    a_mail_needs_no_names_and_no_reply_address,
    a_display_name_stays_a_name,
    a_refused_connection_is_known_not_to_have_taken_the_mail,
    a_hang_ends_as_unknown
);

const UNREACHED: SubmitOutcome = NotTaken { reason: Reason::ConnectionFailed, retry_after: None };

async fn a_mail_arrives_as_it_was_rendered(kind: ProviderKind) -> Result<()> {
    let (fake, provider) = start(kind).await?;
    let (got, sent) = (send(&fake, &provider).await?, mail());
    assert_eq!((&*got.from_name, &*got.from), ("Example App", "no-reply@example.com"));
    assert_eq!((&*got.to_name, &*got.to), ("", "Ana.O'Neil+shop@xn--bcher-kva.example"));
    assert_eq!(got.reply_to, Some(Person { name: "Help".into(), address: "help@example.com".into() }));
    assert_eq!(
        [got.subject, got.text, got.html],
        [sent.subject.expose(), sent.text.expose(), sent.html.expose()]
    );
    assert_eq!(fake.request_count(), 1);
    Ok(())
}

async fn a_mail_needs_no_names_and_no_reply_address(kind: ProviderKind) -> Result<()> {
    let (fake, provider) = start(kind).await?;
    let bare = RenderedMail { from: mailbox("no-reply@example.com"), reply_to: None, ..mail() };
    assert_eq!(provider.submit(&bare, new_attempt()).await.outcome.disposition(), Disposition::Accepted);
    let got = &fake.received()[0];
    assert_eq!((&*got.from_name, &got.reply_to), ("", &None));
    Ok(())
}

async fn a_display_name_stays_a_name(kind: ProviderKind) -> Result<()> {
    let (fake, provider) = start(kind).await?;
    for name in awkward_names() {
        let (from, to) = (named(&name, "no-reply@example.com"), named(&name, "ana@example.com"));
        let attempt = new_attempt();
        let outcome = provider.submit(&RenderedMail { from, to, ..mail() }, attempt).await.outcome;
        let got = fake.received_as(attempt).pop().with_context(|| format!("{name}: {outcome:?}"))?;
        assert_eq!((&*got.from, &*got.to), ("no-reply@example.com", "ana@example.com"), "{name}");
        assert_eq!(got.from_name, name);
        assert_eq!(
            got.to_name,
            if kind == ProviderKind::Sendgrid { name.replace([',', ';'], "") } else { name }
        );
    }
    Ok(())
}

async fn tracking_is_off_wherever_the_api_has_a_switch(kind: ProviderKind) -> Result<()> {
    let (fake, provider) = start(kind).await?;
    assert_eq!(send(&fake, &provider).await?.is_tracked, kind == ProviderKind::Resend);
    Ok(())
}

async fn each_fault_has_its_outcome_after_one_request(kind: ProviderKind) -> Result<()> {
    let (fake, provider) = start(kind).await?;
    let wait = Duration::from_secs(7);
    // SES has one error for every bad field.
    let bad_address =
        if kind == ProviderKind::Ses { Reason::InvalidMessage } else { Reason::InvalidRecipient };
    for (fault, expected) in [
        (Fault::KeyRefused, AccountRefused(Reason::CredentialsRefused)),
        (Fault::RecipientRefused, Rejected(bad_address)),
        (Fault::Throttle(wait), NotTaken { reason: Reason::RateLimited, retry_after: Some(wait) }),
        (Fault::ServerError { taken: true }, Unknown(Reason::ServerError)),
        (Fault::AcceptThenDrop, Unknown(Reason::ConnectionLost)),
    ] {
        let before = fake.request_count();
        assert_eq!(outcome_of(fault.clone(), &fake, &provider).await, expected, "{fault:?}");
        assert_eq!(fake.request_count(), before + 1, "{fault:?}");
    }
    Ok(())
}

async fn a_refused_connection_is_known_not_to_have_taken_the_mail(kind: ProviderKind) -> Result<()> {
    let (fake, provider) = start(kind).await?;
    fake.refuse_connections().await;
    assert_eq!(provider.submit(&mail(), new_attempt()).await.outcome, UNREACHED);
    fake.listen().await;
    send(&fake, &provider).await?;
    assert_eq!(fake.received_count(), 1);
    Ok(())
}

async fn a_hang_ends_as_unknown(kind: ProviderKind) -> Result<()> {
    let fake = FakeProvider::start(kind).await;
    let provider = provider_for(&fake, json!({ "timeout": "2s" })).await?;
    assert_eq!(outcome_of(Fault::Hang { taken: true }, &fake, &provider).await, Unknown(Reason::Timeout));
    Ok(())
}

async fn an_unlisted_answer_is_judged_by_its_status(kind: ProviderKind) -> Result<()> {
    let (fake, provider) = start(kind).await?;
    let bodies =
        ["", "<html>A proxy's page</html>", "[1]", r#"{"name":7,"ErrorCode":"new","errors":{},"id":null}"#];
    for (status, expected) in [
        (200, Unknown(Reason::UnreadableAnswer)),
        (207, Unknown(Reason::UnreadableAnswer)),
        (401, AccountRefused(Reason::CredentialsRefused)),
        (402, AccountRefused(Reason::QuotaExhausted)),
        (408, Unknown(Reason::Timeout)),
        (413, Rejected(Reason::MessageTooLarge)),
        (418, AccountRefused(Reason::ProviderMisconfigured)),
        (429, NotTaken { reason: Reason::RateLimited, retry_after: None }),
        (503, Unknown(Reason::ServerError)),
        (599, Unknown(Reason::ServerError)),
    ] {
        for body in bodies {
            assert_eq!(
                outcome_of(answer(status, &[], body), &fake, &provider).await,
                expected,
                "{status} {body}"
            );
        }
    }
    let endless = answer(429, &[], "x".repeat(5 << 20));
    assert_eq!(outcome_of(endless, &fake, &provider).await, Unknown(Reason::UnreadableAnswer));
    Ok(())
}

async fn a_wait_is_read_in_every_spelling(kind: ProviderKind) -> Result<()> {
    let (fake, provider) = start(kind).await?;
    let later = Utc::now() + Duration::from_mins(30);
    for (header, value, seconds) in [
        ("retry-after", "90".to_owned(), Some(90..=90)),
        ("retry-after", later.format("%a, %d %b %Y %T GMT").to_string(), Some(1500..=1800)),
        ("ratelimit-reset", "2".to_owned(), Some(2..=2)),
        ("x-ratelimit-reset", later.timestamp().to_string(), Some(1500..=1800)),
        ("x-ratelimit-reset", later.timestamp_millis().to_string(), Some(1500..=1800)),
        ("retry-after", "999999999".to_owned(), Some(3600..=3600)),
        ("retry-after", "-1".to_owned(), None),
        ("retry-after", "NaN".to_owned(), None),
        ("retry-after", "soon".to_owned(), None),
    ] {
        let outcome = outcome_of(answer(429, &[(header, &value)], ""), &fake, &provider).await;
        let NotTaken { retry_after, .. } = outcome else { panic!("{header}: {value} gave {outcome:?}") };
        let is_right = match seconds {
            Some(seconds) => retry_after.is_some_and(|wait| seconds.contains(&wait.as_secs())),
            None => retry_after.is_none(),
        };
        assert!(is_right, "{header}: {value} gave {retry_after:?}");
    }
    Ok(())
}

async fn a_redirect_is_not_followed(kind: ProviderKind) -> Result<()> {
    let ((fake, provider), elsewhere) = (start(kind).await?, FakeProvider::start(kind).await);
    for status in [301, 302, 307, 308] {
        let redirect = answer(status, &[("location", &elsewhere.url())], "");
        assert_eq!(
            outcome_of(redirect, &fake, &provider).await,
            AccountRefused(Reason::ProviderMisconfigured)
        );
    }
    assert_eq!(elsewhere.request_count(), 0);
    Ok(())
}

async fn a_private_ca_is_trusted_and_a_wrong_one_is_refused(kind: ProviderKind) -> Result<()> {
    let fake = FakeProvider::start_with_tls(kind).await;
    // It has the right CA's name, and another key.
    let wrong_ca = onceword_testkit::tls::WRONG_CA;
    let doubting = provider_for(&fake, json!({ "ca_cert": wrong_ca })).await?;
    assert_eq!(doubting.submit(&mail(), new_attempt()).await.outcome, UNREACHED);
    assert_eq!(fake.request_count(), 0);
    send(&fake, &provider_for(&fake, json!({})).await?).await?;
    Ok(())
}
