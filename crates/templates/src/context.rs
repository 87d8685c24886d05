//! The values that a template sees. Published versions use these names, so they stay.

use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;
use onceword_contracts::{MailContent, MailModel, Secret, Timestamp};

use crate::Template;
use crate::filling::{Language, Sentences};
use crate::locale::Locale;

/// The values that come from the model's `wording`.
pub(crate) const WORDED: [&str; 7] =
    ["dir", "greeting_name", "local_expires_at", "local_requested_at", "only_newest_link", "site_url", "t"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Subject,
    Text,
    Html,
}

pub(crate) struct Values {
    /// What was not given is empty, so that `{% if … %}` can ask for it.
    public: Vec<(&'static str, Value)>,
    secret: Option<(&'static str, Value)>,
    pub brand_name: Value,
    /// If the locale has a catalogue.
    pub language: Option<Language>,
}

impl Values {
    pub fn of(model: &MailModel, template: &Template, locale: &Locale, duration: Option<String>) -> Self {
        let text = |given: Option<&str>| given.map_or(Value::from(""), |text| one_line(text).into());
        let brand_name = text(Some(&model.brand.name));
        let brand = [
            ("name", brand_name.clone()),
            ("logo_url", text(model.brand.logo_url.as_deref())),
            ("support_url", text(model.brand.support_url.as_deref())),
        ];
        let variable = |name| text(model.variables.get(name).map(Secret::expose));
        let variables = template.variables.keys().map(|name| (name.as_str(), variable(name)));
        let secret = secret(model).map(|(name, value)| (name, Value::from(value)));

        let mut public = Vec::with_capacity(16);
        public.extend([
            ("brand", Value::from_pairs(brand)),
            ("variables", Value::from_pairs(variables)),
            ("locale", Value::from(model.locale.as_str())),
            ("recipient", Value::from(model.to.address.expose())),
        ]);
        let mut add = |name, value: Option<Value>| public.extend(value.map(|value| (name, value)));
        if template.needs.utc_times {
            add("requested_at", Some(instant(model.requested_at).into()));
            add("expires_at", secret.is_some().then(|| instant(model.expires_at).into()));
        }
        add("duration", duration.map(Value::from));
        add("code_label", model.content.code().map(|(_, label)| label.into()));
        if let MailContent::EmailChanged { new_email_hint } = &model.content {
            add("new_email_hint", Some(text(Some(new_email_hint))));
        }
        if let Some(wording) = &model.wording {
            add("dir", Some(if wording.right_to_left { "rtl" } else { "ltr" }.into()));
            add("greeting_name", Some(text(wording.greeting_name.as_ref().map(Secret::expose))));
            add("local_expires_at", wording.expires_at.as_deref().map(Value::from));
            add("local_requested_at", wording.requested_at.as_deref().map(Value::from));
            add("only_newest_link", Some(wording.only_newest_link.into()));
            add("site_url", Some(text(wording.site_url.as_deref())));
        }
        let language =
            model.wording.as_ref().filter(|_| !locale.catalogues.is_empty()).map(|wording| Language {
                kind: template.kind(),
                catalogues: locale.catalogues.clone(),
                right_to_left: wording.right_to_left,
            });
        Self { public, secret, brand_name, language }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.public.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    pub fn for_part(self: &Arc<Self>, part: Part) -> Value {
        let sentences =
            self.language.as_ref().map(|_| Value::from_object(Sentences { values: self.clone(), part }));
        Value::from_object(PartValues { values: self.clone(), part, sentences })
    }
}

struct PartValues {
    values: Arc<Values>,
    part: Part,
    sentences: Option<Value>,
}

impl Object for PartValues {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        match &self.values.secret {
            _ if name == "t" => self.sentences.clone(),
            // Providers keep and index subjects, so a subject cannot have the secret.
            Some((secret, value)) if *secret == name => (self.part != Part::Subject).then(|| value.clone()),
            _ => self.values.get(name).cloned(),
        }
    }
}

impl fmt::Debug for PartValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mail's values")
    }
}

/// The name and value of what only the bodies may hold.
pub(crate) fn secret(model: &MailModel) -> Option<(&'static str, &str)> {
    match &model.content {
        MailContent::PasswordReset { reset_url } => Some(("reset_url", reset_url.expose())),
        content => content.code().map(|(code, _)| ("code", code.expose())),
    }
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
