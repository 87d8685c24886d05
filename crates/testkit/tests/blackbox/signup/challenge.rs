//! `signup.challenge`, against a fake of each vendor's verifier.

use onceword_settings::ChallengeKind::{self, Hcaptcha, Recaptcha, Turnstile};
use onceword_testkit::{FakeVerifier, Request, Service, VerifierFault, at_once, random_key, wait_until};
use serde_json::json;

use super::*;
use crate::reset;

fn challenged(kind: ChallengeKind) -> Result<(StackBuilder, FakeVerifier)> {
    let verifier = FakeVerifier::start(kind)?;
    let builder = reset::api_only()
        .set("signup.allow_anonymous", true)
        .set("signup.challenge.kind", kind.as_str().to_uppercase())
        .set("signup.challenge.secret", FakeVerifier::SECRET)
        .set("signup.challenge.url", &verifier.url)
        .set("api.trusted_proxies", "[]")
        .set("signup.challenge.timeout", "2m");
    Ok((builder, verifier))
}

fn start(stack: &Stack, email: &str, token: Option<&str>) -> Request {
    stack.api().start_with(json!({ "email": email, "challenge_token": token })).anonymous()
}

fn stranger(stack: &Stack, token: &str) -> Request {
    start(stack, &format!("{}@example.org", random_key()), Some(token))
}

#[tokio::test]
async fn a_token_starts_one_signup_and_a_replay_needs_none() -> Result<()> {
    for (kind, own_field) in [(Turnstile, "idempotency_key"), (Hcaptcha, "sitekey"), (Recaptcha, "response")]
    {
        let (builder, verifier) = challenged(kind)?;
        let stack = &builder
            .set("signup.challenge.site_key", "site")
            .set("telemetry.log_level", "debug")
            .start()
            .await?;
        let (key, token) = (random_key(), verifier.token(json!({})));
        for missing in [None, Some(" ")] {
            start(stack, ANA, missing).key(&key).await?.assert_refused(403, "CHALLENGE_FAILED");
        }
        stack.api().start("backend@example.org").await?.assert_status(202);
        assert!(verifier.requests().is_empty());
        start(stack, ANA, Some("made up")).key(&key).await?.assert_refused(403, "CHALLENGE_FAILED");
        let counted = "SELECT count(*) FROM quota_counters WHERE counter <> 'backend_signup'";
        assert_eq!(stack.database().value::<u32>(counted).await?, 0);

        let started = start(stack, ANA, Some(&token)).key(&key).await?.assert_status(202);
        let sent = verifier.requests().pop().unwrap();
        assert_eq!((&sent["response"], &sent["remoteip"][..]), (&token, "127.0.0.1"));
        assert!(
            sent.contains_key(own_field)
                && sent.keys().all(|name| [own_field, "secret", "response", "remoteip"].contains(&&name[..]))
        );
        start(stack, "bo@example.org", Some(&token)).key(&key).await?.assert_refused(403, "CHALLENGE_FAILED");
        start(stack, ANA, Some(&token)).await?.assert_refused(403, "CHALLENGE_FAILED");

        verifier.stop().await;
        for token in [None, Some(&token[..]), Some("another")] {
            let replay = start(stack, ANA, token).key(&key).await?.assert_status(202);
            assert_eq!((replay.is_replay(), &replay["signup_id"]), (true, &started["signup_id"]));
        }
        stranger(stack, &token).await?.assert_refused(503, "CHALLENGE_UNAVAILABLE");
        let log = stack.replica(Service::Api).log()?;
        assert!(!log.contains(&token[..32]) && !log.contains("& secret"));
    }
    Ok(())
}

