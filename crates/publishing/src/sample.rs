//! A mail on synthetic data, with the application's own brand and reset page.

use std::time::Duration;

use anyhow::{Result, anyhow};
use onceword_contracts::{
    GivenCode, GivenMail, MailContent, MailKind, MailModel, Mailbox, RenderedMail, Secret, Timestamp,
};
use onceword_settings::{AppSettings, link_with_token, parse_link};
use onceword_templates::{Circumstances, SAMPLE_TOKEN, Template};

/// What is left out has a value of the template's sample, or of the settings.
#[derive(Debug, Clone, Default)]
pub struct Sample {
    /// One of [`Template::sample_cases`]. Any other name means the first.
    pub case: String,
    pub time_zone: Option<String>,
    pub recipient: Option<Mailbox>,
    /// A caller's own. With neither, the mail has a link if its kind can.
    pub link: Option<String>,
    pub code: Option<GivenCode>,
    pub hides_expiry: bool,
    pub requested_at: Option<Timestamp>,
    pub lifetime: Option<Duration>,
    pub variables: Vec<(String, String)>,
}

impl Sample {
    pub fn render(&self, template: &Template, locale: &str, settings: &AppSettings) -> Result<RenderedMail> {
        Ok(template.render(&self.model(template, locale, settings)?)?)
    }

    /// This sample, and then the other cases that both versions have, unless it chooses the content itself.
    pub fn with_shared_cases(&self, old: &Template, new: &Template) -> Vec<Self> {
        let of_old = old.sample_cases();
        let is_open = self.link.is_none() && self.code.is_none() && !self.hides_expiry;
        let shared = new.sample_cases().into_iter().skip(1).filter(|case| is_open && of_old.contains(case));
        [self.clone()].into_iter().chain(shared.map(|case| Self { case, ..self.clone() })).collect()
    }

    /// Ready for a provider, and marked as no real mail.
    pub fn test_mail(
        &self,
        template: &Template,
        locale: &str,
        settings: &AppSettings,
        to: &Mailbox,
    ) -> Result<RenderedMail> {
        settings.require_allowed(&to.address)?;
        let mut model = self.model(template, locale, settings)?;
        model.from = settings.sender()?.clone();
        model.reply_to = settings.mail.reply_to.clone();
        model.to = to.clone();
        let mail = template.render(&model)?;
        Ok(RenderedMail { subject: Secret::new(format!("[Preview] {}", mail.subject.expose())), ..mail })
    }

    fn model(&self, template: &Template, locale: &str, settings: &AppSettings) -> Result<MailModel> {
        let mut model = template.full_sample(locale);
        model.brand = settings.brand.to_brand();
        model.to = self.recipient.clone().unwrap_or(model.to);
        model.requested_at = self.requested_at.unwrap_or(model.requested_at);
        let lifetime = self.lifetime.unwrap_or(match template.kind().has_own_code() {
            true => settings.signup.code_ttl,
            false => settings.reset.link_ttl,
        });
        model.expires_at = model.requested_at + lifetime;
        if let Some((_, case)) = template.cases_of(&model).into_iter().find(|(name, _)| *name == self.case) {
            model = case;
        }
        model.content = self.content(template, model.content, settings)?;
        // In a comparison, a variable may belong to one side only.
        for (name, value) in &self.variables {
            model.variables.entry(name.clone()).and_modify(|sample| *sample = Secret::new(value));
        }
        let site_url = settings.brand.site_url(&settings.reset, &settings.identity);
        let circumstances = Circumstances {
            distrusts_variables: false,
            time_zone: self.time_zone.as_deref(),
            site_url: site_url.as_deref(),
            // A whole link is what a caller gives.
            only_newest_link: matches!(model.content, MailContent::PasswordReset { .. })
                && self.link.is_none(),
        };
        template.localize(&mut model, circumstances)?;
        Ok(model)
    }

    fn content(
        &self,
        template: &Template,
        sample: MailContent,
        settings: &AppSettings,
    ) -> Result<MailContent> {
        let kind = template.kind();
        // Nothing that the mail has can be replaced.
        if sample.link().is_none() && self.code.is_none() {
            return Ok(sample);
        }
        let link = match (&self.link, &settings.reset.link_url) {
            (Some(link), _) => Some(link.clone()),
            _ if self.code.is_some() => None,
            (None, Some(page)) if kind == MailKind::PASSWORD_RESET => {
                Some(link_with_token(&parse_link(page)?, SAMPLE_TOKEN)?)
            }
            _ => sample.link().map(str::to_owned),
        };
        let content = MailContent::from(GivenMail {
            kind,
            code: self.code.clone().or_else(|| GivenCode::parse(sample.code()?).ok()),
            link: link.map(Secret::new),
            new_email_hint: sample.new_email_hint().map(str::to_owned),
            states_expiry: sample.states_expiry() && !self.hides_expiry,
        });
        template.carries(&content).map_err(|cause| anyhow!("{kind} {} {cause}", template.version()))?;
        Ok(content)
    }
}
