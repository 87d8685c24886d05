//! The OpenAPI file and the JSON Schemas may grow, and lose nothing.

use std::fs;

use anyhow::Result;
use onceword_testkit::released::read_json;
use serde_json::{Value, json};

use super::narrowing::{Writer, in_openapi, in_schema};
use super::{assert_no_breaks, project_file};

const OPENAPI: &str = "proto-schemas/openapi.json";

fn today(file: &str) -> Result<Value> {
    Ok(serde_json::from_str(&fs::read_to_string(project_file(file))?)?)
}

/// The changelog names this refusal as gone: what it refused now works.
fn without_retired_code(mut openapi: Value) -> Value {
    const RETIRED: &str = "UPGRADE_NOT_FINISHED";
    let codes = openapi["components"]["schemas"]["ErrorCode"]["enum"].as_array_mut().unwrap();
    codes.retain(|code| code != RETIRED);
    for methods in openapi["paths"].as_object_mut().unwrap().values_mut() {
        for operation in methods.as_object_mut().unwrap().values_mut() {
            let responses = operation["responses"].as_object_mut().unwrap();
            responses.retain(|_, response| response["description"] != format!("`{RETIRED}`"));
        }
    }
    openapi
}

#[test]
fn nothing_in_a_released_schema_is_removed_or_narrowed() -> Result<()> {
    assert_no_breaks(&in_openapi(&without_retired_code(read_json(OPENAPI)?), &today(OPENAPI)?));
    for (file, writer) in [
        ("proto-schemas/reset-command.v1.schema.json", Writer::Caller),
        ("deploy/helm/values.schema.json", Writer::Caller),
        // While two releases run together, each reads the other's envelopes.
        ("proto-schemas/envelope.v1.schema.json", Writer::Caller),
        ("proto-schemas/envelope.v1.schema.json", Writer::Onceword),
    ] {
        assert_no_breaks(&in_schema(&read_json(file)?, &today(file)?, writer));
    }
    Ok(())
}

/// What the comparer says of the released file with one value changed. Null removes it.
fn breaks_after(pointer: &str, value: Value) -> Result<Vec<String>> {
    let released: Value = read_json(OPENAPI)?;
    let pointer = pointer.replace("START", "/paths/~1v1~1signup/post").replace('#', "/components/schemas/");
    let (mut changed, (parent, key)) = (released.clone(), pointer.rsplit_once('/').unwrap());
    let parent = changed.pointer_mut(parent).and_then(Value::as_object_mut).unwrap();
    match value {
        Value::Null => parent.remove(key),
        value => parent.insert(key.to_owned(), value),
    };
    Ok(in_openapi(&released, &changed))
}

#[test]
fn each_kind_of_narrowing_is_noticed() -> Result<()> {
    for (pointer, value, words) in [
        ("START", Value::Null, "post /v1/signup: is gone"),
        ("START/responses/429", Value::Null, "429: is gone"),
        ("START/responses/202/headers", Value::Null, "Idempotent-Replayed: is gone"),
        ("START/security", json!([{ "apiKey": ["signup"] }]), "no longer admits"),
        ("START/parameters", json!([{ "in": "header", "name": "App", "required": true }]), "is now required"),
        ("START/parameters/0/schema/maxLength", json!(64), "another maxLength"),
        ("#StartRequest/properties/locale", Value::Null, ".locale: is gone"),
        ("#StartRequest/properties/locale/type", json!("string"), ".locale: has another type"),
        ("#StartRequest/properties/locale/enum", json!(["en"]), ".locale: is now a choice"),
        ("#StartRequest/required", json!(["email", "locale"]), ".locale: is now required"),
        ("#ExistingCode/properties/code/minLength", json!(8), ".existing_code.code: has another minLength"),
        ("#LinkRequest/properties/to/pattern", json!("@"), ".to: has another pattern"),
        ("#LinkRequest/properties/variables/additionalProperties", json!(false), ".variables.*: is gone"),
        ("#ErrorCode/enum", json!(["INTERNAL"]), r#".code: lost "CODE_EXPIRED""#),
        ("#Resent/required", json!(["status"]), ".retry_after_seconds: is no longer guaranteed"),
        ("#Confirmed/properties/proof/type", json!(["string", "null"]), ".proof: has another type"),
        ("#QuotaReport/properties/used/type", json!("string"), ".quotas[].used: has another type"),
    ] {
        let breaks = breaks_after(pointer, value)?;
        assert!(breaks.iter().any(|broken| broken.contains(words)), "{pointer}: {breaks:#?}");
    }
    Ok(())
}

#[test]
fn an_addition_is_no_break() -> Result<()> {
    for (pointer, value) in [
        ("START/responses/418", json!({})),
        ("START/parameters/0/required", json!(false)),
        ("START/parameters/0/schema/maxLength", json!(1000)),
        ("#StartRequest/properties/nickname", json!({ "type": "string" })),
        ("#LinkRequest/required", json!(["to"])),
        ("#Queued/enum", json!(["queued", "held"])),
        ("#Resent/required", json!(["status", "retry_after_seconds", "code_label"])),
    ] {
        assert_no_breaks(&breaks_after(pointer, value)?);
    }
    Ok(())
}
