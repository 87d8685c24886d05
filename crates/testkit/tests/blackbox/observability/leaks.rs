//! Plants secrets, then searches everything that Onceword stores or emits for them.

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{
    Collector, ConsoleUser, EventReceiver, FakeProvider, RECOVERY_QUEUE, SIGNUP_QUEUE, Service, Stack,
    code_in, link_in, random_key, wait_until,
};
use serde_json::json;

use super::{Caller, bounce, exporting, mail, with_provider};
use crate::send::fake_supabase::{self, FakeSupabase};
use crate::{events, reset, send};

/// Searching for the local part alone also finds an address whose `@` is escaped.
const LOCAL_PART: &str = "Zuleika.Quennell";
const ADDRESS: &str = "Zuleika.Quennell@example.org";
const USER_ID: &str = "user-who-forgot-it";
const OWN_TOKEN: &str = "token-that-the-application-made";
const GIVEN_CODE: &str = "Code7Of7Another7System";
const HOOK_CODE: &str = "4815162342";
const NEW_ADDRESS: &str = "Quillon.Zephyrine@example.org";
const CLIENT_IP: &str = "203.0.113.77";

/// Something that Onceword wrote, in lower case.
struct Place(String, String);

impl Place {
    fn new(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        Self(name.to_owned(), String::from_utf8_lossy(bytes.as_ref()).to_lowercase())
    }

    /// Shows that the search is not of an empty or unrelated text.
    #[track_caller]
    fn holding(self, evidence: &[&str]) -> Self {
        for text in evidence {
            assert!(self.1.contains(&text.to_lowercase()), "{} should hold {text}", self.0);
        }
        self
    }

    fn shows(&self, secret: &str) -> bool {
        encodings(secret).iter().any(|form| self.1.contains(&form.to_lowercase()))
    }
}

/// As text and in base64, and each of those in hex, which is how a dump writes bytes.
fn encodings(secret: &str) -> Vec<String> {
    let mut forms = vec![secret.to_owned(), secret.to_lowercase()];
    for text in forms.clone() {
        // Inside a longer text the secret begins at any of three offsets, and shares its outer characters.
        for (offset, shared) in [(0, 0), (1, 2), (2, 3)] {
            for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
                let encoded = engine.encode(" ".repeat(offset) + &text);
                forms.push(encoded[shared..encoded.len() - 1].to_owned());
            }
        }
    }
    forms.extend(Vec::from_iter(forms.iter().map(hex::encode)));
    // A token could also be kept as the bytes that it spells.
    forms.extend(BASE64_URL_SAFE_NO_PAD.decode(secret).map(hex::encode));
    forms
}

