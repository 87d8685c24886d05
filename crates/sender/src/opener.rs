//! Turns a sealed message back into the mail that the api rendered.

use std::sync::Arc;

use onceword_contracts::{AppName, MailModel, Reason, RenderedMail};
use onceword_keys::{OpenError, PayloadRing, SealedIn};
use onceword_publishing::TemplateCache;
use onceword_store::Database;
use onceword_store::messages::Loaded;

pub struct Opener {
    pub ring: Arc<PayloadRing>,
    pub templates: Arc<TemplateCache>,
    pub database: Database,
}

/// Each error is a reason to hold the message: a sender with newer keys or code may succeed.
impl Opener {
    pub fn open(&self, loaded: &Loaded) -> Result<MailModel, Reason> {
        let sealed = loaded.payload.as_deref().unwrap_or_default();
        self.ring.open(SealedIn::Message(loaded.message.id), sealed).map_err(|error| {
            tracing::error!(%error, app = loaded.app.as_str(), "cannot open the message");
            match error {
                OpenError::KeyMissing(_) => Reason::KeyMissing,
                OpenError::Unreadable => Reason::PayloadUnreadable,
            }
        })
    }

    pub async fn render(&self, app: &AppName, model: &MailModel) -> Result<RenderedMail, Reason> {
        self.render_model(app, model).await.map_err(|error| {
            tracing::error!(%error, app = app.as_str(), "cannot render the message");
            Reason::RenderFailed
        })
    }

    async fn render_model(&self, app: &AppName, model: &MailModel) -> anyhow::Result<RenderedMail> {
        let kind = model.content.kind();
        let mut template = self.templates.cached(app, kind, &model.template_version);
        if template.is_none() {
            let templates = self.templates.clone();
            let app = app.clone();
            let version = model.template_version.clone();
            template = self
                .database
                .run("load template", move |conn| templates.load(conn, &app, kind, &version))
                .await?;
        }
        match template.transpose()?.filter(|template| template.digest() == model.template_digest) {
            Some(template) => Ok(template.render(model)?),
            None => anyhow::bail!("the template that the api rendered is not in the database"),
        }
    }
}
