//! Adapters, receivers and fakes against what the providers' official SDKs send and accept.
//! `crates/testkit/sdk-check` records the fixtures.

use std::collections::BTreeMap;

use onceword_contracts::Reconciliation;
use onceword_testkit::fake_provider::{SeenRequest, form_fields};
use onceword_testkit::http;
use serde::Deserialize;

use super::*;

for_hosted_kinds!(
    our_request_is_the_one_that_the_official_sdk_makes,
    the_fake_takes_the_official_sdks_request_but_no_unknown_field,
    a_webhook_gets_the_verdict_that_the_providers_library_gives,
);

/// Those that say who is calling and what about. SES's signature varies, and the fake checks it.
const COMPARED_HEADERS: [&str; 3] = ["authorization", "x-postmark-server-token", "idempotency-key"];

#[derive(Deserialize)]
#[serde(remote = "RenderedMail")]
struct MailFields {
    from: Mailbox,
    to: Mailbox,
    reply_to: Option<Mailbox>,
    subject: Secret,
    text: Secret,
    html: Secret,
}

#[derive(Deserialize)]
struct Fixture {
    #[serde(with = "MailFields")]
    mail: RenderedMail,
    attempt: String,
    send: Recorded,
    /// An answer, and the id that the SDK read from it.
    answer: Answer,
    search: Option<Recorded>,
    webhooks: Vec<Verdict>,
}

#[derive(Deserialize)]
struct Recorded {
    target: String,
    headers: BTreeMap<String, String>,
    body: String,
}

#[derive(Deserialize)]
struct Answer {
    status: u16,
    id_header: Option<String>,
    body: String,
    id: String,
}

#[derive(Deserialize)]
struct Verdict {
    name: String,
    settings: Value,
    now: Timestamp,
    headers: BTreeMap<String, String>,
    body: String,
    is_authentic: bool,
    /// What each event about the attempt reports.
    feedback: Vec<String>,
}

fn fixture(kind: ProviderKind) -> Result<Fixture> {
    let name = format!("{kind:?}").to_lowercase();
    let file = format!("{}/fixtures/providers/sdk/{name}.json", env!("CARGO_MANIFEST_DIR"));
    Ok(serde_json::from_str(&std::fs::read_to_string(file)?)?)
}

/// Plays a recorded submit to the fake.
async fn replay(fake: &FakeProvider, send: &Recorded, body: String) -> Result<u16> {
    let headers = header_map(send.headers.iter().map(|(name, value)| (&**name, value)));
    Ok(http()
        .post(fake.url() + &send.target)
        .headers(headers)
        .header("user-agent", "an SDK")
        .body(body)
        .send()
        .await?
        .status()
        .as_u16())
}

/// All of a submit that a provider reads, free of how it was spelt.
fn meaning(SeenRequest { target, headers, body }: SeenRequest) -> Result<Value> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let body =
        form_fields(header("content-type"), &body).map_or_else(|| serde_json::from_slice(&body), Ok)?;
    let is_signed = header("authorization").starts_with("AWS4");
    Ok(
        json!({ "target": target, "headers": (!is_signed).then(|| COMPARED_HEADERS.map(header)), "body": body }),
    )
}

/// Postmark's guide and SDK differ in the letter case of a parameter.
fn path_and_parameters(target: &str) -> (String, BTreeMap<String, String>) {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let parameters = url::form_urlencoded::parse(query.as_bytes());
    (path.to_owned(), parameters.map(|(name, value)| (name.to_lowercase(), value.into_owned())).collect())
}

async fn our_request_is_the_one_that_the_official_sdk_makes(kind: ProviderKind) -> Result<()> {
    let ((fake, provider), sdk) = (start(kind).await?, fixture(kind)?);
    let (attempt, last_request) = (sdk.attempt.parse()?, || fake.last_request().context("no request"));
    replay(&fake, &sdk.send, sdk.send.body.clone()).await?;
    let theirs = meaning(last_request()?)?;

    let Answer { status, id_header, body, id } = sdk.answer;
    fake.fail_next(
        1,
        answer(status, &Vec::from_iter(id_header.as_deref().map(|id| ("x-message-id", id))), body),
    );
    assert_eq!(provider.submit(&sdk.mail, attempt).await.outcome, accepted_as(id.trim_matches(['<', '>'])));
    assert_eq!(meaning(last_request()?)?, theirs);

    // SendGrid's SDK has no call for its Email Logs.
    if provider.reconciliation() == Reconciliation::LookUp && kind != ProviderKind::Sendgrid {
        let (from, to) = (&sdk.mail.from.address, &sdk.mail.to.address);
        provider.look_up(&Lookup { attempt, from, to, submitted_at: "2026-01-01T00:10:00Z".parse()? }).await;
        let theirs = sdk.search.context("no search was recorded")?.target;
        assert_eq!(path_and_parameters(&last_request()?.target), path_and_parameters(&theirs));
    }
    Ok(())
}

/// For SES the changed body breaks the signature first, which checks the fake's verifier instead.
async fn the_fake_takes_the_official_sdks_request_but_no_unknown_field(kind: ProviderKind) -> Result<()> {
    let (fake, sdk) = (FakeProvider::start(kind).await, fixture(kind)?);
    let optional_fields = ["reply_to", "ReplyTo", "h:Reply-To"];
    let misspelt = optional_fields.iter().fold(sdk.send.body.clone(), |body, it| body.replace(it, "Reply"));
    assert!((400..500).contains(&replay(&fake, &sdk.send, misspelt).await?));
    assert_eq!(replay(&fake, &sdk.send, sdk.send.body.clone()).await?, sdk.answer.status);
    let [got] = &fake.received()[..] else { panic!("not exactly one mail") };
    assert_eq!(Some(&*got.to_name), sdk.mail.to.name.as_ref().map(Secret::expose));
    assert_eq!((got.attempt.to_string(), &*got.html), (sdk.attempt, sdk.mail.html.expose()));
    Ok(())
}

async fn a_webhook_gets_the_verdict_that_the_providers_library_gives(kind: ProviderKind) -> Result<()> {
    let (fake, sdk) = (FakeProvider::start(kind).await, fixture(kind)?);
    assert!(sdk.webhooks.iter().any(|webhook| !webhook.feedback.is_empty()));
    for Verdict { name, settings, now, headers, body, is_authentic, feedback } in sdk.webhooks {
        let headers = header_map(headers.iter().map(|(name, value)| (&**name, value)));
        // The origin of SNS's certificate is not signed.
        let body = body.replace("{sns_url}", &fake.url());
        let outcome = receiver_for(&fake, settings)?.receive(&headers, body.as_bytes(), now).await;
        assert_eq!(outcome.as_ref().err(), (!is_authentic).then_some(&WebhookError::NotAuthentic), "{name}");
        let events = outcome.unwrap_or_default().events;
        assert!(events.iter().all(|event| event.attempt.to_string() == sdk.attempt), "{name}");
        assert_eq!(
            Vec::from_iter(events.iter().map(|event| format!("{:?}", event.feedback))),
            feedback,
            "{name}"
        );
    }
    Ok(())
}
