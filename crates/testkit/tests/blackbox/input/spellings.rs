//! Requests as the standard libraries of other languages write them.

use onceword_testkit::{Request, random_key};
use reqwest::Method;
use serde_json::{Value, json};

use super::*;
use crate::reset::{self, ANA, PAGE, api_only};
use crate::send::message;

async fn assert_invalid(request: Request, field: &str, cause: &str) -> Result<()> {
    let refused = request.await?.assert_refused(400, "INVALID_FIELD");
    assert_eq!(refused["field"], field);
    assert_says(&refused.string("detail"), &[cause]);
    Ok(())
}

/// One key for all, so each must be read as the first is.
async fn assert_all_mean(stack: &Stack, field: &str, meant: Value, spellings: &[Value]) -> Result<()> {
    let key = random_key();
    let with =
        |value: &Value| message(stack.api(), "sign_in", json!({ "link": PAGE, field: value })).key(&key);
    with(&meant).await?.assert_status(202);
    for spelling in spellings {
        let answer = with(spelling).await?;
        assert!(answer.is_replay(), "{field}: {spelling}: {}", answer.text);
    }
    Ok(())
}

#[tokio::test]
async fn an_empty_optional_field_is_one_that_was_left_out() -> Result<()> {
    let builder = api_only().set("signup.allow_anonymous", true).set("kinds.sign_in.sends_per_hour", 100);
    let stack = &builder.start().await?;
    let api = stack.api();
    assert_all_mean(stack, "variables", json!({}), &[json!([]), json!(null), json!("")]).await?;
    let fields = "code expires_at expires_in idempotency_key correlation_id client_ip template_version";
    for field in fields.split(' ') {
        assert_all_mean(stack, field, json!(null), &[json!(""), json!(" ")]).await?;
    }
    let link = json!({ "user_id": "42", "to": ANA, "link_url": "", "variables": [] });
    reset::post(stack, "links", link).await?.assert_status(202);
    let start = json!({
        "email": ANA, "locale": "", "reference": "", "client_ip": "", "existing_code": [], "app": "",
        "purpose": "", "variables": [], "challenge_token": "", "time_zone": "", "correlation_id": "",
    });
    api.start_with(start.clone()).await?.assert_status(202);
    let session = api.start_with(start).anonymous().await?.assert_status(202).string("session_token");
    for body in ["[]", "null", r#"{"locale": "", "correlation_id": ""}"#] {
        api.resend(&session).body(body).await?.assert_refused(429, "RESEND_LIMITED");
    }

    assert_invalid(api.confirm(&session, ""), "code", "digits").await?;
    assert_invalid(message(api, "no_account", json!({ "variables": ["Ana"] })), "variables", "map").await?;
    api.start_with(json!({ "email": ANA, "link": "" })).await?.assert_refused(400, "UNKNOWN_FIELD");
    Ok(())
}

#[tokio::test]
async fn a_proof_without_a_reference_is_redeemed_with_an_empty_one() -> Result<()> {
    let stack = Stack::builder().start().await?;
    let (api, signup) = (stack.api(), stack.signup(ANA).await?);
    let proof = api.confirm(&signup.session, &signup.code).await?.string("proof");
    let body = json!({ "proof": proof, "purpose": "", "reference": "" });
    api.redeem(&proof).json(body).await?.assert_status(200);

    let started = api.start_with(json!({ "email": "bia@example.org", "reference": "user-1" })).await?;
    let code = stack.inbox().wait_for_mail("bia@example.org", 1).await?.code()?;
    let proof = api.confirm(&started.string("session_token"), &code).await?.string("proof");
    assert_eq!(
        api.redeem(&proof).json(json!({ "proof": proof, "reference": "" })).await?["code"],
        "PROOF_INVALID"
    );
    Ok(())
}

