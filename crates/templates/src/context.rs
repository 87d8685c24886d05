//! The values that a template sees. Published versions use these names, so they stay.

use std::collections::BTreeMap;

use minijinja::Value;
use onceword_contracts::{MailContent, MailModel, Timestamp};

use crate::manifest::Need;

pub(crate) type Values = Vec<(&'static str, Value)>;

/// Everything but the secret. What was not given is empty, so that `{% if … %}` can ask for it.
pub(crate) fn public_values(model: &MailModel, declared: &BTreeMap<String, Need>) -> Values {
    let text = |given: Option<&str>| Value::from(one_line(given.unwrap_or_default()));
    let brand = [
        ("name", text(Some(&model.brand.name))),
        ("logo_url", text(model.brand.logo_url.as_deref())),
        ("support_url", text(model.brand.support_url.as_deref())),
    ];
    let variables = declared
        .keys()
        .map(|name| (name.as_str(), text(model.variables.get(name).map(|value| value.expose()))));

    let mut values = vec![
        ("brand", Value::from_pairs(brand)),
        ("variables", Value::from_pairs(variables)),
        ("locale", Value::from(model.locale.as_str())),
        ("recipient", Value::from(model.to.address.expose())),
        ("requested_at", Value::from(instant(model.requested_at))),
    ];
    if let MailContent::Signup { code_label, .. } = &model.content {
        values.push(("code_label", Value::from(code_label.as_str())));
    }
    if secret(model).is_some() {
        values.push(("expires_at", Value::from(instant(model.expires_at))));
    }
    values
}

/// The name and value of what only the bodies may hold.
pub(crate) fn secret(model: &MailModel) -> Option<(&'static str, &str)> {
    match &model.content {
        MailContent::Signup { code, .. } => Some(("code", code.expose())),
        MailContent::PasswordReset { reset_url } => Some(("reset_url", reset_url.expose())),
        MailContent::PasswordChanged => None,
    }
}

/// What `duration.txt` words: the time from request to expiry, rounded down.
pub(crate) fn duration_values(model: &MailModel) -> Value {
    let lifetime = (model.expires_at - model.requested_at).max(chrono::TimeDelta::zero());
    // Hours begin at two, so that 119 minutes are not called one hour.
    let (count, unit) = match lifetime.num_minutes() {
        0 => (lifetime.num_seconds(), "second"),
        60 => (1, "hour"),
        minutes @ ..120 => (minutes, "minute"),
        _ if lifetime.num_days() < 2 => (lifetime.num_hours(), "hour"),
        _ => (lifetime.num_days(), "day"),
    };
    Value::from_pairs([("count", Value::from(count)), ("unit", Value::from(unit))])
}

/// Rounded down to the minute, in the one date order that no locale misreads.
pub(crate) fn instant(at: Timestamp) -> String {
    at.format("%Y-%m-%d %H:%M UTC").to_string()
}

/// Keeps a value from starting a line of its own in a text body, or a header after the subject.
pub(crate) fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_control() || matches!(c, ' ' | '\u{2028}' | '\u{2029}'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
