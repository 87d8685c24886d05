//! The models that `check` tries. They also decide a version's `Needs`, and so its mail, so they never change.

use chrono::TimeDelta;
use onceword_contracts::{MailContent, MailModel, Secret};

use crate::Template;
use crate::manifest::Need;

/// In a value, these show up unchanged where it is not escaped, and as an attribute where it is not quoted.
pub(crate) const MARKUP_PROBE: &str = "<\"'>";
pub(crate) const ATTRIBUTE_PROBE: &str = "onceword-probe";

pub(crate) struct Variations {
    pub smallest: MailModel,
    pub fullest: MailModel,
    /// The fullest, each with one change that a template may branch on.
    pub changed: Vec<MailModel>,
}

impl Variations {
    /// None has `wording`.
    pub fn of(template: &Template, tag: &str) -> Self {
        let sample = template.unworded_sample(tag);
        let mut fullest = sample.clone();
        fullest.brand.logo_url = Some("https://example.com/logo.png".to_owned());
        let with = |change: &dyn Fn(&mut MailModel)| {
            let mut model = fullest.clone();
            change(&mut model);
            model
        };

        let mut changed =
            vec![with(&use_markup), sample.clone(), with(&|model| model.brand.support_url = None)];
        for (name, _) in template.variables.iter().filter(|(_, need)| **need == Need::Optional) {
            changed.push(with(&|model| model.variables.retain(|given, _| given != name)));
        }
        for lifetime in
            [TimeDelta::seconds(30), TimeDelta::minutes(1), TimeDelta::hours(5), TimeDelta::days(2)]
        {
            changed.push(with(&|model| model.expires_at = model.requested_at + lifetime));
        }
        Self { smallest: template.without_optional(sample), fullest, changed }
    }

    pub fn all(&self) -> impl Iterator<Item = &MailModel> {
        [&self.smallest, &self.fullest].into_iter().chain(&self.changed)
    }
}

/// Puts this text wherever a person's own can be.
pub(crate) fn use_text(model: &mut MailModel, text: &str) {
    model.variables.values_mut().for_each(|value| *value = Secret::new(text));
    if let MailContent::EmailChanged { new_email_hint } = &mut model.content {
        text.clone_into(new_email_hint);
    }
    text.clone_into(&mut model.brand.name);
}

fn use_markup(model: &mut MailModel) {
    use_text(model, &format!("{MARKUP_PROBE} {ATTRIBUTE_PROBE} x"));
    if let MailContent::PasswordReset { reset_url } = &mut model.content {
        *reset_url = Secret::new(format!("{}&amp;next='/'", reset_url.expose()));
    }
}
