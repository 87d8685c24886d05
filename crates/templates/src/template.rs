//! A compiled version.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::{Environment, Value};
use onceword_contracts::{MailContent, MailKind, MailModel, RenderedMail, Secret};

use crate::context::{Part, Values};
use crate::engine::{self, Detail};
use crate::lifetime::Lifetime;
use crate::locale::{self, Locale};
use crate::manifest::{MAX_VARIABLE_NAME_CHARS, Manifest, Need};
use crate::needs::Needs;
use crate::{Fault, Faults, TemplateSource, context, matching};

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
    pub(crate) needs: Needs,
}

impl Template {
    pub fn compile(source: &TemplateSource) -> Result<Self, Faults> {
        let manifest = Manifest::read(&source.files)?;
        let engine = engine::compile(&source.files)?;
        let locales = locale::find_all(&source.files, &manifest)?;
        let template = Self {
            kind: source.kind,
            version: source.version.clone(),
            digest: source.digest(),
            variables: manifest.variables.into_iter().map(|(name, need)| (name, need.into_inner())).collect(),
            needs: Needs::PLAIN,
            engine,
            locales,
        };
        Ok(Self { needs: Needs::of(&template), ..template })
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

    /// The locale that is closest to the first wish in one of its languages. Else English, else the first.
    pub fn resolve_locale(&self, wanted: &[&str]) -> &str {
        &matching::resolve(self.locales.iter(), wanted).unwrap_or(&self.locales[0]).tag
    }

    /// The same, among the locales that are closest to those of `allowed`, where `pt` allows every variant.
    /// If the version has none of them, the wishes count for nothing.
    pub fn resolve_locale_among(&self, wanted: &[&str], allowed: &[impl AsRef<str>]) -> &str {
        let allowed = allowed.iter().map(AsRef::as_ref).flat_map(|tag| {
            let variants =
                self.locales.iter().filter(move |it| locale::same_tag(locale::language(&it.tag), tag));
            matching::closest(self.locales.iter(), tag).into_iter().chain(variants)
        });
        let allowed: Vec<&Locale> = allowed.collect();
        let found = matching::resolve(allowed.iter().copied(), wanted).or(allowed.first().copied());
        found.map_or_else(|| self.resolve_locale(&[]), |locale| &locale.tag)
    }

    /// Whether a request may give this variable.
    pub fn takes_variable(&self, name: &str) -> bool {
        self.variables.contains_key(name)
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
        let values = self.values(model, detail)?;
        let render = |file, part| self.render_file(file, values.for_part(part), detail);

        let subject = context::one_line(&render(&locale.subject, Part::Subject)?);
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
            text: Secret::new(render(&locale.text, Part::Text)?),
            html: Secret::new(render(&locale.html, Part::Html)?),
        })
    }

    pub(crate) fn locale_of(&self, model: &MailModel) -> &Locale {
        locale::named(&self.locales, &model.locale)
    }

    pub(crate) fn values(&self, model: &MailModel, detail: Detail) -> Result<Arc<Values>, Fault> {
        let locale = self.locale_of(model);
        if model.wording.is_none() && !locale.catalogues.is_empty() {
            return Err(Fault::in_file(&locale.subject, "the model did not go through `Template::localize`"));
        }
        let duration = match (&model.wording, &locale.duration) {
            (Some(wording), _) => wording.duration.clone(),
            (None, Some(file)) if context::secret(model).is_some() => {
                let values = Lifetime::rounded_down(model.expires_at - model.requested_at).values();
                Some(self.render_file(file, Value::from_pairs(values), detail)?.trim().to_owned())
            }
            (None, _) => None,
        };
        Ok(Arc::new(Values::of(model, self, locale, duration)))
    }

    pub(crate) fn render_file(&self, file: &str, values: Value, detail: Detail) -> Result<String, Fault> {
        let rendered = self.engine.get_template(file).and_then(|template| template.render(values));
        let text = rendered.map_err(|error| engine::fault(file, &error, detail))?;
        if text.len() > MAX_BODY_BYTES {
            return Err(Fault::in_file(file, format!("the result is over {} KiB", MAX_BODY_BYTES >> 10)));
        }
        Ok(text)
    }
}