#[tokio::test]
async fn a_number_or_boolean_is_its_text_unless_digits_may_be_lost() -> Result<()> {
    let stack = &reset::builder().start().await?;
    let api = stack.api();
    for (text, value) in [("42", json!(42)), ("1.5", json!(1.5)), ("true", json!(true))] {
        assert_all_mean(stack, "variables", json!({ "name": text }), &[json!({ "name": value })]).await?;
    }
    assert_all_mean(stack, "correlation_id", json!("42"), &[json!(42)]).await?;
    let issue = reset::issue(stack, "42", ANA);
    issue.clone().await?.assert_status(202);
    assert!(issue.clone().json(json!({ "user_id": 42, "to": ANA })).await?.is_replay());
    reset::send(stack, &reset::command(json!({ "command_id": 7, "idempotency_key": 7 })))
        .await?
        .assert_status(202);
    api.start_with(json!({ "email": ANA, "reference": 42 })).await?.assert_status(202);

    assert_invalid(issue.json(json!({ "user_id": 1e21, "to": ANA })), "user_id", "string").await?;
    message(api, "no_account", json!({ "variables": { "name": 1e21 } })).await?.assert_status(400);
    assert_invalid(message(api, "sign_in", json!({ "code": 42517 })), "code", "leading zeros").await
}

