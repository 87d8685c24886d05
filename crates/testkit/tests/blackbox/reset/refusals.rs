//! Each layer refuses in its own way: in the answer, the audit trail and the metrics.

use anyhow::Result;
use onceword_testkit::Service;
use serde_json::json;

use super::*;
use crate::templates::{edit, new_version, publish};

#[tokio::test]
async fn loose_json_is_refused_by_field_and_audited() -> Result<()> {
    let stack = api_only().start().await?;
    let good = command(json!({ "command_id": "loose-1" })).to_string();
    let with = |field: &str| format!("{},{field}}}", good.trim_end_matches('}'));
    for (body, code, field, command_id) in [
        (
            good.replace("template_version", "template_verison"),
            "UNKNOWN_FIELD",
            Some("template_verison"),
            Some("loose-1"),
        ),
        (with(r#""to":"planted@example.org""#), "INVALID_FIELD", Some("to"), Some("loose-1")),
        (
            good.replace(r#""template_version":"v1","#, ""),
            "MISSING_FIELD",
            Some("template_version"),
            Some("loose-1"),
        ),
        (with(r#""locale":["planted"]"#), "INVALID_FIELD", Some("locale"), Some("loose-1")),
        (good.replace(ANA, "planted"), "INVALID_ADDRESS", Some("to"), Some("loose-1")),
        (format!("{good} planted"), "MALFORMED_JSON", None, Some("loose-1")),
        ("{\"planted".to_owned(), "MALFORMED_JSON", None, None),
    ] {
        let refused = stack.api().post(COMMANDS).body(body).await?.assert_refused(400, code);
        assert_eq!(refused.header("Content-Type"), Some("application/problem+json"));
        assert_has(&refused.body, json!({ "layer": "request", "retryable": false, "field": field }));
        let row = audit_row(&stack, &refused).await?;
        assert_has(&row, json!({ "field": field, "command_id": command_id, "schema_version": "1" }));
        assert!(!format!("{}{row}", refused.text).contains("planted"), "{}{row}", refused.text);
    }
    assert_eq!((count(&stack, "messages").await?, count(&stack, "outbox").await?), (0, 0));
    let rewritten = stack.database().execute("UPDATE refusals SET code = 'INTERNAL'").await;
    assert!(format!("{:#}", rewritten.unwrap_err()).contains("cannot be changed"));
    Ok(())
}

#[tokio::test]
async fn allowlists_match_exactly_and_their_version_is_audited() -> Result<()> {
    let stack = api_only().start().await?;
    let any_case = json!({ "from": "Help@EXAMPLE.com", "reset_url": "https://APP.example.com:443/r" });
    let queued = send(&stack, &command(any_case)).await?.assert_status(202);
    let policy = &report(&stack, &queued).await?["policy_version"];

    for domain in ["example.net", "mail.example.com", "example.com.example.net"] {
        let command = command(json!({ "from": format!("\"a@example.com\" <security@{domain}>") }));
        let refused = send(&stack, &command).await?.assert_refused(403, "SENDER_DOMAIN_NOT_ALLOWED");
        assert_has(&refused.body, json!({ "layer": "identity", "retryable": false, "field": "from" }));
        let evidence = json!({
            "sender_domain": domain, "policy_version": policy, "command_id": command["command_id"], "render_result": null,
        });
        assert_has(&audit_row(&stack, &refused).await?, evidence);
    }
    for (link, host) in [
        ("https://example.com/r", "example.com"),
        ("https://x.app.example.com/r", "x.app.example.com"),
        ("https://app.example.com:8443/r", "app.example.com"),
        ("http://app.example.com/r", "app.example.com"),
        ("https://ana@app.example.com/r", "app.example.com"),
    ] {
        let own_link = post(&stack, "links", json!({ "user_id": "user-1", "to": ANA, "link_url": link }));
        for request in [send(&stack, &command(json!({ "reset_url": link }))), own_link] {
            let refused = request.await?.assert_refused(403, "LINK_ORIGIN_NOT_ALLOWED");
            assert_has(
                &audit_row(&stack, &refused).await?,
                json!({ "link_domain": host, "policy_version": policy }),
            );
        }
    }
    for link in ["/r", "https://app.example.com/a b"] {
        let refused =
            send(&stack, &command(json!({ "reset_url": link }))).await?.assert_refused(400, "INVALID_FIELD");
        assert_has(&audit_row(&stack, &refused).await?, json!({ "field": "reset_url" }));
    }
    assert_eq!(count(&stack, "messages").await?, 1);

    let api = stack.replica(Service::Api);
    api.set("identity.sender_domains", "example.com,example.net").restart().await?;
    let queued = send(&stack, &command(json!({ "from": "security@example.net" }))).await?.assert_status(202);
    assert_ne!(&report(&stack, &queued).await?["policy_version"], policy);
    Ok(())
}

#[tokio::test]
async fn a_template_fault_is_a_refusal_that_names_version_and_variable() -> Result<()> {
    let stack = api_only().start().await?;
    let folder = new_version(&stack, "password_reset", "v2").await?;
    edit(&folder, "manifest.toml", "name =", "account = \"required\"\nname =")?;
    edit(&folder, "en/subject.txt", "Reset", "{{ variables.account }}: reset")?;
    publish(&stack, &folder).await?;

    for (version, variables, code, field) in [
        ("v3", json!({}), "UNKNOWN_TEMPLATE_VERSION", Some("template_version")),
        ("v2", json!(null), "MISSING_TEMPLATE_FIELD", Some("variables.account")),
        ("v2", json!({ "account": null }), "MISSING_TEMPLATE_FIELD", Some("variables.account")),
        ("v1", json!({ "account": "planted" }), "UNKNOWN_TEMPLATE_FIELD", Some("variables.account")),
        ("v2", json!({ "account": "planted ".repeat(40) }), "TEMPLATE_RENDER_FAILED", None),
    ] {
        let command = command(json!({ "template_version": version, "variables": variables }));
        let refused = send(&stack, &command).await?.assert_refused(422, code);
        assert_has(&refused.body, json!({ "layer": "template", "retryable": false, "field": field }));
        let row = audit_row(&stack, &refused).await?;
        assert_has(&row, json!({ "template_version": version, "field": field, "render_result": "failed" }));
        assert!(!format!("{}{row}", refused.text).contains("planted"));
    }
    assert_eq!((count(&stack, "messages").await?, count(&stack, "outbox").await?), (0, 0));
    Ok(())
}

#[tokio::test]
async fn each_value_that_a_built_in_mail_needs_is_required() -> Result<()> {
    let stack = api_only().start().await?;
    let user = json!({ "user_id": "user-1", "to": ANA });
    for (route, good) in [
        (COMMANDS, command(json!({}))),
        ("/v1/password-reset/links", user.clone()),
        ("/v1/password-reset/completions", user),
        ("/v1/signup", json!({ "email": ANA })),
    ] {
        let request = stack.api().post(route).key("one-key");
        for field in good.as_object().unwrap().keys() {
            let mut body = good.clone();
            body.as_object_mut().unwrap().remove(field);
            let refused = request.clone().json(body).await?.assert_refused(400, "MISSING_FIELD");
            let evidence = json!({ "field": field, "route": format!("POST {route}") });
            assert_has(&audit_row(&stack, &refused).await?, evidence);
        }
        // Refusals are not remembered, so the same key and id serve the mended request.
        request.json(good).await?.assert_status(202);
    }
    assert_eq!(count(&stack, "messages").await?, 4);
    Ok(())
}

#[tokio::test]
async fn the_earliest_layer_answers_and_each_is_counted_under_no_made_up_label() -> Result<()> {
    let stack = api_only().set("reset.address_sends_per_hour", 1).start().await?;
    let queued = send(&stack, &command(json!({}))).await?.assert_status(202);
    let policy = report(&stack, &queued).await?["policy_version"].to_string();

    let mut command = command(json!({
        "expires_at": "2020-01-01T00:00:00Z", "from": "a@made-up.example", "template_version": "made-up",
    }));
    let good = super::command(json!({}));
    for (layer, code, is_known_version, mended) in [
        ("request", "LINK_EXPIRED", false, "expires_at"),
        ("identity", "SENDER_DOMAIN_NOT_ALLOWED", false, "from"),
        ("template", "UNKNOWN_TEMPLATE_VERSION", false, "template_version"),
        ("policy", "RESET_LIMITED", true, "to"),
    ] {
        assert_has(&send(&stack, &command).await?.body, json!({ "layer": layer, "code": code }));
        command[mended] = good[mended].clone();

        let metrics = stack.replica(Service::Api).metrics().await?;
        let is_counter = |line: &&str| line.starts_with("onceword_rejections_total") && line.contains(code);
        let counter = metrics.lines().find(is_counter).with_context(|| format!("no {code} in {metrics}"))?;
        for part in [
            &format!("layer=\"{layer}\""),
            "schema_version=\"1\"",
            &format!("policy_version={policy}"),
            "} 1",
        ] {
            assert!(counter.contains(part), "{part} in {counter}");
        }
        assert_eq!(counter.contains("template_version=\"v1\""), is_known_version, "{counter}");
        assert!(!metrics.contains("made-up"), "{metrics}");
    }
    Ok(())
}

#[tokio::test]
async fn every_route_needs_a_key_with_its_scope() -> Result<()> {
    let stack = api_only().start().await?;
    let (no_reset, no_messages) = (
        stack.create_api_key("a", "signup,messages").await?,
        stack.create_api_key("b", "signup,reset").await?,
    );
    let routes = ["emails", "links", "links/inspect", "links/redeem", "links/revoke", "completions"];
    let requests = routes.map(|route| (post(&stack, route, json!({})), &no_reset)).into_iter().chain([
        (stack.api().post("/v1/messages/search").json(json!({ "email": ANA })), &no_messages),
        (stack.api().get(&format!("/v1/messages/{}", uuid::Uuid::nil())), &no_messages),
    ]);
    for (request, key) in requests {
        let audited = count(&stack, "refusals").await?;
        request.clone().anonymous().await?.assert_refused(401, "API_KEY_INVALID");
        assert_eq!(count(&stack, "refusals").await?, audited, "a stranger wrote to the audit trail");
        request.bearer(key).await?.assert_refused(403, "SCOPE_MISSING");
    }
    Ok(())
}
