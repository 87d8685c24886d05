//! A compiled version.

use std::collections::BTreeMap;

use minijinja::{Environment, Value};
use onceword_contracts::{MailContent, MailKind, MailModel, RenderedMail, Secret};

use crate::engine::{self, Detail};
use crate::locale::{self, Locale};
use crate::manifest::{MAX_VARIABLE_NAME_CHARS, Manifest, Need};
use crate::{Fault, Faults, TemplateSource, context};

const MAX_SUBJECT_CHARS: usize = 255;
const MAX_BODY_BYTES: usize = 256 << 10;

/// Why a model was not rendered. It holds names and places, never a value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RenderError {
    #[error("the template requires the variable `{0}`")]
    MissingVariable(String),
    #[error("the template has no variable `{0}`")]
    UnknownVariable(String),
    #[error("{0}")]
    Failed(String),
}

#[derive(Debug)]
pub struct Template {
    kind: MailKind,
    version: String,
    digest: String,
    pub(crate) variables: BTreeMap<String, Need>,
    pub(crate) locales: Vec<Locale>,
    pub(crate) engine: Environment<'static>,
}

impl Template {
    pub fn compile(source: &TemplateSource) -> Result<Self, Faults> {
        let manifest = Manifest::read(&source.files)?;
        Ok(Self {
            kind: source.kind,
            version: source.version.clone(),
            digest: source.digest(),
            variables: manifest.variables.into_iter().map(|(name, need)| (name, need.into_inner())).collect(),
            engine: engine::compile(&source.files)?,
            locales: locale::find_all(&source.files)?,
        })
    }

    pub fn kind(&self) -> MailKind {
        self.kind
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn locales(&self) -> impl Iterator<Item = &str> {
        self.locales.iter().map(|locale| locale.tag.as_str())
    }

    /// The locale for the first wish that fits, exactly or by language. Else English, else the first.
    pub fn resolve_locale(&self, wanted: &[&str]) -> &str {
        &locale::resolve(&self.locales, wanted).tag
    }

    /// Why a request that `old` takes could be refused by this version.
    pub fn breaks_callers_of(&self, old: &Self) -> Vec<String> {
        let dropped = old.variables.keys().filter(|name| !self.variables.contains_key(*name));
        let newly_required = self
            .variables
            .iter()
            .filter(|(name, need)| **need == Need::Required && old.variables.get(*name) != Some(need));
        let dropped = dropped.map(|name| format!("no longer takes the variable `{name}`"));
        dropped.chain(newly_required.map(|(name, _)| format!("requires the variable `{name}`"))).collect()
    }

    pub fn render(&self, model: &MailModel) -> Result<RenderedMail, RenderError> {
        if model.content.kind() != self.kind {
            return Err(RenderError::Failed(format!("this template is for {} mail", self.kind)));
        }
        self.check_variables(model)?;
        self.render_parts(model, Detail::Hidden).map_err(|fault| RenderError::Failed(fault.to_string()))
    }

    fn check_variables(&self, model: &MailModel) -> Result<(), RenderError> {
        // Unknown names come first: a misspelt one is also a missing one, and this answer shows the typo.
        if let Some(unknown) = model.variables.keys().find(|name| !self.variables.contains_key(*name)) {
            let name = context::one_line(unknown).chars().take(MAX_VARIABLE_NAME_CHARS).collect();
            return Err(RenderError::UnknownVariable(name));
        }
        let is_blank = |name| model.variables.get(name).is_none_or(|value| value.expose().trim().is_empty());
        match self.variables.iter().find(|(name, need)| **need == Need::Required && is_blank(*name)) {
            Some((name, _)) => Err(RenderError::MissingVariable(name.clone())),
            None => Ok(()),
        }
    }

    pub(crate) fn render_parts(&self, model: &MailModel, detail: Detail) -> Result<RenderedMail, Fault> {
        let locale = self.locale_of(model);
        let (for_subject, for_bodies) = self.contexts(model, detail)?;

        let subject = context::one_line(&self.render_file(&locale.subject, for_subject, detail)?);
        if !(1..=MAX_SUBJECT_CHARS).contains(&subject.chars().count()) {
            let message = format!("a subject has 1 to {MAX_SUBJECT_CHARS} characters");
            return Err(Fault::in_file(&locale.subject, message));
        }
        if matches!(&model.content, MailContent::PasswordReset { reset_url } if subject.contains(reset_url.expose()))
        {
            return Err(Fault::in_file(&locale.subject, "a variable puts the link in the subject"));
        }
        Ok(RenderedMail {
            from: model.from.clone(),
            to: model.to.clone(),
            reply_to: model.reply_to.clone(),
            subject: Secret::new(subject),
            text: Secret::new(self.render_file(&locale.text, for_bodies.clone(), detail)?),
            html: Secret::new(self.render_file(&locale.html, for_bodies, detail)?),
        })
    }

    pub(crate) fn locale_of(&self, model: &MailModel) -> &Locale {
        locale::resolve(&self.locales, &[&model.locale])
    }

    /// The subject's values and the bodies'. Providers keep and index subjects, so theirs lack the secret.
    pub(crate) fn contexts(&self, model: &MailModel, detail: Detail) -> Result<(Value, Value), Fault> {
        let mut values = context::public_values(model, &self.variables);
        let secret = context::secret(model);
        if let (Some(file), Some(_)) = (&self.locale_of(model).duration, secret) {
            let duration = self.render_file(file, context::duration_values(model), detail)?;
            values.push(("duration", Value::from(duration.trim())));
        }
        let for_subject = Value::from_pairs(values.iter().cloned());
        values.extend(secret.map(|(name, value)| (name, Value::from(value))));
        Ok((for_subject, Value::from_pairs(values)))
    }

    fn render_file(&self, file: &str, values: Value, detail: Detail) -> Result<String, Fault> {
        let rendered = self.engine.get_template(file).and_then(|template| template.render(values));
        let text = rendered.map_err(|error| engine::fault(file, &error, detail))?;
        if text.len() > MAX_BODY_BYTES {
            return Err(Fault::in_file(file, format!("the result is over {} KiB", MAX_BODY_BYTES >> 10)));
        }
        Ok(text)
    }
}
