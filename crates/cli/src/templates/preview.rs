//! Seeing a version before anyone gets it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use onceword_contracts::{AttemptId, Mailbox, SubmitOutcome};
use onceword_providers::Provider;
use onceword_settings::AppSettings;
use onceword_templates::Template;
use serde_json::{Value, json};
use uuid::Uuid;

use super::sample::Sample;
use super::versions;
use crate::operator::Operator;

#[derive(Debug, clap::Args)]
pub struct Preview {
    /// A folder, or a published version as KIND:VERSION
    source: String,
    /// Where to write an .html and a .txt file for each locale
    #[arg(long, default_value = "preview", value_name = "FOLDER")]
    out: PathBuf,
    /// Write no files; send one mail to this address, straight through the first provider
    #[arg(long, value_name = "ADDRESS", value_parser = crate::operator::parse_recipient, conflicts_with_all = ["out", "recipient"])]
    send_to: Option<Mailbox>,
    #[command(flatten)]
    sample: Sample,
}

impl Preview {
    pub fn run(self, operator: &Operator) -> Result<Value> {
        let settings = operator.app()?;
        let source = versions::find(&self.source, operator)?;
        let checked = if source.is_built_in() {
            Template::compile(&source)
        } else {
            onceword_templates::check(&source)
        };
        let template = checked.map_err(|faults| versions::placed(Path::new(&self.source), faults))?;
        match &self.send_to {
            Some(to) => self.send(&template, to, operator),
            None => self.write(&template, settings),
        }
    }

    fn write(&self, template: &Template, settings: &AppSettings) -> Result<Value> {
        let sample = self.sample.checked_for(&[template])?;
        let locales = match &self.sample.locale {
            Some(wish) => vec![template.resolve_locale(&[wish, &settings.mail.default_locale])],
            None => template.locales().collect(),
        };
        fs::create_dir_all(&self.out).with_context(|| format!("cannot make {}", self.out.display()))?;
        let mut written = Vec::new();
        for locale in locales {
            let mail = sample.render(template, locale, settings)?;
            let text = format!("Subject: {}\n\n{}", mail.subject.expose(), mail.text.expose());
            for (extension, content) in [("html", mail.html.expose()), ("txt", &text)] {
                let path =
                    self.out.join(format!("{}-{}-{locale}.{extension}", template.kind(), template.version()));
                fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
                println!("{}", path.display());
                written.push(path.display().to_string());
            }
        }
        Ok(json!({ "written": written }))
    }

    /// Straight to the provider: a preview is not stored as a message, and uses no quota.
    fn send(&self, template: &Template, to: &Mailbox, operator: &Operator) -> Result<Value> {
        let settings = operator.app()?;
        let default = settings.mail.default_locale.as_str();
        let locale = template.resolve_locale(&[self.sample.locale.as_deref().unwrap_or(default), default]);
        let first = operator.settings.providers_of(settings).into_iter().next();
        let (name, provider) = first.context("--send-to needs a table providers.NAME in the settings")?;
        let mail = self.sample.checked_for(&[template])?.test_mail(template, locale, settings, to)?;

        let attempt = AttemptId { message_id: Uuid::now_v7(), number: 1 };
        let outcome = tokio::runtime::Runtime::new()?.block_on(async {
            anyhow::Ok(Provider::new(name, provider).await?.submit(&mail, attempt).await.outcome)
        })?;
        match outcome {
            SubmitOutcome::Accepted { .. } => println!("{name} accepted the preview in {locale}"),
            SubmitOutcome::Unknown(reason) => bail!("{name} may or may not have taken the preview: {reason}"),
            SubmitOutcome::Rejected(reason)
            | SubmitOutcome::AccountRefused(reason)
            | SubmitOutcome::NotTaken { reason, .. } => bail!("{name} did not take the preview: {reason}"),
        }
        Ok(json!({ "accepted_by": name, "locale": locale }))
    }
}
