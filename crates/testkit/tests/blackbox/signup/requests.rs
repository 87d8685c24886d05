//! Strict JSON, and the shape of every refusal.

use anyhow::Result;
use onceword_contracts::Problem;
use reqwest::Method;
use serde_json::json;

use super::*;

#[track_caller]
fn assert_problem(answer: Answer, status: u16, code: &str) -> Problem {
    let answer = answer.assert_refused(status, code);
    assert_eq!(answer.header("Content-Type"), Some("application/problem+json"));
    assert_eq!(answer.header("Cache-Control"), Some("no-store"));
    assert!(!answer.text.contains("s3cret"), "{}", answer.text);
    let problem: Problem = serde_json::from_value(answer.body).unwrap();
    assert_eq!(
        (problem.status, problem.layer.to_string().as_str(), problem.retryable),
        (status, "request", false)
    );
    assert_eq!(hex::decode(&problem.trace_id).map(|id| id.len()), Ok(16));
    assert!(problem.trace_id.contains(|digit| digit != '0') && !problem.detail.is_empty());
    problem
}

#[tokio::test]
async fn a_faulty_body_is_refused_by_field_and_no_value_is_echoed() -> Result<()> {
    let stack = Stack::builder().start().await?;
    let long_reference = json!({ "email": ANA, "reference": "s3cret".repeat(50) }).to_string();
    for (body, code, field) in [
        (r#"{"email":"s3cret@example.com","emial":"s3cret"}"#, "UNKNOWN_FIELD", Some("emial")),
        (r#"{"email":"s3cret@example.com","email":"s3cret@example.com"}"#, "INVALID_FIELD", Some("email")),
        (r#"{"locale":"s3cret"}"#, "MISSING_FIELD", Some("email")),
        (r#"{"email":["s3cret"]}"#, "INVALID_FIELD", Some("email")),
        (r#"{"email":null}"#, "INVALID_FIELD", Some("email")),
        (r#"{"email":"s3cret"}"#, "INVALID_ADDRESS", Some("email")),
        (r#"{"email":"ana@example.com","client_ip":"s3cret"}"#, "INVALID_FIELD", Some("client_ip")),
        (
            r#"{"email":"a@example.com","existing_code":["042517","2030-01-01T00:00:00Z"]}"#,
            "INVALID_FIELD",
            Some("existing_code"),
        ),
        (
            r#"{"email":"a@example.com","existing_code":{"code":"s3cret"}}"#,
            "MISSING_FIELD",
            Some("existing_code.expires_at"),
        ),
        (&long_reference, "INVALID_FIELD", Some("reference")),
        (r#"{"email":"s3cret@example.com"} s3cret"#, "MALFORMED_JSON", None),
        (r#"{"email":"s3cret"#, "MALFORMED_JSON", None),
        (r#"["s3cret@example.com"]"#, "MALFORMED_JSON", None),
    ] {
        let problem = assert_problem(stack.api().start(ANA).body(body).await?, 400, code);
        assert_eq!(problem.field.as_deref(), field, "{body}");
    }
    let latin_1 = b"{\"email\":\"s3cret\xe9@example.com\"}";
    assert_problem(stack.api().start(ANA).body(latin_1).await?, 400, "MALFORMED_JSON");
    assert_eq!(mail_count(&stack).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_session_route_takes_no_recipient() -> Result<()> {
    let stack = frozen(Stack::builder()).await?;
    let (api, signup) = (stack.api(), stack.signup(ANA).await?);
    pass(&stack, COOLDOWN).await?;
    let resend = api.resend(&signup.session).json(json!({ "email": "s3cret@example.com" }));
    let confirm = api.confirm(&signup.session, "").json(json!({ "code": signup.code, "email": "s3cret" }));
    for request in [resend, confirm] {
        assert_eq!(assert_problem(request.await?, 400, "UNKNOWN_FIELD").field.as_deref(), Some("email"));
    }
    verify(&stack, &signup).await.map(drop)
}

#[tokio::test]
async fn a_body_as_tools_really_send_it_is_accepted() -> Result<()> {
    let stack = Stack::builder().start().await?;
    let saved = "\u{feff}{\r\n\"email\": \"ana@example.com\",\r\n\"locale\": null, \"reference\": null, \"client_ip\": null}\r\n";
    let start = stack.api().start(ANA).body(saved).header("Content-Type", "Application/JSON; charset=UTF-8");
    start.header("Authorization", &format!("bearer {}", stack.api_key())).await?.assert_status(202);
    stack.inbox().wait_for_mail(ANA, 1).await.map(drop)
}

#[tokio::test]
async fn the_frameworks_own_refusals_are_problem_documents() -> Result<()> {
    let stack = Stack::builder().start().await?;
    let api = stack.api();
    for path in ["/v1/s3cret", "/", "/metrics", "/readyz"] {
        assert_problem(api.get(path).await?, 404, "NOT_FOUND");
    }
    assert_problem(api.get("/v1/signup").await?, 405, "METHOD_NOT_ALLOWED");
    assert_problem(api.request(Method::PUT, "/v1/signup/verification").await?, 405, "METHOD_NOT_ALLOWED");
    assert_problem(api.start(ANA).header("Content-Type", "text/plain").await?, 415, "UNSUPPORTED_MEDIA_TYPE");

    let body = json!({ "email": ANA }).to_string();
    let of_size = |bytes: usize| api.start(ANA).body(body.clone() + &" ".repeat(bytes - body.len()));
    of_size(64 * 1024).await?.assert_status(202);
    assert_problem(of_size(64 * 1024 + 1).await?, 413, "BODY_TOO_LARGE");
    Ok(())
}

#[tokio::test]
async fn the_api_serves_the_openapi_file_of_the_repository() -> Result<()> {
    let stack = Stack::builder().start().await?;
    let served = stack.api().get("/v1/openapi.json").anonymous().await?.assert_status(200);
    assert_eq!(served.header("Content-Type"), Some("application/json"));
    assert!(served.text == include_str!("../../../../../proto-schemas/openapi.json"));
    Ok(())
}
