//! What a version must pass before it is published. It needs nothing but the files.

mod trial;

use chrono::TimeDelta;
use onceword_contracts::{MailContent, MailModel, Secret};

use self::trial::Trial;
use crate::manifest::{self, Need};
use crate::{Fault, Faults, RenderError, Template, TemplateSource, context};

const MAX_FAULTS: usize = 20;

/// In a value, these show up unchanged where it is not escaped, and as an attribute where it is not quoted.
const MARKUP_PROBE: &str = "<\"'>";
const ATTRIBUTE_PROBE: &str = "onceword-probe";

/// Compiles a version and tries every locale on synthetic data.
pub fn check(source: &TemplateSource) -> Result<Template, Faults> {
    let template = Template::compile(source)?;
    let mut faults = Vec::new();
    for locale in &template.locales {
        // One mistake fails most models, and the first says enough.
        let models = trial_models(&template, &locale.tag);
        let found = models.iter().map(|model| try_model(&template, model)).find(|found| !found.is_empty());
        for fault in found.unwrap_or_else(|| try_without_required(&template, &locale.tag)) {
            if faults.len() < MAX_FAULTS && !faults.contains(&fault) {
                faults.push(fault);
            }
        }
    }
    Faults::refuse_any(faults).map(|()| template)
}

/// The smallest model, the fullest, and the fullest with one change that a template may branch on.
fn trial_models(template: &Template, locale: &str) -> Vec<MailModel> {
    let mut full = template.full_sample(locale);
    full.brand.logo_url = Some("https://example.com/logo.png".to_owned());
    let changed = |change: &dyn Fn(&mut MailModel)| {
        let mut model = full.clone();
        change(&mut model);
        model
    };

    let mut models = vec![template.smallest_sample(locale), full.clone(), changed(&use_markup)];
    models.push(changed(&|model| model.brand.logo_url = None));
    models.push(changed(&|model| model.brand.support_url = None));
    for (name, _) in template.variables.iter().filter(|(_, need)| **need == Need::Optional) {
        models.push(changed(&|model| model.variables.retain(|given, _| given != name)));
    }
    for lifetime in [TimeDelta::seconds(30), TimeDelta::minutes(1), TimeDelta::hours(5), TimeDelta::days(2)] {
        models.push(changed(&|model| model.expires_at = model.requested_at + lifetime));
    }
    models
}

fn use_markup(model: &mut MailModel) {
    let probe = format!("{MARKUP_PROBE} {ATTRIBUTE_PROBE} x");
    model.variables.values_mut().for_each(|value| *value = Secret::new(&probe));
    model.brand.name = probe;
    if let MailContent::PasswordReset { reset_url } = &mut model.content {
        *reset_url = Secret::new(format!("{}&amp;next='/'", reset_url.expose()));
    }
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

fn try_model(template: &Template, model: &MailModel) -> Vec<Fault> {
    match Trial::render(template, model) {
        Ok(trial) => trial.faults(),
        Err(mut fault) => {
            if let Some((name, _)) = context::secret(model)
                && fault.message.contains(&format!("`{name}` is undefined"))
            {
                fault.message =
                    format!("`{name}` is a secret: only the bodies may hold it, never the subject");
            } else if fault.message.contains("`variables.") {
                fault.message.push_str("; manifest.toml must declare it");
            }
            vec![fault]
        }
    }
}