#[tokio::test]
async fn an_instant_is_read_in_every_form_that_has_one_meaning() -> Result<()> {
    let stack = &api_only().start().await?;
    stack.database().freeze_clock_at("2030-01-15T09:00:00Z".parse()?).await?;
    let php = |date, zone| json!({ "date": date, "timezone_type": 3, "timezone": zone });
    let spellings = [
        // Java
        json!("2030-01-15T09:30:00.000+0000"),
        json!("2030-01-15T09:30Z"),
        json!("2030-01-15T10:30+01:00[Europe/Paris]"),
        json!("Tue Jan 15 09:30:00 UTC 2030"),
        json!("Tue Jan 15 15:00:00 GMT+05:30 2030"),
        json!(1_894_699_800_000_u64),
        json!(1_894_699_800.0),
        // .NET
        json!("2030-01-15 09:30:00Z"),
        json!("Tue, 15 Jan 2030 09:30:00 GMT"),
        json!("/Date(1894699800000+0100)/"),
        // PHP
        json!("Tue, 15 Jan 2030 10:30:00 +0100"),
        json!("1894699800"),
        php("2030-01-15 09:30:00.000000", "UTC"),
        php("2030-01-15 10:30:00.000000", "+01:00"),
        php("2030-01-15 10:30:00.000000", "Europe/Berlin"),
        // Go, Ruby, PostgreSQL and JavaScript
        json!("2030-01-15 10:30:00 +0100 CET m=+1800.000000001"),
        json!("2030-01-15 09:30:00 +0000 UTC"),
        json!("2030-01-15 09:30:00 UTC"),
        json!("2030-01-15T09:30:00.000 UTC"),
        json!("2030-01-15 04:30:00 -0500"),
        json!("2030-01-15 10:30:00+01"),
        json!("20300115T093000Z"),
        json!("Tue Jan 15 2030 10:30:00 GMT+0100 (Central European Standard Time)"),
    ];
    assert_all_mean(stack, "expires_at", json!("2030-01-15T09:30:00Z"), &spellings).await?;
    let code = json!({ "code": "042517", "expires_at": 1_894_699_800 });
    stack.api().start_with(json!({ "email": ANA, "existing_code": code })).await?.assert_status(202);

    for (unclear, cause) in [
        (json!("2030-01-15T09:30:00"), "has no offset"),
        (json!("2030-01-15"), "has no offset"),
        (json!("2030-01-15 09:30:00 CST"), "abbreviation"),
        (json!("Tue, 15 Jan 2030 09:30:00 CST"), "abbreviation"),
        (json!("2030-01-15 09:30:00 UTC +01:00"), "such as"),
        (json!("01/02/2030 09:30:00 +00:00"), "such as"),
        (php("2030-10-27 02:30:00.000000", "Europe/Berlin"), "clocks change"),
        (json!(1800), "since 1970"),
    ] {
        let request = message(stack.api(), "sign_in", json!({ "link": PAGE, "expires_at": unclear }));
        assert_invalid(request, "expires_at", cause).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_lifetime_is_read_in_every_form_that_has_one_meaning() -> Result<()> {
    let stack = &api_only().start().await?;
    let ten_minutes =
        ["600", "600.0", "PT10M", "PT600S", "00:10:00", "0:10:00", "10m0s", "600s", "10 minutes"];
    assert_all_mean(stack, "expires_in", json!(600), &ten_minutes.map(Value::from)).await?;
    let a_day_and_an_hour = ["P1DT1H", "PT25H", "1.01:00:00", "1 day, 1:00:00", "25h0m0s"];
    assert_all_mean(stack, "expires_in", json!(90_000), &a_day_and_an_hour.map(Value::from)).await?;
    for unclear in ["10:00", "P1M", "NaN", "1,800"] {
        let request = message(stack.api(), "sign_in", json!({ "link": PAGE, "expires_in": unclear }));
        assert_invalid(request, "expires_in", "seconds").await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_ip_address_is_read_as_proxies_and_frameworks_print_it() -> Result<()> {
    let stack = &api_only().start().await?;
    let four = [
        "::ffff:198.51.100.7:12345",
        "::FFFF:198.51.100.7:80",
        "0:0:0:0:0:ffff:198.51.100.7",
        "[::ffff:198.51.100.7]:80",
        "/198.51.100.7:12345",
        "\"198.51.100.7\"",
    ];
    assert_all_mean(stack, "client_ip", json!("198.51.100.7"), &four.map(Value::from)).await?;
    let six = ["2001:db8::7:54321", "2001:db8:0:0:0:0:0:7:443", "\"[2001:db8::7]:443\"", "2001:DB8::7%eth0"];
    assert_all_mean(stack, "client_ip", json!("2001:db8::7"), &six.map(Value::from)).await
}

#[tokio::test]
async fn a_language_is_read_as_platforms_name_it() -> Result<()> {
    let stack = reset::builder().start().await?;
    for (number, (locale, header, language)) in [
        ("", "pt_BR", "pt-BR"),
        ("", "fr;q=0.2, de_DE.UTF-8;q=0.9, it;q=0", "de"),
        ("", "*, ;;, pt_PT; Q=0.5", "pt-PT"),
        ("zh_HK_#Hans", "", "zh-Hans"),
        ("zh__#Hant", "", "zh-Hant"),
        ("pt-PT,pt;q=0.9,en;q=0.8", "fr", "pt-PT"),
    ]
    .into_iter()
    .enumerate()
    {
        let to = format!("user{number}@example.org");
        let start = stack.api().start_with(json!({ "email": to, "locale": locale }));
        start.header("Accept-Language", header).await?.assert_status(202);
        let html = stack.inbox().wait_for_mail(&to, 1).await?.html;
        assert!(html.contains(&format!("lang=\"{language}\"")), "{locale} {header}: {}", &html[..200]);
    }
    Ok(())
}

#[tokio::test]
async fn a_time_zone_may_have_its_windows_name() -> Result<()> {
    let stack = reset::builder().start().await?;
    stack.database().freeze_clock_at("2030-01-15T09:00:00Z".parse()?).await?;
    let start = json!({ "email": ANA, "time_zone": "Nepal Standard Time" });
    stack.api().start_with(start).await?.assert_status(202);
    assert_says(&stack.inbox().wait_for_mail(ANA, 1).await?.text, &["2:55"]);
    Ok(())
}

#[tokio::test]
async fn every_content_type_that_names_json_is_taken() -> Result<()> {
    let stack = api_only().start().await?;
    let start = stack.api().start(ANA);
    for name in [
        "text/json",
        "application/json-patch+json",
        "application/*+JSON",
        "application/json ;charset=\"utf8\"",
    ] {
        start.clone().header("Content-Type", name).await?.assert_status(202);
    }
    // A page of any origin may send this one without asking first.
    start.header("Content-Type", "text/plain; x=+json").await?.assert_refused(415, "UNSUPPORTED_MEDIA_TYPE");
    Ok(())
}

#[tokio::test]
async fn head_answers_as_get_does() -> Result<()> {
    let stack = api_only().start().await?;
    let api = stack.api();
    let described = api.get("/v1/openapi.json").await?;
    let paths = described["paths"].as_object().unwrap().iter().filter(|(_, route)| route["get"].is_object());
    for (path, _) in paths {
        let path = path.replace("{file}", "de.json").replace("{message_id}", "1");
        let (get, head) = (api.get(&path).await?, api.request(Method::HEAD, &path).await?);
        assert_eq!((head.status, &*head.text), (get.status, ""), "{path}");
        for name in ["Content-Type", "Content-Length", "Cache-Control"] {
            assert_eq!(head.header(name), get.header(name), "{path}");
        }
    }
    assert_eq!(api.post("/v1/onceword.js").await?.header("Allow"), Some("GET, HEAD"));
    let operator = stack.replica(onceword_testkit::Service::Api).operator_url();
    for path in ["livez", "readyz", "metrics"] {
        assert_eq!(onceword_testkit::http().head(format!("{operator}/{path}")).send().await?.status(), 200);
    }
    Ok(())
}
