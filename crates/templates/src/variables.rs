//! What a caller may give in `variables`.

use std::fmt;

use onceword_contracts::{MailKind, MailModel, Variables};
use serde::de::{self, Deserialize, Deserializer, SeqAccess, Unexpected, Visitor};

use crate::manifest::MAX_VARIABLE_NAME_CHARS;
use crate::wording::plain_text;
use crate::{RenderError, Template, context};

/// In a version with `holds`, this one reaches the mail only masked, as `new_email_hint`.
pub(crate) const NEW_EMAIL: &str = "new_email";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Need {
    Required,
    Optional,
    /// Optional too.
    OneOf(Vec<String>),
}

impl Need {
    pub fn words(&self) -> &[String] {
        if let Self::OneOf(words) = self { words } else { &[] }
    }
}

impl<'de> Deserialize<'de> for Need {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NeedVisitor)
    }
}

struct NeedVisitor;

impl<'de> Visitor<'de> for NeedVisitor {
    type Value = Need;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`required`, `optional` or a list of the allowed words")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Need, E> {
        match text {
            "required" => Ok(Need::Required),
            "optional" => Ok(Need::Optional),
            _ => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, words: A) -> Result<Need, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(words)).map(Need::OneOf)
    }
}

impl Template {
    /// Whether a request may give this variable.
    pub fn takes_variable(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    /// Why a request that `old` takes could be refused by this version.
    pub fn breaks_callers_of(&self, old: &Self) -> Vec<String> {
        // `POST /v1/messages` passes over a name that the version does not take. The older routes refuse it.
        let refuses_name = self.kind().has_own_code() || self.kind() == MailKind::PASSWORD_RESET;
        let dropped = old
            .variables
            .keys()
            .filter(|name| !self.takes_variable(name) && (refuses_name || *name != "name"));
        let mut breaks = Vec::from_iter(dropped.map(|name| format!("no longer takes the variable `{name}`")));
        for (name, need) in &self.variables {
            match (old.variables.get(name), need) {
                (Some(Need::Required), Need::Required) => {}
                (_, Need::Required) => breaks.push(format!("requires the variable `{name}`")),
                (Some(Need::OneOf(old)), Need::OneOf(new)) if old.iter().all(|word| new.contains(word)) => {}
                (Some(_), Need::OneOf(_)) => {
                    breaks.push(format!("takes fewer values of the variable `{name}`"))
                }
                _ => {}
            }
        }
        breaks
    }

    pub(crate) fn check_variables(&self, model: &MailModel) -> Result<(), RenderError> {
        // Unknown names come first: a misspelt one is also a missing one, and this answer shows the typo.
        if let Some(unknown) = model.variables.keys().find(|name| !self.variables.contains_key(*name)) {
            let name = context::one_line(unknown).chars().take(MAX_VARIABLE_NAME_CHARS).collect();
            return Err(RenderError::UnknownVariable(name));
        }
        for (name, need) in &self.variables {
            let given =
                model.variables.get(name).map(|value| value.expose().trim()).filter(|it| !it.is_empty());
            match (need, given) {
                (Need::Required, None) => return Err(RenderError::MissingVariable(name.clone())),
                (Need::OneOf(words), Some(given)) if !words.iter().any(|word| word == given) => {
                    let rule = format!("it is one of {}", words.join(", "));
                    return Err(RenderError::BadVariable { name: name.clone(), rule });
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Takes out the text that a mail client could make a link of, since a stranger may have chosen it.
    pub(crate) fn leave_out_links(&self, variables: &mut Variables) -> Result<(), RenderError> {
        for (name, need) in self.variables.iter().filter(|(name, _)| !self.trusted.contains(name)) {
            let Some(given) = variables.get(name).filter(|it| !it.expose().trim().is_empty()) else {
                continue;
            };
            match (need, plain_text::to_show(given.expose())) {
                (Need::OneOf(_), _) => {}
                (_, Some(plain)) => _ = variables.insert(name.clone(), plain),
                (Need::Optional, None) if name == "name" => _ = variables.remove(name),
                (Need::Optional, None) => {
                    // Many a company is named after its domain.
                    match plain_text::to_show(&given.expose().replace('.', " ")) {
                        Some(undotted) => variables.insert(name.clone(), undotted),
                        None => variables.remove(name),
                    };
                }
                (Need::Required, None) => {
                    let rule = "it is too long, or a mail client could make a link of it, \
                                and the manifest does not list it in `trusted`";
                    return Err(RenderError::BadVariable { name: name.clone(), rule: rule.to_owned() });
                }
            }
        }
        Ok(())
    }
}