#[tokio::test]
async fn no_address_code_or_token_is_stored_or_emitted() -> Result<()> {
    // This provider's search names the recipient.
    let (collector, provider) = (Collector::start()?, FakeProvider::start(ProviderKind::Sendgrid).await);
    let receiver = EventReceiver::start()?;
    let supabase = FakeSupabase::of("default");
    let builder = supabase.set_in(receiver.set_in(with_provider(&provider), "events"), "hooks");
    let stack = exporting(builder, collector.address())
        .replicas_of(Service::Sender, 0)
        .set("telemetry.log_level", "debug")
        // Long enough not to occur by chance.
        .set("signup.code_length", 12)
        .start()
        .await?;
    let (caller, key) = (Caller::new(), random_key());
    let traced = |request: onceword_testkit::Request| request.header("traceparent", &caller.header(true));

    let session =
        traced(stack.api().start(ADDRESS).key(&key)).await?.assert_status(202).string("session_token");
    traced(reset::issue(&stack, USER_ID, ADDRESS)).await?.assert_status(202);
    let own_link = format!("{}?token={OWN_TOKEN}", reset::PAGE);
    let command = |from| reset::command(json!({ "from": from, "to": ADDRESS, "reset_url": own_link }));
    traced(reset::send(&stack, &command("security@example.com"))).await?.assert_status(202);
    let ids: Vec<String> = stack.database().value("SELECT json_agg(id) FROM messages").await?;
    let evidence = [&ids[0], &ids[1], &ids[2], &caller.trace_id].map(String::as_str);
    let given = json!({
        "to": ADDRESS, "code": GIVEN_CODE, "link": own_link, "client_ip": CLIENT_IP, "variables": { "new_email": NEW_ADDRESS },
    });
    traced(send::message(stack.api(), "confirm_action", given.clone()).key(&key)).await?.assert_status(202);
    let hook = |body| supabase.attempt(stack.api(), &body, chrono::Utc::now());
    traced(hook(fake_supabase::body("magiclink", ADDRESS, HOOK_CODE))).await?.assert_status(200);
    let mut places = waiting_mail(&stack, &evidence).await?;

    provider.fail_all(Fault::AcceptThenDrop);
    stack.add(Service::Sender).await?;
    stack.wait_until_settled().await?;
    let texts = Vec::from_iter(provider.received().into_iter().map(|mail| mail.text));
    let code = texts
        .iter()
        .find(|text| !text.contains(reset::PAGE) && !text.contains(HOOK_CODE))
        .context("no signup mail")?;
    let code = code_in(code)?;
    let link = texts.iter().filter_map(|text| link_in(text, reset::PAGE).ok()).find(|link| *link != own_link);
    let token = link.context("no reset mail")?.split_once("token=").context("no token")?.1.to_owned();

    // Secrets also come in refused requests, and in the wrong places.
    for (request, status) in [
        (reset::send(&stack, &command("security@example.net")), 403),
        (stack.api().get(&format!("/{ADDRESS}/{token}?code={code}")).header("User-Agent", ADDRESS), 404),
        (stack.api().start_with(json!({ "email": format!("{ADDRESS} {code}") })), 400),
        (stack.api().start_with(json!({ "email": [ADDRESS] })), 400),
        (reset::send(&stack, &reset::command(json!({ ADDRESS: code }))), 400),
        (send::message(stack.api(), ADDRESS, given.clone()), 422),
        (send::message(stack.api(), GIVEN_CODE, given.clone()), 422),
        (send::message(stack.api(), "no_account", given), 400),
        (
            send::message(stack.api(), "sign_in", json!({ "link": format!("https://example.net/{token}") })),
            403,
        ),
        (
            send::message(stack.api(), "sign_in", json!({ "code": own_link, "template_version": ADDRESS })),
            400,
        ),
        (send::used(stack.api(), json!({ "message_id": GIVEN_CODE })), 400),
        (send::used(stack.api(), json!({ "kind": "confirm_action", "to": ADDRESS })), 200),
        (hook(fake_supabase::body(HOOK_CODE, ADDRESS, HOOK_CODE)), 200),
        (hook(json!({ "user": ADDRESS })), 200),
        (hook(fake_supabase::body("magiclink", ADDRESS, HOOK_CODE)).without("webhook-id"), 401),
        (stack.api().confirm(&token, &code), 401),
        (stack.api().start_with(json!({ "email": ADDRESS, "app": ADDRESS })).anonymous(), 401),
        (stack.api().start_with(json!({ "email": ADDRESS, "purpose": ADDRESS, "time_zone": code })), 400),
        (stack.api().post("/v1/messages/search").json(json!({ "email": ADDRESS })), 200),
        (reset::post(&stack, "links/inspect", json!({ "token": token })), 200),
    ] {
        let answer = traced(request).await?.assert_status(status);
        if status >= 400 {
            places.push(Place::new("a refusal", answer.text).holding(&[&caller.trace_id]));
        }
    }
    let proof = traced(stack.api().confirm(&session, &code)).await?.assert_status(200).string("proof");
    traced(stack.api().redeem(&proof)).await?.assert_status(200);
    traced(reset::post(&stack, "links/redeem", json!({ "token": token }))).await?.assert_status(200);
    bounce(&stack, &provider, &mail(&provider, ADDRESS, 1).await?).await?;

    let (console_secrets, shown) = console(&stack, &evidence, [&code, &token, &session]).await?;
    places.extend(shown);
    let feed = json!(events::all(&events::reader(&stack).await?).await?);
    wait_until("every event to be posted", async || {
        Ok(receiver.taken().len() >= feed.as_array().unwrap().len())
    })
    .await?;
    let explained = stack.api().post("/v1/messages/explain").json(json!({ "subject": ADDRESS })).await?;
    places.extend([
        Place::new("the feed", feed.to_string()).holding(&evidence[..3]).holding(&["signup.verified"]),
        Place::new("the webhook", format!("{:?}", receiver.posts())).holding(&evidence[..3]),
        Place::new("explain over REST", explained.text).holding(&evidence),
    ]);
    places.push(
        Place::new("the last dump", stack.database().dump().await?)
            .holding(&evidence)
            .holding(&["hard_bounce"]),
    );
    places.push(
        Place::new("explain", stack.cli(&["explain", ADDRESS, "--json"]).await?.success()?)
            .holding(&evidence),
    );
    places.extend(telemetry(&stack, &collector, &evidence).await?);

    let secrets = [LOCAL_PART, USER_ID, OWN_TOKEN, &code, &token, &session, &proof, &key, stack.api_key()];
    for place in &places {
        for secret in secrets
            .into_iter()
            .chain(console_secrets.iter().map(String::as_str))
            .chain([EventReceiver::SECRET, GIVEN_CODE, HOOK_CODE, NEW_ADDRESS, CLIENT_IP])
            .chain([&*supabase.keys[0], &fake_supabase::hash(ADDRESS, HOOK_CODE)])
        {
            assert!(!place.shows(secret), "{} shows {secret}", place.0);
        }
    }
    assert_the_search_finds_a_leak(&stack, &code).await
}

