//! A compiled version.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::{Environment, Value};
use onceword_contracts::{Holds, MailKind, MailModel, RenderedMail, Secret};

use crate::brand::OwnBrand;
use crate::carrying::Limits;
use crate::context::{Part, Values};
use crate::engine::{self, Detail};
use crate::lifetime::Lifetime;
use crate::locale::{self, Locale};
use crate::manifest::Manifest;
use crate::needs::Needs;
use crate::variables::{NEW_EMAIL, Need};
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
    #[error("the template refuses the variable `{name}`: {rule}")]
    BadVariable { name: String, rule: String },
    #[error("{0}")]
    Failed(String),
}

#[derive(Debug)]
pub struct Template {
    kind: MailKind,
    version: String,
    digest: String,
    pub(crate) is_built_in: bool,
    pub(crate) holds: Holds,
    /// Whether its manifest has `holds`, so that it shows a code, a link or both, with or without an expiry.
    pub(crate) states_holds: bool,
    pub(crate) limits: Limits,
    pub(crate) takes_new_email: bool,
    pub(crate) variables: BTreeMap<String, Need>,
    pub(crate) trusted: Vec<String>,
    pub(crate) brand: OwnBrand,
    pub(crate) locales: Vec<Locale>,
    pub(crate) engine: Environment<'static>,
    pub(crate) needs: Needs,
}

impl Template {
    pub fn compile(source: &TemplateSource) -> Result<Self, Faults> {
        let mut manifest = Manifest::read(&source.files)?;
        let engine = engine::compile(&source.files)?;
        let locales = locale::find_all(&source.files, &manifest)?;
        let states_holds = manifest.stated_holds.is_some();
        let declares_new_email = states_holds && manifest.variables.remove(NEW_EMAIL).is_some();
        let template = Self {
            kind: source.kind,
            version: source.version.clone(),
            digest: source.digest(),
            is_built_in: source.is_built_in(),
            holds: manifest.holds(),
            states_holds,
            limits: Limits::of(&manifest),
            takes_new_email: declares_new_email || source.kind == MailKind::EMAIL_CHANGED,
            trusted: manifest.trusted.into_iter().map(|name| name.into_inner()).collect(),
            variables: manifest.variables.into_iter().map(|(name, need)| (name, need.into_inner())).collect(),
            brand: manifest.brand,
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

    pub fn render(&self, model: &MailModel) -> Result<RenderedMail, RenderError> {
        self.accept(model)?;
        self.render_parts(model, Detail::Hidden).map_err(|fault| RenderError::Failed(fault.to_string()))
    }

    /// Fails if [`Self::render`] would. A built-in version renders whatever it accepts, which saves trying.
    pub fn prove(&self, model: &MailModel) -> Result<(), RenderError> {
        if self.is_built_in { self.accept(model) } else { self.render(model).map(drop) }
    }

    fn accept(&self, model: &MailModel) -> Result<(), RenderError> {
        if model.content.kind() != self.kind {
            return Err(RenderError::Failed(format!("this template is for {} mail", self.kind)));
        }
        self.carries(&model.content).map_err(|cause| RenderError::Failed(format!("it {cause}")))?;
        self.check_variables(model)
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
        if self.holds == Holds::Secret && model.content.link().is_some_and(|link| subject.contains(link)) {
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
            (None, Some(file)) if self.shows_expiry(&model.content) => {
                let values = Lifetime::rounded_down(model.expires_at - model.requested_at).values();
                Some(self.render_file(file, Value::from_pairs(values), detail)?.trim().to_owned())
            }
            (None, _) => None,
        };
        Ok(Arc::new(Values::of(model, self, locale, duration, detail)))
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
