//! Makes a message, once it is certain that its mail can be rendered. What is stored, sealed, is the data from which
//! the sender renders it.

use std::sync::Arc;

use onceword_contracts::strict_json::printable_name;
use onceword_contracts::{
    Address, ErrorCode, MailContent, MailKind, MailModel, Mailbox, Problem, Timestamp, Variables,
};
use onceword_domain::mailboxes;
use onceword_keys::SealedIn;
use onceword_publishing::DoesNotCompile;
use onceword_store::Connection;
use onceword_store::messages::NewMessage;
use onceword_templates::{Circumstances, RenderError, Template};
use uuid::Uuid;

use crate::app::App;
use crate::controls::Controls;
use crate::failure::{Failure, Result};

pub struct NewMail<'a> {
    pub message_id: Uuid,
    pub template: &'a Template,
    pub locale: &'a str,
    pub time_zone: Option<&'a str>,
    pub from: &'a Mailbox,
    pub to: &'a Mailbox,
    pub content: MailContent,
    pub variables: Variables,
    /// True where a new reset link ends the earlier ones.
    pub only_newest_link: bool,
    pub distrusts_variables: bool,
    pub now: Timestamp,
    pub expires_at: Timestamp,
    pub correlation_id: Option<String>,
    pub traceparent: Option<String>,
}

impl App {
    /// Exactly this version.
    pub fn template(
        &self,
        conn: &mut Connection,
        kind: MailKind,
        version: &str,
    ) -> Result<Option<Arc<Template>>> {
        let compiled = self.templates.load(conn, &self.name, kind, version)?;
        Ok(compiled.transpose().map_err(|DoesNotCompile { kind, version, .. }| {
            let detail = format!(
                "Version {version} of the {kind} template does not compile. `onceword doctor` says why."
            );
            Problem::new(ErrorCode::TemplateRenderFailed, detail)
        })?)
    }

    /// The version that the rollouts give this recipient.
    pub fn chosen_template(
        &self,
        conn: &mut Connection,
        controls: &Controls,
        kind: MailKind,
        to: &Address,
    ) -> Result<Arc<Template>> {
        let version = controls.template_version(self, kind, to);
        let template = version.map(|version| self.template(conn, kind, version)).transpose()?.flatten();
        template.ok_or(Failure::Unreadable("the built-in templates are missing; run `onceword migrate`"))
    }

    /// The template's locale for the first wish that it can meet, else for the default.
    pub fn locale<'a>(&self, template: &'a Template, wishes: &[String]) -> &'a str {
        let wishes = Vec::from_iter(wishes.iter().flat_map(|wish| crate::spellings::ranked_languages(wish)));
        let wishes = wishes.iter().chain([&self.settings.mail.default_locale]);
        let wishes = Vec::from_iter(wishes.map(String::as_str));
        match &self.settings.mail.locales[..] {
            [] => template.resolve_locale(&wishes),
            allowed => template.resolve_locale_among(&wishes, allowed),
        }
    }

    pub fn compose(&self, draft: NewMail<'_>) -> Result<NewMessage, Box<Problem>> {
        let NewMail { message_id, template, .. } = draft;
        let mut model = MailModel {
            template_version: template.version().to_owned(),
            template_digest: template.digest().to_owned(),
            locale: draft.locale.to_owned(),
            from: draft.from.clone(),
            to: draft.to.clone(),
            reply_to: self.settings.mail.reply_to.clone(),
            brand: self.settings.brand.to_brand(),
            requested_at: draft.now,
            expires_at: draft.expires_at,
            content: draft.content,
            variables: draft.variables,
            wording: None,
        };
        let site_url = self.settings.brand.site_url(&self.settings.reset, &self.settings.identity);
        let circumstances = Circumstances {
            time_zone: draft.time_zone,
            site_url: site_url.as_deref(),
            only_newest_link: draft.only_newest_link,
            distrusts_variables: draft.distrusts_variables,
        };
        template.localize(&mut model, circumstances).map_err(|error| refusal(template, error))?;
        template.prove(&model).map_err(|error| refusal(template, error))?;
        Ok(NewMessage {
            id: message_id,
            app: self.name.clone(),
            kind: template.kind(),
            signup_id: None,
            command_id: None,
            correlation_id: draft.correlation_id,
            has_events: self.settings.events.enabled,
            code_label: None,
            schema_version: None,
            is_resend: false,
            policy_version: self.policy_version.clone(),
            sender_domain: model.from.address.domain().to_owned(),
            recipient_hash: self.index.recipient(&model.to.address),
            mailbox: mailboxes::of_domain(model.to.address.domain()),
            traceparent: draft.traceparent,
            created_at: draft.now,
            turn: None,
            expires_at: draft.expires_at,
            payload: self.payload_ring.seal(SealedIn::Message(message_id), &model),
            template_version: model.template_version,
        })
    }
}

fn refusal(template: &Template, error: RenderError) -> Box<Problem> {
    let version = format!("Version {} of the {} template", template.version(), template.kind());
    let about_variable = |code, verb, name: &str| {
        Problem::new(code, format!("{version} {verb} variable `{name}`.")).field(format!("variables.{name}"))
    };
    match error {
        RenderError::MissingVariable(name) => {
            about_variable(ErrorCode::MissingTemplateField, "requires the", &name)
        }
        RenderError::UnknownVariable(name) => {
            about_variable(ErrorCode::UnknownTemplateField, "has no", &printable_name(&name))
        }
        RenderError::BadVariable { name, rule } => {
            let detail = format!("{version} refuses the variable `{name}`: {rule}.");
            Problem::new(ErrorCode::InvalidField, detail).field(format!("variables.{name}"))
        }
        RenderError::Failed(cause) => {
            Problem::new(ErrorCode::TemplateRenderFailed, format!("{version} failed: {cause}."))
        }
    }
}