/// The database and the broker while the five mails wait, with their payloads.
async fn waiting_mail(stack: &Stack, evidence: &[&str]) -> Result<Vec<Place>> {
    let (broker, mut queued) = (stack.broker(), Vec::new());
    for (queue, count) in [(SIGNUP_QUEUE, 3), (RECOVERY_QUEUE, 2)] {
        wait_until("the relay to publish", async || Ok(broker.depth(queue).await? >= count)).await?;
        for message in broker.peek(queue).await? {
            queued.extend(message.body);
            queued.extend(format!("{:?}", message.properties).bytes());
        }
    }
    assert_eq!(stack.database().value::<u32>("SELECT count(payload) FROM messages").await?, 5);
    let dump = stack.database().dump().await?;
    Ok(vec![
        Place::new("the broker", queued).holding(evidence),
        Place::new("the first dump", dump).holding(evidence),
    ])
}

/// Uses the console, also with secrets pasted by mistake. Gives its own secrets, and what it showed and logged.
async fn console(stack: &Stack, evidence: &[&str], mistakes: [&str; 3]) -> Result<([String; 2], Vec<Place>)> {
    let (console, key) = (
        stack.add(Service::Console).await?,
        stack.create_console_key("staff@example.com", "support,editor", &[]).await?,
    );
    let user = ConsoleUser::sign_in(&console.url(), &key).await?;
    // Support sees the address that they typed, and nothing else shows it.
    let heading = format!("<bdi>{ADDRESS}</bdi>");
    let act = async |path, subject| {
        let search = ConsoleUser::field_in(&user.find(subject).await?, "search")?;
        let page = user.submit(path, &[("search", &search), ("app", "default")]).await?.assert_status(200);
        anyhow::Ok(page.text.replace(&heading, ""))
    };
    let found = user.find(ADDRESS).await?.text.replace(&heading, "");
    let mut pages = act("/find/lift", evidence[0]).await?;
    for typed in mistakes.into_iter().chain([format!("{ADDRESS} {}", mistakes[0]).as_str()]) {
        pages += user
            .post("/find", &[("subject", typed)])
            .await?
            .header("location")
            .context("it leads nowhere")?;
        pages += &user.find(typed).await?.text.replace(&heading, "");
        pages += &user.get(&format!("/{typed}?subject={typed}&search={typed}")).await?.text;
    }
    pages += &act("/find/clear", ADDRESS).await?;
    pages += &user.get("/overview").await?.text;
    let begun = user.post("/drafts", &[("app", "default"), ("name", "new")]).await?.assert_status(303);
    let draft = begun.header("location").and_then(|it| it.split('?').next()).context("no draft")?;
    user.post(&format!("{draft}/save"), &[("locale", "en"), ("sentence:signup:title", "Hi")])
        .await?
        .assert_status(303);
    for page in ["", "/preview", "/review"] {
        pages += &user.get(&format!("{draft}{page}")).await?.assert_status(200).text;
    }
    let log = user.get("/log").await?.text;
    console.logged("/overview").await?;
    let places = vec![
        Place::new("the console's answer", found).holding(evidence),
        Place::new("the console's pages", pages).holding(&evidence[..1]),
        Place::new("the console's audit log", log).holding(&["lifted the suppression", "cleared the limits"]),
        Place::new("the console's log", console.log()?).holding(&["/find/clear"]),
        Place::new("the console's metrics", console.metrics().await?),
    ];
    let session = user.cookie.split_once('=').context("no cookie")?.1.to_owned();
    Ok(([key, session], places))
}

