//! The values that a template sees. Published versions use these names, so they stay.

use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;
use onceword_contracts::{Holds, MailKind, MailModel, Palette, Secret, Timestamp};

use crate::Template;
use crate::engine::Detail;
use crate::filling::{Language, Sentences};
use crate::locale::Locale;

/// The values that come from the model's `wording`.
pub(crate) const WORDED: [&str; 7] =
    ["dir", "greeting_name", "local_expires_at", "local_requested_at", "only_newest_link", "site_url", "t"];

/// The members of `brand` that come from its palette.
pub(crate) const COLORS: [&str; 4] = ["color", "text_on_color", "color_on_light", "color_on_dark"];
/// Where neither the version nor the settings have one.
pub const DEFAULT_COLOR: &str = "#4a54e1";
const DEFAULT_COLORS: [&str; 4] = [DEFAULT_COLOR, "#fff", "#3f48cc", "#a5b0ff"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Subject,
    Text,
    Html,
}

pub(crate) struct Values {
    /// What was not given is empty, so that `{% if … %}` can ask for it.
    public: Vec<(&'static str, Value)>,
    /// The code and the link, under each of their names.
    for_bodies: Vec<(&'static str, Value)>,
    pub brand_name: Value,
    /// If the locale has a catalogue.
    pub language: Option<Language>,
}

impl Values {
    pub fn of(
        model: &MailModel,
        template: &Template,
        locale: &Locale,
        duration: Option<String>,
        detail: Detail,
    ) -> Self {
        let text = |given: Option<&str>| given.map_or(Value::from(""), |text| one_line(text).into());
        let brand_name = text(Some(&model.brand.name));
        let mut brand = vec![
            ("name", brand_name.clone()),
            ("logo_url", text(model.brand.logo_url.as_deref())),
            ("support_url", text(model.brand.support_url.as_deref())),
        ];
        if template.needs.colors {
            let colors = model.brand.palette.as_ref().map_or(DEFAULT_COLORS, |palette| {
                let Palette { color, text_on_color, color_on_light, color_on_dark } = palette;
                [color, text_on_color, color_on_light, color_on_dark].map(String::as_str)
            });
            brand.extend(COLORS.into_iter().zip(colors.map(Value::from)));
        }
        let variable = |name| text(model.variables.get(name).map(Secret::expose));
        let variables = template.variables.keys().map(|name| (name.as_str(), variable(name)));
        let code = model.content.code().map(|code| ("code", Value::from(code)));
        let link = model.content.link().map(Value::from);
        let links = template.link_names().iter().filter_map(|name| Some((*name, link.clone()?)));
        let for_bodies = code.into_iter().chain(links).collect();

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
            add(
                "expires_at",
                template.shows_expiry(&model.content).then(|| instant(model.expires_at).into()),
            );
        }
        add("duration", duration.map(Value::from));
        add("code_label", model.content.own_code().map(|(_, label)| label.into()));
        let hint = model.content.new_email_hint().filter(|_| template.takes_new_email());
        add("new_email_hint", hint.map(|hint| text(Some(hint))));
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
                holds: template.holds(),
                catalogues: locale.catalogues.clone(),
                right_to_left: wording.right_to_left,
                refuses_gaps: detail == Detail::Shown,
            });
        Self { public, for_bodies, brand_name, language }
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
        match self.values.for_bodies.iter().find(|(known, _)| *known == name) {
            _ if name == "t" => self.sentences.clone(),
            // Providers keep and index subjects, so a subject cannot have the secret.
            Some((_, value)) => (self.part != Part::Subject).then(|| value.clone()),
            None => self.values.get(name).cloned(),
        }
    }
}

impl fmt::Debug for PartValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mail's values")
    }
}

impl Template {
    /// The values that an author is most likely to look for, as they are written in a file.
    pub fn value_names(&self) -> String {
        let has_link = self.link_names().first().filter(|_| self.holds != Holds::Nothing);
        let names = [
            self.may_have_code().then_some("code"),
            has_link.copied(),
            (self.holds == Holds::Secret).then_some("local_expires_at"),
            self.locales.iter().any(|it| !it.catalogues.is_empty()).then_some("t.intro"),
            self.variables.contains_key("name").then_some("greeting_name"),
        ];
        let names = names.into_iter().flatten().chain([
            "recipient",
            "brand.name",
            "brand.logo_url",
            "brand.support_url",
        ]);
        let variables = self.variables.keys().map(|name| format!("variables.{name}"));
        Vec::from_iter(names.map(str::to_owned).chain(variables).map(|name| format!("`{{{{ {name} }}}}`")))
            .join(", ")
    }

    /// What a body may call the link. A version without `holds` may have a `link` of its own.
    pub(crate) fn link_names(&self) -> &'static [&'static str] {
        match (self.states_holds, self.kind() == MailKind::PASSWORD_RESET) {
            (true, true) => &["link", "reset_url"],
            (true, false) => &["link"],
            (false, true) => &["reset_url"],
            (false, false) => &[],
        }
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
