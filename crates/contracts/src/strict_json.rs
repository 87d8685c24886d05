//! Decodes request bodies strictly. A refusal names the field and never repeats a value.

use std::cell::Cell;

use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::{ErrorCode, Problem};

/// Parses one JSON object without duplicate fields or trailing data.
pub fn parse(body: &[u8]) -> Result<Value, Box<Problem>> {
    let duplicate = Cell::new(None);
    let malformed = |detail: String| Problem::new(ErrorCode::MalformedJson, detail);
    let text = str::from_utf8(without_bom(body));
    let text = text.map_err(|error| malformed(format!("The body must be UTF-8: {error}.")))?;
    let mut json = serde_json::Deserializer::from_str(text);
    let parsed = UniqueFields(&duplicate).deserialize(&mut json).and_then(|value| json.end().map(|()| value));
    match (parsed, duplicate.take()) {
        (_, Some(field)) => Err(Problem::invalid_field(&field, "appears more than once")),
        (Ok(object @ Value::Object(_)), _) => Ok(object),
        (Ok(_), _) => Err(malformed("The body must be a JSON object.".into())),
        // Any value fits the visitor, so this is a syntax error, whose text holds only a position.
        (Err(error), _) => Err(malformed(format!("The body is not valid JSON: {error}."))),
    }
}

/// What a lenient reader makes of a body, for the audit trail of one that was refused.
pub fn first_value(body: &[u8]) -> Value {
    let mut values = serde_json::Deserializer::from_slice(without_bom(body)).into_iter();
    values.next().and_then(Result::ok).unwrap_or_default()
}

fn without_bom(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

/// Fits a parsed object to a request type.
pub fn fit<T: DeserializeOwned>(object: &Value) -> Result<T, Box<Problem>> {
    let request = serde_path_to_error::deserialize(object).map_err(|error| {
        let message = error.inner().to_string();
        let segments = error.path().iter().map(|segment| printable_name(&segment.to_string()));
        let path = segments.collect::<Vec<_>>().join(".");
        // Serde ends its messages with text of its own, after any that the caller wrote.
        let expected = message.rsplit_once(", expected ").map(|(_, expected)| expected);
        if message.starts_with("unknown field") {
            let known = expected.filter(|_| !message.ends_with("there are no fields")).unwrap_or("no fields");
            let detail = format!("`{path}` is not a field of this request; expected {known}.");
            Problem::new(ErrorCode::UnknownField, detail).field(path)
        } else if let Some(name) = message.strip_prefix("missing field ") {
            let name = name.trim_matches('`');
            let name = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
            Problem::new(ErrorCode::MissingField, format!("`{name}` is required.")).field(name)
        } else {
            let expected = expected.unwrap_or("of another type").replace("f64", "a number");
            Problem::invalid_field(&path, format_args!("must be {expected}"))
        }
    })?;
    // Serde would read a nested object's fields from an array too, and no request has a list.
    match object.as_object().into_iter().flatten().find(|(_, value)| value.is_array()) {
        Some((field, _)) => Err(Problem::invalid_field(field, "must be an object")),
        None => Ok(request),
    }
}

/// A caller's field name as it may be shown and stored. One that could hold an address or a link is not.
pub fn printable_name(name: &str) -> String {
    let is_name = name.len() <= 40 && name.chars().all(|c| c.is_alphanumeric() || "_-$ ".contains(c));
    if is_name { name.to_owned() } else { "(unprintable)".to_owned() }
}

/// Builds a `Value`, and stops at the first repeated field, whose path it leaves in the cell.
#[derive(Clone, Copy)]
struct UniqueFields<'a>(&'a Cell<Option<String>>);

impl<'de> DeserializeSeed<'de> for UniqueFields<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        json.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),+) => {
        $(fn $method<E>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        })+
    };
}

impl<'de> Visitor<'de> for UniqueFields<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(name) = fields.next_key::<String>()? {
            if object.contains_key(&name) {
                self.0.set(Some(printable_name(&name)));
                return Err(de::Error::custom("duplicate field"));
            }
            let value = fields.next_value_seed(self).inspect_err(|_| {
                self.0.set(self.0.take().map(|inner| format!("{}.{inner}", printable_name(&name))));
            })?;
            object.insert(name, value);
        }
        Ok(Value::Object(object))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reset::LinkRequest;

    fn decode(body: &str) -> Result<LinkRequest, Box<Problem>> {
        fit(&parse(body.as_bytes())?)
    }

    #[test]
    fn each_fault_names_its_field_and_no_value() {
        use ErrorCode::*;
        let deep = format!("{{\"to\":{}", "[".repeat(10_000));
        for (body, code, field) in [
            (r#"{"user_id":"s3cret","to":"a","too":"s3cret"}"#, UnknownField, Some("too")),
            (r#"{"s3cret@example.com":1}"#, UnknownField, Some("(unprintable)")),
            (r#"{"user_id":"s3cret"}"#, MissingField, Some("to")),
            (r#"{"to":"s3cret","to":"s3cret"}"#, InvalidField, Some("to")),
            (r#"{"variables":{"a":"s3cret","a":"b"}}"#, InvalidField, Some("variables.a")),
            (r#"{"variables":"x, expected s3cret"}"#, InvalidField, Some("variables")),
            (r#"{"variables":{"a":["s3cret"]}}"#, InvalidField, Some("variables.a")),
            (r#"{"user_id":null,"to":"a"}"#, InvalidField, Some("user_id")),
            (r#"{"user_id":"u","to":"a"} s3cret"#, MalformedJson, None),
            (r#"["s3cret","a"]"#, MalformedJson, None),
            (&deep, MalformedJson, None),
        ] {
            let problem = decode(body).unwrap_err();
            assert_eq!((problem.code, problem.field.as_deref()), (code, field), "{body}");
            assert!(!problem.detail.contains("s3cret"), "{}", problem.detail);
        }
    }

    #[test]
    fn a_byte_order_mark_and_null_options_change_nothing() {
        let saved = "\u{feff}{\r\n\"user_id\":\"u\",\"to\":\"a\",\"locale\":null}\r\n";
        assert_eq!(decode(saved).unwrap(), decode(r#"{"to":"a","user_id":"u"}"#).unwrap());
    }
}