async fn telemetry(stack: &Stack, collector: &Collector, evidence: &[&str; 4]) -> Result<Vec<Place>> {
    let (message_ids, trace_id) = evidence.split_at(3);
    wait_until("the last spans and counts", async || {
        let (spans, counts) = (collector.spans()?, collector.counts()?);
        let has_spans = |name, least| spans.iter().filter(|span| span.name == name).count() >= least;
        let has_count = |name| counts.iter().any(|count| count.name == name && count.value > 0);
        Ok(has_spans("POST /v1/webhooks/{provider}", 1)
            && has_spans("look up main", 3)
            && ["onceword_provider_feedback", "onceword_outbox_published", "onceword_provider_lookups"]
                .into_iter()
                .all(has_count))
    })
    .await?;
    let mut places = vec![
        Place::new("spans", collector.bodies("traces").concat()).holding(message_ids),
        Place::new("exported metrics", collector.bodies("metrics").concat()),
    ];
    for (service, counter) in [
        (Service::Api, "onceword_messages_queued_total"),
        (Service::Relay, "onceword_outbox_published_total"),
        (Service::Sender, "onceword_messages_finished_total"),
    ] {
        let (replica, name) = (stack.replica(service), service.name());
        wait_until(counter, async || Ok(replica.metric(counter, &[]).await? >= 3.0)).await?;
        let metrics = Place::new(&format!("the {name}'s metrics"), replica.metrics().await?);
        assert!(!evidence.iter().any(|id| metrics.shows(id)), "an id is a label in {}", metrics.0);
        for id in trace_id {
            replica.logged(id).await?;
        }
        places.extend([metrics, Place::new(&format!("the {name}'s log"), replica.log()?).holding(trace_id)]);
    }
    Ok(places)
}

async fn assert_the_search_finds_a_leak(stack: &Stack, code: &str) -> Result<()> {
    let bytes = |before| format!("convert_to('{before}{code} and more', 'UTF8')");
    let base64 = |before| format!("encode({}, 'base64')", bytes(before));
    for leak in [format!("'{code}'"), bytes(""), base64(""), base64("a"), base64("ab")] {
        let written: String = stack.database().value(&format!("SELECT {leak}")).await?;
        assert!(Place::new("a leak", &written).shows(code), "{written}");
    }
    Ok(())
}