#[tokio::test]
async fn copies_of_one_request_that_race_all_pass_turnstile() -> Result<()> {
    let (builder, verifier) = challenged(Turnstile)?;
    let stack = &builder.replicas_of(Service::Api, 2).start().await?;
    let answers = at_once(vec![start(stack, ANA, Some(&verifier.token(json!({})))); 6]).await?;
    assert_eq!(tally(&answers), "6 202");
    assert_eq!(answers.iter().filter(|answer| !answer.is_replay()).count(), 1);
    Ok(())
}

#[tokio::test]
async fn a_success_for_a_robot_another_page_or_another_action_is_a_failure() -> Result<()> {
    let (builder, verifier) = challenged(Recaptcha)?;
    let builder =
        builder.set("signup.challenge.hostnames", "app.example.com").set("signup.challenge.action", "signup");
    let stack = &builder.start().await?;
    for (score, hostname, action, blamed) in [
        (0.3, "app.example.com", "signup", Some("min_score")),
        (0.9, "other.example.com", "signup", Some("hostnames")),
        (0.9, "app.example.com", "search", Some("action")),
        (0.5, "App.example.com", "signup", None),
    ] {
        let token = verifier.token(json!({ "score": score, "hostname": hostname, "action": action }));
        let answer = stranger(stack, &token).await?;
        match blamed {
            Some(setting) => {
                assert!(answer.assert_refused(403, "CHALLENGE_FAILED").string("detail").contains(setting))
            }
            None => _ = answer.assert_status(202),
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_verifier_that_fails_lets_nobody_in_blames_no_person_and_stops_nothing_else() -> Result<()> {
    let (builder, verifier) = challenged(Turnstile)?;
    let builder =
        builder.set("api.max_in_flight", 8).app("typo").set("apps.typo.signup.challenge.secret", "wrong");
    let builder = builder.app("quick").set("apps.quick.signup.challenge.timeout", "50ms");
    let builder = builder.app("open").set("apps.open.signup.challenge.kind", "none");
    let opened =
        |builder: StackBuilder, app| builder.set(&format!("apps.{app}.signup.allow_anonymous"), true);
    let stack = &["typo", "quick", "open"].into_iter().fold(builder, opened).start().await?;
    let of = |app| {
        stack
            .api()
            .start_with(json!({ "email": ANA, "app": app, "challenge_token": verifier.token(json!({})) }))
            .anonymous()
    };

    of("typo").await?.assert_refused(503, "CHALLENGE_UNAVAILABLE");
    stack.replica(Service::Api).logged("invalid-input-secret").await?;
    for (status, body) in [
        (500, r#"{"success": true}"#),
        (200, "<html>Sign in to this network</html>"),
        (200, r#"{"success": "false"}"#),
        (200, r#"{"success": false, "error-codes": ["internal-error"]}"#),
        (429, r#"{"success": false}"#),
    ] {
        verifier.set_fault(Some(VerifierFault::Answer(status, body.into())));
        assert_eq!(
            of("default").await?.assert_refused(503, "CHALLENGE_UNAVAILABLE")["retryable"],
            true,
            "{body}"
        );
    }

    verifier.set_fault(Some(VerifierFault::Hang));
    of("quick").await?.assert_refused(503, "CHALLENGE_UNAVAILABLE");
    let hanging = ["one", "two"].map(|token| tokio::spawn(stranger(stack, token).into_future()));
    let both_wait =
        async || Ok(verifier.requests().iter().filter(|sent| sent["response"].len() == 3).count() == 2);
    wait_until("two checks to hang", both_wait).await?;
    of("default").await?.assert_refused(503, "CHALLENGE_UNAVAILABLE");
    stack.api().start(ANA).await?.assert_status(202);
    of("open").await?.assert_status(202);
    hanging.iter().for_each(|request| request.abort());
    Ok(())
}

#[tokio::test]
async fn checks_that_hang_are_bounded_for_each_network_and_for_all_applications_together() -> Result<()> {
    let (builder, verifier) = challenged(Turnstile)?;
    let opened = |builder: StackBuilder, app| {
        builder.app(app).set(&format!("apps.{app}.signup.allow_anonymous"), true)
    };
    let builder = ["second", "third"].into_iter().fold(builder, opened);
    let stack = &builder.set("api.max_in_flight", 40).set("api.trusted_proxies", "127.0.0.1").start().await?;
    let start = |app: &str, host: usize| {
        let body = json!({ "email": ANA, "app": app, "challenge_token": "made up" });
        stack.api().start_with(body).anonymous().header("X-Forwarded-For", &format!("192.0.2.{host}"))
    };
    verifier.set_fault(Some(VerifierFault::Hang));
    let hang = async |requests: Vec<Request>| {
        let all = verifier.requests().len() + requests.len();
        requests.into_iter().for_each(|request| drop(tokio::spawn(request.into_future())));
        wait_until("the checks to hang", async || Ok(verifier.requests().len() == all)).await
    };
    hang(Vec::from_iter((0..8).map(|_| start("default", 1)))).await?;
    start("default", 1).await?.assert_refused(429, "SIGNUP_LIMITED");
    hang(Vec::from_iter((2..4).map(|host| start("default", host)))).await?;
    hang(Vec::from_iter((0..10).map(|host| start("second", host)))).await?;
    start("third", 1).await?.assert_refused(503, "CHALLENGE_UNAVAILABLE");
    stack.api().start(ANA).await?.assert_status(202);
    Ok(())
}

#[tokio::test]
async fn a_vendor_over_its_quota_is_down_and_alerts() -> Result<()> {
    let (builder, verifier) = challenged(Recaptcha)?;
    let stack = &builder.start().await?;
    let prometheus = crate::observability::start_prometheus(stack).await?;
    prometheus.wait_for(r#"onceword_challenges_total{outcome="unavailable"} == 0"#).await?;
    let passes = json!({ "success": true, "score": 0.9, "error-codes": ["Over free quota."] });
    let fails = json!({ "success": false, "error-codes": ["Over Enterprise free quota. Please ensure…"] });
    for answer in [&passes, &fails, &passes, &fails] {
        verifier.set_fault(Some(VerifierFault::Answer(200, answer.to_string())));
        stranger(stack, "any").await?.assert_refused(503, "CHALLENGE_UNAVAILABLE");
    }
    stack.replica(Service::Api).logged("over its quota").await?;
    prometheus.wait_for(r#"ALERTS{alertname="OncewordChallengeUnavailable", app="default"}"#).await.map(drop)
}

#[tokio::test]
async fn a_wrong_site_key_or_secret_is_the_operators_fault() -> Result<()> {
    for (kind, codes) in [
        (Hcaptcha, &["sitekey-secret-mismatch", "invalid-sitekey", "not-using-dummy-passcode"][..]),
        (Turnstile, &["invalid-widget-id", "invalid-parsed-secret"]),
        (Recaptcha, &["invalid-keys"]),
    ] {
        let (builder, verifier) = challenged(kind)?;
        let stack = &builder.start().await?;
        for code in codes {
            let answer = json!({ "success": false, "error-codes": [code] });
            verifier.set_fault(Some(VerifierFault::Answer(200, answer.to_string())));
            stranger(stack, "any").await?.assert_refused(503, "CHALLENGE_UNAVAILABLE");
            stack.replica(Service::Api).logged(&format!("{code}; check that signup.challenge.s")).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn only_hcaptcha_may_withhold_the_host_name() -> Result<()> {
    for (kind, status) in [(Hcaptcha, 202), (Turnstile, 403)] {
        let (builder, verifier) = challenged(kind)?;
        let stack = &builder.set("signup.challenge.hostnames", "app.example.com").start().await?;
        stranger(stack, &verifier.token(json!({ "hostname": "not-provided" }))).await?.assert_status(status);
        stranger(stack, &verifier.token(json!({ "hostname": "other.example.com" })))
            .await?
            .assert_status(403);
    }
    Ok(())
}
