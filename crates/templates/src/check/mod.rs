//! What a version must pass before it is published. It needs nothing but the files.

mod css;
mod kind;
mod leaks;
mod plurals;
mod sentences;
mod trial;
mod unreworded;
mod untranslated;

use onceword_contracts::{Holds, MailModel};

pub(crate) use self::kind::misnamed_kind;
pub use self::leaks::leaks;
use self::trial::Trial;
pub use self::unreworded::unreworded;
pub use self::untranslated::untranslated;
use crate::engine::Detail;
use crate::locale::Locale;
use crate::manifest::Manifest;
use crate::sample::FULL_CIRCUMSTANCES;
use crate::variations::{Variations, use_text};
use crate::{Circumstances, Fault, Faults, NEWEST_BUILT_IN, RenderError, Template, TemplateSource, manifest};

const MAX_FAULTS: usize = 20;

/// A sentence puts markup around the first, and nobody is greeted by the second.
const UNUSUAL_NAMES: [&str; 2] = ["דנה", "name.example"];

const NOT_ALWAYS_GIVEN: [&str; 7] =
    ["code", "link", "reset_url", "expires_at", "local_expires_at", "duration", "new_email_hint"];

/// Compiles a version, follows its secret through every branch, and tries every locale on synthetic data.
pub fn check(source: &TemplateSource) -> Result<Template, Faults> {
    check_in(source, None)
}

/// Tries only that locale, if one is given.
pub(crate) fn check_in(source: &TemplateSource, only: Option<&str>) -> Result<Template, Faults> {
    // First, because the compiler would blame the end of the file.
    Faults::refuse_any(css::taken_for_comments(&source.files))?;
    Faults::refuse_any(Vec::from_iter(misnamed_kind(&Manifest::read(&source.files)?)))?;
    let template = Template::compile(source)?;
    let locales = Vec::from_iter(template.locales.iter().filter(|it| only.is_none_or(|tag| tag == it.tag)));
    let leaks = leaks::in_locales(source, &template, &locales);
    let mut faults = [sentences::unused(source), sentences::mistaken(source), leaks].concat();
    for locale in locales {
        for fault in try_locale(&template, locale) {
            if faults.len() < MAX_FAULTS && !faults.contains(&fault) {
                faults.push(fault);
            }
        }
    }
    Faults::refuse_any(faults).map(|()| template)
}

fn try_locale(template: &Template, locale: &Locale) -> Vec<Fault> {
    // One mistake fails most models, and the first says enough.
    let models = trial_models(template, &locale.tag);
    let mut found = models.into_iter().map(|(model, around)| try_model(template, model, around));
    found.find(|found| !found.is_empty()).unwrap_or_else(|| {
        let mut faults = try_without_required(template, &locale.tag);
        if template.needs.wording && template.holds() == Holds::Secret {
            faults.extend(plurals::missing(template, locale));
        }
        faults
    })
}

fn trial_models(template: &Template, tag: &str) -> Vec<(MailModel, Circumstances<'static>)> {
    let Variations { smallest, fullest, changed } = Variations::of(template, tag);
    let mut models = vec![(smallest, Circumstances::default()), (fullest.clone(), FULL_CIRCUMSTANCES)];
    models.extend(changed.into_iter().map(|model| (model, FULL_CIRCUMSTANCES)));
    if template.needs.wording {
        for name in UNUSUAL_NAMES {
            let mut model = fullest.clone();
            use_text(template, &mut model, name);
            models.push((model, FULL_CIRCUMSTANCES));
        }
        models.push((fullest.clone(), Circumstances { site_url: None, ..FULL_CIRCUMSTANCES }));
        models.push((fullest, Circumstances { only_newest_link: false, ..FULL_CIRCUMSTANCES }));
    }
    models
}

fn try_without_required(template: &Template, locale: &str) -> Vec<Fault> {
    let smallest = template.smallest_sample(locale);
    let is_accepted_without = |name: &&String| {
        let mut model = smallest.clone();
        model.variables.remove(*name);
        template.render(&model) != Err(RenderError::MissingVariable((*name).clone()))
    };
    let accepted = smallest.variables.keys().filter(is_accepted_without);
    accepted.map(|name| Fault::in_file(manifest::FILE, format!("a mail renders without `{name}`"))).collect()
}

fn try_model(template: &Template, mut model: MailModel, circumstances: Circumstances<'_>) -> Vec<Fault> {
    let tried = template.wording(&model, circumstances, Detail::Shown).and_then(|wording| {
        model.wording = wording;
        Ok(Trial::render(template, &model)?.faults())
    });
    tried.unwrap_or_else(|fault| vec![with_remedy(fault, template, &model)])
}

fn with_remedy(mut fault: Fault, template: &Template, model: &MailModel) -> Fault {
    let is_undefined = |name: &str| fault.message.contains(&format!("`{name}` is undefined"));
    let locale = &model.locale;
    let kind = model.content.kind();
    let code = model.content.code().map(|_| &"code");
    let links = template.link_names().iter().filter(|_| model.content.link().is_some());
    let mut not_always_given = NOT_ALWAYS_GIVEN.into_iter().filter(|_| template.states_holds);
    let remedy = if let Some(name) = code.into_iter().chain(links).find(|name| is_undefined(name)) {
        fault.message = format!("`{name}` is a secret: only the bodies may hold it, never the subject");
        return fault;
    } else if let Some(name) = not_always_given.find(|name| is_undefined(name)) {
        format!("not every mail has it, so ask `{{% if {name} is defined %}}`")
    } else if template.states_holds && fault.message.contains("this mail has no such value") {
        "show it only where the value `is defined`".to_owned()
    } else if fault.message.contains("`variables.") {
        "manifest.toml must declare it".to_owned()
    } else if is_undefined("t") {
        format!("add `languages = \"{NEWEST_BUILT_IN}\"` to manifest.toml, or a file languages/{locale}.toml")
    } else if fault.message.contains("`t.") {
        format!(
            "add it to languages/{locale}.toml for {kind} mail, or leave the language out with `only` in manifest.toml"
        )
    } else if is_undefined("duration") && template.shows_expiry(&model.content) {
        format!("word it in {locale}/duration.txt")
    } else {
        return fault;
    };
    fault.message = format!("{}; {remedy}", fault.message);
    fault
}
