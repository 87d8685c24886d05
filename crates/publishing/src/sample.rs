//! A mail on synthetic data, with the application's own brand and reset page.

use std::time::Duration;

use anyhow::Result;
use onceword_contracts::{MailContent, MailForm, MailModel, Mailbox, RenderedMail, Secret, Timestamp};
use onceword_settings::{AppSettings, link_with_token, parse_link};
use onceword_templates::{Circumstances, SAMPLE_TOKEN, Template};

/// What is left out has a value of the template's sample, or of the settings.
#[derive(Debug, Default)]
pub struct Sample {
    pub time_zone: Option<String>,
    pub recipient: Option<Mailbox>,
    /// The whole reset link.
    pub link: Option<String>,
    pub requested_at: Option<Timestamp>,
    pub lifetime: Option<Duration>,
    pub variables: Vec<(String, String)>,
}

impl Sample {
    pub fn render(&self, template: &Template, locale: &str, settings: &AppSettings) -> Result<RenderedMail> {
        Ok(template.render(&self.model(template, locale, settings)?)?)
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
        let lifetime = self.lifetime.unwrap_or(match template.kind().form() {
            MailForm::Code => settings.signup.code_ttl,
            MailForm::Link | MailForm::Notice => settings.reset.link_ttl,
        });
        model.expires_at = model.requested_at + lifetime;
        if let (MailContent::PasswordReset { reset_url }, Some(link)) =
            (&mut model.content, self.link(settings)?)
        {
            *reset_url = Secret::new(link);
        }
        // In a comparison, a variable may belong to one side only.
        for (name, value) in &self.variables {
            model.variables.entry(name.clone()).and_modify(|sample| *sample = Secret::new(value));
        }
        let site_url = settings.brand.site_url(&settings.reset, &settings.identity);
        let circumstances = Circumstances {
            time_zone: self.time_zone.as_deref(),
            site_url: site_url.as_deref(),
            // A whole link is what a reset command gives.
            only_newest_link: self.link.is_none(),
        };
        template.localize(&mut model, circumstances)?;
        Ok(model)
    }

    fn link(&self, settings: &AppSettings) -> Result<Option<String>> {
        match (&self.link, &settings.reset.link_url) {
            (None, Some(page)) => Ok(Some(link_with_token(&parse_link(page)?, SAMPLE_TOKEN)?)),
            (link, _) => Ok(link.clone()),
        }
    }
}
