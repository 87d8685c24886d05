//! Rewrites a body into the form that the schemas describe. A field means the same on every route, so this goes
//! by its name.

use onceword_contracts::{ErrorCode, Problem, strict_json};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::time;

/// Go writes an unset text as `""`. `locale` and `reference` are missing here: they take an empty text as it is,
/// and stored fingerprints hold it.
const EMPTY_MEANS_UNSET: [&str; 14] = [
    "app",
    "client_ip",
    "code",
    "correlation_id",
    "expires_at",
    "expires_in",
    "idempotency_key",
    "kind",
    "link",
    "link_url",
    "message_id",
    "purpose",
    "template_version",
    "to",
];

/// A larger number that fits no integer has been rounded.
const LARGEST_EXACT: f64 = 1e15;

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, Box<Problem>> {
    // PHP cannot tell an empty map from an empty list, and Go's unset map is `null`.
    let is_empty = matches!(body.trim_ascii(), b"[]" | b"null");
    let mut object = if is_empty { json!({}) } else { strict_json::parse(body)? };
    respell(&mut object, takes_null::<T>)?;
    strict_json::fit(&object)
}

/// As much as can be read of a body that was refused.
pub fn read_leniently(body: &[u8]) -> Value {
    let mut object = strict_json::first_value(body);
    _ = respell(&mut object, |_| true);
    object
}

/// A required field stays empty, so that its own rule refuses it.
fn takes_null<T: DeserializeOwned>(field: &str) -> bool {
    strict_json::fit::<T>(&json!({ field: null })).err().is_none_or(|it| it.code == ErrorCode::MissingField)
}

/// Rewrites all that it can, even if it refuses a field.
fn respell(object: &mut Value, is_optional: impl Fn(&str) -> bool) -> Result<(), Box<Problem>> {
    let mut outcome = Ok(());
    for (field, value) in object.as_object_mut().into_iter().flatten() {
        let is_blank = value.as_str().is_some_and(|text| text.trim().is_empty());
        let is_map = ["variables", "existing_code"].contains(&field.as_str());
        let is_unset = match is_map {
            true => is_blank || value.as_array().is_some_and(Vec::is_empty),
            false => is_blank && EMPTY_MEANS_UNSET.contains(&field.as_str()) && is_optional(field),
        };
        if is_unset {
            *value = Value::Null;
        } else {
            outcome = outcome.and(respell_field(field, value));
        }
    }
    outcome
}

fn respell_field(field: &str, value: &mut Value) -> Result<(), Box<Problem>> {
    match (field, &mut *value) {
        ("variables", Value::Object(variables)) => {
            let is_exact =
                |it: &Value| !it.is_f64() || it.as_f64().is_some_and(|it| it.abs() < LARGEST_EXACT);
            variables
                .values_mut()
                .filter(|it| it.is_number() && is_exact(it) || it.is_boolean())
                .for_each(into_text);
        }
        // A number that is too large for an integer has been rounded, and could name another user.
        (
            "user_id" | "reference" | "command_id" | "correlation_id" | "idempotency_key",
            Value::Number(id),
        ) if !id.is_f64() => into_text(value),
        ("code", Value::Number(_)) => {
            return Err(Problem::invalid_field(field, "must be a string: a number loses its leading zeros"));
        }
        ("existing_code", Value::Object(existing)) => {
            if let Some(expires_at) = existing.get_mut("expires_at") {
                respell_field("expires_at", expires_at)?;
            }
        }
        ("expires_at", Value::Number(_)) => into_text(value),
        ("expires_at", Value::Object(parts)) => {
            if let Some(text) = php_date_time(parts) {
                *value = text.into();
            }
        }
        ("expires_in", Value::String(typed)) => {
            *value = time::seconds(typed).map_err(|rule| Problem::invalid_field(field, rule))?.into();
        }
        _ => {}
    }
    Ok(())
}

fn into_text(value: &mut Value) {
    *value = value.to_string().into();
}

/// What `json_encode` makes of a `DateTime`.
fn php_date_time(parts: &Map<String, Value>) -> Option<String> {
    let text = |name| parts.get(name)?.as_str();
    let has_no_other_field = parts.len() == 3 && parts.contains_key("timezone_type");
    has_no_other_field.then_some(format!("{} {}", text("date")?, text("timezone")?))
}
